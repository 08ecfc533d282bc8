//! What a walk over an operator's fields finds: inputs, expressions and columns.

use weir_rules_runtime::Walk;

use crate::{Algebra, Col, Cols, Cx, Expr, ExprOp, Rel};

/// What a walk finds. It does not go on into a node.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    /// An input.
    Rel(Rel<'a>),
    /// An expression.
    Expr(Expr<'a>),
    /// A column used. A rebuild shows every column as this.
    Reads(Col),
    /// A column in a field marked `#[defines]`.
    Defines(Col),
}

/// A rebuild that changes only inputs.
#[inline]
pub(crate) fn inputs<'a>(
    mut change: impl FnMut(Rel<'a>) -> Rel<'a>,
) -> impl FnMut(Leaf<'a>) -> Leaf<'a> {
    move |leaf| if let Leaf::Rel(rel) = leaf { Leaf::Rel(change(rel)) } else { leaf }
}

/// A rebuild that changes only expressions.
#[inline]
pub(crate) fn scalars<'a>(
    mut change: impl FnMut(Expr<'a>) -> Expr<'a>,
) -> impl FnMut(Leaf<'a>) -> Leaf<'a> {
    move |leaf| if let Leaf::Expr(expr) = leaf { Leaf::Expr(change(expr)) } else { leaf }
}

fn renamed_col(col: Col, pairs: &[(Col, Col)]) -> Col {
    pairs.iter().find(|(from, _)| *from == col).map_or(col, |(_, to)| *to)
}

fn renamed_expr<'a>(cx: &Cx<'a>, expr: Expr<'a>, pairs: &[(Col, Col)]) -> Expr<'a> {
    match expr.op() {
        _ if expr.cols().is_empty() => expr,
        ExprOp::Column(column) => cx.read(renamed_col(column.col, pairs)),
        _ => expr.map_inputs(cx, |input| renamed_expr(cx, input, pairs)),
    }
}

/// A leaf with the first column of each pair replaced by the second.
pub(crate) fn renamed<'a>(cx: &Cx<'a>, leaf: Leaf<'a>, pairs: &[(Col, Col)]) -> Leaf<'a> {
    match leaf {
        Leaf::Rel(_) => leaf,
        Leaf::Expr(expr) => Leaf::Expr(renamed_expr(cx, expr, pairs)),
        Leaf::Reads(col) | Leaf::Defines(col) => Leaf::Reads(renamed_col(col, pairs)),
    }
}

impl<'a> Walk<'a, Algebra> for Col {
    #[inline]
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        visit(if defining { Leaf::Defines(self) } else { Leaf::Reads(self) });
    }

    #[inline]
    fn rebuild(self, _: &Cx<'a>, change: &mut impl FnMut(Leaf<'a>) -> Leaf<'a>) -> Self {
        if let Leaf::Reads(col) = change(Leaf::Reads(self)) { col } else { self }
    }
}

impl<'a> Walk<'a, Algebra> for Cols<'a> {
    fn walk(self, defining: bool, visit: &mut impl FnMut(Leaf<'a>)) {
        self.iter().for_each(|col| col.walk(defining, visit));
    }

    fn rebuild(self, cx: &Cx<'a>, change: &mut impl FnMut(Leaf<'a>) -> Leaf<'a>) -> Self {
        if self.iter().all(|col| col.rebuild(cx, change) == col) {
            return self;
        }
        Cols::of(cx, cx.collect(self.iter().map(|col| col.rebuild(cx, change))))
    }
}

macro_rules! nodes {
    ($($name:ident)*) => {$(
        impl<'a> Walk<'a, Algebra> for $name<'a> {
            #[inline]
            fn walk(self, _: bool, visit: &mut impl FnMut(Leaf<'a>)) {
                visit(Leaf::$name(self));
            }

            #[inline]
            fn rebuild(self, _: &Cx<'a>, change: &mut impl FnMut(Leaf<'a>) -> Leaf<'a>) -> Self {
                if let Leaf::$name(node) = change(Leaf::$name(self)) { node } else { self }
            }
        }
    )*};
}

nodes!(Rel Expr);
