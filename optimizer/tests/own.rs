//! An optimizer with one's own rules alone, cost model or estimator.

use weir_optimizer::plan::sample::SampleCatalog;
use weir_optimizer::plan::{Cx, Estimator, Rel, RelOp};
use weir_optimizer::{CostModel, Optimizer, Weighed};

weir_optimizer::rules!("tests/own");

fn planned(optimizer: &Optimizer, plan: &str) -> Result<String, String> {
    optimizer.optimize_text(&SampleCatalog::default(), plan).map_err(|error| error.to_string())
}

#[test]
fn examples() {
    weir_optimizer::check_examples(&RULES);
}

#[test]
fn an_empty_optimizer_knows_only_the_rules_that_it_is_given() {
    let optimizer = Optimizer::empty().with_rules(&RULES).unwrap();
    assert_eq!(optimizer.rules().count(), 2);
    assert!(planned(&optimizer, "Output [d.k] [] (Scan d)").unwrap().contains("TableScan d"));
    let error = planned(&optimizer, "Output [d.k] [] (Filter [d.x > 1] (Scan d))").unwrap_err();
    assert!(error.contains("Filter"), "{error}");
}

/// Whether the join of `b` with the much smaller `d` holds `d` in memory.
fn builds_on_d(optimizer: Optimizer) -> bool {
    let query = "Output [b.x, d.x] [] (Join Inner [b.k = d.k] (Scan b) (Scan d))";
    let plan = planned(&optimizer, query).unwrap();
    plan.find("TableScan b") < plan.find("TableScan d")
}

/// Makes each row that probes a join very costly.
struct SlowProbes;

impl CostModel for SlowProbes {
    fn cost<'a>(&self, _: &Cx<'a>, weighed: &Weighed<'a, '_>) -> f64 {
        let probes = if weighed.operator.ends_with("Join") { weighed.inputs[0].rows } else { 0.0 };
        weighed.built_in + probes * 1e6
    }
}

#[test]
fn a_cost_model_decides_which_side_of_a_join_is_built() {
    assert!(builds_on_d(Optimizer::default()));
    assert!(!builds_on_d(Optimizer::default().with_cost_model(SlowProbes)));
}

/// Knows that the table `d` has grown.
struct Measured;

impl Estimator for Measured {
    fn rows<'a>(&self, _: &Cx<'a>, plan: Rel<'a>, stated: f64) -> f64 {
        match plan.op() {
            RelOp::Scan(scan) if scan.table.0.name() == "d" => 1e9,
            _ => stated,
        }
    }
}

#[test]
fn an_estimator_decides_which_side_of_a_join_is_built() {
    assert!(!builds_on_d(Optimizer::default().with_estimator(Measured)));
}
