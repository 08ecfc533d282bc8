//! Every example under a built-in rule.

#[test]
fn examples() {
    weir_plan::examples::check(&[&weir_rules::RULES]);
}
