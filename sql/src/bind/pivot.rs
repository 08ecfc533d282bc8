//! PIVOT and UNPIVOT.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{ExprWithAlias, PivotValueSource};
use weir_plan::any_reads;
use weir_plan::{
    And, Case, Cols, Comparison, Expr, IsNull, JoinKind, Not, Or, Type, Value, Values, When,
};

use super::Binder;
use super::block::{Place, Stage};
use super::scope::{Named, Relation};
use crate::build::{Rows, replaced};
use crate::error::Result;
use crate::refuse;

pub(super) struct Pivot<'s> {
    pub aggregates: &'s [ExprWithAlias],
    pub keys: &'s [ast::Expr],
    pub values: &'s PivotValueSource,
    pub default: Option<&'s ast::Expr>,
}

pub(super) struct Unpivot<'s> {
    /// The name of each column of values.
    pub value: &'s ast::Expr,
    /// The name of the column of labels.
    pub name: &'s ast::Ident,
    pub columns: &'s [ExprWithAlias],
    pub keeps_nulls: bool,
}

/// The elements of a list in parentheses, or else the one expression.
fn elements(expr: &ast::Expr) -> &[ast::Expr] {
    match expr {
        ast::Expr::Tuple(elements) => elements,
        ast::Expr::Nested(only) => std::slice::from_ref(only),
        only => std::slice::from_ref(only),
    }
}

impl<'a, 's> Binder<'a, 's> {
    /// What a value or column of the IN list is called: its alias, or else its own text.
    fn label(&self, ExprWithAlias { expr, alias }: &ExprWithAlias) -> &'a str {
        let text = |element: &ast::Expr| match element {
            ast::Expr::Value(value) => {
                value.clone().into_string().unwrap_or_else(|| value.to_string())
            }
            other => self.column_name(other, 0).to_owned(),
        };
        match alias {
            Some(alias) => self.name(alias),
            None => self.cx.text(&elements(expr).iter().map(text).join("_")),
        }
    }

    /// Groups by the columns that the clause does not read, with a filtered aggregate for each value.
    pub(super) fn pivot(&mut self, input: Relation<'a>, pivot: Pivot<'s>) -> Result<Relation<'a>> {
        let cx = self.cx;
        let PivotValueSource::List(values) = pivot.values else {
            return refuse!("PIVOT needs a list of its values after IN");
        };
        let (mut block, (keys, cells)) = self.within(input, "PIVOT", |binder| {
            let keys = binder.exprs(pivot.keys)?;
            let mut cells = Vec::new();
            for value in values {
                let wanted = binder.exprs(elements(&value.expr))?;
                if wanted.len() != keys.len() {
                    return refuse!("each value of this PIVOT must have {} parts", keys.len());
                }
                let tests = keys
                    .iter()
                    .zip(wanted)
                    .map(|(key, value)| binder.engine.compare(Comparison::Same, *key, value));
                let test = cx.expr(And { args: cx.list(&tests.collect::<Result<Vec<_>>>()?) });
                binder.block().pivot_filter = Some(test);
                for aggregate in pivot.aggregates {
                    let name = match (&aggregate.alias, pivot.aggregates.len()) {
                        (None, 1) => binder.label(value),
                        _ => {
                            cx.text(&format!("{}_{}", binder.label(value), binder.label(aggregate)))
                        }
                    };
                    let cell = binder.at(Place::new(Stage::Output, "PIVOT"), |binder| {
                        let values = [&aggregate.expr]
                            .into_iter()
                            .chain(pivot.default)
                            .map(|it| binder.expr(it));
                        let values = values.collect::<Result<Vec<_>>>()?;
                        let value = binder.coalesced(&values)?;
                        Ok(binder.block().column(cx, value, name))
                    })?;
                    cells.push((name, cell));
                }
            }
            Ok((keys, cells))
        })?;
        let calls = block.aggregates.values().copied().collect_vec();
        let mut rows = block.stages[Stage::Input as usize].clone();
        let added = rows
            .plan(cx)
            .nodes()
            .take_while(|node| *node != block.stand_in)
            .map(|node| node.uses());
        let read = added
            .chain([any_reads(cx, cx.list(&calls)), any_reads(cx, cx.list(&keys))])
            .collect_vec();
        let read = Cols::union_of(cx, read.into_iter());
        let others = block
            .scope
            .visible()
            .filter(|it| !read.contains(it.col))
            .map(|it| (it.name, it.col))
            .collect_vec();
        rows.aggregate(cx, &others.iter().map(|(_, col)| *col).collect_vec(), &calls);
        rows.rel =
            replaced(cx, block.stages[Stage::Output as usize].plan(cx), block.stand_in, rows.rel);
        let is_stray = |col| block.stand_in.cols().contains(col) && !rows.has(col);
        if calls.is_empty()
            || !block.windows.is_empty()
            || rows.rel.outer().iter().chain(cells.iter().map(|(_, col)| *col)).any(is_stray)
        {
            return refuse!("PIVOT takes aggregates before FOR");
        }
        Ok(Relation::new(rows, others.into_iter().chain(cells)))
    }

    /// Joins each row to the list of labels, and picks for each label its columns.
    pub(super) fn unpivot(
        &mut self,
        input: Relation<'a>,
        unpivot: Unpivot<'s>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let name = |element: &ast::Expr| match element {
            ast::Expr::Identifier(name) => Ok(self.name(name)),
            other => refuse!("UNPIVOT takes a name for its values, not `{other}`"),
        };
        let names: Vec<_> = elements(unpivot.value).iter().map(name).try_collect()?;
        let (mut input, groups) = self.over(input, "UNPIVOT", |binder| {
            unpivot
                .columns
                .iter()
                .map(|group| binder.exprs(elements(&group.expr)))
                .collect::<Result<Vec<_>>>()
        })?;
        if groups.iter().any(|group| group.len() != names.len()) {
            return refuse!("each entry of this UNPIVOT must have {} columns", names.len());
        }
        let read = Cols::union_of(cx, groups.iter().flatten().map(|value| value.cols()));
        input.scope = input.scope.visible().filter(|it| !read.contains(it.col)).copied().collect();

        let label_name = self.name(unpivot.name);
        let number = cx.column("entry", Type::Int(64));
        let label = cx.column(label_name, self.string("").ty());
        let row = |(entry, at)| cx.list(&[self.integer(at), self.string(self.label(entry))]);
        let labels = cx.rel(Values {
            cols: cx.list(&[number, label]),
            rows: cx.collect(unpivot.columns.iter().zip(0..).map(row)),
        });
        let mut joined = self.product(
            JoinKind::Inner,
            input,
            Relation::new(Rows::new(labels), [(label_name, label)]),
        )?;
        let mut present = Vec::new();
        for (at, name) in names.into_iter().enumerate() {
            let values = self.engine.unify(&groups.iter().map(|group| group[at]).collect_vec())?;
            let when = |(then, entry): (&Expr<'a>, i64)| {
                Ok(When {
                    test: self.engine.compare(
                        Comparison::Eq,
                        cx.read(number),
                        self.integer(entry),
                    )?,
                    then: *then,
                })
            };
            let whens = cx.list(&values.iter().zip(0..).map(when).collect::<Result<Vec<_>>>()?);
            let otherwise =
                cx.literal(Value::Null, values.first().map_or(Type::Null, |value| value.ty()));
            let col = joined.rows.column(cx, cx.expr(Case { whens, otherwise }), name);
            joined.scope.edit().push(Named::new(name, col));
            present.push(cx.expr(Not { arg: cx.expr(IsNull { arg: cx.read(col) }) }));
        }
        if !unpivot.keeps_nulls {
            joined.rows.filter(cx, &[cx.expr(Or { args: cx.list(&present) })]);
        }
        Ok(joined)
    }
}
