weir_rules::rules!("./r07_needs.rules");

fn main() {}
