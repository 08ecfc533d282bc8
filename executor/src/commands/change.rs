//! INSERT, DELETE and UPDATE. An UPDATE deletes each old row, and adds a new one.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, SchemaBuilder};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{self as df, DmlStatement, LogicalPlan, WriteOp};
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::write::{Query, typed};
use super::{Commands, draft_of};
use crate::store::{Deletion, Draft, Transaction};
use crate::tables::Handle;
use crate::tables::parquet::{RowGroups, plain_scan};

/// For each row that a DELETE or UPDATE is about: its new values, if any, and then its number.
fn chosen_rows(change: &DmlStatement, table: &Draft, numbered: RowGroups) -> Result<LogicalPlan> {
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
    let mut number = "row".to_owned();
    while table.schema.index_of(&number).is_ok() {
        number.push('_');
    }
    let mut schema = SchemaBuilder::from(&*table.schema);
    schema.push(Field::new(&number, DataType::Int64, false));
    plain_scan(name.clone(), Arc::new(schema.finish()), numbered)?
        .filter(test)?
        .project(assigned.iter().cloned().chain([df::ident(number)]))?
        .build()
}

impl Commands<'_> {
    pub(super) async fn change_rows(&self, target: &Handle, change: &DmlStatement) -> Result<()> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, &target.current()?.name, "table")?;
        match (&change.op, &*change.input) {
            (WriteOp::Insert(op @ (InsertOp::Append | InsertOp::Overwrite)), query) => {
                if *op == InsertOp::Overwrite {
                    table.truncate();
                }
                self.append_query(&transaction, &mut table, query).await?;
            }
            (WriteOp::Delete, LogicalPlan::TableScan(_)) => table.truncate(),
            (WriteOp::Delete | WriteOp::Update, _) => {
                self.replace_rows(&transaction, &mut table, change).await?
            }
            _ => return not_impl_err!("`{}` is not supported for a stored table", change.op),
        }
        self.finish_write(transaction, table, change.op != WriteOp::Insert(InsertOp::Append)).await
    }

    async fn replace_rows(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        change: &DmlStatement,
    ) -> Result<()> {
        // Only then is each row that a query sees one row of one run.
        if table.definition.aggregate {
            transaction.compact(table, true).await?;
        }
        let mut deletion = Deletion::new(transaction, table)?;
        let chosen = self.query(&chosen_rows(change, table, deletion.groups())?).await?;
        let new = chosen.map_ok(|mut rows: RecordBatch| {
            deletion.mark(&rows.remove_column(rows.num_columns() - 1));
            rows
        });
        let added = if change.op == WriteOp::Update {
            let rows = typed(table.schema.clone(), new).boxed();
            self.write_rows(transaction, table, rows, &Query).await?
        } else {
            new.try_for_each(|_| tokio::task::yield_now().then(async |()| Ok(()))).await?;
            Vec::new()
        };
        deletion.apply(transaction, table)?;
        self.check_added(transaction, table, &added, &Query).await
    }
}
