//! Makes and drops tables and views.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::{DFSchema, Result, TableReference, plan_err};
use datafusion::logical_expr::{CreateMemoryTable, CreateView, LogicalPlan};
use itertools::Itertools;
use weir_storage::{
    Column, Definition, Draft, Partition, Partitioning, Transaction, View, column_type,
};

use super::keys::referrers;
use super::{Commands, Outcome, draft_of, kind_of, layout, not_storable};
use crate::grammar::Clauses;
use crate::planner::{QueryTables, result_types};

fn view_of(sql: &str, materialized: bool) -> View {
    View {
        sql: sql.trim().trim_end_matches(';').to_owned(),
        materialized,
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

    pub(super) async fn create(
        &self,
        bound: &CreateMemoryTable,
        clauses: Clauses,
        sql: &str,
    ) -> Result<Outcome> {
        let Some(name) = self.name_to_create(&bound.name)? else { return Ok(Outcome::Elsewhere) };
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
        table.definition.view = clauses.materialized.then(|| view_of(sql, true));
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
        let field = |(at, data_type): (usize, _)| {
            let name: &String = clauses.names.get(at).unwrap_or(bound[at].name());
            Field::new(name, column_type(&data_type), !clauses.not_null.contains(name))
        };
        let schema = Arc::new(Schema::new(
            result_types(self.state, query)?.into_iter().enumerate().map(field).collect_vec(),
        ));
        let mut columns = clauses.columns.clone();
        columns.resize(bound.len(), Column::default());
        for default in columns.iter().filter_map(|column| column.default.as_ref()) {
            self.state.create_logical_expr(default, &DFSchema::empty())?;
        }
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

    pub(super) async fn create_view(&self, view: &CreateView, sql: &str) -> Result<Outcome> {
        let Some(name) = self.name_to_create(&view.name)? else { return Ok(Outcome::Elsewhere) };
        result_types(self.state, &view.input)?;
        let mut transaction = self.begin().await?;
        let stored = view_of(sql, false);
        // Bound as its readers will bind it, so that one that would read itself is refused now.
        if transaction.tables.contains_key(name) {
            self.namespace.bind(self.state, name, &stored).await?;
        }
        make_room(&mut transaction, name, "view", view.or_replace)?;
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
