//! Comparisons of values and rows, IN, ANY, ALL and LIKE, and subqueries.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{BinaryOperator, InTarget, Spanned};
use weir_plan::{Case, Compare, Comparison, Expr, ExprOp, InList, IsNull, When};

use super::Binder;
use super::literal::text_of;
use super::scope::Relation;
use super::with::copy;
use crate::build::Rows;
use crate::engine::{Kind, SqlType};
use crate::error::Result;
use crate::refuse;

/// How a LIKE is written.
#[derive(Clone, Copy)]
pub(super) struct Like<'s> {
    pub negated: bool,
    pub ignores_case: bool,
    pub escape: Option<&'s ast::Expr>,
}

pub(super) fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::Ne,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::Le,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::Ge,
        BinaryOperator::Spaceship => Comparison::Same,
        _ => return None,
    })
}

/// The comparison that is TRUE where this one is FALSE.
fn negation(op: Comparison) -> Comparison {
    match op {
        Comparison::Eq => Comparison::Ne,
        Comparison::Ne => Comparison::Eq,
        Comparison::Lt => Comparison::Ge,
        Comparison::Le => Comparison::Gt,
        Comparison::Gt => Comparison::Le,
        Comparison::Ge => Comparison::Lt,
        Comparison::Same => Comparison::Differs,
        Comparison::Differs => Comparison::Same,
    }
}

/// The values of a row, if the expression is written as one.
fn row_values(expr: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match expr {
        ast::Expr::Tuple(values) => Some(values.iter().collect()),
        ast::Expr::Nested(inner) => row_values(inner),
        ast::Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("row") => {
            super::call::plain_arguments(call)
        }
        _ => None,
    }
}

impl<'a, 's> Binder<'a, 's> {
    /// The values of a row, or else the one value.
    pub(super) fn row(&mut self, expr: &'s ast::Expr) -> Result<Vec<Expr<'a>>> {
        self.exprs(row_values(expr).unwrap_or_else(|| vec![expr]))
    }

    pub(super) fn compare(
        &mut self,
        a: &'s ast::Expr,
        op: Comparison,
        b: &'s ast::Expr,
    ) -> Result<Expr<'a>> {
        match (row_values(a), row_values(b), b) {
            (Some(a), Some(b), _) => {
                let [a, b] = [self.exprs(a)?, self.exprs(b)?];
                self.compare_rows(&a, op, &b)
            }
            (Some(a), None, ast::Expr::Subquery(query)) => {
                let cx = self.cx;
                let a = self.exprs(a)?;
                let Relation { rows, scope } = self.subquery(query)?;
                let b = scope.cols().into_iter().map(|col| cx.read(col)).collect_vec();
                let test = self.compare_rows(&a, op, &b)?;
                Ok(self.rows().scalar(cx, rows, test))
            }
            _ => {
                let [a, b] = [self.expr(a)?, self.expr(b)?];
                self.engine.compare(op, a, b)
            }
        }
    }

    /// Rows are ordered by their first values that differ. A NULL before those makes the result NULL.
    fn compare_rows(&mut self, a: &[Expr<'a>], op: Comparison, b: &[Expr<'a>]) -> Result<Expr<'a>> {
        let engine = self.engine;
        if a.len() != b.len() {
            return refuse!(
                "a row of {} values cannot be compared with one of {}",
                a.len(),
                b.len()
            );
        }
        let each =
            || a.iter().zip(b).map(|(a, b)| engine.compare(op, *a, *b)).collect::<Result<Vec<_>>>();
        let strict = match op {
            Comparison::Eq | Comparison::Same => return Ok(self.all_of(&each()?)),
            Comparison::Ne | Comparison::Differs => return Ok(self.any_of(&each()?)),
            Comparison::Lt | Comparison::Le => Comparison::Lt,
            Comparison::Gt | Comparison::Ge => Comparison::Gt,
        };
        let mut pairs = a.iter().copied().zip(b.iter().copied()).rev();
        let Some((a, b)) = pairs.next() else { return refuse!("a row needs a value") };
        pairs.try_fold(engine.compare(op, a, b)?, |rest, (a, b)| {
            let [a, b] = [self.once(a), self.once(b)];
            let ties = self.all_of(&[engine.compare(Comparison::Eq, a, b)?, rest]);
            Ok(self.any_of(&[engine.compare(strict, a, b)?, ties]))
        })
    }

    /// A row or value in a form that can be compared several times.
    fn repeatable_row(&mut self, expr: &'s ast::Expr) -> Result<Vec<Expr<'a>>> {
        Ok(self.row(expr)?.into_iter().map(|value| self.once(value)).collect())
    }

    pub(super) fn between(
        &mut self,
        value: &'s ast::Expr,
        low: &'s ast::Expr,
        high: &'s ast::Expr,
    ) -> Result<Expr<'a>> {
        let value = self.repeatable_row(value)?;
        let mut bound = |op, end| match (&value[..], &self.row(end)?[..]) {
            (&[value], &[end]) => self.engine.compare(op, value, end),
            (value, end) => self.compare_rows(value, op, end),
        };
        let tests = [bound(Comparison::Ge, low)?, bound(Comparison::Le, high)?];
        Ok(self.all_of(&tests))
    }

    pub(super) fn is_in(&mut self, value: &'s ast::Expr, target: &'s InTarget) -> Result<Expr<'a>> {
        match target {
            InTarget::List(rows)
                if row_values(value).is_some()
                    && rows.iter().all(|row| row_values(row).is_some()) =>
            {
                let value = self.repeatable_row(value)?;
                let equal = |row| {
                    self.row(row).and_then(|row| self.compare_rows(&value, Comparison::Eq, &row))
                };
                let tests = rows.iter().map(equal).collect::<Result<Vec<_>>>()?;
                Ok(self.any_of(&tests))
            }
            InTarget::List(items) => {
                let values = self.exprs([value].into_iter().chain(items))?;
                self.in_list(&values)
            }
            InTarget::Subquery(query) => self.any_row(value, Comparison::Eq, query),
            InTarget::Unnest(list) => self.any_item(value, Comparison::Eq, list),
            InTarget::Table { name: _, args: _ } => {
                refuse!("IN takes a list or a subquery in parentheses")
            }
        }
    }

    /// Whether the first value is among the others.
    fn in_list(&mut self, values: &[Expr<'a>]) -> Result<Expr<'a>> {
        let Some((arg, items @ [_, ..])) = self.engine.comparable(values)?.split_first() else {
            return Ok(self.truth(Some(false)));
        };
        let is_constant = items.iter().all(|item| matches!(item.op(), ExprOp::Literal(_)));
        let arg = if is_constant { *arg } else { self.once(*arg) };
        Ok(self.cx.expr(InList { arg, items }))
    }

    /// `x op ANY (..)`, or `x op ALL (..)`, which is `NOT (x negated-op ANY (..))`.
    pub(super) fn quantified(
        &mut self,
        value: &'s ast::Expr,
        op: &BinaryOperator,
        among: &'s ast::Expr,
        all: bool,
    ) -> Result<Expr<'a>> {
        let Some(op) = comparison(op).filter(|op| *op != Comparison::Same) else {
            return refuse!("ANY and ALL do not take `{op}`");
        };
        let op = if all { negation(op) } else { op };
        let any = match among {
            ast::Expr::Subquery(query) => self.any_row(value, op, query)?,
            list => self.any_item(value, op, list)?,
        };
        Ok(self.not_if(all, any))
    }

    /// `x op ANY (list)`. It is NULL, not FALSE, if a NULL leaves that open.
    fn any_item(
        &mut self,
        value: &'s ast::Expr,
        op: Comparison,
        list: &'s ast::Expr,
    ) -> Result<Expr<'a>> {
        let value = self.expr(value)?;
        if let ast::Expr::Array(ast::Array { elem, named: _ }) = list {
            let items = self.exprs(elem)?;
            if op == Comparison::Eq {
                return self.in_list(&[&[value], &items[..]].concat());
            }
            let value = self.once(value);
            let tests = items.into_iter().map(|item| self.engine.compare(op, value, item));
            return Ok(self.any_of(&tests.collect::<Result<Vec<_>>>()?));
        }
        let mut list = self.expr(list)?;
        if text_of(list).is_some() {
            let ty = self.engine.ty(SqlType::List { item: value.ty(), length: None })?;
            list = self.engine.cast(list, ty, false)?;
        }
        match self.engine.kind(list.ty()) {
            Kind::Null => return Ok(self.truth(None)),
            Kind::List => {}
            _ => {
                return refuse!(
                    "ANY and ALL take a list or a subquery, not {}",
                    self.engine.type_name(list.ty())
                );
            }
        }
        let [value, list] = [self.once(value), self.once(list)];
        let mut beats =
            |end| self.built_in(end, &[list]).and_then(|end| self.engine.compare(op, value, end));
        let found = match op {
            Comparison::Lt | Comparison::Le => beats("array_max")?,
            Comparison::Gt | Comparison::Ge => beats("array_min")?,
            Comparison::Ne | Comparison::Differs => {
                let ends = [beats("array_min")?, beats("array_max")?];
                self.any_of(&ends)
            }
            Comparison::Eq | Comparison::Same => self.built_in("array_has", &[list, value])?,
        };
        self.built_in("ANY", &[found, value, list])
    }

    pub(super) fn like(
        &mut self,
        text: &'s ast::Expr,
        pattern: &'s ast::Expr,
        like: Like<'s>,
        any: bool,
    ) -> Result<Expr<'a>> {
        let (patterns, all) = match pattern {
            _ if any => (listed(pattern), false),
            ast::Expr::Function(call) if call.name.to_string().eq_ignore_ascii_case("all") => (
                super::call::plain_arguments(call).map(|args| {
                    args.into_iter().flat_map(|arg| listed(arg).unwrap_or(vec![arg])).collect()
                }),
                true,
            ),
            only => (Some(vec![only]), false),
        };
        let Some(patterns) = patterns else {
            return refuse!("LIKE ANY and LIKE ALL take a list that is written out");
        };
        let text = self.expr(text)?;
        let text = if patterns.len() > 1 { self.once(text) } else { text };
        let mut tests = Vec::new();
        for pattern in patterns {
            let pattern = match like.escape {
                Some(escape) => self.syntax("like_escape", [pattern, escape])?,
                None => self.expr(pattern)?,
            };
            tests.push(
                self.not_if(like.negated, self.engine.like(text, pattern, like.ignores_case)?),
            );
        }
        Ok(match tests[..] {
            [only] => only,
            _ if all => self.all_of(&tests),
            _ => self.any_of(&tests),
        })
    }

    pub(super) fn subquery(&mut self, query: &'s ast::Query) -> Result<Relation<'a>> {
        if self.rows().in_lambda {
            return refuse!("a lambda cannot have a subquery");
        }
        self.query(query)
    }

    /// A subquery, and its only column.
    pub(super) fn single_column(&mut self, query: &'s ast::Query) -> Result<(Rows<'a>, Expr<'a>)> {
        let Relation { rows, scope } = self.subquery(query)?;
        match scope.cols()[..] {
            [only] => Ok((rows, self.cx.read(only))),
            ref several => refuse!("this subquery must give one column, not {}", several.len()),
        }
    }

    pub(super) fn exists(&mut self, query: &'s ast::Query) -> Result<Expr<'a>> {
        let cx = self.cx;
        let rows = self.subquery(query)?.rows.plan(cx);
        Ok(self.rows().exists(cx, rows))
    }

    pub(super) fn scalar_subquery(&mut self, query: &'s ast::Query) -> Result<Expr<'a>> {
        let cx = self.cx;
        let (rows, value) = self.single_column(query)?;
        Ok(self.rows().scalar(cx, rows, value))
    }

    /// `x op ANY (subquery)`.
    fn any_row(
        &mut self,
        value: &'s ast::Expr,
        op: Comparison,
        query: &'s ast::Query,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        if row_values(value).is_some() {
            let row = self.repeatable_row(value)?;
            let rows = self.subquery(query)?;
            if rows.names().len() > 1 || row.len() == 1 {
                return self.any_whole_row(&row, op, rows);
            }
        }
        let value = self.expr(value)?;
        // Only a comparison that is spelled out has a NULL within a list or struct as the greatest value.
        if !matches!(op, Comparison::Eq | Comparison::Ne)
            && matches!(self.engine.kind(value.ty()), Kind::List | Kind::Struct)
        {
            let value = self.once(value);
            let rows = self.subquery(query)?;
            return self.any_whole_row(&[value], op, rows);
        }
        let (rows, other) = self.single_column(query)?;
        let both = self.engine.comparable(&[value, other])?;
        Ok(self.rows().any(cx, both[0], op, rows, both[1]))
    }

    /// Whether the subquery has a row for whose values the predicates that `test` gives hold.
    fn has_row(
        &mut self,
        rows: Relation<'a>,
        test: impl FnOnce(&mut Self, &[Expr<'a>]) -> Result<Vec<Expr<'a>>>,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let values = rows.scope.cols().into_iter().map(|col| cx.read(col)).collect_vec();
        let (mut found, preds) = self.over(rows, "IN", |binder| test(binder, &values))?;
        found.rows.filter(cx, &preds);
        Ok(self.rows().exists(cx, found.rows.rel))
    }

    /// It is TRUE if a comparison is, and otherwise NULL if one is. Only a row with a NULL makes one NULL.
    fn any_whole_row(
        &mut self,
        row: &[Expr<'a>],
        op: Comparison,
        mut rows: Relation<'a>,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        if rows.rows.plan(cx).volatile() {
            return refuse!(
                "a row can be compared with a volatile subquery only by IN, as a condition of WHERE"
            );
        }
        let has_null = |binder: &Self, values: &[Expr<'a>]| {
            binder.any_of(&values.iter().map(|&arg| cx.expr(IsNull { arg })).collect_vec())
        };
        let is_open = |binder: &mut Self, values: &[Expr<'a>]| -> Result<_> {
            let a = binder.compare_rows(row, op, values)?;
            Ok(cx.expr(Compare { op: Comparison::Differs, a, b: binder.truth(Some(false)) }))
        };
        let [with_nulls, all] = [copy(cx, rows.clone()), copy(cx, rows.clone())];
        let matches =
            self.has_row(rows, |binder, values| Ok(vec![binder.compare_rows(row, op, values)?]))?;
        let by_theirs = self.has_row(with_nulls, |binder, values| {
            Ok(vec![has_null(binder, values), is_open(binder, values)?])
        })?;
        let by_ours = self.has_row(all, |binder, values| {
            Ok(vec![has_null(binder, row), is_open(binder, values)?])
        })?;
        let whens = [
            When { test: matches, then: self.truth(Some(true)) },
            When { test: self.any_of(&[by_theirs, by_ours]), then: self.truth(None) },
        ];
        Ok(cx.expr(Case { whens: cx.list(&whens), otherwise: self.truth(Some(false)) }))
    }

    /// `(a, b) IN (subquery)` where NULL does what FALSE does, so that only a match matters.
    pub(super) fn row_in_filter(&mut self, conjunct: &'s ast::Expr) -> Option<Result<Expr<'a>>> {
        let ast::Expr::In {
            expr,
            target: InTarget::Subquery(query),
            negated: false,
            global: false,
        } = conjunct
        else {
            return None;
        };
        row_values(expr)?;
        let mut bind = || {
            let row = self.repeatable_row(expr)?;
            let rows = self.subquery(query)?;
            if rows.names().len() == 1 && row.len() > 1 {
                return self.test(conjunct);
            }
            self.has_row(rows, |binder, values| {
                Ok(vec![binder.compare_rows(&row, Comparison::Eq, values)?])
            })
        };
        Some(bind().map_err(|error| error.or_at(|| conjunct.span())))
    }
}

/// The elements of a list that is written out, in parentheses or brackets.
fn listed(list: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match list {
        ast::Expr::Array(ast::Array { elem: items, named: _ }) | ast::Expr::Tuple(items) => {
            Some(items.iter().collect())
        }
        ast::Expr::Nested(inner) => listed(inner).or(Some(vec![inner])),
        _ => None,
    }
}
