//! CSV files as a table. They are read twice, so that every row has a say in its columns' types.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use itertools::Itertools;

use super::dialect::{PREVIEW, filled};
use super::file::{Chunk, CsvFile};
use super::spelling::{Guess, Spelling, TIMESTAMP, cast_rows, without_markers};
use crate::tables::version::Version;

/// Files of more bytes than this are read again for each query, rather than held.
const HELD_BYTES: u64 = 64 << 20;

/// Unlike a `MemTable`, it takes no INSERT, which would be lost.
#[derive(Debug)]
pub(crate) struct CsvTable {
    pub held: Option<MemTable>,
    files: Arc<Files>,
    rows: usize,
}

#[derive(Clone, Debug)]
struct Files {
    files: Vec<CsvFile>,
    schema: SchemaRef,
    /// None for a column of text.
    spellings: Vec<Option<Spelling>>,
}

/// What the cells of a column so far show.
struct Evidence {
    guess: Guess,
    first: Option<String>,
    has_digit: bool,
    /// The most digits before and after the mark, with a point and with a comma as that.
    digits: [(usize, usize); 2],
}

impl Evidence {
    fn add(&mut self, cells: &StringViewArray) {
        if self.guess.spellings.is_empty() {
            return;
        }
        let cells = without_markers(cells);
        self.first = self.first.take().or_else(|| cells.iter().flatten().next().map(str::to_owned));
        self.has_digit =
            self.has_digit || cells.iter().flatten().any(|cell| cell.contains(char::is_numeric));
        if self.guess.narrow(&cells).is_err() {
            self.guess.spellings.clear();
        }
        for (most, point) in self
            .digits
            .iter_mut()
            .zip(['.', ','])
            .filter(|(_, point)| self.guess.spellings.contains(&Spelling::Number(*point)))
        {
            let count = |part: &str| part.bytes().filter(u8::is_ascii_digit).count();
            for (whole, fraction) in
                cells.iter().flatten().map(|cell| cell.split_once(point).unwrap_or((cell, "")))
            {
                *most = (most.0.max(count(whole)), most.1.max(count(fraction)));
            }
        }
    }

    /// The narrowest type that loses nothing of any cell, unless that is text.
    fn verdict(&self) -> Option<(Spelling, DataType)> {
        let (first, spelling) = (self.first.as_ref()?, *self.guess.spellings.first()?);
        let data_type = match spelling {
            Spelling::Number(point) => {
                let (whole, scale) = self.digits[usize::from(point == ',')];
                match (whole + scale, scale) {
                    (..=18, 0) => DataType::Int64,
                    (..=38, 0) => DataType::Decimal128(38, 0),
                    (..=18, ..=9) => DataType::Decimal128(18, scale as i8),
                    (_, 0) => return None,
                    _ => DataType::Float64,
                }
            }
            Spelling::Boolean => DataType::Boolean,
            Spelling::Float if self.has_digit => DataType::Float64,
            Spelling::Timestamp if first.contains(':') => TIMESTAMP,
            Spelling::Date(_) => DataType::Date32,
            _ => return None,
        };
        Some((spelling, data_type))
    }
}

fn header(file: &CsvFile) -> Result<Vec<String>> {
    let mut records = file.records(file.titles)?;
    if !records.advance()? {
        return Err(file.version.error("the file has no header row"));
    }
    let name = |(at, name): (usize, &str)| {
        if name.is_empty() { format!("column{}", at + 1) } else { name.to_lowercase() }
    };
    // Empty cells at its end are columns only if rows have values there.
    let header = records.record.clone();
    let mut width = filled(&header);
    for _ in 0..PREVIEW {
        if width < header.len() && records.advance()? {
            width = width.max(filled(&records.record));
        }
    }
    let names = header.iter().take(width).map(str::trim).enumerate().map(name).collect_vec();
    match names.iter().duplicates().next() {
        Some(name) => Err(file.version.error(format!("the header has `{name}` twice"))),
        None => Ok(names),
    }
}

fn chunks(files: Vec<CsvFile>, width: usize) -> impl Iterator<Item = Result<Chunk>> {
    let of = move |mut records: super::file::Records| {
        std::iter::from_fn(move || records.chunk(&vec![true; width], "").transpose())
    };
    files.into_iter().map(|file| file.records(file.titles + 1)).map_ok(of).flatten_ok().flatten()
}

pub(crate) fn read(versions: &[Version]) -> Result<CsvTable> {
    let files: Vec<_> =
        versions.iter().map(|version| CsvFile::open(version.clone(), None)).try_collect()?;
    let names = header(&files[0])?;
    for file in &files[1..] {
        if header(file)? != names {
            return Err(file
                .version
                .error(format!("its header differs from that of {}", versions[0].path.display())));
        }
    }
    let separator = if files.iter().any(|file| file.separator == b';') { b';' } else { b',' };
    let blank = |_| Evidence {
        guess: Guess::new(None, separator),
        first: None,
        has_digit: false,
        digits: Default::default(),
    };
    let (mut evidence, mut rows) = (names.iter().map(blank).collect_vec(), 0);
    for chunk in chunks(files.clone(), names.len()) {
        let chunk = chunk?;
        evidence.iter_mut().zip(&chunk.columns).for_each(|(evidence, cells)| evidence.add(cells));
        rows += chunk.offsets.len();
    }
    let (mut fields, mut spellings) = (Vec::new(), Vec::new());
    for (name, evidence) in names.iter().zip(evidence) {
        if let Some(doubt) = evidence.guess.doubt() {
            return Err(versions[0].error(format!("in the column `{name}`, {doubt}")));
        }
        let (spelling, data_type) = evidence.verdict().unzip();
        fields.push(Field::new(name, data_type.unwrap_or(DataType::Utf8View), true));
        spellings.push(spelling);
    }
    let files = Files { files, schema: Arc::new(Schema::new(fields)), spellings };
    let hold =
        || MemTable::try_new(files.schema.clone(), vec![files.clone().batches().try_collect()?]);
    let held =
        (versions.iter().map(Version::bytes).sum::<u64>() <= HELD_BYTES).then(hold).transpose()?;
    Ok(CsvTable { held, files: Arc::new(files), rows })
}

impl Files {
    fn batches(self) -> impl Iterator<Item = Result<RecordBatch>> {
        chunks(self.files.clone(), self.spellings.len()).map(move |chunk| {
            let typed = |(at, cells): (usize, StringViewArray)| {
                let (field, Some(spelling)) = (self.schema.field(at), self.spellings[at]) else {
                    return Ok(Arc::new(cells) as ArrayRef);
                };
                let values = spelling
                    .read(&without_markers(&cells), None)
                    .and_then(|plain| cast_rows(&plain, field.data_type()));
                values.map_err(|row| {
                    self.files[0].version.error(format!(
                        "in the column `{}`, `{}` is not a {}",
                        field.name(),
                        cells.value(row),
                        field.data_type()
                    ))
                })
            };
            Ok(RecordBatch::try_new(
                self.schema.clone(),
                chunk?.columns.into_iter().enumerate().map(typed).try_collect()?,
            )?)
        })
    }
}

impl PartitionStream for Files {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema.clone(),
            futures::stream::iter(self.clone().batches()),
        ))
    }
}

impl CsvTable {
    pub fn stamp(&self) -> u64 {
        Version::stamp_of(self.files.files.iter().map(|file| &file.version))
    }
}

#[async_trait]
impl TableProvider for CsvTable {
    fn schema(&self) -> SchemaRef {
        self.files.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(Statistics::new_unknown(&self.files.schema).with_num_rows(Precision::Exact(self.rows)))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match &self.held {
            Some(held) => held.scan(session, projection, filters, limit).await,
            None => Ok(Arc::new(StreamingTableExec::try_new(
                self.schema(),
                vec![self.files.clone()],
                projection,
                [],
                false,
                limit,
            )?)),
        }
    }
}
