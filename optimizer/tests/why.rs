//! Each answer to why a rule did not shape a plan.

use weir_optimizer::plan::sample::{SampleCatalog, SampleEvaluator};
use weir_optimizer::plan::{self, Arena, Cx, Query};
use weir_optimizer::{Optimizer, Trace};

weir_optimizer::rules!("tests/faulty");

#[track_caller]
fn answers(rule: &str, settings: &[(&str, &str)], query: &str, parts: &[&str]) {
    let mut optimizer = Optimizer::default().with_rules(&RULES).unwrap();
    settings.iter().for_each(|(name, value)| optimizer.set(name, value).unwrap());
    let arena = Arena::default();
    let catalog = SampleCatalog::default();
    let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
    cx.query.set(Query::on(1, 2));
    let input = plan::parse(&cx, &catalog, query).unwrap();
    let trace = Trace::of(optimizer.rule(rule).unwrap());
    let (best, trace) = optimizer.trace(&cx, input, trace);
    let best = best.unwrap().plan;
    let why = trace.why(&cx, Some(best));
    assert!(parts.iter().all(|part| why.contains(part)), "{why}");
    assert_eq!(plan::print(&cx, best), optimizer.optimize_text(&catalog, query).unwrap());
}

const FILTERED: &str = "Output [a.x] [] (Filter [a.y > 1] (Scan a))";

#[test]
fn not_registered() {
    let off = [("disable_rules", "prunecolumns")];
    answers("PruneColumns", &off, FILTERED, &["is not registered: `disable_rules`"]);
    answers(
        "AddIntermediateAggregate",
        &[],
        FILTERED,
        &["is not registered", "enable_intermediate_aggregations = false"],
    );
}

#[test]
fn no_match() {
    answers(
        "PushFilterIntoJoin",
        &[],
        FILTERED,
        &["had no match", "`input`, which must be `Join`", "Scan table=a"],
    );
    answers(
        "MergeLimits",
        &[],
        FILTERED,
        &["nothing that it was tried on in `normalize` is `Limit`"],
    );
    let query = "Output [a.x] [] (Limit 0 5 [] (Join Inner [a.x = b.x] (Scan a) (Scan b)))";
    answers("PushLimitIntoLeftJoin", &[], query, &["`input.kind`, which must be `Left`"]);
}

#[test]
fn rejected() {
    let query = "Output [a.x] [] (Limit 0 2 [a.y] (Limit 0 5 [a.x] (Scan a)))";
    let parts = [
        "was rejected",
        "require same_order (rules/rewrite/limit.rules:",
        "order = [a.y]",
        "inner.order = [a.x]",
    ];
    answers("MergeLimits", &[], query, &parts);
}

#[test]
fn no_child_gives_the_property() {
    let parts = ["no child could give the required property: Buckets(", "Scan table=a"];
    answers("FilterInBuckets", &[("fault", "buckets")], FILTERED, &parts);
}

#[test]
fn lost_on_cost() {
    let query = "Output [n] [] (Aggregate Single [a.k] [n := count()] (Scan a))";
    answers(
        "SplitAggregate",
        &[],
        query,
        &["lost on cost, by", "to UseHashAggregate", "step=Final", "for enforcers"],
    );
}

#[test]
fn replaced_by_a_post_rule() {
    answers(
        "RunRowwise",
        &[],
        FILTERED,
        &["was replaced by the post-rule PushFilterIntoScan", "- Filter"],
    );
}

#[test]
fn applied() {
    answers("UseTableScan", &[], FILTERED, &["was applied"]);
    answers("PruneColumns", &[], FILTERED, &["was applied", "+ Scan table=a cols=[a.x, a.y]"]);
}
