weir_rules::rules!("./r11_extern_plan.rules");

fn main() {}
