weir_rules::rules!("./r11_extern_signature.rules");

fn is_small(_: &weir_rules::plan::Cx, rows: f64) -> bool {
    rows < 100.0
}

fn main() {}
