weir_rules::rules!("./r10_shadowed.rules");

fn main() {}
