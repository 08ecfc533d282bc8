weir_rules::rules!("./r05_incomplete.rules");

fn main() {}
