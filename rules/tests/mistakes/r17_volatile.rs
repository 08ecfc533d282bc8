#![deny(deprecated)]
weir_rules::rules!("./r17_volatile.rules");

fn main() {}
