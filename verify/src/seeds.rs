//! The examples under rules, as logical plans to start from.

use weir_optimizer::Optimizer;
use weir_plan::examples::{is_plan, settings_and_plan};
use weir_plan::sample::{SampleCatalog, SampleEvaluator};
use weir_plan::{
    Aggregate, Arena, Compare, Comparison, Cx, Filter, Join, Rel, RelOp, Scan, Step, parse, print,
};

/// Each example with the name of its rule.
pub fn examples(optimizer: &Optimizer) -> Vec<(&'static str, String)> {
    let catalog = SampleCatalog::default();
    let seed = |example: &str| {
        let text = settings_and_plan(example).ok()?.1;
        let arena = Arena::default();
        let settings = &example[..example.len() - text.len()];
        let cx = Cx::new(&arena, &SampleEvaluator, optimizer.settings());
        let plan = if is_plan(text) {
            print(&cx, logical(&cx, parse(&cx, &catalog, text).ok()?))
        } else if text.contains("b.") {
            format!("Project [r := {text}] (Join Inner [] (Scan a) (Scan b))")
        } else {
            format!("Project [r := {text}] (Scan a)")
        };
        Some(format!("{settings}{plan}"))
    };
    let all = optimizer.rules().flat_map(|rule| rule.examples.iter().map(|it| (rule.name, it)));
    all.filter_map(|(rule, example)| Some((rule, seed(example.before)?))).collect()
}

/// A logical plan from which the optimizer might make this one.
fn logical<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> Rel<'a> {
    let rel = rel.map_inputs(cx, |input| logical(cx, input));
    let grouped =
        |keys, aggs, input| cx.rel(Aggregate { step: Step::Single, keys, aggs, input, by: None });
    match *rel.op() {
        RelOp::With(it) => cx.rel(weir_plan::With { optional: false, ..it }),
        RelOp::Either(it) => it.inlined,
        RelOp::PerRow(it) => {
            cx.rel(weir_plan::PerRow { domain: grouped(it.keys, &[], it.domain), ..it })
        }
        op if op.is_logical() => rel,
        RelOp::TableScan(it) => {
            let scan = Scan { table: it.table, cols: it.cols, partitions: None, buckets: None };
            cx.rel(Filter { preds: it.preds, input: cx.rel(scan) })
        }
        RelOp::HashAgg(it)
            if matches!(it.input.op(), RelOp::Aggregate(_)) && it.step != Step::Single =>
        {
            it.input
        }
        RelOp::HashAgg(it) => grouped(it.keys, it.aggs, it.input),
        RelOp::SortAgg(it) => grouped(it.keys, it.aggs, it.input),
        RelOp::NestedLoopJoin(it) => {
            cx.rel(Join { kind: it.kind, on: it.on, left: it.left, right: it.right, hint: None })
        }
        op if let (Some(keyed), Some((kind, left, right))) = (op.as_keyed_join(), op.as_join()) => {
            let equal = |&(a, b): &(_, _)| {
                cx.expr(Compare { op: Comparison::Eq, a: cx.read(a), b: cx.read(b) })
            };
            let on = cx.collect(keyed.keys.iter().map(equal).chain(keyed.rest.iter().copied()));
            cx.rel(Join { kind, on, left, right, hint: None })
        }
        _ => rel.inputs().first().copied().unwrap_or(rel),
    }
}
