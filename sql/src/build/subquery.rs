//! Subqueries in expressions. Each becomes an operator that adds its answer to the rows as a column.

use weir_plan::{Apply, Comparison, Cx, Def, Expr, JoinKind, OneRow, Project, Quantify, Rel, Type};

use super::rows::Rows;
use super::tree::renamed;

impl<'a> Rows<'a> {
    /// Attaches a subquery. Within a CASE, one that can fail is asked only for the rows that reach it.
    fn attach(
        &mut self,
        cx: &Cx<'a>,
        right: Rel<'a>,
        over: impl FnOnce(Rel<'a>, Rel<'a>) -> Rel<'a>,
    ) {
        let left = self.plan(cx);
        let can_guard =
            !self.guards.is_empty() && !self.guards.iter().any(|guard| guard.volatile());
        if !can_guard || !right.fallible() || right.outer().is_empty() {
            self.rel = over(left, right);
            return;
        }
        // The subquery reads copies of the row's columns, which exist only once the guards have passed.
        let read = right.outer().iter().filter(|col| cx.column_type(*col) != Type::Token);
        let copies =
            cx.collect(read.map(|col| (col, cx.column(cx.column_name(col), cx.column_type(col)))));
        let mut reached = Self::unit(cx);
        reached.filter(cx, &self.guards);
        let defs = cx.collect(copies.iter().map(|&(from, col)| Def { col, expr: cx.read(from) }));
        let right = over(cx.rel(Project { defs, input: reached.rel }), renamed(cx, right, copies));
        self.rel = cx.rel(Apply { kind: JoinKind::Left, on: &[], left, right });
    }

    /// EXISTS.
    pub fn exists(&mut self, cx: &Cx<'a>, subquery: Rel<'a>) -> Expr<'a> {
        let mark = cx.column("exists", Type::Bool);
        self.attach(cx, subquery, |left, right| {
            cx.rel(Apply { kind: JoinKind::Mark(mark), on: &[], left, right })
        });
        cx.read(mark)
    }

    /// The value of a subquery's only row, or NULL if it has none.
    pub fn scalar(&mut self, cx: &Cx<'a>, mut subquery: Self, value: Expr<'a>) -> Expr<'a> {
        let col = cx.column("subquery", value.ty());
        let value = subquery.own_column(cx, value, "key");
        let right = cx.rel(OneRow { col, value, input: subquery.plan(cx) });
        self.attach(cx, right, |left, right| {
            cx.rel(Apply { kind: JoinKind::Inner, on: &[], left, right })
        });
        cx.read(col)
    }

    /// `arg op ANY (value of subquery)`. The two have one type.
    pub fn any(
        &mut self,
        cx: &Cx<'a>,
        arg: Expr<'a>,
        op: Comparison,
        mut subquery: Self,
        value: Expr<'a>,
    ) -> Expr<'a> {
        // Rules read the argument several times, and outside any CASE around it.
        let is_guarded = arg.fallible() && !self.guards.is_empty();
        let arg = if is_guarded { self.computed_ahead(cx, arg) } else { self.once(cx, arg) };
        let value = subquery.own_column(cx, value, "key");
        let col = cx.column("any", Type::Bool);
        self.attach(cx, subquery.plan(cx), |left, right| {
            cx.rel(Quantify { col, op, arg, value, left, right })
        });
        cx.read(col)
    }
}
