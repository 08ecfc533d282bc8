//! The search's choices for one node and for many, and what it does with faulty rules.

use weir_optimizer::plan::sample::{SampleCatalog, SampleEvaluator};
use weir_optimizer::plan::{self, Arena, Cx, Query};
use weir_optimizer::{Error, Optimizer};

weir_optimizer::rules!("tests/faulty");

fn planned(nodes: i64, settings: &[(&str, &str)], query: &str) -> Result<String, Error> {
    let mut optimizer = Optimizer::default().with_rules(&RULES)?;
    settings.iter().try_for_each(|(name, value)| optimizer.set(name, value))?;
    let arena = Arena::default();
    let catalog = SampleCatalog::default();
    let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
    cx.query.set(Query::on(nodes, 4));
    Ok(plan::print(&cx, optimizer.optimize(&cx, plan::parse(&cx, &catalog, query)?)?.plan))
}

/// Two scans of the large table, grouped by one side's key after a join of this kind.
fn grouped_join(kind: &str, key: &str) -> String {
    let join = format!("Join {kind} [a.k = a.k#2] (Scan a [a.k, a.x]) (Scan a [a.k#2, a.x#2])");
    format!("Output [{key}, m] [] (Aggregate Single [{key}] [m := median(a.x + a.x#2)] ({join}))")
}

#[test]
fn a_shuffle_is_reused_through_equalities_but_not_through_padding() {
    let shuffles = |kind, key| {
        planned(8, &[], &grouped_join(kind, key)).unwrap().matches("Exchange Hash").count()
    };
    assert_eq!(
        [shuffles("Inner", "a.k"), shuffles("Inner", "a.k#2"), shuffles("Left", "a.k")],
        [2, 2, 2]
    );
    assert_eq!([shuffles("Left", "a.k#2"), shuffles("Full", "a.k")], [3, 3]);
}

#[test]
fn a_kept_side_is_broadcast_only_within_one_node() {
    let query = "Output [a.x, d.x] [] (Join Left [d.k = a.k] (Scan d) (Scan a))";
    assert!(planned(1, &[], query).unwrap().contains("HashJoin Right true"));
    assert!(!planned(8, &[], query).unwrap().contains("HashJoin Right true"));
}

#[test]
fn faulty_rules_give_errors_that_name_the_fault() {
    let error = |fault| {
        planned(8, &[("fault", fault)], &grouped_join("Inner", "a.k")).unwrap_err().to_string()
    };
    assert_eq!(
        error("loop"),
        "the phase `normalize` never settles; these rules keep firing: SwapForever"
    );
    assert_eq!(
        error("column"),
        "the rule `DropRightSide` is unsound: its result reads `a.k`, which no input gives"
    );
    assert_eq!(
        error("placement"),
        "the plan is invalid: `HashJoin` does not get its input placed or ordered as it needs"
    );
}

#[test]
fn a_rule_set_registers_once() {
    let again =
        Optimizer::default().with_rules(&RULES).and_then(|optimizer| optimizer.with_rules(&RULES));
    assert!(matches!(again, Err(Error::Registration(_))));
}

#[test]
fn a_node_never_borrows_the_estimates_of_one_above_it() {
    let arena = Arena::default();
    let catalog = SampleCatalog::default();
    let optimizer = Optimizer::default();
    let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
    let above: plan::Rel =
        plan::parse(&cx, &catalog, "Project [w := v] (Values [v] [[1], [2]])").unwrap();
    above.inputs()[0].estimate_as(above);
    assert_eq!(above.rows(&cx), 2.0);
}
