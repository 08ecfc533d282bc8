weir_rules::rules!("./r05_facts.rules");

fn main() {}
