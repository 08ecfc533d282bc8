//! A CSV file as rows of a table whose columns are known.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, StringViewArray};
use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::Result;
use itertools::Itertools;

use super::dialect::filled;
use super::file::{Cells, Chunk, CsvFile};
use super::spelling::{Guess, cast_rows, without_markers};
use crate::version::Version;

/// What a statement says of the file, which is otherwise found out.
#[derive(Clone, Default, PartialEq)]
pub struct CsvOptions {
    pub header: Option<bool>,
    pub separator: Option<u8>,
    pub null: String,
}

#[derive(Clone)]
pub struct CsvLoad {
    file: CsvFile,
    /// The table's column for each of the file's.
    pub fields: Vec<FieldRef>,
    /// The rows before the first of data.
    skip: usize,
    cells: Cells,
}

fn typed(guess: &mut Guess, cells: &StringViewArray, field: &FieldRef) -> Result<ArrayRef, usize> {
    if field.data_type().is_string() {
        return Ok(Arc::new(cells.clone()));
    }
    cast_rows(&guess.narrow(&without_markers(cells))?, field.data_type())
}

impl CsvLoad {
    /// A header's names say which column is which. Without one, they are all of `columns` in order,
    /// but for those that are `given` in another way.
    pub fn open(
        version: Version,
        columns: &[FieldRef],
        given: &[FieldRef],
        options: &CsvOptions,
    ) -> Result<Self> {
        // In the file for one column, any other separator is part of a value.
        let separator = options.separator.or((columns.len() == 1).then_some(b','));
        let file = CsvFile::open(version, separator)?;
        let mut records =
            file.records(if options.header == Some(false) { 0 } else { file.titles })?;
        let first = if records.advance()? {
            records.record.iter().take(filled(&records.record)).collect_vec()
        } else {
            Vec::new()
        };
        let squeezed = |name: &str| name.trim().to_lowercase().replace([' ', '-'], "_");
        let column_of = |cell: &&str| {
            columns
                .iter()
                .find(|it| it.name() == cell)
                .or_else(|| columns.iter().find(|it| squeezed(it.name()) == squeezed(cell)))
        };
        let named = first.iter().map(column_of).collect_vec();
        let in_order = columns.iter().filter(|it| !given.contains(it)).cloned().collect_vec();
        let mut typed_cells = first
            .iter()
            .zip(&in_order)
            .filter(|(cell, field)| !field.data_type().is_string() && !cell.trim().is_empty());
        let is_value = |(cell, field): (&&str, &FieldRef)| {
            typed(
                &mut Guess::new(Some(field.data_type()), file.separator),
                &StringViewArray::from(vec![cell.trim()]),
                field,
            )
            .is_ok()
        };
        let any_typed = typed_cells.clone().next().is_some();
        let any_value = typed_cells.any(is_value);
        let header = match options.header {
            Some(header) => header,
            None if first.is_empty() => false,
            None if named.iter().all(Option::is_some) => true,
            None if any_value => false,
            None if named.iter().any(Option::is_some) => true,
            None if !any_typed && columns.iter().any(|field| !field.data_type().is_string()) => {
                false
            }
            None => {
                let rest = " names no column, and may be a header or a row: say `(HEADER true)` or `(HEADER false)`";
                return Err(file.error_at(records.offset(), rest));
            }
        };
        let in_place = first.len() == columns.len()
            && named
                .iter()
                .zip(columns)
                .all(|(named, field)| named.is_none_or(|named| named == field));
        let fields = match first.iter().zip(&named).find(|(_, field)| field.is_none()) {
            _ if !header || first.is_empty() => in_order.clone(),
            _ if in_place => columns.to_vec(),
            Some((name, _)) => {
                return Err(file.error_at(
                    records.offset(),
                    format!(" names the column `{}`, which the table does not have", name.trim()),
                ));
            }
            None => named.into_iter().flatten().cloned().collect(),
        };
        if let Some(twice) = fields.iter().duplicates().next() {
            return Err(file.version.error(format!("the header has `{}` twice", twice.name())));
        }
        // Spaces around text are part of it, unless the header shows that they are only layout.
        let padded =
            header && first.len() > 1 && first.iter().skip(1).all(|name| name.starts_with(' '));
        let wanted = fields.iter().map(|field| padded || !field.data_type().is_string());
        let wanted = wanted.enumerate().collect();
        let cells = Cells { width: fields.len(), wanted, null: options.null.clone() };
        Ok(Self { skip: if header { file.titles + 1 } else { 0 }, file, fields, cells })
    }

    fn chunks(&self) -> Result<impl Iterator<Item = Result<Chunk>>> {
        Ok(self.file.records(self.skip)?.chunks(self.cells.clone()))
    }

    /// Gives `take` the columns of each few thousand rows, until it returns false.
    pub fn read(&self, mut take: impl FnMut(Vec<ArrayRef>) -> bool) -> Result<()> {
        let mut guesses = self
            .fields
            .iter()
            .map(|field| Guess::new(Some(field.data_type()), self.file.separator))
            .collect_vec();
        for chunk in self.chunks()? {
            let chunk = chunk?;
            let mut columns = self.convert(&chunk, &mut guesses)?;
            if guesses.iter().any(|guess| guess.doubt().is_some()) {
                self.look_ahead(&mut guesses)?;
                columns = self.convert(&chunk, &mut guesses)?;
            }
            if !take(columns) {
                break;
            }
        }
        Ok(())
    }

    fn convert(&self, chunk: &Chunk, guesses: &mut [Guess]) -> Result<Vec<ArrayRef>> {
        let column = |((cells, guess), field): ((&StringViewArray, &mut Guess), &FieldRef)| {
            typed(guess, cells, field).map_err(|row| {
                let problem = format!(
                    ", column `{}`: `{}` is not a value of type {}",
                    field.name(),
                    cells.value(row),
                    field.data_type()
                );
                self.file.error_at(chunk.offsets[row], problem)
            })
        };
        chunk.columns.iter().zip(guesses).zip(&self.fields).map(column).collect()
    }

    /// Reads on until some cell shows how each column is written.
    fn look_ahead(&self, guesses: &mut [Guess]) -> Result<()> {
        for chunk in self.chunks()? {
            self.convert(&chunk?, guesses)?;
            if guesses.iter().all(|guess| guess.doubt().is_none()) {
                return Ok(());
            }
        }
        let doubts = guesses.iter().zip(&self.fields).filter_map(|(guess, field)| {
            Some(format!("in the column `{}`, {}", field.name(), guess.doubt()?))
        });
        Err(self.file.version.error(doubts.format("; ")))
    }

    /// The line of a row of data, counted from 0.
    pub fn line_of(&self, row: u64) -> Result<u64> {
        let mut records = self.file.records(self.skip)?;
        (0..=row).try_for_each(|_| records.advance_in_data().map(drop))?;
        self.file.line(records.offset())
    }
}
