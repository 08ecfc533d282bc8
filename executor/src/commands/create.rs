//! Makes and drops tables and views.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::common::{DFSchema, Result, TableReference, plan_err};
use datafusion::logical_expr::{CreateMemoryTable, DdlStatement, EmptyRelation, LogicalPlan};
use itertools::Itertools;
use weir_lowering::import::{Target, sql_type};

use weir_storage::{
    Column, Definition, Dialect, Draft, Partition, Partitioning, Transaction, View, column_type,
};

use super::keys::referrers;
use super::{Commands, Outcome, draft_of, kind_of, layout, not_storable};
use crate::binding;
use crate::grammar::{Clauses, Create};
use crate::planner::{QueryTables, result_types};
use crate::statements::Text;
use crate::stored::with_defaults;

fn view_of(sql: &str, materialized: bool) -> View {
    View {
        sql: sql.trim().trim_end_matches(';').to_owned(),
        materialized,
        dialect: Dialect::Weir,
        sources: Vec::new(),
        settings: Default::default(),
    }
}

impl Commands<'_> {
    /// The name to store under. A table of another schema is DataFusion's, unless it would be lost.
    fn name_to_create<'n>(&self, name: &'n TableReference) -> Result<Option<&'n str>> {
        match self.own_name(name) {
            None if self.namespace.store.is_durable() => Err(not_storable(name)),
            Some(name) if self.namespace.is_registered(name) => {
                plan_err!("`{name}` already exists")
            }
            name => Ok(name),
        }
    }

    /// The rows that a table starts with. Declared columns give a query's columns their names and types.
    async fn first_rows(
        &self,
        table: Create,
        clauses: &Clauses,
        text: &Text<'_>,
    ) -> Result<LogicalPlan> {
        let options = binding::options(self.state);
        let field = |(name, written): &(_, _)| {
            Ok(Field::new(options.name(name), sql_type(self.state, written, &options)?, true))
        };
        let declared = DFSchema::from_unqualified_fields(
            table.columns.iter().map(field).collect::<Result<_>>()?,
            Default::default(),
        )?;
        let Some(query) = table.query else {
            return Ok(LogicalPlan::EmptyRelation(EmptyRelation {
                produce_one_row: false,
                schema: Arc::new(declared),
            }));
        };
        if table.columns.is_empty() {
            text.named_query(query, clauses.names.clone()).await
        } else {
            text.rows_for(Target::new(declared.inner().clone()), Some(query)).await
        }
    }

    /// A query that gives the default of a column.
    pub(super) async fn default_of(
        &self,
        field: &FieldRef,
        column: &Column,
    ) -> Result<LogicalPlan> {
        let target = Target::new(Arc::new(Schema::new([field.clone()])));
        Text::new(self.state, "")
            .rows_for(with_defaults(target, std::slice::from_ref(column))?, None)
            .await
    }

    pub(super) async fn create(
        &self,
        written: Create,
        clauses: Clauses,
        text: &Text<'_>,
    ) -> Result<Outcome> {
        let reference = self.reference(written.name.clone())?;
        let stored_name = self.name_to_create(&reference)?;
        if stored_name.is_none() && written.query.is_none() {
            return Ok(Outcome::Elsewhere);
        }
        let bound = CreateMemoryTable {
            name: reference.clone(),
            constraints: Default::default(),
            if_not_exists: written.if_absent,
            or_replace: written.or_replace,
            column_defaults: Vec::new(),
            temporary: false,
            input: Arc::new(self.first_rows(written, &clauses, text).await?),
        };
        let Some(name) = stored_name else {
            return Ok(Outcome::Delegated(Box::new(LogicalPlan::Ddl(
                DdlStatement::CreateMemoryTable(bound),
            ))));
        };
        let mut transaction = self.begin().await?;
        if bound.if_not_exists && !bound.or_replace && transaction.tables.contains_key(name) {
            return Ok(Outcome::Done(None));
        }
        make_room(
            &mut transaction,
            name,
            if clauses.materialized { "materialized view" } else { "table" },
            bound.or_replace,
        )?;
        let mut table = self.define(&transaction, name, &bound.input, &clauses)?;
        for (field, column) in table.schema.fields().iter().zip(&table.definition.columns) {
            if column.default.is_some() {
                self.default_of(field, column).await?;
            }
        }
        table.definition.view = clauses.materialized.then(|| view_of(text.sql, true));
        match &*bound.input {
            _ if clauses.materialized => self.fill_view(transaction, table).await?,
            LogicalPlan::EmptyRelation(empty) if !empty.produce_one_row => {
                self.commit(transaction, table, false).await?
            }
            query => {
                self.append_query(&transaction, &mut table, query).await?;
                self.finish_write(transaction, table, false).await?
            }
        }
        Ok(Outcome::Done(None))
    }

    /// Gives a materialized view the rows of its query, bound to what the transaction sees.
    async fn fill_view(&self, transaction: Transaction, mut table: Draft) -> Result<()> {
        let Some(view) = &table.definition.view else { return Ok(()) };
        let bound = self.namespace.bind(self.state, &table.name, view).await?;
        let types = result_types(self.state, &bound.query)?;
        let stored = table.schema.fields().iter().map(|field| field.data_type().clone());
        if !types.iter().map(column_type).eq(stored) {
            return plan_err!(
                "the query of `{}` now gives other columns: use CREATE OR REPLACE MATERIALIZED VIEW",
                table.name
            );
        }
        // Before the rows are read: a file that changes meanwhile then leaves the view stale.
        let tables = &mut QueryTables::default();
        table.definition.view =
            Some(self.planner.as_of_now(self.state, view, &bound, tables).await?);
        table.truncate();
        self.append_query(&transaction, &mut table, &bound.query).await?;
        self.finish_write(transaction, table, false).await
    }

    fn define(
        &self,
        transaction: &Transaction,
        name: &str,
        query: &LogicalPlan,
        clauses: &Clauses,
    ) -> Result<Draft> {
        let bound = query.schema().fields();
        if !clauses.names.is_empty() && clauses.names.len() != bound.len() {
            return plan_err!(
                "{} columns are named, but the query gives {}",
                clauses.names.len(),
                bound.len()
            );
        }
        let field = |it: &FieldRef| {
            Field::new(
                it.name(),
                column_type(it.data_type()),
                !clauses.not_null.contains(it.name()),
            )
        };
        let schema = Arc::new(Schema::new(bound.iter().map(field).collect_vec()));
        let mut columns = clauses.columns.clone();
        columns.resize(bound.len(), Column::default());

        let definition = Definition {
            columns,
            aggregate: clauses.aggregate,
            buckets: 1,
            comment: clauses.comment.clone(),
            ..Definition::default()
        };
        let mut table = Draft::new(name.to_owned(), schema, definition);
        table.definition.key = layout::positions(&table, &clauses.key)?;
        layout::set_properties(&mut table, &clauses.properties)?;
        clauses
            .distribution
            .iter()
            .try_for_each(|given| layout::distribute(&transaction.tables, &mut table, given))?;
        if let Some((column, unit)) = &clauses.partition_by {
            table.definition.partitioning =
                Some(Partitioning { column: table.position(column)?, unit: *unit });
        }
        if clauses.materialized
            && (clauses.aggregate
                || !clauses.foreign_keys.is_empty()
                || clauses
                    .properties
                    .iter()
                    .any(|(name, _)| name.to_lowercase().contains("dynamic_partition")))
        {
            return plan_err!(
                "a materialized view takes no AGGREGATE KEY, foreign key or dynamic partitions"
            );
        }
        self.declare_keys(transaction, &mut table, clauses)?;
        layout::check(&transaction.tables, &table)?;
        let buckets = table.definition.buckets;
        if table.definition.partitioning.is_none() {
            table.partitions.push(Partition::new(name.to_owned(), None, None, buckets));
        }
        clauses
            .partitions
            .iter()
            .try_for_each(|range| layout::add_range(&mut table, range, buckets))?;
        layout::keep_schedule(&mut table).map(|()| table)
    }

    pub(super) async fn create_view(
        &self,
        view: Create,
        names: Vec<String>,
        text: &Text<'_>,
    ) -> Result<Outcome> {
        let if_absent = view.if_absent;
        let view = text.view(view, names).await?;
        let or_replace = view.or_replace;
        let Some(name) = self.name_to_create(&view.name)? else {
            return Ok(Outcome::Delegated(Box::new(LogicalPlan::Ddl(DdlStatement::CreateView(
                view,
            )))));
        };
        let mut transaction = self.begin().await?;
        if if_absent && !or_replace && transaction.tables.contains_key(name) {
            return Ok(Outcome::Done(None));
        }
        let stored = view_of(text.sql, false);
        // Bound as its readers will bind it, so that one that would read itself is refused now.
        if transaction.tables.contains_key(name) {
            self.namespace.bind(self.state, name, &stored).await?;
        }
        make_room(&mut transaction, name, "view", or_replace)?;
        transaction.put(Draft::new(
            name.to_owned(),
            Arc::new(Schema::empty()),
            Definition { view: Some(stored), ..Definition::default() },
        ))?;
        transaction.commit().map(|()| Outcome::Done(None))
    }

    pub(super) async fn refresh(&self, name: &str) -> Result<()> {
        let transaction = self.begin().await?;
        let table = draft_of(&transaction, name, "materialized view")?;
        self.fill_view(transaction, table).await
    }

    pub(super) async fn drop(&self, name: &str, kind: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.table(name)?;
        make_room(&mut transaction, name, kind, true)?;
        transaction.commit()
    }
}

/// Frees a name, if what has it may go.
fn make_room(
    transaction: &mut Transaction,
    name: &str,
    kind: &str,
    may_replace: bool,
) -> Result<()> {
    let Some(old) = transaction.tables.remove(name) else { return Ok(()) };
    if !may_replace {
        plan_err!("`{name}` already exists")
    } else if kind_of(&old) != kind {
        plan_err!("`{name}` is a {}, not a {kind}", kind_of(&old))
    } else if let Some((child, _)) = referrers(&transaction.tables, name).next() {
        plan_err!("`{name}` cannot go while a foreign key of `{}` refers to it", child.name)
    } else {
        Ok(())
    }
}
