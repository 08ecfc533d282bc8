//! Row estimates. They steer the search, and never decide a result.

mod basis;
mod join_graph;
mod lineage;
mod selectivity;

pub use basis::{basis, join_shape};
pub use join_graph::{InputSet, JoinGraph, Member, members};
use lineage::lineage;
pub(crate) use lineage::{Lineage, distinct_rows, match_share, null_share};
pub use selectivity::selectivity;

use crate::{Col, Cols, Comparison, Cx, Expr, JoinKind, MOST_ROWS, Rel, RelOp, Step};

/// Estimates of your own, such as counts from earlier runs.
pub trait Estimator: Send + Sync {
    /// The rows of a plan. `stated` is what its top operator makes of the rows of its inputs.
    fn rows<'a>(&self, cx: &Cx<'a>, plan: Rel<'a>, stated: f64) -> f64;
}

pub(crate) fn rows_of<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> f64 {
    let stated = crate::compiled::estimate(cx, rel);
    let rows = cx.estimator.map_or(stated, |estimator| estimator.rows(cx, rel, stated));
    if rows.is_nan() { 1.0 } else { rows.clamp(1.0, MOST_ROWS(cx)) }
}

pub(crate) fn groups<'a>(cx: &Cx<'a>, input: Rel<'a>, keys: Cols<'a>, step: Step) -> f64 {
    let groups = distinct_rows(cx, input, keys);
    let is_early = matches!(step, Step::Partial | Step::Intermediate);
    let streams = if is_early { crate::all_streams(cx) as f64 } else { 1.0 };
    streams * lineage::drawn(groups, input.rows(cx) / groups, 1.0 / streams)
}

pub(crate) fn cte_rows(cx: &Cx, id: Col) -> Option<f64> {
    lineage::cte(cx, id).map(|def| def.rows(cx))
}

pub(crate) fn keyed_join_rows<'a>(
    cx: &Cx<'a>,
    kind: JoinKind,
    keys: &[(Col, Col)],
    rest: &[Expr<'a>],
    left: Rel<'a>,
    right: Rel<'a>,
) -> f64 {
    let equalities = keys.iter().map(|&(a, b)| crate::compare(cx, Comparison::Eq, a, b));
    join_rows(cx, kind, cx.collect(equalities.chain(rest.iter().copied())), left, right)
}

pub(crate) fn join_rows<'a>(
    cx: &Cx<'a>,
    kind: JoinKind,
    on: &[Expr<'a>],
    left: Rel<'a>,
    right: Rel<'a>,
) -> f64 {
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
