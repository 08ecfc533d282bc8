//! Pipe syntax: `FROM t |> WHERE .. |> SELECT ..`. Each step is a select over the one before.

use sqlparser::ast;
use sqlparser::ast::{
    ExprWithAliasAndOrderBy, OrderByOptions, PipeOperator, SetOperator, SetQuantifier,
};

use super::Binder;
use super::group::GroupBy;
use super::order::OrderBy;
use super::scope::Relation;
use super::select::{Clauses, Entry};
use crate::error::{Result, unsupported};
use crate::refuse;

fn entry(item: &ExprWithAliasAndOrderBy) -> Result<Entry<'_>> {
    let ExprWithAliasAndOrderBy {
        expr: ast::ExprWithAlias { expr, alias },
        order_by: OrderByOptions { sort, nulls_first },
    } = item;
    unsupported([(sort.is_some() || nulls_first.is_some(), "an order within AGGREGATE")])?;
    Ok(Entry::Expr(expr, alias.as_ref()))
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn pipe(
        &mut self,
        mut input: Relation<'a>,
        operator: &'s PipeOperator,
    ) -> Result<Relation<'a>> {
        let all = Clauses::default();
        let clauses = match operator {
            PipeOperator::Where { expr } => {
                return self
                    .over(input, "WHERE", |binder| binder.filter(Some(expr)))
                    .map(|(rows, ())| rows);
            }
            PipeOperator::Limit { expr, offset } => {
                return self.limit(input, offset.as_ref(), Some(Some(expr)), false);
            }
            PipeOperator::Join(join) => return self.join(input, join),
            PipeOperator::As { alias } => {
                let table = self.name(alias);
                input.scope.edit().iter_mut().for_each(|column| column.table = table);
                return Ok(input);
            }
            PipeOperator::Union { set_quantifier, queries } => {
                return self.piped_set(input, SetOperator::Union, *set_quantifier, queries);
            }
            PipeOperator::Intersect { set_quantifier, queries } => {
                return self.piped_set(input, SetOperator::Intersect, *set_quantifier, queries);
            }
            PipeOperator::Except { set_quantifier, queries } => {
                return self.piped_set(input, SetOperator::Except, *set_quantifier, queries);
            }
            PipeOperator::OrderBy { exprs } => Clauses { order_by: OrderBy::Keys(exprs), ..all },
            PipeOperator::Select { exprs } => {
                Clauses { list: exprs.iter().map(Entry::Written).collect(), ..all }
            }
            PipeOperator::Extend { exprs } => Clauses {
                list: [Entry::Star].into_iter().chain(exprs.iter().map(Entry::Written)).collect(),
                ..all
            },
            PipeOperator::Aggregate { full_table_exprs, group_by_expr } => Clauses {
                list: group_by_expr
                    .iter()
                    .chain(full_table_exprs)
                    .map(entry)
                    .collect::<Result<_>>()?,
                group_by: GroupBy::Keys(
                    group_by_expr.iter().map(|key| &key.expr.expr).collect(),
                    &[],
                ),
                ..all
            },
            other => return refuse!("`|> {other}` is not supported"),
        };
        self.select_over(input, clauses)
    }

    fn piped_set(
        &mut self,
        input: Relation<'a>,
        op: SetOperator,
        quantifier: SetQuantifier,
        queries: &'s [ast::Query],
    ) -> Result<Relation<'a>> {
        queries.iter().try_fold(input, |left, query| {
            let right = self.query(query)?;
            self.set_operation((op, quantifier), vec![left, right])
        })
    }
}
