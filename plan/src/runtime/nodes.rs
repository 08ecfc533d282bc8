//! The language's functions on columns, expressions and relations.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::binder::{Carried, Carry};
use crate::walk::{Rename, Scalars};
use crate::{Call, Cast, Col, Cols, Cx, Dist, Expr, Key, Leaf, Needs, Rel, Type, Walk};

/// Functions that are a node's own method.
macro_rules! methods {
    ($($name:ident($cx:pat_param, $node:ident: $ty:ident) -> $result:ty = $body:expr;)*) => {$(
        #[inline]
        pub fn $name<'a>($cx: &Cx<'a>, $node: $ty<'a>) -> $result {
            $body
        }
    )*};
}

methods! {
    expr_ty(_, expr: Expr) -> Type = expr.ty();
    expr_cols(_, expr: Expr) -> Cols<'a> = expr.cols();
    expr_size(_, expr: Expr) -> i64 = expr.size().into();
    expr_volatile(_, expr: Expr) -> bool = expr.volatile();
    expr_fallible(_, expr: Expr) -> bool = expr.fallible();
    expr_inputs(cx, expr: Expr) -> &'a [Expr<'a>] = any_exprs(cx, *expr.op());
    rel_cols(_, rel: Rel) -> Cols<'a> = rel.cols();
    rel_outer(_, rel: Rel) -> Cols<'a> = rel.outer();
    rel_shared(_, rel: Rel) -> Cols<'a> = rel.shared();
    rel_reads(cx, rel: Rel) -> Cols<'a> = rel.reads(cx);
    rel_defines(cx, rel: Rel) -> Cols<'a> = rel.defines(cx);
    rel_rows(cx, rel: Rel) -> f64 = rel.rows(cx);
    rel_size(_, rel: Rel) -> i64 = rel.size().into();
    rel_volatile(_, rel: Rel) -> bool = rel.volatile();
    rel_fallible(_, rel: Rel) -> bool = rel.fallible();
    rel_exprs(cx, rel: Rel) -> &'a [Expr<'a>] = any_exprs(cx, *rel.op());
    rel_inputs(_, rel: Rel) -> &'a [Rel<'a>] = rel.inputs();
}

pub fn col_ty(cx: &Cx, col: Col) -> Type {
    cx.column_type(col)
}

pub fn expr_map_inputs<'a>(
    cx: &Cx<'a>,
    expr: Expr<'a>,
    change: impl Fn(Expr<'a>) -> Expr<'a>,
) -> Expr<'a> {
    expr.map_inputs(cx, &change as &dyn Fn(_) -> _)
}

pub fn rel_map_inputs<'a>(
    cx: &Cx<'a>,
    rel: Rel<'a>,
    change: impl Fn(Rel<'a>) -> Rel<'a>,
) -> Rel<'a> {
    rel.map_inputs(cx, &change as &dyn Fn(_) -> _)
}

pub fn rel_map_exprs<'a>(
    cx: &Cx<'a>,
    rel: Rel<'a>,
    change: impl Fn(Expr<'a>) -> Expr<'a>,
) -> Rel<'a> {
    rel.map_exprs(cx, &change as &dyn Fn(_) -> _)
}

pub fn rel_rename<'a>(cx: &Cx<'a>, rel: Rel<'a>, pairs: &[(Col, Col)]) -> Rel<'a> {
    cx.rel(any_rename(cx, *rel.op(), pairs))
}

pub fn rel_needs<'a>(cx: &Cx<'a>, input: Rel<'a>, dist: Dist<'a>) -> Rel<'a> {
    ordered_needs(cx, input, dist, &[])
}

pub fn ordered_needs<'a>(cx: &Cx<'a>, input: Rel<'a>, dist: Dist<'a>, order: &'a [Key]) -> Rel<'a> {
    cx.rel(Needs { dist, order, input })
}

pub fn any_reads<'a>(cx: &Cx<'a>, value: impl Walk<'a>) -> Cols<'a> {
    let mut read = Cols::default();
    value.walk(false, &mut |leaf| match leaf {
        Leaf::Reads(col) => read = read.union(cx, Cols::of(cx, &[col])),
        Leaf::Expr(expr) => read = read.union(cx, expr.cols()),
        Leaf::Rel(_) | Leaf::Defines(_) => {}
    });
    read
}

pub fn any_exprs<'a>(cx: &Cx<'a>, value: impl Walk<'a>) -> &'a [Expr<'a>] {
    let mut found = Vec::new();
    value.walk(false, &mut |leaf| {
        if let Leaf::Expr(expr) = leaf {
            found.push(expr);
        }
    });
    cx.list(&found)
}

pub fn any_map_exprs<'a, A: Walk<'a>>(
    cx: &Cx<'a>,
    value: A,
    change: impl Fn(Expr<'a>) -> Expr<'a>,
) -> A {
    value.rebuild(cx, &mut Scalars(change))
}

pub fn any_rename<'a, A: Walk<'a>>(cx: &Cx<'a>, value: A, pairs: &[(Col, Col)]) -> A {
    value.rebuild(cx, &mut Rename { cx, pairs })
}

/// The column is named after the first column in its key.
pub fn any_fresh<'a>(cx: &Cx<'a>, key: impl Walk<'a> + Hash, role: &'a str, ty: Type) -> Col {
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

/// Calls a SQL function, with its arguments cast to the types that it takes.
pub fn sql_call<'a>(cx: &Cx<'a>, name: &'a str, args: &'a [Expr<'a>]) -> Expr<'a> {
    let func = crate::facts::resolve(cx, name, cx.collect(args.iter().map(|arg| arg.ty())));
    let cast = |(&arg, &to): (&Expr<'a>, &Type)| {
        if arg.ty() == to { arg } else { cx.expr(Cast { arg, to, lenient: false }) }
    };
    cx.expr(Call { func, args: cx.collect(args.iter().zip(func.0.params).map(cast)) })
}

/// Computes a property once for each node.
pub fn property<'a, T: Carry<'a>>(
    cx: &Cx<'a>,
    name: &'static &str,
    rel: Rel<'a>,
    compute: impl FnOnce() -> T,
) -> T {
    let key = (std::ptr::from_ref(name).addr(), rel);
    let known = cx.properties.borrow().get(&key).copied();
    known.map(Carried::get).unwrap_or_else(|| {
        let value = compute();
        cx.properties.borrow_mut().insert(key, value.pack());
        value
    })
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
