//! Visiting and rebuilding the fields of any declared type.

use crate::{Col, Cols, Cx, Expr, ExprOp, Rel};

/// What a walk finds. It does not go on into a node.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    /// An input.
    Rel(Rel<'a>),
    /// An expression.
    Expr(Expr<'a>),
    /// A column used.
    Reads(Col),
    /// A column in a field marked `#[defines]`.
    Defines(Col),
}

/// What a rebuild does to each leaf.
pub trait Change<'a> {
    /// The new input.
    fn rel(&mut self, rel: Rel<'a>) -> Rel<'a> {
        rel
    }

    /// The new expression.
    fn expr(&mut self, expr: Expr<'a>) -> Expr<'a> {
        expr
    }

    /// The new column.
    fn col(&mut self, col: Col) -> Col {
        col
    }
}

/// A value of the rule language.
pub trait Walk<'a>: Copy + PartialEq {
    /// Shows `visit` each leaf, in field order.
    fn walk(self, _defining: bool, _visit: &mut impl FnMut(Leaf<'a>)) {}

    /// The value with each leaf changed, in field order.
    fn rebuild(self, _cx: &Cx<'a>, _change: &mut impl Change<'a>) -> Self {
        self
    }
}

pub(crate) struct Inputs<F>(pub F);

impl<'a, F: FnMut(Rel<'a>) -> Rel<'a>> Change<'a> for Inputs<F> {
    fn rel(&mut self, rel: Rel<'a>) -> Rel<'a> {
        self.0(rel)
    }
}

pub(crate) struct Scalars<F>(pub F);

impl<'a, F: FnMut(Expr<'a>) -> Expr<'a>> Change<'a> for Scalars<F> {
    fn expr(&mut self, expr: Expr<'a>) -> Expr<'a> {
        self.0(expr)
    }
}

pub(crate) struct Rename<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub pairs: &'c [(Col, Col)],
}

impl<'a> Change<'a> for Rename<'a, '_> {
    fn expr(&mut self, expr: Expr<'a>) -> Expr<'a> {
        match expr.op() {
            _ if expr.cols().is_empty() => expr,
            ExprOp::Column(column) => self.cx.read(self.col(column.col)),
            _ => expr.map_inputs(self.cx, |input| self.expr(input)),
        }
    }

    fn col(&mut self, col: Col) -> Col {
        self.pairs.iter().find(|(from, _)| *from == col).map_or(col, |(_, to)| *to)
    }
}

impl Walk<'_> for bool {}
impl Walk<'_> for i64 {}
impl Walk<'_> for f64 {}
impl<'a> Walk<'a> for &'a str {}

impl<'a> Walk<'a> for Col {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        visit(if defining { Leaf::Defines(self) } else { Leaf::Reads(self) });
    }

    fn rebuild(self, _: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        change.col(self)
    }
}

impl<'a> Walk<'a> for Cols<'a> {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        self.iter().for_each(|col| col.walk(defining, visit));
    }

    fn rebuild(self, cx: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        if self.iter().all(|col| change.col(col) == col) {
            return self;
        }
        Cols::of(cx, cx.collect(self.iter().map(|col| change.col(col))))
    }
}

impl<'a> Walk<'a> for Rel<'a> {
    fn walk(self, _: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        visit(Leaf::Rel(self));
    }

    fn rebuild(self, _: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        change.rel(self)
    }
}

impl<'a> Walk<'a> for Expr<'a> {
    fn walk(self, _: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        visit(Leaf::Expr(self));
    }

    fn rebuild(self, _: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        change.expr(self)
    }
}

impl<'a, T: Walk<'a>> Walk<'a> for Option<T> {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        self.into_iter().for_each(|item| item.walk(defining, visit));
    }

    fn rebuild(self, cx: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        self.map(|item| item.rebuild(cx, change))
    }
}

impl<'a, T: Walk<'a>> Walk<'a> for &'a [T] {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        self.iter().for_each(|item| item.walk(defining, visit));
    }

    /// A list that does not change is not copied.
    fn rebuild(self, cx: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
        let mut rebuilt = self.iter().map(|item| item.rebuild(cx, change));
        match rebuilt.by_ref().enumerate().find(|(at, new)| *new != self[*at]) {
            Some((at, new)) => cx.collect(self[..at].iter().copied().chain([new]).chain(rebuilt)),
            None => self,
        }
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<'a, $($part: Walk<'a>),*> Walk<'a> for ($($part),*) {
            fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
                $(self.$at.walk(defining, visit);)*
            }

            fn rebuild(self, cx: &Cx<'a>, change: &mut impl Change<'a>) -> Self {
                ($(self.$at.rebuild(cx, change)),*)
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
