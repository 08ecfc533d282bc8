//! ORDER BY, LIMIT, OFFSET and FETCH.

use foldhash::HashMap;
use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{LimitClause, OrderByKind, OrderByOptions, OrderBySort, Spanned};
use weir_plan::{Cols, Comparison, Expr, ExprOp, Key, Literal, Or, Type, Value};

use super::Binder;
use super::group::substituted;
use super::literal::position_in;
use super::scope::{Named, Relation};
use crate::engine::{Kind, SortKey};
use crate::error::{Error, Result, unsupported};
use crate::refuse;

#[derive(Clone, Copy)]
pub(super) enum OrderBy<'s> {
    Keys(&'s [ast::OrderByExpr]),
    /// By each column of the result in turn.
    All(&'s OrderByOptions),
}

impl<'s> OrderBy<'s> {
    pub fn of(written: Option<&'s ast::OrderBy>) -> Result<Self> {
        let Some(ast::OrderBy { kind, interpolate }) = written else { return Ok(Self::Keys(&[])) };
        unsupported([(interpolate.is_some(), "INTERPOLATE")])?;
        Ok(match kind {
            OrderByKind::All(options) => Self::All(options),
            OrderByKind::Expressions(keys) => Self::Keys(keys),
        })
    }
}

impl<'a, 's> Binder<'a, 's> {
    /// Adds what one written key comes to.
    fn add_sort_key(
        &self,
        keys: &mut Vec<SortKey<'a>>,
        expr: Expr<'a>,
        OrderByOptions { sort, nulls_first }: &OrderByOptions,
    ) -> Result<()> {
        let descending = match sort {
            None | Some(OrderBySort::Asc) => false,
            Some(OrderBySort::Desc) => true,
            Some(OrderBySort::Using(_)) => return refuse!("ORDER BY .. USING is not supported"),
        };
        let options = self.environment.options;
        let usual =
            if descending { options.nulls_first_descending } else { options.nulls_first_ascending };
        let mut nulls_first = nulls_first.unwrap_or(usual);
        // A key would place the NULLs within a list as it does a NULL list, but those are always greatest.
        if nulls_first != descending
            && matches!(self.engine.kind(expr.ty()), Kind::List | Kind::Struct)
        {
            let is_null = self.cx.expr(weir_plan::IsNull { arg: expr });
            keys.push(SortKey { expr: is_null, descending: nulls_first, nulls_first });
            nulls_first = descending;
        }
        keys.push(SortKey { expr, descending, nulls_first });
        Ok(())
    }

    /// The keys, with each expression bound by `bind`.
    pub(super) fn sort_keys(
        &mut self,
        keys: &'s [ast::OrderByExpr],
        mut bind: impl FnMut(&mut Self, &'s ast::Expr) -> Result<Expr<'a>>,
    ) -> Result<Vec<SortKey<'a>>> {
        let mut bound = Vec::with_capacity(keys.len());
        for ast::OrderByExpr { expr, options, with_fill } in keys {
            unsupported([(with_fill.is_some(), "WITH FILL")])?;
            let expr = bind(self, expr)?;
            self.add_sort_key(&mut bound, expr, options)?;
        }
        Ok(bound)
    }

    /// A column of the result by its name or position, or else an expression over the input.
    pub(super) fn output_or_expr(
        &mut self,
        key: &'s ast::Expr,
        columns: &[Named<'a>],
        clause: &str,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        if let Some(at) = position_in(key, columns.len(), clause)? {
            return Ok(cx.read(columns[at].col));
        } else if let ast::Expr::Identifier(written) = key {
            let name = self.wanted(written);
            let found = name.among(columns.iter().map(|it| it.name)).map(|at| columns[at]);
            if let Some(Named { name, col, .. }) = found {
                if columns.iter().any(|other| other.name == name && other.col != col) {
                    return Err(Error::new(format!("{clause} `{name}` is ambiguous"))
                        .or_at(|| written.span));
                }
                return Ok(cx.read(col));
            }
        }
        self.expr(key)
    }

    /// `selected` has the value of each of the `columns`.
    pub(super) fn order_by(
        &mut self,
        order: OrderBy<'s>,
        columns: &[Named<'a>],
        selected: &[Expr<'a>],
        is_distinct: bool,
    ) -> Result<&'a [Key]> {
        let cx = self.cx;
        let keys = match order {
            OrderBy::Keys([]) => return Ok(&[]),
            OrderBy::Keys(keys) => {
                self.sort_keys(keys, |binder, key| binder.output_or_expr(key, columns, "ORDER BY"))?
            }
            OrderBy::All(options) => {
                let mut keys = Vec::new();
                columns
                    .iter()
                    .try_for_each(|it| self.add_sort_key(&mut keys, cx.read(it.col), options))?;
                keys
            }
        };
        let outputs: HashMap<_, _> =
            selected.iter().copied().zip(columns.iter().map(|it| it.col)).collect();
        let given = Cols::of(cx, &columns.iter().map(|it| it.col).collect_vec());
        let mut sorted = Vec::new();
        for SortKey { expr, descending, nulls_first } in keys {
            let expr = outputs.get(&expr).map_or(expr, |col| cx.read(*col));
            if is_distinct
                && (expr.volatile() || !substituted(cx, expr, &outputs).cols().subset(given))
            {
                return refuse!("with DISTINCT, ORDER BY takes only what the select list has");
            }
            let key = self.engine.sort_key(expr)?;
            sorted.push(Key { col: self.block().column(cx, key, "key"), descending, nulls_first });
        }
        Ok(cx.collect(sorted.into_iter().unique_by(|key| key.col)))
    }

    pub(super) fn limited(
        &mut self,
        input: Relation<'a>,
        limit: Option<&'s LimitClause>,
        fetch: Option<&'s ast::Fetch>,
    ) -> Result<Relation<'a>> {
        let (count, offset) = match limit {
            None => (None, None),
            Some(LimitClause::OffsetCommaLimit { offset, limit }) => (Some(limit), Some(offset)),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                unsupported([(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
        };
        let Some(ast::Fetch { with_ties, percent, quantity }) = fetch else {
            return self.limit(input, offset, count.map(Some), false);
        };
        unsupported([
            (*percent, "FETCH .. PERCENT"),
            (count.is_some(), "FETCH together with LIMIT"),
        ])?;
        self.limit(input, offset, Some(quantity.as_ref()), *with_ties)
    }

    /// A `count` that is there but has no expression is one row.
    pub(super) fn limit(
        &mut self,
        input: Relation<'a>,
        offset: Option<&'s ast::Expr>,
        count: Option<Option<&'s ast::Expr>>,
        with_ties: bool,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        if offset.is_none() && count.is_none() {
            return Ok(input);
        } else if with_ties && input.rows.order.is_empty() {
            return refuse!("WITH TIES needs an ORDER BY");
        }
        let Relation { rows, scope } = input;
        let whole = |number| cx.literal(number, Type::Int(64));
        let unseen = Relation { rows, scope: Default::default() };
        let (Relation { rows, scope: _ }, ()) = self.over(unseen, "LIMIT", |binder| {
            let skip =
                offset.map_or(Ok(whole(Value::Int(0))), |offset| binder.row_count(offset))?;
            let fetch = match count {
                None => whole(Value::Null),
                Some(None) => whole(Value::Int(1)),
                Some(Some(count)) => binder.row_count(count)?,
            };
            let number = |count: Expr| match count.op() {
                ExprOp::Literal(Literal { value: Value::Int(number), .. }) => Some(Some(*number)),
                ExprOp::Literal(_) => Some(None),
                _ => None,
            };
            match number(skip).zip(number(fetch)) {
                Some((skip, fetch)) if !with_ties => {
                    binder.rows().limit(cx, skip.unwrap_or(0), fetch)
                }
                _ => binder.limit_by_rank(skip, fetch, with_ties)?,
            }
            Ok(())
        })?;
        Ok(Relation { rows, scope })
    }

    fn row_count(&mut self, written: &'s ast::Expr) -> Result<Expr<'a>> {
        let count = self.expr(written)?;
        let count = self.engine.cast(count, Type::Int(64), false)?;
        let count = if count.cols().is_empty() { self.engine.constant(count)? } else { count };
        match count.op() {
            ExprOp::Literal(Literal { value: Value::Int(number @ ..0), .. }) => Err(Error::new(
                format!("LIMIT and OFFSET must not be negative, but one is {number}"),
            )
            .or_at(|| written.span())),
            _ => Ok(count),
        }
    }

    /// `Limit` takes only constants and knows no ties, so this numbers the rows and filters them.
    fn limit_by_rank(&mut self, skip: Expr<'a>, fetch: Expr<'a>, with_ties: bool) -> Result<()> {
        let cx = self.cx;
        let engine = self.engine;
        let skip = self.coalesced(&[skip, self.integer(0)])?;
        let mut ranked = |function| {
            engine.cast(
                cx.read(self.rows().ranked(cx, function, Cols::default())),
                Type::Int(64),
                false,
            )
        };
        let number = ranked("row_number")?;
        let rank = if with_ties { ranked("rank")? } else { number };
        let within = engine.compare(Comparison::Le, engine.operator("-", rank, skip)?, fetch)?;
        let is_open = cx.expr(weir_plan::IsNull { arg: fetch });
        let preds = [
            engine.compare(Comparison::Gt, number, skip)?,
            cx.expr(Or { args: cx.list(&[is_open, within]) }),
        ];
        self.rows().filter(cx, &preds);
        Ok(())
    }
}
