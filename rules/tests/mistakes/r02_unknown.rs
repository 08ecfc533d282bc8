weir_rules::rules!("./r02_unknown.rules");

fn main() {}
