//! INSERT, DELETE and UPDATE. Files never change, so the last two write the table anew.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{Result, exec_datafusion_err, not_impl_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    self as df, DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder, WriteOp,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::{Commands, draft_of};
use crate::operators::one_nan;
use crate::store::{BadRow, Draft, Transaction, Writer};
use crate::tables::{Handle, cast_rows};

/// The rows that a write sorts at a time.
const HELD_BYTES: usize = 256 << 20;

/// Where a statement's rows come from, so that a message can point at one.
pub(super) trait Origin: Sync {
    /// The start of a message about a row, counted from 0.
    fn place(&self, row: u64) -> String;

    /// The last row that has these values in these columns, if the rows can be read again.
    fn find(&self, _columns: &[usize], _values: &RecordBatch) -> Option<u64> {
        None
    }
}

struct Query;

impl Origin for Query {
    fn place(&self, row: u64) -> String {
        format!("row {}", row + 1)
    }
}

pub(super) fn refusal(
    origin: &dyn Origin,
    schema: &Schema,
    BadRow { row, columns, problem }: BadRow,
) -> datafusion::common::DataFusionError {
    let names = columns.iter().map(|at| format!("`{}`", schema.field(*at).name())).join(", ");
    exec_datafusion_err!("{}, column {names}: {problem}", origin.place(row))
}

/// The columns as the table's types. `first` is the number of the first row.
pub(super) fn conformed(
    schema: &Schema,
    columns: &[ArrayRef],
    first: u64,
) -> Result<Vec<ArrayRef>, BadRow> {
    let column = |(at, values): (usize, &ArrayRef)| {
        let to = schema.field(at).data_type();
        cast_rows(values, to).map(one_nan).map_err(|row| {
            let problem = format!(
                "`{}` is not a value of type {to}",
                array_value_to_string(values, row).unwrap_or_default()
            );
            BadRow { row: first + row as u64, columns: vec![at], problem }
        })
    };
    columns.iter().enumerate().map(column).collect()
}

/// The rows that a table has after a DELETE or UPDATE. None if it has none.
fn remaining(change: &DmlStatement) -> Result<Option<LogicalPlan>> {
    let split = |rows: &LogicalPlan| match rows {
        LogicalPlan::Filter(filter) => {
            (filter.input.as_ref().clone(), Some(filter.predicate.clone()))
        }
        all => (all.clone(), None),
    };
    let ((table, test), assigned) = match (&change.op, &*change.input) {
        (WriteOp::Update, LogicalPlan::Projection(new)) => (split(&new.input), Some(&new.expr)),
        (_, rows) => (split(rows), None),
    };
    let source = if let LogicalPlan::SubqueryAlias(alias) = &table { &alias.input } else { &table };
    if !matches!(source, LogicalPlan::TableScan(_)) {
        return not_impl_err!("DELETE and UPDATE take one table and no LIMIT");
    }
    let (old, rows) = (
        table.schema().columns().into_iter().map(Expr::from).collect_vec(),
        LogicalPlanBuilder::from(table),
    );
    let rows = match (assigned, test) {
        (None, None) => return Ok(None),
        (None, Some(test)) => rows.filter(test.is_not_true())?,
        (Some(new), None) => rows.project(new.clone())?,
        (Some(new), Some(test)) => {
            // The test is made once for a row, even if it is volatile.
            let chosen = df::ident("the row is updated");
            let either = |(at, (new, old)): (usize, (&Expr, &Expr))| {
                Ok(df::when(chosen.clone(), new.clone().unalias())
                    .otherwise(old.clone())?
                    .alias(at.to_string()))
            };
            let columns: Vec<_> =
                new.iter().zip(&old).enumerate().map(either).collect::<Result<_>>()?;
            rows.project(old.iter().cloned().chain([test.alias("the row is updated")]))?
                .project(columns)?
        }
    };
    rows.build().map(Some)
}

impl Commands<'_> {
    pub(super) async fn change_rows(&self, target: &Handle, change: &DmlStatement) -> Result<()> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, &target.current()?.name, "table")?;
        let (query, replaces) = match change.op {
            WriteOp::Insert(InsertOp::Append) => (Some(change.input.as_ref().clone()), false),
            WriteOp::Insert(InsertOp::Overwrite) => (Some(change.input.as_ref().clone()), true),
            WriteOp::Delete | WriteOp::Update => (remaining(change)?, true),
            _ => return not_impl_err!("`{}` is not supported for a stored table", change.op),
        };
        if replaces {
            table.truncate();
        }
        if let Some(query) = query {
            self.append_query(&transaction, &mut table, &query).await?;
        }
        self.finish_write(transaction, table, replaces).await
    }

    pub(super) async fn append_query(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        query: &LogicalPlan,
    ) -> Result<()> {
        let (schema, mut seen) = (table.schema.clone(), 0);
        let typed = move |rows: Result<RecordBatch>| {
            let rows = rows?;
            seen += rows.num_rows() as u64;
            conformed(&schema, rows.columns(), seen - rows.num_rows() as u64)
                .map_err(|bad| refusal(&Query, &schema, bad))
        };
        self.append(transaction, table, self.query(query).await?.map(typed).boxed(), &Query).await
    }

    /// Writes rows whose columns have the table's types, and checks its keys.
    pub(super) async fn append(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        mut rows: BoxStream<'_, Result<Vec<ArrayRef>>>,
        origin: &dyn Origin,
    ) -> Result<()> {
        let most_bytes = match self.tasks.memory_pool().memory_limit() {
            MemoryLimit::Finite(bytes) => (bytes / 4).min(HELD_BYTES),
            _ => HELD_BYTES,
        };
        let schema = table.schema.clone();
        let mut writer = Writer::new(transaction, table, most_bytes)?;
        while let Some(columns) = rows.try_next().await? {
            writer.push(columns)?.map_err(|bad| refusal(origin, &schema, bad))?;
            // So that the statement can be cancelled.
            tokio::task::yield_now().await;
        }
        drop(rows);
        let added = writer.finish().await?;
        self.check_added(transaction, table, &added, origin).await
    }

    /// `shrinks` says that rows may have gone, which other tables may refer to.
    pub(super) async fn finish_write(
        &self,
        mut transaction: Transaction,
        mut table: Draft,
        shrinks: bool,
    ) -> Result<()> {
        transaction.compact(&mut table, false).await?;
        let name = table.name.clone();
        transaction.put(table)?;
        if shrinks {
            self.check_referrers(&transaction, &name).await?;
        }
        transaction.commit()
    }
}
