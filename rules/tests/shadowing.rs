//! A crate's names win over the built-in ones, which go on working.

use weir_optimizer::Optimizer;
use weir_rules::plan::sample::SampleCatalog;

weir_rules::rules!("tests/shadowing");

#[test]
fn its_rules_see_its_own_names() {
    weir_optimizer::check_examples(&RULES);
}

#[test]
fn the_built_in_rules_see_theirs() {
    let query =
        "Output [a.x] [] (Limit 0 5 [] (Limit 0 9 [] (Join Inner [a.k = c.k] (Scan a) (Scan c))))";
    let planned =
        |optimizer: Optimizer| optimizer.optimize_text(&SampleCatalog::default(), query).unwrap();
    let plain = planned(Optimizer::default());
    assert!(plain.contains("BuildFilter") && !plain.contains("Limit 0 9"), "{plain}");
    assert_eq!(planned(Optimizer::default().with_rules(&RULES).unwrap()), plain);
}
