//! Local Parquet files as one table. Only their footers are kept between queries.

mod block;
mod cache;
mod checksum;
mod column;
mod dictionary;
mod file;
mod open_group;
mod operator;
mod pages;
mod predicate;
mod range;
mod rle;
mod scan;
mod types;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableType};
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use weir_kernels::parallel::in_parallel;

use self::block::Wanted;
pub use self::checksum::{ChunkChecksums, checksum};
pub use self::dictionary::Codes;
use self::file::File;
pub use self::file::{RowGroup, RowGroups, open_run};
use self::open_group::OpenGroup;
pub use self::operator::{parquet_scan, read_groups};
pub use self::predicate::{Bound, Test};
pub use self::range::{bounds, magnitude};
pub use self::scan::ParquetScan;
use crate::listing::{DataFile, key_fields};
use crate::sample::{Sample, sampled_rows};

/// DataFusion's default.
const BATCH_ROWS: usize = 8192;
const SAMPLED_ROW_GROUPS: usize = 4;
/// Sampling reads no further into a row group.
const SAMPLED_PREFIX: usize = 1 << 20;

/// Fewer footers than this are not worth a thread.
const FOOTERS_PER_THREAD: usize = 16;

#[derive(Debug)]
pub struct ParquetTable {
    pub name: String,
    pub schema: SchemaRef,
    pub files: Vec<DataFile>,
    pub groups: RowGroups,
    facts: Vec<ColumnFacts>,
}

/// What is found out about a column when it is first asked for.
#[derive(Clone, Debug, Default)]
struct ColumnFacts {
    null_count: OnceLock<Option<u64>>,
    dictionary: OnceLock<Option<Vec<String>>>,
    bounds: OnceLock<Option<(i64, i64)>>,
    range: OnceLock<Option<(i64, i64)>>,
}

/// The columns of all the files, and then those that only the names of their folders give.
fn schema_of(opened: &[File], files: &[DataFile]) -> Result<SchemaRef> {
    let mut fields = opened.first().map(|file| file.fields().clone()).unwrap_or_default();
    for file in opened {
        fields = types::merged(&fields, file.fields()).map_err(|why| file.version.error(why))?;
    }
    let keys = key_fields(files).into_iter().filter(|key| fields.find(key.name()).is_none());
    Ok(Arc::new(Schema::new(fields.iter().cloned().chain(keys).collect_vec())))
}

impl ParquetTable {
    /// Its columns are those `wanted`, or else all that its files have.
    pub fn open(name: &str, files: Vec<DataFile>, wanted: Option<SchemaRef>) -> Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(files.len() / FOOTERS_PER_THREAD);
        let opened =
            in_parallel(threads, &files, |file| File::open(&file.version, wanted.as_deref()))?;
        let schema = wanted.map_or_else(|| schema_of(&opened, &files), Ok)?;
        let mut groups = Vec::new();
        for (file, listed) in opened.into_iter().zip(&files) {
            groups.extend(Arc::new(file.in_table(&schema, listed)?).groups());
        }
        Ok(Arc::new(Self { files, ..Self::of_groups(name, schema, groups.into()) }))
    }

    fn of_groups(name: &str, schema: SchemaRef, groups: RowGroups) -> Self {
        let width = schema.fields().len();
        Self {
            name: name.to_owned(),
            schema,
            files: Vec::new(),
            groups,
            facts: vec![ColumnFacts::default(); width],
        }
    }

    /// All its rows, in the order of the files.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let scan = ParquetScan::of(&self.name, &self.schema, (0..self.facts.len()).collect())?;
        let mut reader = Arc::new(scan).reader(self.groups.clone(), Arc::default(), BATCH_ROWS, 0);
        Ok(std::iter::from_fn(move || reader.next_batch().transpose()))
    }

    /// The different strings of a column, if there are at most `most`, which is the same in each call.
    pub fn dictionary(&self, column: usize, most: usize) -> Option<&[String]> {
        let read = || dictionary::words(&self.groups, column, most);
        self.facts[column].dictionary.get_or_init(read).as_deref()
    }

    /// Exact, if every footer gives it.
    pub fn null_count(&self, column: usize) -> Option<u64> {
        let count = || self.groups.iter().map(|group| group.null_count(column)).sum();
        *self.facts[column].null_count.get_or_init(count)
    }

    /// Two values that none of a column of whole numbers is outside.
    pub fn bounds(&self, column: usize) -> Option<(i64, i64)> {
        *self.facts[column].bounds.get_or_init(|| bounds(self.groups.iter(), column))
    }

    /// The least and greatest value of a column of whole numbers.
    pub fn range(&self, column: usize) -> Option<(i64, i64)> {
        let is_reached = |bounds: &_| range::is_reached(&self.groups, column, *bounds);
        *self.facts[column].range.get_or_init(|| self.bounds(column).filter(is_reached))
    }
}

pub fn sample(groups: &[RowGroup], column: usize) -> Result<Sample> {
    let count = groups.len().min(SAMPLED_ROW_GROUPS);
    let mut sample = Sample {
        null_count: groups.iter().map(|group| group.null_count(column)).sum(),
        ..Sample::default()
    };
    for group in (0..count)
        .map(|at| &groups[(2 * at + 1) * groups.len() / (2 * count)])
        .filter(|group| group.rows() > 0)
    {
        let rows = group.rows().min(SAMPLED_PREFIX);
        let wanted = Wanted { start: 0, count: rows, offsets: Some(&sampled_rows(rows, count)) };
        let values = OpenGroup::new(group.clone(), 1).read((0, column), wanted, None)?;
        sample.parts.push(values.into_array()?);
        sample.drawn_from += group.rows() as f64;
    }
    let ranges = groups
        .iter()
        .filter(|group| group.index == 0)
        .filter_map(|group| group.file.ranges(column));
    sample.extremes =
        ranges.flat_map(|(least, greatest)| [least.clone(), greatest.clone()]).collect();
    Ok(sample)
}

/// Some row groups as a table of their own, of which no rule assumes a key.
pub fn plain_scan(
    name: TableReference,
    schema: SchemaRef,
    groups: RowGroups,
) -> Result<LogicalPlanBuilder> {
    let table = Provider(Arc::new(ParquetTable::of_groups(name.table(), schema, groups)));
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
}

/// The table in DataFusion's catalog.
#[derive(Debug)]
pub struct Provider(pub Arc<ParquetTable>);

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.0.schema.fields().len()).collect());
        let scan = ParquetScan { limit, ..ParquetScan::of(&self.0.name, &self.0.schema, columns)? };
        Ok(parquet_scan(scan, self.0.groups.clone(), 1))
    }
}
