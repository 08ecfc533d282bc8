//! Subqueries in expressions. Each becomes an operator that adds its answer to the rows as a column.

use datafusion::common::{Result, plan_err};
use datafusion::logical_expr::Subquery;
use weir_plan::{Apply, Comparison, Expr, Filter, JoinKind, OneRow, Quantify, Rel, Type};

use super::{Importer, Relation};

impl<'a> Importer<'a, '_> {
    /// Attaches a subquery. Within a CASE, one that can fail is asked only for the rows that reach it.
    fn attach(&self, input: &mut Relation<'a>, right: Rel<'a>, over: impl FnOnce(Rel<'a>) -> Rel<'a>) {
        let (cx, left) = (self.cx, input.plan(self.cx));
        let guarded = right.fallible() && !right.outer().is_empty() && !self.guards.is_empty() && !self.guards.iter().any(|guard| guard.volatile());
        input.rel = if guarded {
            let reached = cx.rel(Filter { preds: cx.list(&self.guards), input: self.unit().rel });
            cx.rel(Apply { kind: JoinKind::Left, on: &[], left, right: over(reached) })
        } else {
            over(left)
        };
    }

    fn single_column(&mut self, input: &Relation<'a>, subquery: &Subquery) -> Result<(Relation<'a>, Expr<'a>)> {
        let right = self.nested(&input.scope, &subquery.subquery)?;
        match right.scope.bindings[..] {
            [only] => Ok((right, self.cx.read(only.col))),
            _ => plan_err!("this subquery must give exactly one column"),
        }
    }

    pub(super) fn exists(&mut self, input: &mut Relation<'a>, subquery: &Subquery) -> Result<Expr<'a>> {
        let (cx, right) = (self.cx, self.nested(&input.scope, &subquery.subquery)?.rel);
        let mark = cx.column("exists", Type::Bool);
        self.attach(input, right, |left| cx.rel(Apply { kind: JoinKind::Mark(mark), on: &[], left, right }));
        Ok(cx.read(mark))
    }

    pub(super) fn scalar_subquery(&mut self, input: &mut Relation<'a>, subquery: &Subquery) -> Result<Expr<'a>> {
        let (cx, (mut rows, value)) = (self.cx, self.single_column(input, subquery)?);
        let (col, value) = (cx.column("subquery", value.ty()), self.own_column(&mut rows, value));
        let right = cx.rel(OneRow { col, value, input: rows.plan(cx) });
        self.attach(input, right, |left| cx.rel(Apply { kind: JoinKind::Inner, on: &[], left, right }));
        Ok(cx.read(col))
    }

    /// `arg op ANY (subquery)`.
    pub(super) fn any(&mut self, input: &mut Relation<'a>, op: Comparison, arg: Expr<'a>, subquery: &Subquery) -> Result<Expr<'a>> {
        let (cx, (mut rows, value)) = (self.cx, self.single_column(input, subquery)?);
        let ty = self.comparable_type(arg.ty(), value.ty())?;
        // Rules read the argument several times.
        let (arg, value) = (self.once(input, self.cast(arg, ty)?), self.own_column(&mut rows, self.cast(value, ty)?));
        let (col, right) = (cx.column("any", Type::Bool), rows.plan(cx));
        self.attach(input, right, |left| cx.rel(Quantify { col, op, arg, value, left, right }));
        Ok(cx.read(col))
    }
}
