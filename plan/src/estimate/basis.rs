//! Says where an estimate comes from.

use super::lineage::find;
use super::{rows_of, selectivity};
use crate::{Col, Comparison, Cx, Expr, ExprOp, Rel, RelOp, print};

fn values_of<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], col: Col) -> String {
    let column = find(cx, scope, col);
    let source = if column.source.is_some() { "" } else { ", a guess" };
    format!("{} has {:.0} values{source}", cx.column_name(col), column.distinct)
}

fn share_of<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], pred: Expr<'a>) -> String {
    if let Some((a, b)) = pred.as_equality() {
        return format!("{} and {}", values_of(cx, scope, a), values_of(cx, scope, b));
    }
    let is_known = pred.cols().iter().all(|col| find(cx, scope, col).source.is_some());
    let source = match pred.op() {
        _ if !is_known => "a guess",
        ExprOp::Compare(it) if matches!(it.op, Comparison::Eq | Comparison::Ne) => {
            "by the number of values"
        }
        ExprOp::Compare(it) if it.a.as_column().is_some() && it.b.cols().is_empty() => {
            "by the histogram"
        }
        ExprOp::InList(_) => "by the number of values",
        ExprOp::IsNull(_) => "by the share of NULLs",
        ExprOp::And(_) | ExprOp::Or(_) | ExprOp::Not(_) => "from its parts",
        _ => "a guess",
    };
    format!("{} keeps {:.3}% ({source})", print(cx, pred), 100.0 * selectivity(cx, scope, &[pred]))
}

/// What the estimate of a node's rows rests on, in words.
pub fn basis<'a>(cx: &Cx<'a>, node: Rel<'a>) -> String {
    let rel = node.estimated_as();
    let inputs = rel.inputs();
    let sizes: Vec<_> = inputs.iter().map(|input| format!("{:.0}", input.rows(cx))).collect();
    let mut parts = vec![format!("{} of {} rows", rel.op().name(), sizes.join(" and "))];
    match *rel.op() {
        RelOp::Scan(scan) if scan.table.is_guessed() => {
            parts = vec!["a guess: the table does not say".to_owned()]
        }
        RelOp::Scan(_) => parts = vec!["the table's row count".to_owned()],
        RelOp::Filter(filter) => {
            parts.extend(filter.preds.iter().map(|it| share_of(cx, inputs, *it)))
        }
        RelOp::Join(join) => parts.extend(join.on.iter().map(|it| share_of(cx, inputs, *it))),
        RelOp::Aggregate(aggregate) => {
            parts.extend(aggregate.keys.iter().map(|it| values_of(cx, inputs, it)))
        }
        op if inputs.is_empty() => parts = vec![format!("the `estimate` of {}", op.name())],
        _ => {}
    }
    let stated = crate::compiled::estimate(cx, rel).max(1.0);
    if cx.estimator.is_some() && rows_of(cx, rel) != stated {
        parts.push(format!("your estimator changed it from {stated:.0}"));
    }
    parts.join("; ")
}

/// The tables of a plan, bracketed as they are joined.
pub fn join_shape(rel: Rel) -> String {
    weir_rules_runtime::deeper(|| match (rel.op(), rel.inputs()) {
        (RelOp::Scan(scan), _) => scan.table.name().to_owned(),
        (op, [left, right]) if op.as_join().is_some() => {
            format!("({} ⋈ {})", join_shape(*left), join_shape(*right))
        }
        (_, [only]) => join_shape(*only),
        (op, _) => op.name().to_owned(),
    })
}
