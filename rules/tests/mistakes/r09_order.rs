weir_rules::rules!("./r09_order.rules");

fn main() {}
