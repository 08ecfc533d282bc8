//! Functions in FROM. They may read the tables to their left.

use crate::library;
use sqlparser::ast;
use weir_plan::{Cols, Expr, Type};

use super::scope::{Named, Reach, Relation};
use super::{Binder, Environment};
use crate::engine::{Kind, SqlType};
use crate::error::Result;
use crate::refuse;

/// As scalar functions these give a list of the rows that they give as table functions.
pub(super) const SERIES: [&str; 2] = ["generate_series", "range"];

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn table_function(
        &mut self,
        name: &'s ast::ObjectName,
        args: &'s [ast::FunctionArg],
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let name = self.wanted_path(name)?.last().map_or("", |name| name.text);
        let (unit, mut args) = self.over(self.unit(), "FROM", |binder| binder.arguments(args))?;
        let is_constant = args.values.iter().all(|arg| arg.cols().is_empty() && !arg.volatile());
        let is_series = SERIES.contains(&name);
        if is_series {
            self.type_bounds(&mut args.values)?;
        }
        let Environment { catalog, engine, .. } = self.environment;
        let is_fractional =
            |arg: &Expr| matches!(engine.kind(arg.ty()), Kind::Decimal | Kind::Float);
        let table = match &args.values {
            // Only a list is sure to have its items numbered in their order.
            _ if !is_constant || is_series && with_ordinality => None,
            values if is_series && values.iter().any(is_fractional) => None,
            _ if !args.labels.is_empty() => {
                return refuse!("the table function `{name}` takes no named arguments");
            }
            values => catalog.table_function(name, values)?,
        };
        let rows = match table {
            Some(table) => {
                let mut rows = Relation::from(table);
                if with_ordinality {
                    let number = cx.read(rows.rows.ranked(cx, "row_number", Cols::default()));
                    let number = rows.rows.column(
                        cx,
                        self.engine.cast(number, Type::Int(64), false)?,
                        "ordinality",
                    );
                    rows.scope.edit().push(Named::new("ordinality", number));
                }
                rows
            }
            None => {
                // With one argument, the list function `range` counts from 0 as the table function does.
                if is_series && args.values.len() == 1 {
                    args.values.insert(0, self.integer(0));
                }
                let (unit, lists) = self.over(unit, "FROM", |binder| match name {
                    "unnest" => Ok(args.values),
                    _ => binder.table_value(name, &args).map(|list| vec![list]),
                })?;
                let is_value = is_series || name.contains("_array_elements");
                let rows = self.expanded(
                    unit,
                    &lists,
                    if is_value { "value" } else { name },
                    with_ordinality,
                )?;
                if library::rows_of(name).is_some() { self.with_fields_apart(rows)? } else { rows }
            }
        };
        self.function_aliased(rows, name, with_ordinality, alias)
    }

    /// The rows with the fields of each struct in its place.
    fn with_fields_apart(&mut self, rows: Relation<'a>) -> Result<Relation<'a>> {
        let cx = self.cx;
        let all: Vec<_> = rows.scope.all().iter().map(|it| (it.name, cx.read(it.col))).collect();
        let (Relation { rows, scope: _ }, columns) = self.over(rows, "FROM", |binder| {
            let mut columns = Vec::new();
            for (name, value) in all {
                let is_struct = binder.engine.kind(value.ty()) == Kind::Struct;
                for (name, value) in
                    if is_struct { binder.fields_of(value)? } else { vec![(name, value)] }
                {
                    columns.push((name, binder.rows().column(cx, value, name)));
                }
            }
            Ok(columns)
        })?;
        Ok(Relation::new(rows, columns))
    }

    /// Gives the bounds of a series one type, and reads its step if that is text.
    fn type_bounds(&self, args: &mut [Expr<'a>]) -> Result<()> {
        let engine = self.engine;
        if let [first, last, step] = args {
            if first.ty() != last.ty() {
                let both = engine.unify(&[*first, *last])?;
                [*first, *last] = [both[0], both[1]];
            }
            if engine.kind(step.ty()) == Kind::Text {
                let counts = engine.kind(first.ty()) == Kind::Integer;
                let ty = if counts { first.ty() } else { engine.ty(SqlType::Interval)? };
                *step = engine.cast(*step, ty, false)?;
            }
        }
        Ok(())
    }

    pub(super) fn unnest_table(
        &mut self,
        lists: &'s [ast::Expr],
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Relation<'a>> {
        let (unit, lists) = self.over(self.unit(), "FROM", |binder| binder.exprs(lists))?;
        let rows = self.expanded(unit, &lists, "unnest", with_ordinality)?;
        self.function_aliased(rows, "unnest", with_ordinality, alias)
    }

    /// The items of lists side by side, or the fields of structs, as rows.
    fn expanded(
        &mut self,
        unit: Relation<'a>,
        values: &[Expr<'a>],
        name: &'a str,
        with_ordinality: bool,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let (Relation { rows, scope: _ }, columns) = self.over(unit, "FROM", |binder| {
            let mut columns = Vec::new();
            let mut expansions = Vec::new();
            let mut lengths = vec![binder.integer(0)];
            for value in values {
                if binder.engine.kind(value.ty()) == Kind::Struct {
                    for (name, field) in binder.fields_of(*value)? {
                        columns.push((name, binder.rows().own_column(cx, field, name)));
                    }
                    continue;
                }
                let expansion = binder.expansion(*value, 1, name)?;
                columns.push((name, expansions.push_mut(expansion).item));
                if with_ordinality {
                    lengths.push(binder.built_in("array_length", &[cx.read(expansion.list)])?);
                }
            }
            if with_ordinality {
                let count = binder.built_in("greatest", &lengths)?;
                let numbers = binder.built_in("generate_series", &[binder.integer(1), count])?;
                let numbers = binder.expansion(numbers, 1, "ordinality")?;
                columns.push(("ordinality", expansions.push_mut(numbers).item));
            }
            if !expansions.is_empty() {
                binder.engine.unnest(binder.rows(), &expansions, false);
            }
            Ok(columns)
        })?;
        Ok(Relation::new(rows, columns))
    }

    /// A function's only column is also known by the function's name or alias, as in PostgreSQL.
    fn function_aliased(
        &self,
        mut rows: Relation<'a>,
        function: &'a str,
        with_ordinality: bool,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Relation<'a>> {
        rows.scope.edit().iter_mut().for_each(|column| column.table = function);
        let mut rows = self.aliased(rows, alias)?;
        let columns = rows.scope.edit();
        if columns.len() == 1 + usize::from(with_ordinality)
            && alias.is_none_or(|alias| alias.columns.is_empty())
        {
            columns.push(Named { name: columns[0].table, reach: Reach::Named, ..columns[0] });
        }
        Ok(rows)
    }
}
