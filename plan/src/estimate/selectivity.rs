//! The share of rows that predicates keep.

use super::lineage::{Lineage, of_expr};
use crate::{Compare, Comparison, Cx, Expr, ExprOp, Point, Rel, Value};

/// For a test that statistics say nothing about.
const UNKNOWN: f64 = 0.3;
/// For a pattern match or another call.
const MATCH: f64 = 0.1;

/// The share of the rows of `scope` for which all the predicates hold.
pub fn selectivity<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], preds: &[Expr<'a>]) -> f64 {
    // Bounds on one expression are not independent: together they give a range.
    let mut ranges: Vec<(Expr, f64, f64)> = Vec::new();
    let mut share = 1.0;
    for &pred in preds {
        let Some((subject, upper, position)) = bound(cx, scope, pred) else {
            share *= single(cx, scope, pred);
            continue;
        };
        let at = ranges.iter().position(|range| range.0 == subject).unwrap_or(ranges.len());
        ranges.extend((at == ranges.len()).then_some((subject, 0.0, 1.0)));
        let (_, low, high) = &mut ranges[at];
        if upper { *high = high.min(position) } else { *low = low.max(position) }
    }
    for (subject, low, high) in ranges {
        let column = of_expr(cx, scope, subject);
        share *= (high - low).max(1.0 / column.domain) * (1.0 - column.null_share());
    }
    share.clamp(1e-12, 1.0)
}

fn point(expr: Expr) -> Option<Point> {
    let ExprOp::Literal(literal) = expr.op() else { return None };
    match literal.value {
        value if let Some(number) = value.whole() => Some(Point::Number(number as f64)),
        Value::Float(bits) => Some(Point::Number(f64::from_bits(bits as u64))),
        Value::Str(text) => Some(Point::Text(text.to_owned())),
        _ => None,
    }
}

/// For a comparison with a constant: its subject, whether it is an upper bound, and the share of
/// values below that bound.
fn bound<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], pred: Expr<'a>) -> Option<(Expr<'a>, bool, f64)> {
    let ExprOp::Compare(Compare {
        op: op @ (Comparison::Lt | Comparison::Le | Comparison::Gt | Comparison::Ge),
        a,
        b,
    }) = *pred.op()
    else {
        return None;
    };
    let value = point(b)?;
    let column = of_expr(cx, scope, a);
    let histogram =
        column.stats().map(|stats| stats.histogram.as_slice()).filter(|points| points.len() > 1)?;
    let inclusive = matches!(op, Comparison::Le | Comparison::Gt);
    let below =
        histogram.partition_point(|point| if inclusive { *point <= value } else { *point < value });
    let within = match (below.checked_sub(1).map(|at| &histogram[at]), histogram.get(below), &value)
    {
        (Some(Point::Number(low)), Some(Point::Number(high)), Point::Number(value)) => {
            let step =
                if inclusive { 0.5 } else { -0.5 } / column.domain * (histogram.len() - 1) as f64;
            ((value - low) / (high - low) + step.clamp(-0.5, 0.5)).clamp(0.0, 1.0)
        }
        _ => 0.5,
    };
    let position = (below as f64 - 1.0 + within) / (histogram.len() - 1) as f64;
    Some((a, matches!(op, Comparison::Lt | Comparison::Le), position.clamp(0.0, 1.0)))
}

/// The share of rows equal to a constant. A value that fills several steps of the histogram is common.
fn equal(column: Lineage, value: Expr) -> f64 {
    let histogram = column.stats().map_or(&[][..], |stats| &stats.histogram);
    let value = point(value);
    let upto = |inclusive: bool| {
        histogram.partition_point(|point| {
            Some(point) < value.as_ref() || inclusive && Some(point) == value.as_ref()
        })
    };
    let steps = upto(true) - upto(false);
    let untouched = column.distinct * 2.0 > column.domain;
    let share = if steps > 2 && untouched {
        steps as f64 / histogram.len() as f64
    } else {
        1.0 / column.distinct
    };
    share * (1.0 - column.null_share())
}

fn single<'a>(cx: &Cx<'a>, scope: &[Rel<'a>], pred: Expr<'a>) -> f64 {
    let column = |expr| of_expr(cx, scope, expr);
    let one = |expr| selectivity(cx, scope, &[expr]);
    match *pred.op() {
        ExprOp::Literal(literal) => f64::from(literal.value == Value::Bool(true)),
        ExprOp::Column(_) => 0.5,
        ExprOp::And(and) => selectivity(cx, scope, and.args),
        ExprOp::Or(or) => 1.0 - or.args.iter().map(|&arg| 1.0 - one(arg)).product::<f64>(),
        ExprOp::Not(not) => (1.0 - one(not.arg)).max(0.01),
        ExprOp::IsNull(test) => {
            // Padding by an outer join does not show in a table's statistics.
            let padded = scope.iter().any(|rel| rel.size() > 2);
            column(test.arg).null_share().max(if padded { MATCH } else { 0.0 })
        }
        ExprOp::InList(list) => {
            let column = column(list.arg);
            list.items.iter().map(|&item| equal(column, item)).sum::<f64>().min(1.0)
        }
        ExprOp::Compare(Compare { op, a, b }) => {
            let same = || {
                if b.cols().is_empty() {
                    equal(column(a), b)
                } else {
                    1.0 / column(a).spread(column(b))
                }
            };
            match op {
                Comparison::Eq | Comparison::Same => same(),
                Comparison::Ne | Comparison::Differs => (1.0 - same()).max(0.01),
                _ => UNKNOWN,
            }
        }
        ExprOp::Call(_) => MATCH,
        _ => UNKNOWN,
    }
}
