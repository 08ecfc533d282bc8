weir_rules::rules!("./r08_opaque.rules");

fn main() {}
