//! One Parquet file as a part of a table: its footer, and where each of the table's columns is in it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::CastOptions;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use datafusion::common::nested_struct::cast_column;
use datafusion::common::{Result, ScalarValue, exec_err};
use datafusion::parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use twox_hash::XxHash64;

use super::checksum::{ChunkChecksums, checked_footer};
use super::types;
use crate::listing::DataFile;
use crate::version::Version;

/// Where the values of a table's column come from.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    /// A column of the file, with its position among the leaf columns unless it is nested.
    Stored { root: usize, leaf: Option<usize> },
    /// The value in a folder's name, or NULL for a column that only other files have.
    Constant(ScalarValue),
}

#[derive(Debug)]
pub(super) struct Column {
    pub origin: Origin,
    /// The table's type for it.
    pub data_type: DataType,
    /// The least and greatest value of each row group.
    ranges: OnceLock<Option<(ArrayRef, ArrayRef)>>,
}

#[derive(Debug)]
pub(super) struct File {
    pub version: Version,
    /// What the cache knows it by.
    pub id: u64,
    pub footer: ArrowReaderMetadata,
    pub checksums: Option<ChunkChecksums>,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct RowGroup {
    pub(super) file: Arc<File>,
    pub(super) index: usize,
    /// Its rows that are not deleted, unless that is all.
    pub(super) left: Option<BooleanBuffer>,
    /// The column after the table's last counts its rows from here.
    pub(super) first_number: i64,
}

pub type RowGroups = Arc<[RowGroup]>;

/// The row groups of a file of one of Weir's own tables, whose footer has this checksum if any.
pub fn open_run(path: PathBuf, checksum: Option<u64>) -> Result<RowGroups> {
    let version = Version::immutable(path)?;
    let opened = version.open()?;
    let read = || {
        let reader = ParquetMetaDataReader::new();
        let metadata = match checksum {
            Some(expected) => reader.parse_and_finish(&checked_footer(opened, expected)?)?,
            None => reader.parse_and_finish(&opened)?,
        };
        let checksums = checksum.map(|_| ChunkChecksums::in_footer(&metadata)).transpose()?;
        let file = File::new(version.clone(), metadata, |footer| {
            footer.schema().fields().iter().map(types::with_text_as_views).collect()
        })?;
        Result::<_>::Ok(File { checksums, ..file })
    };
    let file = read().map_err(|error| version.error(error.message()))?;
    Ok(Arc::new(file).groups().collect())
}

/// The values as a type. One that does not fit is an error.
pub(super) fn converted(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_column(values, to, &CastOptions { safe: false, ..Default::default() })
}

/// A file's values as their table's type. An integer that a double would round is an error.
pub(super) fn widened(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let wide = converted(values, to)?;
    let from = values.data_type();
    if from.is_integer() && to.is_floating() && *converted(&wide, from)? != **values {
        return exec_err!(
            "its table has a column of {to}, which would round an integer of this file"
        );
    }
    Ok(wide)
}

impl Column {
    fn new(origin: Origin, data_type: &DataType) -> Self {
        Self { origin, data_type: data_type.clone(), ranges: OnceLock::new() }
    }
}

impl File {
    /// It has its own columns, as the fields that `retype` gives.
    fn new(
        version: Version,
        metadata: ParquetMetaData,
        retype: impl FnOnce(&ArrowReaderMetadata) -> Fields,
    ) -> Result<Self> {
        let metadata = Arc::new(metadata);
        let fields = retype(&ArrowReaderMetadata::try_new(metadata.clone(), Default::default())?);
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.clone())));
        let footer = ArrowReaderMetadata::try_new(metadata, options)?;
        let mut leaves = vec![None; fields.len()];
        for leaf in 0..footer.parquet_schema().num_columns() {
            let root = footer.parquet_schema().get_column_root_idx(leaf);
            leaves[root] = (!fields[root].data_type().is_nested()).then_some(leaf);
        }
        let column = |(root, leaf): (usize, _)| {
            Column::new(Origin::Stored { root, leaf }, fields[root].data_type())
        };
        Ok(Self {
            id: XxHash64::oneshot(0, format!("{version:?}").as_bytes()),
            columns: leaves.into_iter().enumerate().map(column).collect(),
            version,
            footer,
            checksums: None,
        })
    }

    /// Reads the footer of a file from another writer. `wanted` is the table's schema, if that is known.
    pub fn open(version: &Version, wanted: Option<&Schema>) -> Result<Self> {
        let in_nanoseconds = |field: &Field| {
            let wanted = wanted.and_then(|schema| schema.field_with_name(field.name()).ok());
            wanted.is_some_and(|it| {
                matches!(it.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))
            })
        };
        let opened = version.open()?;
        let read = || {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&opened)?;
            Self::new(version.clone(), metadata, |footer| types::readable(footer, in_nanoseconds))
        };
        read().map_err(|error| version.error(error.message()))
    }

    pub fn fields(&self) -> &Fields {
        self.footer.schema().fields()
    }

    /// Gives it the columns of its table: its own of that name, else its folders', else NULL.
    pub fn in_table(self, schema: &Schema, listed: &DataFile) -> Result<Self> {
        let same_names =
            self.fields().iter().map(|it| it.name()).eq(schema.fields().iter().map(|it| it.name()));
        let column = |(at, field): (usize, &FieldRef)| {
            let own = if same_names {
                Some(at)
            } else {
                types::matching(self.fields(), field.name(), schema.fields())
            };
            let origin = match (own, listed.key(field.name())) {
                (Some(own), _) => self.columns[own].origin.clone(),
                (None, Some(text)) => {
                    Origin::Constant(ScalarValue::from(text).cast_to(field.data_type())?)
                }
                (None, None) if field.is_nullable() => {
                    Origin::Constant(ScalarValue::try_new_null(field.data_type())?)
                }
                (None, None) => return exec_err!("it has no column `{}`", field.name()),
            };
            Ok(Column::new(origin, field.data_type()))
        };
        let columns: Result<_> = schema.fields().iter().enumerate().map(column).collect();
        let columns = columns.map_err(|error| self.version.error(error.message()))?;
        Ok(Self { columns, ..self })
    }

    pub fn groups(self: &Arc<Self>) -> impl Iterator<Item = RowGroup> {
        (0..self.footer.metadata().num_row_groups()).map(|index| RowGroup {
            file: self.clone(),
            index,
            left: None,
            first_number: 0,
        })
    }

    /// For each row group, two values that none of a column's is outside.
    pub fn ranges(&self, column: usize) -> Option<&(ArrayRef, ArrayRef)> {
        let Column { origin, data_type, ranges } = self.columns.get(column)?;
        let read = || match origin {
            Origin::Constant(value) => {
                let each = value.to_array_of_size(self.footer.metadata().num_row_groups()).ok()?;
                Some((each.clone(), each))
            }
            Origin::Stored { root, leaf } => {
                let (least, greatest) = self.footer_ranges(&self.fields()[*root], (*leaf)?)?;
                let is_usable = least.data_type() == data_type
                    || types::keeps_order(least.data_type(), data_type);
                let convert = |ends| converted(&ends, data_type).ok().filter(|_| is_usable);
                convert(least).zip(convert(greatest))
            }
        };
        ranges.get_or_init(read).as_ref()
    }

    fn footer_ranges(&self, field: &Field, leaf: usize) -> Option<(ArrayRef, ArrayRef)> {
        let schema = self.footer.parquet_schema();
        let converter = StatisticsConverter::from_column_index(leaf, field, schema).ok()?;
        let groups = self.footer.metadata().row_groups();
        // Old writers ordered bytes as signed numbers, which is right for these alone.
        let signed =
            matches!(field.data_type(), DataType::Int32 | DataType::Int64 | DataType::Date32);
        let mut statistics = groups.iter().filter_map(|group| group.column(leaf).statistics());
        if !signed && statistics.any(|statistics| statistics.is_min_max_deprecated()) {
            return None;
        }
        converter.row_group_mins(groups).ok().zip(converter.row_group_maxes(groups).ok())
    }
}

impl RowGroup {
    pub(super) fn metadata(&self) -> &RowGroupMetaData {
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

    pub(super) fn null_count(&self, column: usize) -> Option<u64> {
        match &self.file.columns.get(column)?.origin {
            Origin::Constant(value) => Some(if value.is_null() { self.rows() as u64 } else { 0 }),
            Origin::Stored { leaf, .. } => {
                self.metadata().column((*leaf)?).statistics()?.null_count_opt()
            }
        }
    }
}
