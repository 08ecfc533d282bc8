#![deny(deprecated)]
weir_rules::rules!("./r13_overlap.rules");

fn main() {}
