#![deny(deprecated)]
weir_rules::rules!("./r12_unused.rules");

fn main() {}
