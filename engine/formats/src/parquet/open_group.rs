//! A row group that a scan is reading. Each column is opened when first needed, in the cache or the file.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};

use super::block::{Block, Wanted};
use super::cache;
use super::column::{ColumnReader, Decoded};
use super::file::{Origin, RowGroup, widened};

enum Column {
    Unopened,
    Cached(Arc<Block>),
    InFile(Box<ColumnReader>),
}

pub(super) struct OpenGroup {
    pub group: RowGroup,
    file: Option<File>,
    columns: Vec<Column>,
    pub next_row: usize,
}

impl OpenGroup {
    pub fn new(group: RowGroup, columns: usize) -> Self {
        let columns = (0..columns).map(|_| Column::Unopened).collect();
        Self { group, file: None, columns, next_row: 0 }
    }

    fn reader(&mut self, root: usize, leaf: Option<usize>) -> Result<ColumnReader> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(self.group.file.version.open()?),
        };
        ColumnReader::open(&self.group, file, root, leaf)
    }

    /// Some rows of the table's `column`, which the scan has `at` a position.
    pub fn read(
        &mut self,
        (at, column): (usize, usize),
        wanted: Wanted,
        cache: Option<usize>,
    ) -> Result<Decoded> {
        let file = self.group.file.clone();
        let rows = wanted.offsets.map_or(wanted.count, <[u32]>::len);
        let Some(column) = file.columns.get(column) else { return Ok(self.numbers(wanted)) };
        match &column.origin {
            Origin::Constant(value)
                if value.is_null() || value.data_type() != DataType::Utf8View =>
            {
                value.to_array_of_size(rows).map(Decoded::Plain)
            }
            Origin::Constant(text) => Ok(Decoded::Coded(text.to_array()?, vec![0; rows].into())),
            &Origin::Stored { root, leaf } => {
                if let Column::Unopened = self.columns[at] {
                    self.columns[at] = self.open(root, leaf, cache)?;
                }
                let values = match &mut self.columns[at] {
                    Column::Cached(block) => block.read(wanted)?,
                    Column::InFile(reader) => {
                        reader.read(wanted.start, wanted.count, wanted.offsets)?
                    }
                    Column::Unopened => return internal_err!("a column was not opened"),
                };
                if *file.fields()[root].data_type() == column.data_type {
                    return Ok(values);
                }
                widened(&values.into_array()?, &column.data_type).map(Decoded::Plain)
            }
        }
    }

    fn open(&mut self, root: usize, leaf: Option<usize>, cache: Option<usize>) -> Result<Column> {
        let key = (self.group.file.id, self.group.index, root);
        let rows = self.group.rows();
        let make = || Ok(Block::new(self.reader(root, leaf)?.read(0, rows, None)?));
        Ok(match cache.map(|limit| cache::block(key, limit, make)).transpose()?.flatten() {
            Some(block) => Column::Cached(block),
            None => Column::InFile(Box::new(self.reader(root, leaf)?)),
        })
    }

    /// The column after the table's last.
    fn numbers(&self, wanted: Wanted) -> Decoded {
        let first = self.group.first_number + wanted.start as i64;
        Decoded::Plain(Arc::new(match wanted.offsets {
            Some(offsets) => offsets.iter().map(|at| first + i64::from(*at)).collect(),
            None => Int64Array::from_iter_values(first..first + wanted.count as i64),
        }))
    }
}
