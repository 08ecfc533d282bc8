//! Subqueries in expressions. Each becomes an operator that adds its answer to the rows as a column.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::Subquery;
use weir_plan::{Agg, Aggregate, Cols, Comparison, Expr, GroupingSets, RelOp, Step};
use weir_plan::{any_reads, list_concat};
use weir_sql::build::replaced;

use super::{Block, Importer, Relation};

pub fn is_subquery(expr: &df::Expr) -> bool {
    use df::Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    matches!(expr, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_))
}

impl<'a> Importer<'a, '_> {
    /// Imports a subquery. An aggregate in it that reads only `input` is computed over `input`.
    fn subquery(&mut self, input: &mut Relation<'a>, subquery: &Subquery) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut right = self.nested(&input.scope, &subquery.subquery)?;
        let is_ours =
            |agg: &mut Agg<'a>| any_reads(cx, *agg).iter().any(|col| input.scope.has(col));
        let ours = cx.collect(self.lifted.extract_if(.., is_ours));
        if !ours.is_empty() {
            let (old, new) = match input.block {
                Some(Block::Rows(input)) => (
                    input,
                    cx.rel(Aggregate {
                        by: None,
                        step: Step::Single,
                        keys: Cols::default(),
                        aggs: ours,
                        input,
                    }),
                ),
                Some(Block::Grouped(rel)) => match *rel.op() {
                    RelOp::Aggregate(op) => (
                        rel,
                        cx.rel(Aggregate { by: None, aggs: list_concat(cx, op.aggs, ours), ..op }),
                    ),
                    RelOp::GroupingSets(op) => {
                        (rel, cx.rel(GroupingSets { aggs: list_concat(cx, op.aggs, ours), ..op }))
                    }
                    _ => (rel, rel),
                },
                None => {
                    return plan_err!(
                        "`{}` aggregates the enclosing query, which is not allowed here",
                        ours[0].func.name()
                    );
                }
            };
            input.rel = replaced(cx, input.rel, old, new);
            input.block = Some(Block::Grouped(new));
        }
        let read = right.plan(cx).outer();
        let given = input.plan(cx).cols();
        let grouped = matches!(input.block, Some(Block::Grouped(_)));
        match read.iter().find(|col| grouped && input.scope.has(*col) && !given.contains(*col)) {
            Some(col) => {
                plan_err!("a subquery reads `{}`, which is not a grouping key", cx.column_name(col))
            }
            None => Ok(right),
        }
    }

    fn single_column(
        &mut self,
        input: &mut Relation<'a>,
        subquery: &Subquery,
    ) -> Result<(Relation<'a>, Expr<'a>)> {
        let right = self.subquery(input, subquery)?;
        match right.scope.bindings[..] {
            [only] => Ok((right, self.cx.read(only.col))),
            _ => plan_err!("this subquery must give exactly one column"),
        }
    }

    pub(super) fn exists(
        &mut self,
        input: &mut Relation<'a>,
        subquery: &Subquery,
    ) -> Result<Expr<'a>> {
        let right = self.subquery(input, subquery)?.rel;
        Ok(input.exists(self.cx, right))
    }

    pub(super) fn scalar_subquery(
        &mut self,
        input: &mut Relation<'a>,
        subquery: &Subquery,
    ) -> Result<Expr<'a>> {
        let (right, value) = self.single_column(input, subquery)?;
        Ok(input.scalar(self.cx, right.rows, value))
    }

    /// `arg op ANY (subquery)`.
    pub(super) fn any(
        &mut self,
        input: &mut Relation<'a>,
        op: Comparison,
        arg: Expr<'a>,
        subquery: &Subquery,
    ) -> Result<Expr<'a>> {
        let (right, value) = self.single_column(input, subquery)?;
        let ty = self.comparable_type(arg.ty(), value.ty())?;
        Ok(input.any(self.cx, self.cast(arg, ty)?, op, right.rows, self.cast(value, ty)?))
    }
}
