//! CSV files whose columns are known, as a table.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, Decimal128Array, RecordBatch, StringViewArray};
use datafusion::arrow::compute::kernels::cast_utils::parse_decimal;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, SchemaRef};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use itertools::Itertools;
use weir_kernels::batch::batch;
use weir_kernels::parallel::in_parallel;

use super::file::{Cells, Chunk, CsvFile, Records};
use super::spelling::{Spelling, cast_rows, without_markers};
use crate::listing::DataFile;

/// Files of more bytes than this are read again for each query, rather than held.
const HELD_BYTES: u64 = 64 << 20;

/// Where a file has the values of one of its table's columns.
#[derive(Debug)]
pub(super) enum Place {
    Cell(usize),
    /// The value in a folder's name, or NULL for a column that only other files have.
    Constant(Option<String>),
}

/// A file of a table.
#[derive(Debug)]
pub(super) struct Part {
    pub file: CsvFile,
    /// The rows before the first of data.
    pub skipped: usize,
    /// The cells of each row.
    pub width: usize,
    pub places: Vec<Place>,
}

impl Part {
    /// Some of the table's columns, as text.
    pub fn chunks(
        self: Arc<Self>,
        rows: Records,
        columns: Vec<usize>,
    ) -> impl Iterator<Item = Result<Chunk>> {
        let cell = |column: &usize| match self.places[*column] {
            Place::Cell(at) => Some((at, true)),
            Place::Constant(_) => None,
        };
        let wanted = columns.iter().filter_map(cell).collect();
        let cells = Cells { width: self.width, wanted, null: String::new() };
        rows.chunks(cells).map_ok(move |Chunk { columns: read, offsets }| {
            let mut read = read.into_iter();
            let column = |column: &usize| match &self.places[*column] {
                Place::Cell(_) => read.next(),
                Place::Constant(value) => {
                    Some(std::iter::repeat_n(value.as_deref(), offsets.len()).collect())
                }
            };
            Chunk { columns: columns.iter().filter_map(column).collect(), offsets }
        })
    }
}

/// How the cells of a column are read.
#[derive(Debug)]
pub(super) struct Column {
    /// None for text.
    pub spelling: Option<Spelling>,
    /// The error of a query that reads it, if it reads in two ways.
    pub doubt: Option<String>,
}

/// Neighbouring rows of a file. Quotes hide where a row starts, so only reading all before it tells.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub part: Arc<Part>,
    pub offset: u64,
    pub rows: usize,
}

/// Unlike a `MemTable`, it takes no INSERT, which would be lost.
#[derive(Debug)]
pub struct CsvTable {
    pub held: Option<MemTable>,
    whole: Reading,
    stamp: u64,
}

/// Some columns of some rows.
#[derive(Clone, Debug)]
struct Reading {
    stretches: Arc<[Stretch]>,
    all_columns: Arc<[Column]>,
    columns: Vec<usize>,
    schema: SchemaRef,
}

/// Arrow's cast to a decimal is slow because it rounds, which no cell of such a column needs.
fn parsed(cells: &StringViewArray, to: &DataType) -> Result<ArrayRef, usize> {
    let DataType::Decimal128(precision, scale) = *to else { return cast_rows(cells, to) };
    let value = |(row, cell): (usize, Option<&str>)| {
        let value = cell.map(|cell| parse_decimal::<Decimal128Type>(cell, precision, scale));
        value.transpose().map_err(|_| row)
    };
    let values: Decimal128Array = cells.iter().enumerate().map(value).try_collect()?;
    Ok(Arc::new(values.with_data_type(to.clone())))
}

impl Reading {
    fn typed(&self, file: &CsvFile, chunk: Chunk) -> Result<RecordBatch> {
        let column = |(at, cells): (usize, StringViewArray)| {
            let Some(spelling) = self.all_columns[self.columns[at]].spelling else {
                return Ok(Arc::new(cells) as ArrayRef);
            };
            let name = self.schema.field(at).name();
            let data_type = self.schema.field(at).data_type();
            let plain = spelling.read(&without_markers(&cells), None);
            plain.and_then(|plain| parsed(&plain, data_type)).map_err(|row| {
                let cell = cells.value(row);
                file.version.error(format!("in the column `{name}`, `{cell}` is not a {data_type}"))
            })
        };
        let columns = chunk.columns.into_iter().enumerate().map(column).try_collect()?;
        batch(&self.schema, columns, chunk.offsets.len())
    }

    fn batches(self) -> impl Iterator<Item = Result<RecordBatch>> {
        let read = move |Stretch { part, offset, rows }, reading: Self| {
            let chunks =
                part.clone().chunks(part.file.stretch(offset, rows)?, reading.columns.clone());
            Ok(chunks.map(move |chunk| reading.typed(&part.file, chunk?)))
        };
        let stretches =
            (0..self.stretches.len()).map(move |at| read(self.stretches[at].clone(), self.clone()));
        stretches.flatten_ok().map(Result::flatten)
    }

    /// At most this many readings that together give the same rows, in order.
    fn split(&self, parts: usize) -> Vec<Self> {
        let shares = self.stretches.chunks(self.stretches.len().div_ceil(parts).max(1));
        shares.map(|share| Self { stretches: share.into(), ..self.clone() }).collect()
    }
}

impl PartitionStream for Reading {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batches = futures::stream::iter(self.clone().batches());
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl CsvTable {
    pub(super) fn new(
        files: &[DataFile],
        schema: SchemaRef,
        all_columns: Vec<Column>,
        stretches: Vec<Stretch>,
    ) -> Result<Self> {
        let columns = (0..all_columns.len()).collect();
        let whole = Reading {
            stretches: stretches.into(),
            all_columns: all_columns.into(),
            columns,
            schema,
        };
        let hold = || {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let parts: Vec<Vec<_>> =
                in_parallel(cores, whole.split(cores), |it| it.batches().collect())?;
            MemTable::try_new(whole.schema.clone(), vec![parts.concat()])
        };
        let small = files.iter().map(|file| file.version.bytes()).sum::<u64>() <= HELD_BYTES;
        Ok(Self { held: small.then(hold).transpose()?, stamp: DataFile::stamp_of(files), whole })
    }

    pub fn stamp(&self) -> u64 {
        self.stamp
    }
}

#[async_trait]
impl TableProvider for CsvTable {
    fn schema(&self) -> SchemaRef {
        self.whole.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = self.whole.stretches.iter().map(|stretch| stretch.rows).sum();
        Some(Statistics::new_unknown(&self.whole.schema).with_num_rows(Precision::Exact(rows)))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.unwrap_or(&self.whole.columns).clone();
        if let Some(doubt) =
            columns.iter().find_map(|at| self.whole.all_columns[*at].doubt.as_ref())
        {
            return exec_err!("{doubt}");
        } else if let Some(held) = &self.held {
            return held.scan(session, projection, filters, limit).await;
        }
        let schema = Arc::new(self.whole.schema.project(&columns)?);
        let reading = Reading { columns, schema: schema.clone(), ..self.whole.clone() };
        let streams = if limit.is_some() { 1 } else { session.config().target_partitions().max(1) };
        let parts = reading.split(streams).into_iter().map(|part| Arc::new(part) as _).collect();
        Ok(Arc::new(StreamingTableExec::try_new(schema, parts, None, [], false, limit)?))
    }
}
