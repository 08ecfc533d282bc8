//! FROM: tables, their aliases and samples.

use foldhash::HashMap;
use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{Spanned, TableFactor, TableSampleKind, TableSampleUnit};
use weir_plan::{Col, Comparison, ExprOp, JoinKind, Key, Literal, Type, Value};

use super::pivot::{Pivot, Unpivot};
use super::scope::{Named, Reach, Relation};
use super::{Binder, check_depth};
use crate::error::{Result, unsupported};
use crate::refuse;
use crate::statement::TableName;

impl<'a, 's> Binder<'a, 's> {
    /// The product of the tables. With `extends`, `first` is one of them.
    pub(super) fn from(
        &mut self,
        first: Relation<'a>,
        tables: &'s [ast::TableWithJoins],
        mut extends: bool,
    ) -> Result<Relation<'a>> {
        check_depth(tables.len())?;
        tables.iter().try_fold(first, |left, table| {
            if !std::mem::replace(&mut extends, true) {
                return self.joined_table(table);
            }
            let (left, right) =
                self.beside(left, &table.relation, |binder| binder.joined_table(table))?;
            self.product(JoinKind::Inner, left, right)
        })
    }

    fn joined_table(
        &mut self,
        ast::TableWithJoins { relation, joins }: &'s ast::TableWithJoins,
    ) -> Result<Relation<'a>> {
        check_depth(joins.len())?;
        let first = self.table(relation)?;
        joins.iter().try_fold(first, |left, join| self.join(left, join))
    }

    /// Binds the right side of a join, which may read the columns of the left side. Unless it is
    /// LATERAL or a function, a name means one of those only if no enclosing query has it.
    pub(super) fn beside(
        &mut self,
        left: Relation<'a>,
        right: &TableFactor,
        bind: impl FnOnce(&mut Self) -> Result<Relation<'a>>,
    ) -> Result<(Relation<'a>, Relation<'a>)> {
        let is_last_resort = matches!(
            right,
            TableFactor::Derived { lateral: false, .. }
                | TableFactor::Table { args: None, .. }
                | TableFactor::NestedJoin { .. }
        );
        self.over(left, "FROM", |binder| {
            binder.block().is_last_resort = is_last_resort;
            bind(binder)
        })
    }

    pub(super) fn table(&mut self, table: &'s TableFactor) -> Result<Relation<'a>> {
        let mut found = self.table_factor(table).map_err(|error| error.or_at(|| table.span()))?;
        if let TableFactor::Table { .. } | TableFactor::Derived { .. } = table {
            // Names of different tables cannot meet in the scan of one.
            if !matches!(found.rows.rel.op(), weir_plan::RelOp::Scan(_)) {
                self.number_repeated_names(&mut found);
            }
            let name = found.scope.all().first().map(|column| column.table);
            self.tables.extend(name.map(|name| (name, found.rows.rel)));
        }
        Ok(found)
    }

    /// The names of the tables that a column has come through, innermost first.
    pub(super) fn tables_of(&self, col: Col) -> impl Iterator<Item = &'a str> {
        self.tables.iter().filter(move |(_, rows)| rows.cols().contains(col)).map(|(name, _)| *name)
    }

    /// Where an alias hides that columns of one name are of different tables, the name means the
    /// first, and the others are `name:1`, `name:2` and so on.
    fn number_repeated_names(&self, rows: &mut Relation<'a>) {
        if rows.scope.all().iter().filter(|it| !it.table.is_empty()).map(|it| it.name).all_unique()
        {
            return;
        }
        let mut owners = HashMap::<&str, Vec<_>>::default();
        for column in rows.scope.edit() {
            let Some(owner) = self.tables_of(column.col).next() else { continue };
            let earlier = owners.entry(column.name).or_default();
            if !earlier.is_empty() && !earlier.contains(&owner) {
                column.name = self.cx.text(&format!("{}:{}", column.name, earlier.len()));
            }
            earlier.push(owner);
        }
    }

    fn table_factor(&mut self, table: &'s TableFactor) -> Result<Relation<'a>> {
        match table {
            TableFactor::Table {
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
            } => {
                unsupported([
                    (!with_hints.is_empty(), "a table hint"),
                    (version.is_some(), "a table's version"),
                    (json_path.is_some(), "a JSON path in FROM"),
                    (!index_directives.is_empty(), "an index hint"),
                    (inheritance.is_some(), "ONLY or `*` after a table"),
                    (args.is_none() && *with_ordinality, "WITH ORDINALITY after a table"),
                    (args.is_some() && !partitions.is_empty(), "PARTITION after a function"),
                ])?;
                let rows = match args {
                    Some(ast::TableFunctionArgs { args, settings }) => {
                        unsupported([(settings.is_some(), "SETTINGS")])?;
                        self.table_function(name, args, *with_ordinality, alias.as_ref())?
                    }
                    None => {
                        let name = TableName::of(name, partitions, self.environment.options)?;
                        let rows = self.named_table(&name)?;
                        self.aliased(self.qualified(rows, &name), alias.as_ref())?
                    }
                };
                self.sampled(rows, sample.as_ref())
            }
            TableFactor::Derived { lateral: _, subquery, alias, sample } => {
                let rows = self.query(subquery)?;
                let rows = self.aliased(rows, alias.as_ref())?;
                self.sampled(rows, sample.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                let rows = self.joined_table(table_with_joins)?;
                self.aliased(rows, alias.as_ref())
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                self.table_function(name, args, *with_ordinality, alias.as_ref())
            }
            TableFactor::UNNEST {
                alias,
                array_exprs,
                with_offset,
                with_offset_alias,
                with_ordinality,
            } => {
                unsupported([(*with_offset || with_offset_alias.is_some(), "WITH OFFSET")])?;
                self.unnest_table(array_exprs, *with_ordinality, alias.as_ref())
            }
            TableFactor::Pivot {
                table,
                aggregate_functions,
                value_column,
                value_source,
                default_on_null,
                alias,
            } => {
                let input = self.table(table)?;
                let pivot = Pivot {
                    aggregates: aggregate_functions,
                    keys: value_column,
                    values: value_source,
                    default: default_on_null.as_ref(),
                };
                let rows = self.pivot(input, pivot)?;
                self.aliased(rows, alias.as_ref())
            }
            TableFactor::Unpivot { table, value, name, columns, null_inclusion, alias } => {
                let input = self.table(table)?;
                let keeps_nulls = *null_inclusion == Some(ast::NullInclusion::IncludeNulls);
                let rows = self.unpivot(input, Unpivot { value, name, columns, keeps_nulls })?;
                self.aliased(rows, alias.as_ref())
            }
            TableFactor::TableFunction { .. } => refuse!("TABLE(..) is not supported"),
            TableFactor::JsonTable { .. } | TableFactor::OpenJsonTable { .. } => {
                refuse!("JSON_TABLE is not supported")
            }
            TableFactor::UnpivotExpr { .. } => refuse!("UNPIVOT of an expression is not supported"),
            TableFactor::MatchRecognize { .. } => refuse!("MATCH_RECOGNIZE is not supported"),
            TableFactor::XmlTable { .. } => refuse!("XMLTABLE is not supported"),
            TableFactor::SemanticView { .. } => refuse!("SEMANTIC_VIEW is not supported"),
        }
    }

    /// The columns as those of the table of this name.
    pub(super) fn qualified(&self, mut rows: Relation<'a>, name: &TableName) -> Relation<'a> {
        let mut parts = name.parts.iter().rev().map(|part| self.cx.text(part));
        let table = parts.next().unwrap_or_default();
        let schema = parts.next().unwrap_or_default();
        rows.scope
            .edit()
            .iter_mut()
            .for_each(|column| *column = Named { schema, table, ..*column });
        rows
    }

    pub(super) fn aliased(
        &self,
        mut rows: Relation<'a>,
        alias: Option<&ast::TableAlias>,
    ) -> Result<Relation<'a>> {
        let Some(ast::TableAlias { explicit: _, name, columns: names, at }) = alias else {
            return Ok(rows);
        };
        unsupported([(at.is_some(), "AT in an alias")])?;
        let table = self.name(name);
        let columns = rows.scope.edit();
        columns.retain(|column| column.reach == Reach::Always);
        if names.len() > columns.len() {
            return refuse!(
                "`{table}` has {} columns, but {} are named",
                columns.len(),
                names.len()
            );
        }
        columns.iter_mut().for_each(|column| *column = Named { schema: "", table, ..*column });
        for (column, ast::TableAliasColumnDef { name, data_type }) in columns.iter_mut().zip(names)
        {
            unsupported([(data_type.is_some(), "a type in an alias")])?;
            column.name = self.name(name);
        }
        Ok(rows)
    }

    /// TABLESAMPLE. Every method draws each row on its own.
    fn sampled(
        &mut self,
        rows: Relation<'a>,
        sample: Option<&'s TableSampleKind>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let Some(
            TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample),
        ) = sample
        else {
            return Ok(rows);
        };
        let ast::TableSample { modifier: _, name: _, quantity, seed, bucket, offset } = &**sample;
        unsupported([
            (seed.is_some(), "a sample's seed"),
            (bucket.is_some(), "a sample of buckets"),
            (offset.is_some(), "a sample's offset"),
        ])?;
        let Some(ast::TableSampleQuantity { parenthesized: _, value, unit }) = quantity else {
            return refuse!("TABLESAMPLE needs a percentage or a number of rows");
        };
        let (rows, ()) = self.over(rows, "TABLESAMPLE", |binder| {
            let engine = binder.engine;
            let size = binder.expr(value)?;
            let draw = binder.built_in("random", &[])?;
            let ty =
                if *unit == Some(TableSampleUnit::Rows) { Type::Int(64) } else { Type::Float(64) };
            match *engine.constant(engine.cast(size, ty, false)?)?.op() {
                ExprOp::Literal(Literal { value: Value::Int(count @ 0..), .. }) => {
                    let rows = binder.rows();
                    let key = Key {
                        col: rows.column(cx, draw, "draw"),
                        descending: false,
                        nulls_first: false,
                    };
                    rows.order = cx.list(&[key]);
                    rows.limit(cx, 0, Some(count));
                    rows.order = &[];
                }
                ExprOp::Literal(Literal { value: Value::Float(bits), .. })
                    if (0.0..=100.0).contains(&f64::from_bits(bits as u64)) =>
                {
                    let share = binder.double(f64::from_bits(bits as u64) / 100.0);
                    binder.rows().filter(cx, &[engine.compare(Comparison::Lt, draw, share)?]);
                }
                _ => {
                    return refuse!(
                        "TABLESAMPLE takes a percentage from 0 to 100, or a number of rows"
                    );
                }
            }
            Ok(())
        })?;
        Ok(rows)
    }
}
