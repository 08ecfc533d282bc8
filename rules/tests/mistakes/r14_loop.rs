#![deny(deprecated)]
weir_rules::rules!("./r14_loop.rules");

fn main() {}
