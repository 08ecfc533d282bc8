//! Every example under a built-in rule.

#[test]
fn examples() {
    weir_optimizer::check_examples(&weir_rules::RULES);
}
