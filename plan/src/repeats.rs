//! Finds the expressions that are written more than once.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::any_exprs;
use crate::{Cx, Expr, ExprOp};

/// For each part: the places that it is written in, and whether one is evaluated for every row.
type Uses<'a> = IndexMap<Expr<'a>, (usize, bool), RandomState>;

/// `new` says that the place has not been counted before.
fn note<'a>(cx: &Cx<'a>, expr: Expr<'a>, always: bool, new: bool, uses: &mut Uses<'a>) {
    if expr.size() == 1 {
        return;
    }
    let (count, was_always) = uses.get(&expr).copied().unwrap_or_default();
    uses.insert(expr, (count + usize::from(new), was_always || always));
    if count > 0 && (was_always || !always) {
        return;
    }
    for (at, part) in any_exprs(cx, *expr.op()).iter().enumerate() {
        let certain = match expr.op() {
            ExprOp::Case(_) | ExprOp::Coalesce(_) => at == 0,
            ExprOp::And(_) | ExprOp::Or(_) | ExprOp::InList(_) => false,
            _ => true,
        };
        note(cx, *part, always && certain, count == 0, uses);
    }
}

fn has_any<'a>(cx: &Cx<'a>, expr: Expr<'a>, parts: &[Expr<'a>]) -> bool {
    any_exprs(cx, *expr.op())
        .iter()
        .any(|part| part.size() > 1 && (parts.contains(part) || has_any(cx, *part, parts)))
}

pub(crate) fn repeated<'a>(cx: &Cx<'a>, exprs: &[Expr<'a>]) -> &'a [Expr<'a>] {
    let mut uses = Uses::default();
    exprs.iter().for_each(|expr| note(cx, *expr, true, true, &mut uses));
    let shared =
        uses.iter().filter(|(expr, (count, always))| *count > 1 && *always && !expr.volatile());
    let shared = cx.collect(shared.map(|(expr, _)| *expr));
    cx.collect(shared.iter().copied().filter(|expr| !has_any(cx, *expr, shared)))
}
