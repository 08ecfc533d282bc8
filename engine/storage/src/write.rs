//! Adds rows to a table in bounded memory, as one sorted run for each partition and bucket.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take, take_record_batch};
use datafusion::arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use datafusion::common::{DataFusionError, Result};
use itertools::Itertools;
use weir_kernels::bucket_hash;
use weir_kernels::parallel::in_parallel;
use weir_lowering::source::STORED_ORDER;

use crate::combine::Combiner;
use crate::definition::Partitioning;
use crate::partition::{Edge, Partition, add_partition, nearest};
use crate::run::Run;
use crate::run_file::{ROW_GROUP_BYTES, ROW_GROUP_ROWS, RunFile};
use crate::table::Draft;
use crate::transaction::Transaction;

/// Fewer rows than this are not worth a thread.
const THREAD_ROWS: usize = 16_384;

/// A row that the table cannot take.
#[derive(Debug)]
pub struct BadRow {
    /// Counted from 0 among all that the statement gives.
    pub row: u64,
    pub columns: Vec<usize>,
    pub problem: String,
}

/// One bucket of one partition.
#[derive(Default)]
struct Tablet {
    /// Its rows among those held.
    held: Vec<u32>,
    /// The run being written, and its last key.
    open: Option<(RunFile, Option<OwnedRow>)>,
    done: Vec<Run>,
}

pub struct Writer<'t> {
    transaction: &'t Transaction,
    table: &'t mut Draft,
    /// By the start of their partition, which stays the same as others are added.
    tablets: BTreeMap<Option<Edge>, Vec<Tablet>>,
    keys: Option<RowConverter>,
    held: Vec<RecordBatch>,
    held_rows: usize,
    held_bytes: usize,
    most_bytes: usize,
    seen: u64,
}

pub(crate) fn bytes_of(batch: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(text) => 16 * text.len() + text.total_buffer_bytes_used(),
        None => column
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| column.get_array_memory_size()),
    };
    batch.columns().iter().map(bytes).sum()
}

impl<'t> Writer<'t> {
    /// It holds about `most_bytes` of rows, and for a moment twice that.
    pub fn new(
        transaction: &'t Transaction,
        table: &'t mut Draft,
        most_bytes: usize,
    ) -> Result<Self> {
        let field = |at: &usize| {
            SortField::new_with_options(table.schema.field(*at).data_type().clone(), STORED_ORDER)
        };
        let fields = table.definition.key.iter().map(field).collect_vec();
        let keys = (!fields.is_empty()).then(|| RowConverter::new(fields)).transpose()?;
        Ok(Self {
            transaction,
            table,
            tablets: BTreeMap::new(),
            keys,
            held: Vec::new(),
            held_rows: 0,
            held_bytes: 0,
            most_bytes,
            seen: 0,
        })
    }

    /// Takes columns of the table's types.
    pub fn push(&mut self, columns: Vec<ArrayRef>) -> Result<Result<(), BadRow>> {
        let rows = columns[0].len();
        let first = self.seen;
        let bad = |row: usize, column, problem| {
            Ok(Err(BadRow { row: first + row as u64, columns: vec![column], problem }))
        };
        for (at, column) in
            columns.iter().enumerate().filter(|(at, _)| !self.table.schema.field(*at).is_nullable())
        {
            if let Some(row) = column
                .logical_nulls()
                .filter(|nulls| nulls.null_count() > 0)
                .and_then(|nulls| nulls.iter().position(|valid| !valid))
            {
                return bad(row, at, "it has no value, but the column is NOT NULL".to_owned());
            }
        }
        let hashes = bucket_hash::hash_rows(
            self.table.definition.bucket_columns.iter().map(|at| &columns[*at]),
            rows,
        )?;
        let by = self.table.definition.partitioning;
        let values =
            by.map(|by| Edge::of_rows(&columns[by.column])).transpose()?.unwrap_or_default();
        let value = |row: usize| values.get(row).and_then(Option::as_ref);
        let mut row = 0;
        while row < rows {
            let at = match self.partition_for(value(row)) {
                Ok(at) => at,
                Err(problem) => return bad(row, by.map_or(0, |by| by.column), problem),
            };
            let partition = &self.table.partitions[at];
            let tablets = self
                .tablets
                .entry(partition.low.clone())
                .or_insert_with(|| (0..partition.buckets).map(|_| Tablet::default()).collect());
            while row < rows && (by.is_none() || partition.holds(value(row))) {
                tablets[(hashes[row] % partition.buckets as u64) as usize]
                    .held
                    .push((self.held_rows + row) as u32);
                row += 1;
            }
        }
        let batch = weir_kernels::batch::batch(&self.table.schema, columns, rows)?;
        self.seen += rows as u64;
        self.held_rows += rows;
        // A row also has its position and its key for sorting.
        self.held_bytes += bytes_of(&batch) + 24 * rows;
        self.held.push(batch);
        if self.held_bytes > self.most_bytes {
            self.flush(false)?;
        }
        Ok(Ok(()))
    }

    fn partition_for(&mut self, value: Option<&Edge>) -> Result<usize, String> {
        if let Some(at) = nearest(&self.table.partitions, value)
            .filter(|at| self.table.partitions[*at].holds(value))
        {
            return Ok(at);
        }
        let data_type = self.table.partition_type();
        let buckets = self.table.definition.buckets;
        let new = match (self.table.definition.partitioning, value) {
            (Some(Partitioning { unit: Some(_), .. }), None) => Some(Partition {
                only_null: true,
                ..Partition::new("pnull".to_owned(), None, None, buckets)
            }),
            (Some(Partitioning { unit: Some(unit), .. }), Some(value)) => value
                .time(&data_type)
                .and_then(|time| unit.partition("p", unit.start(time)?, 1, &data_type, buckets)),
            _ => None,
        };
        let new = new.ok_or_else(|| {
            format!(
                "no partition takes {}",
                value.map_or("NULL".to_owned(), |value| format!("`{}`", value.show(&data_type)))
            )
        })?;
        add_partition(&mut self.table.partitions, new)
            .map_err(|error: DataFusionError| error.message().into_owned())
    }

    fn flush(&mut self, last: bool) -> Result<()> {
        let rows = concat_batches(&self.table.schema, &std::mem::take(&mut self.held))?;
        let threads = self.transaction.threads.min(1 + rows.num_rows() / THREAD_ROWS);
        let group_rows =
            (ROW_GROUP_BYTES * rows.num_rows() / self.held_bytes.max(1)).clamp(1, ROW_GROUP_ROWS);
        self.held_rows = 0;
        self.held_bytes = 0;
        self.table.profile.rows += rows.num_rows() as u64;
        in_parallel(
            threads,
            self.table.profile.columns.iter_mut().zip(rows.columns()),
            |(profile, column)| {
                profile.add(column);
                Ok(())
            },
        )?;
        let key = self.table.definition.key.iter().map(|at| rows.column(*at).clone()).collect_vec();
        let keys =
            self.keys.as_ref().map(|converter| converter.convert_columns(&key)).transpose()?;
        let all = self.tablets.values_mut().flat_map(|tablets| tablets.iter_mut().enumerate());
        let busy = all
            .filter(|(_, tablet)| !tablet.held.is_empty() || last && tablet.open.is_some())
            .collect_vec();
        let flush = Flush {
            transaction: self.transaction,
            table: self.table,
            rows: &rows,
            keys: keys.as_ref(),
            group_rows,
            threads: threads / busy.len().max(1),
        };
        // Waiting for the disk takes no core.
        let waiters =
            if last && self.transaction.folder.is_durable() { threads.max(8) } else { threads };
        in_parallel(waiters, busy, |(bucket, tablet)| {
            flush.tablet(tablet, bucket)?;
            if last { tablet.close() } else { Ok(()) }
        })
        .map(drop)
    }

    /// Adds the runs to the table, and returns them.
    pub async fn finish(mut self) -> Result<Vec<Run>> {
        self.flush(true)?;
        let written = self.tablets.into_iter().flat_map(|(low, tablets)| {
            tablets.into_iter().map(move |tablet| (low.clone(), tablet.done))
        });
        let (starts, pieces): (Vec<_>, Vec<_>) =
            written.filter(|(_, runs)| !runs.is_empty()).unzip();
        let runs = self.transaction.merge_each(self.table, pieces).await?;
        for (low, run) in starts.iter().zip(&runs) {
            let at = nearest(&self.table.partitions, low.as_ref()).unwrap_or(0);
            self.table.partitions[at].runs.push(run.clone());
        }
        if !runs.is_empty() {
            self.table.rows_changed();
        }
        Ok(runs)
    }
}

impl Tablet {
    fn close(&mut self) -> Result<()> {
        self.done.extend(self.open.take().map(|(file, _)| file.finish()).transpose()?);
        Ok(())
    }
}

/// The rows that were held, on their way to files.
struct Flush<'f> {
    transaction: &'f Transaction,
    table: &'f Draft,
    rows: &'f RecordBatch,
    keys: Option<&'f Rows>,
    group_rows: usize,
    threads: usize,
}

impl Flush<'_> {
    fn tablet(&self, tablet: &mut Tablet, bucket: usize) -> Result<()> {
        let mut picked = std::mem::take(&mut tablet.held);
        let definition = &self.table.definition;
        if picked.is_empty() {
            return Ok(());
        }
        let mut last_key = None;
        if let Some(keys) = self.keys {
            // The sort is stable, since REPLACE keeps the row that came last.
            picked.sort_by_key(|row| keys.row(*row as usize));
            let first = keys.row(picked[0] as usize);
            // Rows that arrive in order go on in the same run, and need no merge.
            if matches!(&tablet.open, Some((_, Some(last))) if last.row() > first || definition.aggregate && last.row() == first)
            {
                tablet.close()?;
            }
            last_key = picked.last().map(|row| keys.row(*row as usize).owned());
        }
        let mut rows = self.rows.clone();
        let mut picked = UInt32Array::from(picked);
        if let Some(combiner) = Combiner::of(definition, &(0..rows.num_columns()).collect_vec()) {
            rows = combiner.combine(&take_record_batch(&rows, &picked)?)?;
            picked = (0..rows.num_rows() as u32).collect();
        }
        let mut file = match tablet.open.take() {
            Some((file, _)) => file,
            None => RunFile::create(self.transaction, &self.table.schema, bucket)?,
        };
        let size = picked.len().div_ceil(picked.len().div_ceil(self.group_rows));
        for start in (0..picked.len()).step_by(size) {
            let group = picked.slice(start, size.min(picked.len() - start));
            file.append(group.len(), self.threads, |column| {
                Ok(take(rows.column(column), &group, None)?)
            })?;
        }
        tablet.open = Some((file, last_key));
        Ok(())
    }
}
