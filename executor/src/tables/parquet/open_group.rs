//! A row group that a scan is reading. Each column is opened when first needed, in the cache or the file.

use std::fs::File;
use std::sync::Arc;

use datafusion::arrow::array::Int64Array;
use datafusion::common::Result;

use super::block::{Block, Wanted};
use super::column::{ColumnReader, Decoded};
use super::{RowGroup, cache};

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

    fn reader(&mut self, column: usize) -> Result<ColumnReader> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(self.group.file.version.open()?),
        };
        ColumnReader::open(&self.group, file, column)
    }

    /// Some rows of the table's `column`, which the scan has `at` a position.
    pub fn read(
        &mut self,
        (at, column): (usize, usize),
        wanted: Wanted,
        cache: Option<usize>,
    ) -> Result<Decoded> {
        match &mut self.columns[at] {
            Column::Cached(block) => block.read(wanted),
            Column::InFile(reader) => reader.read(wanted.start, wanted.count, wanted.offsets),
            Column::Unopened if column == self.group.file.leaves.len() => {
                let first = self.group.first_number + wanted.start as i64;
                Ok(Decoded::Plain(Arc::new(match wanted.offsets {
                    Some(offsets) => offsets.iter().map(|at| first + i64::from(*at)).collect(),
                    None => Int64Array::from_iter_values(first..first + wanted.count as i64),
                })))
            }
            Column::Unopened => {
                let (key, rows) =
                    ((self.group.file.id, self.group.index, column), self.group.rows());
                let make = || Ok(Block::new(self.reader(column)?.read(0, rows, None)?));
                self.columns[at] = match cache
                    .map(|limit| cache::block(key, limit, make))
                    .transpose()?
                    .flatten()
                {
                    Some(block) => Column::Cached(block),
                    None => Column::InFile(Box::new(self.reader(column)?)),
                };
                self.read((at, column), wanted, cache)
            }
        }
    }
}
