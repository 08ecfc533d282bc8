//! Local Parquet files with one schema. Only their footers are kept between queries.

mod block;
mod cache;
mod column;
mod open_group;
mod pages;
mod range;
mod runs;
mod scan;
mod test;
mod words;

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use block::Wanted;
pub(crate) use cache::cache_limit;
use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, TableReference};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableType};
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::file::metadata::RowGroupMetaData;
use datafusion::parquet::file::statistics::Statistics as ChunkStatistics;
use datafusion::physical_plan::ExecutionPlan;
use itertools::Itertools;
use open_group::OpenGroup;
pub(crate) use range::exact_range;
pub(crate) use scan::ParquetScan;
pub(crate) use test::{Bound, Test};
use twox_hash::XxHash64;
pub(crate) use words::Codes;

use super::statistics::{Sample, Statistics, sampled_rows};
use super::version::Version;

const SAMPLED_ROW_GROUPS: usize = 4;
/// Sampling reads no further into a row group.
const SAMPLED_PREFIX: usize = 1 << 20;

#[derive(Debug)]
struct File {
    version: Version,
    /// What the cache knows it by.
    id: u64,
    footer: ArrowReaderMetadata,
    /// For each column that is not nested, its position among the file's leaf columns.
    leaves: Vec<Option<usize>>,
    /// The least and greatest value of each row group, for each column.
    ranges: Vec<OnceLock<Option<(ArrayRef, ArrayRef)>>>,
}

#[derive(Clone, Debug)]
pub(crate) struct RowGroup {
    file: Arc<File>,
    index: usize,
    /// Its rows that are not deleted, unless that is all.
    left: Option<BooleanBuffer>,
    /// The column after the file's last counts its rows from here.
    first_number: i64,
}

pub(crate) type RowGroups = Arc<[RowGroup]>;

/// The row groups of a file of one of Weir's own tables.
pub(crate) fn open_run(path: std::path::PathBuf) -> Result<RowGroups> {
    Ok(Arc::new(File::open(Version::immutable(path)?, None)?).groups().collect())
}

#[derive(Debug)]
pub(crate) struct ParquetTable {
    pub name: String,
    schema: SchemaRef,
    files: Vec<Arc<File>>,
    pub groups: RowGroups,
    null_counts: Vec<OnceLock<Option<u64>>>,
    dictionaries: Vec<OnceLock<Option<Vec<String>>>>,
    pub statistics: Arc<Statistics>,
}

impl File {
    /// Reads the footer. Strings are read as views, unless `wanted` says how.
    fn open(version: Version, wanted: Option<&Schema>) -> Result<Self> {
        let footer = ArrowReaderMetadata::load(&version.open()?, ArrowReaderOptions::new())
            .map_err(|error| version.error(error))?;
        let retyped = |field: &Arc<Field>| {
            let text = field.data_type().is_string()
                || matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string());
            let asked = wanted
                .and_then(|schema| schema.field_with_name(field.name()).ok())
                .map(|field| field.data_type().clone());
            match asked.unwrap_or(DataType::Utf8View) {
                to if text && to.is_string()
                    || field.data_type() == &DataType::Binary && to == DataType::BinaryView =>
                {
                    field.as_ref().clone().with_data_type(to)
                }
                _ => field.as_ref().clone(),
            }
        };
        let schema =
            Arc::new(Schema::new(footer.schema().fields().iter().map(retyped).collect_vec()));
        let footer = ArrowReaderMetadata::try_new(
            footer.metadata().clone(),
            ArrowReaderOptions::new().with_schema(schema.clone()),
        )
        .map_err(|error| version.error(error))?;
        let mut leaves = vec![None; schema.fields().len()];
        for leaf in 0..footer.parquet_schema().num_columns() {
            let root = footer.parquet_schema().get_column_root_idx(leaf);
            leaves[root] = (!schema.field(root).data_type().is_nested()).then_some(leaf);
        }
        Ok(Self {
            id: XxHash64::oneshot(0, format!("{version:?}").as_bytes()),
            version,
            footer,
            ranges: leaves.iter().map(|_| OnceLock::new()).collect(),
            leaves,
        })
    }

    fn groups(self: &Arc<Self>) -> impl Iterator<Item = RowGroup> {
        (0..self.footer.metadata().num_row_groups()).map(|index| RowGroup {
            file: self.clone(),
            index,
            left: None,
            first_number: 0,
        })
    }

    fn ranges(&self, column: usize) -> Option<&(ArrayRef, ArrayRef)> {
        let read = || {
            let converter = StatisticsConverter::from_column_index(
                self.leaves[column]?,
                self.footer.schema().field(column),
                self.footer.parquet_schema(),
            )
            .ok()?;
            let (groups, leaf) = (self.footer.metadata().row_groups(), self.leaves[column]?);
            // Old writers ordered bytes as signed numbers.
            let signed = matches!(
                self.footer.schema().field(column).data_type(),
                DataType::Int32 | DataType::Int64 | DataType::Date32
            );
            let trusted = signed
                || groups
                    .iter()
                    .filter_map(|group| group.column(leaf).statistics())
                    .all(|statistics| !statistics.is_min_max_deprecated());
            converter
                .row_group_mins(groups)
                .ok()
                .zip(converter.row_group_maxes(groups).ok())
                .filter(|_| trusted)
        };
        self.ranges.get(column)?.get_or_init(read).as_ref()
    }
}

impl RowGroup {
    fn metadata(&self) -> &RowGroupMetaData {
        self.file.footer.metadata().row_group(self.index)
    }

    /// Deleted ones too.
    pub fn rows(&self) -> usize {
        self.metadata().num_rows().max(0) as usize
    }

    pub fn rows_left(&self) -> BooleanBuffer {
        self.left.clone().unwrap_or_else(|| BooleanBuffer::new_set(self.rows()))
    }

    pub fn keeping(&self, rows: BooleanBuffer) -> Self {
        Self { left: (rows.count_set_bits() < rows.len()).then_some(rows), ..self.clone() }
    }

    pub fn numbered_from(&self, first_number: i64) -> Self {
        Self { first_number, ..self.clone() }
    }

    fn statistics(&self, column: usize) -> Option<&ChunkStatistics> {
        self.metadata().column((*self.file.leaves.get(column)?)?).statistics()
    }

    fn null_count(&self, column: usize) -> Option<u64> {
        self.statistics(column)?.null_count_opt()
    }
}

impl ParquetTable {
    /// None if the files' columns differ from each other, or from those `wanted`.
    pub fn open(
        name: &str,
        versions: Vec<Version>,
        wanted: Option<SchemaRef>,
    ) -> Result<Option<Arc<Self>>> {
        let files: Vec<_> = versions
            .into_iter()
            .map(|version| File::open(version, wanted.as_deref()).map(Arc::new))
            .try_collect()?;
        let Some(schema) = wanted.or_else(|| Some(files.first()?.footer.schema().clone())) else {
            return Ok(None);
        };
        let fits = |file: &Arc<File>| {
            let (own, wanted) = (file.footer.schema().fields(), schema.fields());
            own.len() == wanted.len()
                && own.iter().zip(wanted).all(|(a, b)| {
                    a.name() == b.name()
                        && a.data_type() == b.data_type()
                        && (b.is_nullable() || !a.is_nullable())
                })
        };
        if !files.iter().all(fits) {
            return Ok(None);
        }
        let groups = files.iter().flat_map(File::groups).collect();
        Ok(Some(Arc::new(Self { files, ..Self::of_groups(name, schema, groups) })))
    }

    fn of_groups(name: &str, schema: SchemaRef, groups: RowGroups) -> Self {
        let (rows, width, sampled) = (
            groups.iter().map(RowGroup::rows).sum::<usize>(),
            schema.fields().len(),
            groups.clone(),
        );
        let statistics = Arc::new(Statistics::sampled(
            rows as f64,
            width,
            Box::new(move |column| sample(&sampled, column)),
        ));
        Self {
            name: name.to_owned(),
            schema,
            files: Vec::new(),
            groups,
            null_counts: vec![OnceLock::new(); width],
            dictionaries: vec![OnceLock::new(); width],
            statistics,
        }
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.files.iter().map(|file| &file.version)
    }

    pub fn stamp(&self) -> u64 {
        Version::stamp_of(self.versions())
    }

    pub(super) fn is_of(&self, versions: &[Version]) -> bool {
        self.versions().eq(versions)
    }

    pub fn dictionary(&self, column: usize) -> Option<&[String]> {
        self.dictionaries[column].get_or_init(|| words::words(&self.groups, column)).as_deref()
    }

    /// Exact, if every footer gives it.
    pub fn null_count(&self, column: usize) -> Option<u64> {
        *self.null_counts[column]
            .get_or_init(|| self.groups.iter().map(|group| group.null_count(column)).sum())
    }
}

pub(crate) fn sample(groups: &[RowGroup], column: usize) -> Result<Sample> {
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
pub(crate) fn plain_scan(
    name: TableReference,
    schema: SchemaRef,
    groups: RowGroups,
) -> Result<LogicalPlanBuilder> {
    let table = Provider(Arc::new(ParquetTable::of_groups(name.table(), schema, groups)));
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
}

/// The table in DataFusion's catalog.
#[derive(Debug)]
pub(crate) struct Provider(pub Arc<ParquetTable>);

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
        Ok(crate::operators::parquet_scan(scan, self.0.groups.clone(), 1))
    }
}
