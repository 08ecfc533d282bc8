//! Subqueries in expressions. Each becomes an operator that adds its answer to the rows as a column.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::Subquery;
use weir_plan::runtime::{any_reads, list_concat, rel_rename};
use weir_plan::{
    Agg, Aggregate, Apply, Col, Cols, Comparison, Cx, Def, Expr, Filter, GroupingSets, JoinKind,
    OneRow, Project, Quantify, Rel, RelOp, Step, Type,
};

use super::{Block, Importer, Relation};

pub fn is_subquery(expr: &df::Expr) -> bool {
    use df::Expr::{Exists, InSubquery, ScalarSubquery, SetComparison};
    matches!(expr, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_))
}

pub(super) fn renamed<'a>(cx: &Cx<'a>, rel: Rel<'a>, pairs: &[(Col, Col)]) -> Rel<'a> {
    rel_rename(cx, rel.map_inputs(cx, |input| renamed(cx, input, pairs)), pairs)
}

fn replaced<'a>(cx: &Cx<'a>, rel: Rel<'a>, old: Rel<'a>, new: Rel<'a>) -> Rel<'a> {
    if rel == old {
        new
    } else {
        rel.map_inputs(cx, |input| {
            if input == rel.inputs()[0] { replaced(cx, input, old, new) } else { input }
        })
    }
}

impl<'a> Importer<'a, '_> {
    /// Attaches a subquery. Within a CASE, one that can fail is asked only for the rows that reach it.
    fn attach(
        &self,
        input: &mut Relation<'a>,
        right: Rel<'a>,
        over: impl FnOnce(Rel<'a>, Rel<'a>) -> Rel<'a>,
    ) {
        let cx = self.cx;
        let left = input.plan(self.cx);
        if !right.fallible()
            || right.outer().is_empty()
            || self.guards.is_empty()
            || self.guards.iter().any(|guard| guard.volatile())
        {
            input.rel = over(left, right);
            return;
        }
        // The subquery reads copies of the row's columns, which exist only once the guards have passed.
        let read = right.outer().iter().filter(|col| cx.column_type(*col) != Type::Token);
        let copies =
            cx.collect(read.map(|col| (col, cx.column(cx.column_name(col), cx.column_type(col)))));
        let reached = cx.rel(Filter { preds: cx.list(&self.guards), input: self.unit().rel });
        let reached = cx.rel(Project {
            defs: cx.collect(copies.iter().map(|&(from, col)| Def { col, expr: cx.read(from) })),
            input: reached,
        });
        input.rel = cx.rel(Apply {
            kind: JoinKind::Left,
            on: &[],
            left,
            right: over(reached, renamed(cx, right, copies)),
        });
    }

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
        let cx = self.cx;
        let right = self.subquery(input, subquery)?.rel;
        let mark = cx.column("exists", Type::Bool);
        self.attach(input, right, |left, right| {
            cx.rel(Apply { kind: JoinKind::Mark(mark), on: &[], left, right })
        });
        Ok(cx.read(mark))
    }

    pub(super) fn scalar_subquery(
        &mut self,
        input: &mut Relation<'a>,
        subquery: &Subquery,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let (mut rows, value) = self.single_column(input, subquery)?;
        let col = cx.column("subquery", value.ty());
        let value = self.own_column(&mut rows, value);
        let right = cx.rel(OneRow { col, value, input: rows.plan(cx) });
        self.attach(input, right, |left, right| {
            cx.rel(Apply { kind: JoinKind::Inner, on: &[], left, right })
        });
        Ok(cx.read(col))
    }

    /// `arg op ANY (subquery)`.
    pub(super) fn any(
        &mut self,
        input: &mut Relation<'a>,
        op: Comparison,
        arg: Expr<'a>,
        subquery: &Subquery,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let (mut rows, value) = self.single_column(input, subquery)?;
        let ty = self.comparable_type(arg.ty(), value.ty())?;
        // Rules read the argument several times, and outside any CASE around it.
        let arg = if arg.fallible() && !self.guards.is_empty() {
            self.computed_ahead(input, arg)
        } else {
            arg
        };
        let arg = self.once(input, self.cast(arg, ty)?);
        let value = self.own_column(&mut rows, self.cast(value, ty)?);
        let col = cx.column("any", Type::Bool);
        let right = rows.plan(cx);
        self.attach(input, right, |left, right| {
            cx.rel(Quantify { col, op, arg, value, left, right })
        });
        Ok(cx.read(col))
    }
}
