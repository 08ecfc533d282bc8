//! INSERT, DELETE and UPDATE. An UPDATE deletes each old row, and adds a new one.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, SchemaBuilder};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, TableReference, exec_err, not_impl_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DmlStatement, Expr, LogicalPlan, Volatility, WriteOp};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use weir_formats::parquet::{RowGroups, plain_scan};
use weir_lowering::import::is_subquery;
use weir_storage::{Deletion, Draft, Handle, Transaction};

use super::write::{Query, typed};
use super::{Commands, draft_of, layout};

/// The parts of a DELETE or UPDATE.
struct Change<'p> {
    /// A new value for each column. A DELETE has none.
    assigned: &'p [Expr],
    test: Expr,
    /// What its expressions call the table.
    name: &'p TableReference,
}

impl<'p> Change<'p> {
    fn of(change: &'p DmlStatement) -> Result<Self> {
        let (assigned, rows) = match (&change.op, &*change.input) {
            (WriteOp::Update, LogicalPlan::Projection(new)) => (&new.expr[..], &*new.input),
            (_, rows) => (&[][..], rows),
        };
        let (test, source) = match rows {
            LogicalPlan::Filter(filter) => (filter.predicate.clone(), &*filter.input),
            all => (df::lit(true), all),
        };
        let name = match source {
            LogicalPlan::TableScan(scan) => &scan.table_name,
            LogicalPlan::SubqueryAlias(it) if matches!(*it.input, LogicalPlan::TableScan(_)) => {
                &it.alias
            }
            _ => return not_impl_err!("DELETE and UPDATE take one table and no LIMIT"),
        };
        Ok(Self { assigned, test, name })
    }

    /// Whether it chooses rows by their key alone, and the same ones each time that it is asked.
    fn chooses_keys(&self, table: &Draft) -> Result<bool> {
        let is_key = |name: &str| {
            table.schema.index_of(name).is_ok_and(|at| table.definition.key.contains(&at))
        };
        let varies = self.test.exists(|part| {
            Ok(match part {
                Expr::Column(column) => !is_key(&column.name),
                Expr::ScalarFunction(call) => {
                    call.func.signature().volatility != Volatility::Immutable
                }
                _ => is_subquery(part),
            })
        })?;
        Ok(!varies)
    }

    /// For each row that it is about: its new values, if any, and then its number.
    fn chosen_rows(&self, table: &Draft, numbered: RowGroups) -> Result<LogicalPlan> {
        let mut number = "row".to_owned();
        while table.schema.index_of(&number).is_ok() {
            number.push('_');
        }
        let mut schema = SchemaBuilder::from(&*table.schema);
        schema.push(Field::new(&number, DataType::Int64, false));
        plain_scan(self.name.clone(), Arc::new(schema.finish()), numbered)?
            .filter(self.test.clone())?
            .project(self.assigned.iter().cloned().chain([df::ident(number)]))?
            .build()
    }
}

impl Commands<'_> {
    /// `partitions` are those that an INSERT names, if any.
    pub(super) async fn change_rows(
        &self,
        target: &Handle,
        change: &DmlStatement,
        partitions: &[String],
    ) -> Result<()> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, &target.current()?.name, "table")?;
        layout::keep_schedule(&mut table)?;
        match (&change.op, &*change.input) {
            (WriteOp::Insert(op @ (InsertOp::Append | InsertOp::Overwrite)), query) => {
                if *op == InsertOp::Overwrite {
                    table.truncate_partitions(partitions)?;
                }
                self.insert(&transaction, &mut table, query, partitions).await?;
            }
            (WriteOp::Delete, LogicalPlan::TableScan(_)) => table.truncate(),
            (WriteOp::Delete | WriteOp::Update, _) => {
                let needs_repair = transaction.overflows(&table).await?;
                self.replace_rows(&transaction, &mut table, change).await?;
                // Another key may still overflow, and fail the compaction.
                if needs_repair {
                    return self.commit(transaction, table, true).await;
                }
            }
            _ => return not_impl_err!("`{}` is not supported for a stored table", change.op),
        }
        self.finish_write(transaction, table, change.op != WriteOp::Insert(InsertOp::Append)).await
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
        statement: &DmlStatement,
    ) -> Result<()> {
        let change = Change::of(statement)?;
        let updates = statement.op == WriteOp::Update;
        // The row of a key is spread over runs. Either all its parts go, or they are merged first.
        let by_key = table.definition.aggregate && change.chooses_keys(table)?;
        if table.definition.aggregate && !by_key {
            transaction.compact(table, true).await?;
        }
        let change = if by_key { Change { assigned: &[], ..change } } else { change };
        let mut deletion = Deletion::new(transaction, table)?;
        let chosen = self.query(&change.chosen_rows(table, deletion.groups())?).await?;
        let new = chosen.map_ok(|mut rows: RecordBatch| {
            deletion.mark(&rows.remove_column(rows.num_columns() - 1));
            rows
        });
        let rows = if updates && !by_key {
            new.boxed()
        } else {
            new.try_for_each(|_| tokio::task::yield_now().then(async |()| Ok(()))).await?;
            // The table's own scan merges the parts of a key, of the columns that are read.
            if updates {
                self.query(&statement.input).await?.boxed()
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
