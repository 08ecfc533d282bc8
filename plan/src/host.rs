//! What generated code and the run time of rules need of a plan type with handles of its own.

use std::cell::Cell;

pub use weir_rules_runtime::{AnyNode, Record};
use weir_rules_runtime::{Context, Host};

pub use crate::added::{Added, Declared, OperatorInfo};
pub use crate::context::Cx;
use crate::notation::{Reading, Writing, diff};
pub use crate::wire::{Decoder, Encoder, Wire};
use crate::{Algebra, Expr, Leaf, Node, Rel, Type, compiled, outline, print};

/// An expression needs about this many times fewer firings than an operator.
const EXPRS_PER_OPERATOR: u64 = 25;

impl weir_rules_runtime::Algebra for Algebra {
    type Cx<'a> = Cx<'a>;
    type Node<'a> = Node<'a>;
    type Leaf<'a> = Leaf<'a>;
    type Writing<'a> = Writing<'a>;
    type Reading<'a> = Reading<'a>;
    type Added = OperatorInfo;
    const IN_PARTS: &'static [u64] = compiled::__IN_PARTS;
}

impl<'a> Host<'a> for Cx<'a> {
    #[inline]
    fn context(&self) -> &Context<'a> {
        self
    }

    #[inline]
    fn is_interrupted(&self) -> bool {
        self.evaluator.is_interrupted()
    }
}

impl<'a> AnyNode<'a, Algebra> for Node<'a> {
    #[inline]
    fn kind(self) -> usize {
        usize::from(matches!(self, Self::Expr(_)))
    }

    #[inline]
    fn top_bit(self) -> u64 {
        match self {
            Self::Rel(rel) => rel.op().bit(),
            Self::Expr(expr) => expr.op().bit(),
        }
    }

    #[inline]
    fn all_bits(self) -> u64 {
        if let Self::Rel(rel) = self { rel.0.operators } else { u64::MAX }
    }

    #[inline]
    fn settled(self) -> &'a Cell<u64> {
        match self {
            Self::Rel(rel) => &rel.0.settled,
            Self::Expr(expr) => &expr.0.settled,
        }
    }

    #[inline]
    fn map_inputs(self, cx: &Cx<'a>, mut change: impl FnMut(Self) -> Self) -> Self {
        match self {
            Self::Rel(rel) => {
                rel.map_inputs(cx, |it| change(it.into()).try_into().unwrap_or(it)).into()
            }
            Self::Expr(expr) if expr.size() == 1 => self,
            Self::Expr(expr) => {
                expr.map_inputs(cx, |it| change(it.into()).try_into().unwrap_or(it)).into()
            }
        }
    }

    #[inline]
    fn map_parts(self, cx: &Cx<'a>, mut change: impl FnMut(Self) -> Self) -> Self {
        match self {
            Self::Rel(rel) => {
                rel.map_exprs(cx, |it| change(it.into()).try_into().unwrap_or(it)).into()
            }
            Self::Expr(_) => self,
        }
    }

    fn input_count(self, cx: &Cx<'a>) -> usize {
        match self {
            Self::Rel(rel) => rel.inputs().len(),
            Self::Expr(expr) => crate::expr_inputs(cx, expr).len(),
        }
    }

    fn weight(self, cx: &Cx<'a>) -> u64 {
        let operators = if let Self::Rel(rel) = self { rel.size() } else { 1 };
        u64::from(operators) + cx.expr_count() as u64 / EXPRS_PER_OPERATOR
    }

    fn flaw(self, cx: &Cx<'a>, old: Self) -> Option<String> {
        match (self, old) {
            (Self::Rel(new), Self::Rel(old)) => {
                let mut strays = new.outer().minus(cx, old.outer()).iter();
                let stray = strays.find(|col| cx.column_type(*col) != Type::Token);
                let stray = stray
                    .map(|col| format!("reads `{}`, which no input gives", cx.column_name(col)));
                let twice = || new.0.defined_twice.filter(|_| old.0.defined_twice.is_none());
                stray.or_else(|| {
                    twice().map(|col| format!("defines `{}` twice", cx.column_name(col)))
                })
            }
            (Self::Expr(new), Self::Expr(old)) => {
                let is_retyped = new.ty() != old.ty() && new.ty() != Type::Null;
                is_retyped.then(|| format!("is a {:?}, not a {:?}", new.ty(), old.ty()))
            }
            _ => None,
        }
    }

    #[inline]
    fn succeed(self, old: Self) {
        if let (Self::Rel(new), Self::Rel(old)) = (self, old) {
            share_estimates(new, old);
        }
    }

    fn shown(self, cx: &Cx<'a>) -> Vec<String> {
        match self {
            Self::Rel(top) => outline(cx, top, |rel| rel == top || top.inputs().contains(&rel)),
            Self::Expr(expr) => vec![print(cx, expr)],
        }
    }

    fn diff(self, cx: &Cx<'a>, old: Self) -> Vec<String> {
        match (old, self) {
            (Self::Rel(old), Self::Rel(new)) => diff(cx, old, new),
            _ => vec![format!("- {}", print(cx, old)), format!("+ {}", print(cx, self))],
        }
    }
}

/// Keeps the search's estimates on a physical node that a post-rule rebuilt, and on those below it.
#[inline]
fn share_estimates<'a>(new: Rel<'a>, old: Rel<'a>) {
    if new == old || !old.has_borrowed_estimates() || new.has_borrowed_estimates() {
        return;
    }
    new.estimate_as(old);
    // An operator that changed no estimate has gone, or has moved down.
    let old = match old.inputs() {
        [inner]
            if inner.estimated_as() == old.estimated_as()
                && inner.op().name() == new.op().name() =>
        {
            *inner
        }
        _ => old,
    };
    match new.inputs() {
        inputs if new.op().name() == old.op().name() => {
            inputs.iter().zip(old.inputs()).for_each(|(new, old)| share_estimates(*new, *old))
        }
        [wrapped] => share_estimates(*wrapped, old),
        _ => {}
    }
}

/// Sorts an `#[unordered]` list and drops its repeats.
pub fn unordered<'a>(cx: &Cx<'a>, list: &'a [Expr<'a>]) -> &'a [Expr<'a>] {
    if list.is_sorted_by(|a, b| a.id() < b.id()) {
        return list;
    }
    let mut sorted = list.to_vec();
    sorted.sort_unstable_by_key(|expr| expr.id());
    sorted.dedup();
    cx.list(&sorted)
}
