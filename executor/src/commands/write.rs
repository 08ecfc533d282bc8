//! Adds rows to a table, as its types and within its keys.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::logical_expr::LogicalPlan;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use itertools::Itertools;
use weir_formats::csv::cast_rows;
use weir_kernels::scalars::one_nan;
use weir_storage::{BadRow, Draft, Run, Transaction, Writer};

use super::Commands;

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

pub(super) struct Query;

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

/// The rows of a query as columns of the table's types.
pub(super) fn typed(
    schema: SchemaRef,
    rows: impl Stream<Item = Result<RecordBatch>>,
) -> impl Stream<Item = Result<Vec<ArrayRef>>> {
    let mut seen = 0;
    rows.map(move |rows| {
        let rows = rows?;
        seen += rows.num_rows() as u64;
        conformed(&schema, rows.columns(), seen - rows.num_rows() as u64)
            .map_err(|bad| refusal(&Query, &schema, bad))
    })
}

impl Commands<'_> {
    pub(super) async fn append_query(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        query: &LogicalPlan,
    ) -> Result<()> {
        let rows = typed(table.schema.clone(), self.query(query).await?);
        self.append(transaction, table, rows.boxed(), &Query).await
    }

    /// Writes rows whose columns have the table's types, and checks its keys.
    pub(super) async fn append(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        rows: BoxStream<'_, Result<Vec<ArrayRef>>>,
        origin: &dyn Origin,
    ) -> Result<()> {
        let added = self.write_rows(transaction, table, rows, origin).await?;
        self.check_added(transaction, table, &added, origin).await
    }

    /// Gives the new runs, whose keys are yet to be checked.
    pub(super) async fn write_rows(
        &self,
        transaction: &Transaction,
        table: &mut Draft,
        mut rows: BoxStream<'_, Result<Vec<ArrayRef>>>,
        origin: &dyn Origin,
    ) -> Result<Vec<Run>> {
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
        writer.finish().await
    }

    /// Compacts a table whose rows have changed, and commits it.
    pub(super) async fn finish_write(
        &self,
        transaction: Transaction,
        mut table: Draft,
        shrinks: bool,
    ) -> Result<()> {
        transaction.compact(&mut table, false).await?;
        self.commit(transaction, table, shrinks).await
    }

    /// `shrinks` says that rows may have gone, which other tables may refer to.
    pub(super) async fn commit(
        &self,
        mut transaction: Transaction,
        table: Draft,
        shrinks: bool,
    ) -> Result<()> {
        let name = table.name.clone();
        transaction.put(table)?;
        if shrinks {
            self.check_referrers(&transaction, &name).await?;
        }
        transaction.commit()
    }
}
