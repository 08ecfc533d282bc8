//! The functions of `operators/nodes.rules`.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::walk::{renamed, scalars};
use crate::{Algebra, Col, Cols, Cx, Dist, Expr, Key, Leaf, Needs, Rel, Type, Walk};

/// Functions of one expression. `'a` and the context, `cx`, are implied.
macro_rules! short {
    ($cx:ident; $(fn $name:ident($($param:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        #[allow(clippy::needless_lifetimes, reason = "only some of the functions need it")]
        pub(crate) fn $name<'a>($cx: &Cx<'a>, $($param: $ty),*) -> $result {
            _ = $cx;
            $body
        }
    )*};
}

short! { cx;
    fn as_set(cols: &[Col]) -> Cols<'a> = Cols::of(cx, cols);
    fn listed(cols: Cols<'a>) -> &'a [Col] = cx.collect(cols.iter());
    fn set_union(cols: Cols<'a>, more: Cols<'a>) -> Cols<'a> = cols.union(cx, more);
    fn set_minus(cols: Cols<'a>, without: Cols<'a>) -> Cols<'a> = cols.minus(cx, without);
    fn intersect(cols: Cols<'a>, other: Cols<'a>) -> Cols<'a> = cols.intersect(cx, other);
    fn set_len(cols: Cols) -> i64 = cols.len() as i64;
    fn set_is_empty(cols: Cols) -> bool = cols.is_empty();
    fn set_contains(cols: Cols, col: Col) -> bool = cols.contains(col);
    fn subset(cols: Cols, other: Cols) -> bool = cols.subset(other);
    fn disjoint(cols: Cols, other: Cols) -> bool = cols.disjoint(other);
    fn with_partners(cols: Cols<'a>, pairs: &[(Col, Col)]) -> Cols<'a> = cols.with_partners(cx, pairs);
    fn col_ty(col: Col) -> Type = cx.column_type(col);

    fn expr_ty(expr: Expr) -> Type = expr.ty();
    fn expr_cols(expr: Expr<'a>) -> Cols<'a> = expr.cols();
    fn expr_size(expr: Expr) -> i64 = expr.size().into();
    fn expr_volatile(expr: Expr) -> bool = expr.volatile();
    fn expr_fallible(expr: Expr) -> bool = expr.fallible();
    fn expr_inputs(expr: Expr<'a>) -> &'a [Expr<'a>] = any_exprs(cx, *expr.op());
    fn expr_map_inputs(expr: Expr<'a>, change: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> =
        expr.map_inputs(cx, &change as &dyn Fn(_) -> _);

    fn rel_cols(rel: Rel<'a>) -> Cols<'a> = rel.cols();
    fn rel_reads(rel: Rel<'a>) -> Cols<'a> = rel.reads(cx);
    fn defines(rel: Rel<'a>) -> Cols<'a> = rel.defines(cx);
    fn outer(rel: Rel<'a>) -> Cols<'a> = rel.outer();
    fn shared(rel: Rel<'a>) -> Cols<'a> = rel.shared();
    fn rows(rel: Rel<'a>) -> f64 = rel.rows(cx);
    fn rel_size(rel: Rel) -> i64 = rel.size().into();
    fn rel_volatile(rel: Rel) -> bool = rel.volatile();
    fn rel_fallible(rel: Rel) -> bool = rel.fallible();
    fn rel_inputs(rel: Rel<'a>) -> &'a [Rel<'a>] = rel.inputs();
    fn rel_exprs(rel: Rel<'a>) -> &'a [Expr<'a>] = any_exprs(cx, *rel.op());
    fn rel_map_inputs(rel: Rel<'a>, change: impl Fn(Rel<'a>) -> Rel<'a>) -> Rel<'a> =
        rel.map_inputs(cx, &change as &dyn Fn(_) -> _);
    fn rel_map_exprs(rel: Rel<'a>, change: impl Fn(Expr<'a>) -> Expr<'a>) -> Rel<'a> =
        rel.map_exprs(cx, &change as &dyn Fn(_) -> _);
    fn rel_needs(input: Rel<'a>, dist: Dist<'a>) -> Rel<'a> = ordered_needs(cx, input, dist, &[]);
    fn ordered_needs(input: Rel<'a>, dist: Dist<'a>, order: &'a [Key]) -> Rel<'a> = cx.rel(Needs { dist, order, input });
}

pub(crate) fn any_reads<'a>(cx: &Cx<'a>, value: impl Walk<'a, Algebra>) -> Cols<'a> {
    let mut read = Cols::default();
    value.walk(false, &mut |leaf| match leaf {
        Leaf::Reads(col) => read = read.union(cx, Cols::of(cx, &[col])),
        Leaf::Expr(expr) => read = read.union(cx, expr.cols()),
        Leaf::Rel(_) | Leaf::Defines(_) => {}
    });
    read
}

pub(crate) fn any_exprs<'a>(cx: &Cx<'a>, value: impl Walk<'a, Algebra>) -> &'a [Expr<'a>] {
    let mut found = Vec::new();
    value.walk(false, &mut |leaf| {
        if let Leaf::Expr(expr) = leaf {
            found.push(expr);
        }
    });
    cx.list(&found)
}

pub(crate) fn any_map_exprs<'a, A: Walk<'a, Algebra>>(
    cx: &Cx<'a>,
    value: A,
    change: impl Fn(Expr<'a>) -> Expr<'a>,
) -> A {
    value.rebuild(cx, &mut scalars(change))
}

/// The value with the first column of each pair replaced by the second.
pub fn any_rename<'a, A: Walk<'a, Algebra>>(cx: &Cx<'a>, value: A, pairs: &[(Col, Col)]) -> A {
    value.rebuild(cx, &mut |leaf| renamed(cx, leaf, pairs))
}

/// The column is named after the first column in its key.
pub(crate) fn fresh<'a>(
    cx: &Cx<'a>,
    key: impl Walk<'a, Algebra> + Hash,
    role: &'a str,
    ty: Type,
) -> Col {
    let mut hasher = DefaultHasher::new();
    (std::any::type_name_of_val(&key), key).hash(&mut hasher);
    *cx.fresh.borrow_mut().entry((hasher.finish(), role, ty)).or_insert_with(|| {
        let mut name = None;
        key.walk(false, &mut |leaf| {
            if let Leaf::Reads(col) | Leaf::Defines(col) = leaf {
                name.get_or_insert(cx.column_name(col));
            }
        });
        match name {
            Some(name) if role.is_empty() => cx.column(name, ty),
            Some(name) => cx.column(&format!("{name}_{role}"), ty),
            None => cx.column(role, ty),
        }
    })
}

/// The top operator with the first column of each pair replaced by the second.
pub fn rel_rename<'a>(cx: &Cx<'a>, rel: Rel<'a>, pairs: &[(Col, Col)]) -> Rel<'a> {
    cx.rel(any_rename(cx, *rel.op(), pairs))
}
