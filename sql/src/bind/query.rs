//! Queries: a body, with WITH before it and ORDER BY and LIMIT after.

use sqlparser::ast;
use sqlparser::ast::{SetExpr, Spanned};
use weir_plan::{Col, Expr, Type, Values};

use super::Binder;
use super::scope::Relation;
use super::select::Clauses;
use crate::build::{Rows, union};
use crate::error::{Result, unsupported};
use crate::refuse;
use crate::statement::TableName;

/// Binds a cell of VALUES, given its column's position.
pub(super) type Cell<'a, 's, 'f> =
    &'f dyn Fn(&mut Binder<'a, 's>, &'s ast::Expr, usize) -> Result<Expr<'a>>;

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn query(&mut self, query: &'s ast::Query) -> Result<Relation<'a>> {
        self.query_with(query, |binder, body, order| binder.ordered_body(body, order))
    }

    /// A query whose body and ORDER BY `bind` binds.
    pub(super) fn query_with(
        &mut self,
        query: &'s ast::Query,
        bind: impl FnOnce(&mut Self, &'s SetExpr, Option<&'s ast::OrderBy>) -> Result<Relation<'a>>,
    ) -> Result<Relation<'a>> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        unsupported([
            (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (for_clause.is_some(), "FOR XML or FOR JSON"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
        ])?;
        self.with(with.as_ref(), |binder| {
            let rows = bind(binder, body, order_by.as_ref())?;
            let rows = binder.limited(rows, limit_clause.as_ref(), fetch.as_ref())?;
            pipe_operators.iter().try_fold(rows, |rows, operator| binder.pipe(rows, operator))
        })
    }

    pub(super) fn ordered_body(
        &mut self,
        body: &'s SetExpr,
        order: Option<&'s ast::OrderBy>,
    ) -> Result<Relation<'a>> {
        if let SetExpr::Select(select) = body {
            return self.select(select, order);
        }
        let rows = self.body(body)?;
        match order {
            Some(order) => self.select_over(rows, Clauses::default().ordered_by(Some(order))?),
            None => Ok(rows),
        }
    }

    pub(super) fn body(&mut self, body: &'s SetExpr) -> Result<Relation<'a>> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                self.set_chain(left, (*op, *set_quantifier), right)
            }
            SetExpr::Values(values) => self.values(values, &|binder, cell, _| binder.expr(cell)),
            SetExpr::Table(table) => {
                self.named_table(&TableName::of_table_command(table, self.environment.options))
            }
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                refuse!("a query cannot change a table")
            }
        }
    }

    pub(super) fn values(
        &mut self,
        values: &'s ast::Values,
        cell: Cell<'a, 's, '_>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let ast::Values { explicit_row: _, value_keyword: _, rows: written } = values;
        let width = written.first().map_or(0, |row| row.content.len());
        let unit = Rows::unit(cx);
        let mut inputs = Vec::with_capacity(written.len());
        let mut columns = vec![Vec::with_capacity(written.len()); width];
        self.over(self.unit(), "VALUES", |binder| {
            for row in written {
                if row.content.len() != width {
                    let error = crate::Error::new(format!(
                        "each row of VALUES must have {width} values, as the first has"
                    ));
                    return Err(error.or_at(|| row.span()));
                }
                for (at, written) in row.content.iter().enumerate() {
                    columns[at].push(cell(binder, written, at)?);
                }
                inputs.push(std::mem::replace(binder.rows(), unit.clone()).plan(cx));
            }
            Ok(())
        })?;
        let columns =
            columns.iter().map(|column| self.engine.unify(column)).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = (1..=width).map(|number| cx.text(&format!("column{number}"))).collect();
        let column_for = |(name, cells): (&&str, &&[Expr])| {
            cx.column(name, cells.first().map_or(Type::Null, |cell| cell.ty()))
        };
        let cols: Vec<Col> = names.iter().zip(&columns).map(column_for).collect();
        let cells = |row: usize| columns.iter().map(move |column| column[row]);
        let is_constant = |cell: &Expr| cell.cols().is_empty() && !cell.volatile();
        let rel = if columns.iter().copied().flatten().all(is_constant) {
            let rows = cx.collect((0..inputs.len()).map(|row| cx.collect(cells(row))));
            cx.rel(Values { cols: cx.list(&cols), rows })
        } else {
            let branch = |(row, input)| {
                let mut rows = Rows::new(input);
                let sources = cx.collect(cells(row).map(|cell| rows.own_column(cx, cell, "value")));
                (rows.plan(cx), sources)
            };
            union(cx, &cols, &inputs.into_iter().enumerate().map(branch).collect::<Vec<_>>())
        };
        Ok(Relation::new(Rows::new(rel), names.into_iter().zip(cols)))
    }
}
