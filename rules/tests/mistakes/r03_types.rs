weir_rules::rules!("./r03_types.rules");

fn main() {}
