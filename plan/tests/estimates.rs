//! The estimator on its own, over the sample tables. Each expected number follows from their statistics.

use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{Arena, Cx, Rel, Settings, parse};

/// How far an estimate may be from the number that even, independent values would give.
const TOLERANCE: f64 = 0.05;

fn rows(plan: &str) -> f64 {
    let catalog = SampleCatalog::default();
    let arena = Arena::default();
    let settings = Settings::default();
    let cx = Cx::new(&arena, &SampleEvaluator, &settings);
    let plan: Rel = parse(&cx, &catalog, plan).unwrap();
    plan.rows(&cx)
}

#[track_caller]
fn assert_near(cases: &[(&str, f64)]) {
    let is_off = |(plan, expected): &&(&str, f64)| (rows(plan) / expected - 1.0).abs() > TOLERANCE;
    let wrong = cases.iter().filter(is_off).map(|(plan, expected)| (plan, rows(plan), expected));
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn filters() {
    assert_near(&[
        ("Filter [a.k = 7] (Scan a)", 1.0),
        ("Filter [a.x = 7] (Scan a)", 990.0),
        ("Filter [a.x <> 7] (Scan a)", 989_010.0),
        ("Filter [a.x IN (1, 2, 3)] (Scan a)", 2_970.0),
        ("Filter [a.k < 250000] (Scan a)", 250_000.0),
        ("Filter [a.k > 200000, a.k < 300000] (Scan a)", 100_000.0),
        ("Filter [a.k > 2000000] (Scan a)", 1.0),
        ("Filter [a.y IS NULL] (Scan a)", 500_000.0),
        ("Filter [a.y = 3] (Scan a)", 50_000.0),
        ("Filter [a.y IS NULL OR a.k < 500000] (Scan a)", 750_000.0),
    ]);
}

#[test]
fn joins() {
    assert_near(&[
        ("Join Inner [] (Scan c) (Scan d)", 1_000.0),
        ("Join Inner [a.k = b.k] (Scan a) (Scan b)", 10_000.0),
        ("Join Inner [a.x = b.k] (Scan a) (Scan b)", 990_000.0),
        ("Join Inner [a.x = c.k] (Scan a) (Scan c)", 99_000.0),
        ("Join Left [a.x = c.k] (Scan a) (Scan c)", 1_000_000.0),
        ("Join Semi [b.k = c.k] (Scan b) (Scan c)", 100.0),
        ("Join Anti [b.k = c.k] (Scan b) (Scan c)", 9_900.0),
    ]);
}

#[test]
fn aggregates_and_limits() {
    assert_near(&[
        ("Aggregate Single [] [n := count()] (Scan a)", 1.0),
        ("Aggregate Single [a.x] [] (Scan a)", 1_000.0),
        ("Aggregate Single [a.k, a.x] [] (Scan a)", 1_000_000.0),
        ("Aggregate Single [a.x] [] (Filter [a.x = 7] (Scan a))", 1.0),
        ("Limit 0 10 [] (Scan a)", 10.0),
        ("Limit 95 10 [] (Scan c)", 5.0),
    ]);
}

#[test]
fn the_order_of_inner_joins_does_not_change_their_estimate() {
    let one = rows("Join Inner [b.x = c.k] (Join Inner [a.x = b.k] (Scan a) (Scan b)) (Scan c)");
    let other = rows("Join Inner [a.x = b.k] (Join Inner [b.x = c.k] (Scan c) (Scan b)) (Scan a)");
    assert!((one / other - 1.0).abs() < 1e-9, "{one} and {other}");
}
