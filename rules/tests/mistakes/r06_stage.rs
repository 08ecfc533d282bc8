weir_rules::rules!("./r06_stage.rules");

fn main() {}
