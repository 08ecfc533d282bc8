//! The rows that INSERT, UPDATE and DELETE write or remove.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{AssignmentTarget, SetExpr, Spanned, TableFactor};
use weir_plan::{Cols, Expr, Type, Value};

use super::Binder;
use super::scope::{Relation, Wanted};
use crate::error::{Error, Result, unsupported};
use crate::refuse;
use crate::statement::{Change, TableName};

/// An UPDATE or DELETE.
pub(super) struct Changed<'a> {
    pub rows: Relation<'a>,
    pub chooses_by: Option<Vec<usize>>,
    pub assigns: Vec<usize>,
}

fn is_default(value: &ast::Expr) -> bool {
    matches!(value, ast::Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

impl<'a, 's> Binder<'a, 's> {
    fn target_position(&self, name: Wanted) -> Result<usize> {
        let found = name.among(self.environment.target.iter().map(|column| column.name));
        found.ok_or_else(|| Error::new(format!("the table has no column `{}`", name.text)))
    }

    fn check_written_once(&self, positions: &[usize]) -> Result<()> {
        match positions.iter().duplicates().next() {
            Some(at) => {
                refuse!("the column `{}` is written twice", self.environment.target[*at].name)
            }
            None => Ok(()),
        }
    }

    /// A value as the type of the column that it is written to.
    fn assigned(&self, value: Expr<'a>, column: usize) -> Result<Expr<'a>> {
        let target = &self.environment.target[column];
        let cast = self.engine.cast(value, target.ty, false);
        cast.map_err(|error| Error {
            message: format!("column `{}`: {error}", target.name),
            ..error
        })
    }

    fn default_value(&mut self, column: usize) -> Result<Expr<'a>> {
        let catalog = self.environment.catalog;
        let value = match self.environment.target[column].default {
            Some(written) => Some(self.expr(written).map_err(Error::unplaced)?),
            None => catalog.default_value(self.rows(), column)?,
        };
        self.assigned(value.unwrap_or_else(|| self.cx.literal(Value::Null, Type::Null)), column)
    }

    fn written_value(&mut self, value: &'s ast::Expr, column: usize) -> Result<Expr<'a>> {
        if is_default(value) {
            return self.default_value(column);
        }
        let bound = self.expr(value)?;
        self.assigned(bound, column).map_err(|error| error.or_at(|| value.span()))
    }

    pub(super) fn insert(
        &mut self,
        names: &[ast::Ident],
        by_name: bool,
        source: Option<&'s ast::Query>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let target = self.environment.target;
        let named = |name: &ast::Ident| {
            self.target_position(self.wanted(name)).map_err(|error| error.or_at(|| name.span))
        };
        let mut positions: Vec<_> = names.iter().map(named).try_collect()?;
        if names.is_empty() && source.is_some() {
            positions.extend(0..target.len());
        }
        let rows = match source {
            None => self.unit(),
            Some(query) => self.query_with(query, |binder, body, order| match body {
                // Each cell is cast on its own, so the cells of a column need no common type.
                SetExpr::Values(values) if order.is_none() && !by_name => {
                    binder.values(values, &|binder, cell, at| match positions.get(at) {
                        Some(column) => binder.written_value(cell, *column),
                        None => binder.expr(cell),
                    })
                }
                _ => binder.ordered_body(body, order),
            })?,
        };
        if by_name {
            let own = rows
                .names()
                .into_iter()
                .map(|text| self.target_position(Wanted { text, is_quoted: false }));
            positions = own.try_collect()?;
        }
        self.check_written_once(&positions)?;
        let given = rows.scope.cols();
        if given.len() != positions.len() {
            return refuse!("INSERT has {} values for {} columns", given.len(), positions.len());
        }
        let given: foldhash::HashMap<_, _> = positions.into_iter().zip(given).collect();
        let (Relation { rows, scope: _ }, columns) = self.over(rows, "INSERT", |binder| {
            let column = |at: usize| {
                let value = match given.get(&at) {
                    Some(col) => binder.assigned(cx.read(*col), at)?,
                    None => binder.default_value(at)?,
                };
                Ok((cx.text(target[at].name), binder.rows().column(cx, value, target[at].name)))
            };
            (0..target.len()).map(column).collect::<Result<Vec<_>>>()
        })?;
        Ok(Relation::new(rows, columns))
    }

    /// Each column that an UPDATE sets, with its value as written.
    fn assignments(
        &self,
        assignments: &'s [ast::Assignment],
        table: &str,
    ) -> Result<Vec<(usize, &'s ast::Expr)>> {
        let position = |name: &ast::ObjectName| {
            let found = match self.wanted_path(name)?[..] {
                [column] => self.target_position(column),
                [own, column] if own.resembles(table) => self.target_position(column),
                _ => refuse!("`{name}` is not a column of `{table}`"),
            };
            found.map_err(|error| error.or_at(|| name.span()))
        };
        let mut all = Vec::new();
        for ast::Assignment { target, value } in assignments {
            match (target, value) {
                (AssignmentTarget::ColumnName(name), value) => all.push((position(name)?, value)),
                (AssignmentTarget::Tuple(names), ast::Expr::Tuple(values))
                    if names.len() == values.len() =>
                {
                    for (name, value) in names.iter().zip(values) {
                        all.push((position(name)?, value));
                    }
                }
                (AssignmentTarget::Tuple(names), _) => {
                    return refuse!("SET {target} takes a list of {} values", names.len());
                }
            }
        }
        Ok(all)
    }

    pub(super) fn change(&mut self, change: &'s Change) -> Result<Changed<'a>> {
        let mut chooses_by = None;
        let mut assigns = Vec::new();
        let rows = self.with(change.with.as_ref(), |binder| {
            let changed = binder.changed_rows(change)?;
            chooses_by = changed.chooses_by;
            assigns = changed.assigns;
            Ok(changed.rows)
        })?;
        Ok(Changed { rows, chooses_by, assigns })
    }

    fn changed_rows(
        &mut self,
        Change { with: _, table, assignments, others, selection }: &'s Change,
    ) -> Result<Changed<'a>> {
        let cx = self.cx;
        let TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_directives,
            inheritance,
        } = table
        else {
            return refuse!("only a table can be changed");
        };
        let is_decorated = args.is_some()
            || !with_hints.is_empty()
            || version.is_some()
            || *with_ordinality
            || json_path.is_some()
            || sample.is_some()
            || !index_directives.is_empty()
            || inheritance.is_some();
        unsupported([(
            is_decorated,
            "anything but PARTITION and an alias after the changed table",
        )])?;
        let mut own = self.environment.catalog.changed_table()?;
        let Some((_, number)) = own.columns.pop() else {
            return refuse!("the table has no row numbers");
        };
        let old = own.columns.clone();
        let own =
            self.qualified(own.into(), &TableName::of(name, partitions, self.environment.options)?);
        let own = self.aliased(own, alias.as_ref())?;
        let assignments = self
            .assignments(assignments, own.scope.all().first().map_or("", |column| column.table))?;
        let input = self.from(own, others, true)?;
        let assigns = assignments.iter().map(|(at, _)| *at).collect_vec();
        self.check_written_once(&assigns)?;

        let (Relation { rows, scope: _ }, (mut columns, chooses_by)) =
            self.over(input, "WHERE", |binder| {
                let before = binder.rows().plan(cx);
                let preds = selection
                    .as_ref()
                    .map_or(Ok(Vec::new()), |condition| binder.conjuncts(condition))?;
                let is_plain = others.is_empty()
                    && binder.rows().plan(cx) == before
                    && !preds.iter().any(|pred| pred.volatile());
                let read = Cols::union_of(cx, preds.iter().map(|pred| pred.cols()));
                let chooses_by = is_plain
                    .then(|| old.iter().positions(|(_, col)| read.contains(*col)).collect_vec());
                binder.rows().filter(cx, &preds);
                if !others.is_empty() {
                    // A row that has several matches is changed once, by any of them.
                    binder.rows().first_of_each(cx, Cols::of(cx, &[number]));
                }
                binder.block().place.clause = "SET";
                let mut columns = if assignments.is_empty() { Vec::new() } else { old.clone() };
                for (at, value) in assignments {
                    let value = binder.written_value(value, at)?;
                    columns[at].1 = binder.rows().column(cx, value, old[at].0);
                }
                Ok((columns, chooses_by))
            })?;
        columns.push(("row", number));
        Ok(Changed { rows: Relation::new(rows, columns), chooses_by, assigns })
    }
}
