//! Row estimates. They steer the search, and never decide a result.

mod join_graph;
mod lineage;
mod selectivity;

pub use join_graph::{InputSet, JoinGraph, Member, members};
use lineage::lineage;
pub(crate) use lineage::{Lineage, distinct_rows, match_share, null_share};
pub use selectivity::selectivity;

use crate::{Compare, Comparison, Cx, Expr, HashJoin, Join, JoinKind, Rel, RelOp, Step};

/// Keeps products of many estimates finite.
const MOST_ROWS: f64 = 1e60;
/// Rows that one list expands to, and rounds that a recursion runs, when nothing is known.
const GROWTH: f64 = 10.0;

#[deny(clippy::wildcard_enum_match_arm)]
pub(crate) fn rows<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> f64 {
    let input = || rel.inputs()[0].rows(cx);
    let aggregated = |step, keys| {
        let groups = distinct_rows(cx, rel.inputs()[0], keys);
        let query = cx.query.get();
        // Each stream keeps its own copy of a group that it meets.
        let streams = if matches!(step, Step::Partial | Step::Intermediate) {
            (query.nodes * query.streams) as f64
        } else {
            1.0
        };
        streams * lineage::drawn(groups, input() / groups, 1.0 / streams)
    };
    let rows = match *rel.op() {
        RelOp::Scan(scan) => scan.table.rows(),
        RelOp::TableScan(scan) => scan.table.rows() * selectivity(cx, &[rel], scan.preds),
        RelOp::Values(values) => values.rows.len() as f64,
        RelOp::Filter(filter) => input() * selectivity(cx, &[filter.input], filter.preds),
        RelOp::Join(join) => joined(cx, join),
        RelOp::Apply(join) if join.kind == JoinKind::Inner => input() * join.right.rows(cx),
        RelOp::NestedLoopJoin(join) => joined(
            cx,
            Join { kind: join.kind, on: join.on, left: join.left, right: join.right, hint: None },
        ),
        op @ (RelOp::HashJoin(_) | RelOp::MergeJoin(_)) => {
            op.as_keyed_join().map_or(1.0, |join| joined_on_keys(cx, join))
        }
        RelOp::Aggregate(aggregate) => aggregated(aggregate.step, aggregate.keys),
        RelOp::HashAgg(aggregate) => aggregated(aggregate.step, aggregate.keys),
        RelOp::SortAgg(aggregate) => aggregated(Step::Single, aggregate.keys),
        RelOp::Repeat(repeat) => input() * repeat.sets.len() as f64,
        RelOp::Limit(limit) => {
            (input() - limit.skip as f64).min(limit.fetch.map_or(f64::MAX, |fetch| fetch as f64))
        }
        RelOp::Sort(sort) => input().min(sort.limit.map_or(f64::MAX, |limit| limit as f64)),
        RelOp::Union(union) => union.branches.iter().map(|branch| branch.rows(cx)).sum(),
        RelOp::Unnest(_) | RelOp::Recursive(_) => input() * GROWTH,
        RelOp::WorkTable(_) | RelOp::Received(_) => GROWTH,
        RelOp::OneRow(_) => 1.0,
        RelOp::CteScan(scan) => lineage::cte(cx, scan.id).map_or(GROWTH, |def| def.rows(cx)),
        RelOp::Either(either) => either.inlined.rows(cx),
        // These give a row for each of their first input's.
        RelOp::Output(_)
        | RelOp::Project(_)
        | RelOp::Decode(_)
        | RelOp::Window(_)
        | RelOp::Quantify(_)
        | RelOp::With(_)
        | RelOp::Chosen(_)
        | RelOp::Needs(_)
        | RelOp::Exchange(_)
        | RelOp::PerBucket(_)
        | RelOp::BuildFilter(_) => input(),
        // These give at most that, and a join or sort above has counted what they drop.
        RelOp::ProbeFilter(_) | RelOp::Shortlist(_) => input(),
        // Rewrites replace these before anything is chosen by cost.
        RelOp::Apply(_) | RelOp::PerRow(_) | RelOp::MatchCopies(_) | RelOp::GroupingSets(_) => {
            input()
        }
    };
    if rows.is_nan() { 1.0 } else { rows.clamp(1.0, MOST_ROWS) }
}

fn joined_on_keys<'a>(cx: &Cx<'a>, join: HashJoin<'a>) -> f64 {
    let equal = |&(a, b)| cx.expr(Compare { op: Comparison::Eq, a: cx.read(a), b: cx.read(b) });
    let on = cx.collect(join.keys.iter().map(equal).chain(join.rest.iter().copied()));
    joined(cx, Join { kind: join.kind, on, left: join.left, right: join.right, hint: None })
}

fn joined<'a>(cx: &Cx<'a>, join: Join<'a>) -> f64 {
    let Join { kind, on, left, right, .. } = join;
    let keeping = |kind, kept: Rel<'a>, other| {
        kept.rows(cx) * join_graph::growth(cx, kind, on, &[kept], other)
    };
    match kind {
        JoinKind::Inner => {
            let most = left.size().saturating_add(right.size()).min(MOST_NODES) as usize;
            let mut inputs = Vec::with_capacity(most);
            let mut preds = Vec::with_capacity(on.len() + most);
            preds.extend(on);
            [left, right].into_iter().for_each(|side| flatten(side, &mut inputs, &mut preds));
            let mut graph = JoinGraph::new(cx, &inputs, &preds);
            graph.rows_once(graph.all())
        }
        JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => {
            keeping(kind, left, right)
        }
        JoinKind::Right => keeping(JoinKind::Left, right, left),
        JoinKind::RightSemi => keeping(JoinKind::Semi, right, left),
        JoinKind::RightAnti => keeping(JoinKind::Anti, right, left),
        JoinKind::RightMark(_) => right.rows(cx),
        JoinKind::Full => {
            keeping(JoinKind::Left, left, right) + keeping(JoinKind::Anti, right, left)
        }
    }
}

/// Bounds the work for each node of a very large join.
const MOST_NODES: u32 = 48;

/// A tree of inner joins is estimated as a whole, so that its order does not change the estimate.
fn flatten<'a>(rel: Rel<'a>, inputs: &mut Vec<Member<'a>>, preds: &mut Vec<Expr<'a>>) {
    match rel.op() {
        RelOp::Join(join) if join.kind == JoinKind::Inner && rel.size() <= MOST_NODES => {
            preds.extend(join.on);
            rel.inputs().iter().for_each(|input| flatten(*input, inputs, preds));
        }
        _ => inputs.push(Member { rel, kind: JoinKind::Inner, on: &[] }),
    }
}
