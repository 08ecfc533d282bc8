//! INSERT, DELETE and UPDATE. An UPDATE deletes each old row, and adds a new one.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, SchemaBuilder};
use datafusion::common::{Result, TableReference, exec_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr as df;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DmlStatement, LogicalPlan, LogicalPlanBuilder, WriteOp};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use weir_formats::parquet::{RowGroups, plain_scan};
use weir_lowering::import::{SqlQuery, Target};
use weir_sql::{Body, Change};
use weir_storage::{Deletion, Draft, Handle, Transaction};

use super::keys::referrers;
use super::write::{Query, typed};
use super::{Commands, draft_of, layout};
use crate::statements::Text;
use crate::stored::{with_defaults, within};

/// A name for the row numbers that none of a table's columns has.
fn number_name(table: &Draft) -> String {
    let mut name = "row".to_owned();
    while table.schema.index_of(&name).is_ok() {
        name.push('_');
    }
    name
}

/// The rows of a table as its runs hold them, each with its number.
fn numbered(table: &Draft, groups: RowGroups) -> Result<LogicalPlanBuilder> {
    let mut schema = SchemaBuilder::from(&*table.schema);
    schema.push(Field::new(number_name(table), DataType::Int64, false));
    plain_scan(TableReference::bare(table.name.as_str()), Arc::new(schema.finish()), groups)
}

/// The rows as a query sees them, with the parts of each key merged. Such a row has no number.
fn merged(table: &Draft, handle: Handle) -> Result<LogicalPlanBuilder> {
    let columns = table.schema.fields().iter().map(|field| df::ident(field.name()));
    let name = TableReference::bare(table.name.as_str());
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(handle)), None)?
        .project(columns.chain([df::lit(0i64).alias(number_name(table))]))
}

/// The statement, over these rows of its table.
fn over(statement: &SqlQuery, rows: LogicalPlan) -> SqlQuery {
    let mut statement = statement.clone();
    statement.target.iter_mut().for_each(|target| target.rows = Some(rows.clone()));
    statement
}

impl Commands<'_> {
    /// `partitions` are those that an INSERT names, if any.
    pub(super) async fn insert_rows(
        &self,
        target: &Handle,
        insert: &DmlStatement,
        partitions: &[String],
    ) -> Result<()> {
        let (transaction, mut table) = self.begin_write(target).await?;
        let overwrites = insert.op == WriteOp::Insert(InsertOp::Overwrite);
        if overwrites {
            table.truncate_partitions(partitions)?;
        }
        self.insert(&transaction, &mut table, &insert.input, partitions).await?;
        self.finish_write(transaction, table, overwrites).await
    }

    async fn begin_write(&self, target: &Handle) -> Result<(Transaction, Draft)> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, &target.current()?.name, "table")?;
        layout::keep_schedule(&mut table)?;
        Ok((transaction, table))
    }

    /// An UPDATE or DELETE, of the rows in `partitions` if it names any.
    pub(super) async fn change_rows(
        &self,
        target: &Handle,
        change: Change,
        partitions: &[String],
        text: &Text<'_>,
    ) -> Result<()> {
        let updates = !change.assignments.is_empty();
        let takes_all = !updates
            && change.selection.is_none()
            && change.others.is_empty()
            && partitions.is_empty();
        let mut statement = text.look_up(Body::Change(Box::new(change))).await?;
        let (transaction, mut table) = self.begin_write(target).await?;
        let handle = self.namespace.handle(target.bound.clone());
        let rows = Some(within(merged(&table, handle)?, &table, partitions)?);
        let target = Target { rows, ..Target::new(table.schema.clone()) };
        statement.target = Some(with_defaults(target, &table.definition.columns)?);
        statement.check(self.state)?;
        if takes_all {
            table.truncate();
            return self.finish_write(transaction, table, true).await;
        }
        let is_referred_to = |column: &usize| {
            referrers(&transaction.tables, &table.name).any(|(_, key)| key.key.contains(column))
        };
        let loses_keys = !updates || statement.assigns.iter().any(is_referred_to);
        let needs_repair = transaction.overflows(&table).await?;
        self.replace_rows(&transaction, &mut table, statement, partitions).await?;
        // Another key may still overflow, and fail the compaction.
        if needs_repair {
            return self.commit(transaction, table, loses_keys).await;
        }
        self.finish_write(transaction, table, loses_keys).await
    }

    /// Adds rows, which must all fall in `partitions` if there are any.
    async fn insert(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        query: &LogicalPlan,
        partitions: &[String],
    ) -> Result<()> {
        partitions.iter().try_for_each(|name| table.partition_named(name).map(drop))?;
        let rows = typed(table.schema.clone(), self.query(query).await?).boxed();
        let added = self.write_rows(transaction, table, rows, &Query).await?;
        let files: foldhash::HashSet<_> = added.iter().map(|run| run.file).collect();
        let mut others = table.partitions.iter().filter(|it| !partitions.contains(&it.name));
        if !partitions.is_empty()
            && let Some(other) =
                others.find(|it| it.runs.iter().any(|run| files.contains(&run.file)))
        {
            return exec_err!(
                "a row belongs in the partition `{}`, which is not named",
                other.name
            );
        }
        self.check_added(transaction, table, &added, &Query).await
    }

    async fn replace_rows(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        statement: SqlQuery,
        partitions: &[String],
    ) -> Result<()> {
        let updates = !statement.assigns.is_empty();
        // The row of a key is spread over runs. Either all its parts go, or they are merged first.
        let is_key =
            |columns: &Vec<usize>| columns.iter().all(|at| table.definition.key.contains(at));
        let by_key =
            table.definition.aggregate && statement.chooses_by.as_ref().is_some_and(is_key);
        if table.definition.aggregate && !by_key {
            transaction.compact(table, true).await?;
        }
        let mut deletion = Deletion::new(transaction, table)?;
        let mut chosen =
            over(&statement, within(numbered(table, deletion.groups())?, table, partitions)?);
        chosen.check(self.state)?;
        let mut chosen = LogicalPlanBuilder::from(chosen.into_plan());
        if by_key {
            // New values must not be computed from the parts of a row.
            let number = chosen.schema().columns().pop();
            chosen = chosen.project(number.map(df::Expr::from))?;
        }
        let new = self.query(&chosen.build()?).await?.map_ok(|mut rows: RecordBatch| {
            deletion.mark(&rows.remove_column(rows.num_columns() - 1));
            rows
        });
        let rows = if updates && !by_key {
            new.boxed()
        } else {
            new.try_for_each(|_| tokio::task::yield_now().then(async |()| Ok(()))).await?;
            // The table's own scan merges the parts of a key, of the columns that are read.
            if updates {
                let without_number = |mut rows: RecordBatch| {
                    rows.remove_column(rows.num_columns() - 1);
                    rows
                };
                self.query(&statement.into_plan()).await?.map_ok(without_number).boxed()
            } else {
                stream::empty().boxed()
            }
        };
        let rows = typed(table.schema.clone(), rows).boxed();
        let added = self.write_rows(transaction, table, rows, &Query).await?;
        deletion.apply(transaction, table)?;
        self.check_added(transaction, table, &added, &Query).await
    }
}
