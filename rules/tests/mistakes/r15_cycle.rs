#![deny(deprecated)]
weir_rules::rules!("./r15_cycle.rules");

fn main() {}
