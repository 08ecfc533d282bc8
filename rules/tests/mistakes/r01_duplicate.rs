weir_rules::rules!("./r01_duplicate.rules");

fn main() {}
