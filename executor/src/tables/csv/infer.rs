//! The first reading of CSV files, in which every row has a say in its columns' types.

use std::sync::{Arc, mpsc};

use datafusion::arrow::array::StringViewArray;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use itertools::Itertools;

use super::dialect::{PREVIEW, filled};
use super::file::CsvFile;
use super::spelling::{Guess, Spelling, TIMESTAMP, without_markers};
use super::table::{CsvTable, Stretch, trimmed};
use crate::tables::version::Version;

/// The rows that one stream later reads at a time.
const STRETCH_ROWS: usize = 1 << 16;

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

/// Shows each column's cells to its evidence, on a thread of its own, and notes where the rows are.
fn survey(files: &[CsvFile], evidence: &mut [Evidence]) -> Result<Vec<Stretch>> {
    let (cells, mut stretches) = (trimmed(evidence.len(), 0..evidence.len()), Vec::new());
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel::<Vec<_>>(2);
        scope.spawn(move || {
            for columns in chunks {
                evidence.iter_mut().zip(&columns).for_each(|(column, cells)| column.add(cells));
            }
        });
        for file in files {
            let mut own: Vec<Stretch> = Vec::new();
            for chunk in file.records(file.titles + 1)?.chunks(cells.clone()) {
                let (chunk, file) = (chunk?, file.clone());
                let (offset, rows) = (chunk.offsets[0], chunk.offsets.len());
                match own.last_mut().filter(|last| last.rows < STRETCH_ROWS) {
                    Some(last) => last.rows += rows,
                    None => own.push(Stretch { file, offset, rows }),
                }
                // It fails only after a panic, which the scope passes on.
                _ = sender.send(chunk.columns);
            }
            stretches.append(&mut own);
        }
        Ok(stretches)
    })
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
    let mut evidence = names.iter().map(blank).collect_vec();
    let stretches = survey(&files, &mut evidence)?;
    let (mut fields, mut spellings) = (Vec::new(), Vec::new());
    for (name, evidence) in names.iter().zip(evidence) {
        if let Some(doubt) = evidence.guess.doubt() {
            return Err(versions[0].error(format!("in the column `{name}`, {doubt}")));
        }
        let (spelling, data_type) = evidence.verdict().unzip();
        fields.push(Field::new(name, data_type.unwrap_or(DataType::Utf8View), true));
        spellings.push(spelling);
    }
    CsvTable::new(versions, Arc::new(Schema::new(fields)), spellings, stretches)
}
