weir_rules::rules!("./r04_unbound.rules");

fn main() {}
