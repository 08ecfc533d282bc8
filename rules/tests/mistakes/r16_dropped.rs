#![deny(deprecated)]
weir_rules::rules!("./r16_dropped.rules");

fn main() {}
