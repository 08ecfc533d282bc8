weir_rules::rules!("./r01_syntax.rules");

fn main() {}
