//! The first reading of CSV files, in which every row has a say in its columns' types.

use std::sync::{Arc, mpsc};

use datafusion::arrow::array::{Array, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use itertools::Itertools;

use super::file::CsvFile;
use super::header::{Header, header};
use super::spelling::{Guess, Spelling, TIMESTAMP, without_markers};
use super::table::{Column, CsvTable, Part, Place, Stretch};
use crate::listing::DataFile;

/// The rows that one stream later reads at a time.
const STRETCH_ROWS: usize = 1 << 16;

/// What the cells of a column so far show.
struct Evidence {
    guess: Guess,
    has_value: bool,
    has_digit: bool,
    has_time: bool,
    /// The most digits before and after the mark, with a point and with a comma as that.
    digits: [(usize, usize); 2],
}

impl Evidence {
    fn add(&mut self, cells: &StringViewArray) {
        if self.guess.spellings.is_empty() {
            return;
        }
        let cells = without_markers(cells);
        self.has_value |= cells.null_count() < cells.len();
        self.has_time = self.has_time || cells.iter().flatten().any(|cell| cell.contains(':'));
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
    fn verdict(&self, separator: u8) -> Option<(Spelling, DataType)> {
        let spelling = *self.guess.spellings.first().filter(|_| self.has_value)?;
        let data_type = match spelling {
            // Where commas separate the cells, one within a cell more likely separates a list.
            Spelling::Number(',') if separator == b',' => return None,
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
            Spelling::Timestamp | Spelling::Date(..) if self.has_time => TIMESTAMP,
            Spelling::Date(..) => DataType::Date32,
            _ => return None,
        };
        Some((spelling, data_type))
    }
}

/// Shows each column's cells to its evidence, on a thread of its own, and notes where the rows are.
fn survey(parts: Vec<Part>, evidence: &mut [Evidence]) -> Result<Vec<Stretch>> {
    let all = (0..evidence.len()).collect_vec();
    let mut stretches = Vec::new();
    std::thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel::<Vec<_>>(2);
        scope.spawn(move || {
            for columns in chunks {
                evidence.iter_mut().zip(&columns).for_each(|(column, cells)| column.add(cells));
            }
        });
        for part in parts.into_iter().map(Arc::new) {
            let mut own: Vec<Stretch> = Vec::new();
            for chunk in part.clone().chunks(part.file.records(part.skipped)?, all.clone()) {
                let chunk = chunk?;
                let offset = chunk.offsets[0];
                let rows = chunk.offsets.len();
                match own.last_mut().filter(|last| last.rows < STRETCH_ROWS) {
                    Some(last) => last.rows += rows,
                    None => own.push(Stretch { part: part.clone(), offset, rows }),
                }
                // It fails only after a panic, which the scope passes on.
                _ = sender.send(chunk.columns);
            }
            stretches.append(&mut own);
        }
        Ok(stretches)
    })
}

/// The names of a table's columns, and where each is in each file that has rows.
fn parts(listed: &[DataFile]) -> Result<(Vec<String>, Vec<Part>)> {
    let mut files: Vec<(CsvFile, Header, &DataFile)> = Vec::new();
    for listed in listed {
        let file = CsvFile::open(listed.version.clone(), None)?;
        let first = files.first().map(|(file, header, _)| (file, header));
        let Some(own) = header(&file, first.map(|(_, header)| header))? else { continue };
        // Files that share few names are more likely different tables, or without headers.
        if let Some((other, known)) = first
            && 2 * own.names.iter().filter(|name| known.names.contains(name)).count()
                < own.names.len().min(known.names.len())
        {
            let other = other.version.path.display();
            return Err(file.version.error(format!("its header differs from that of {other}")));
        }
        files.push((file, own, listed));
    }
    if files.is_empty() {
        return Err(listed[0].version.error("the file has no header row"));
    }
    let in_files = files.iter().flat_map(|(_, header, _)| header.names.iter().cloned());
    let in_folders = listed.iter().flat_map(|file| &file.keys).map(|key| key.0.to_lowercase());
    let names = in_files.chain(in_folders).unique().collect_vec();
    let part = |(file, header, listed): (CsvFile, Header, &DataFile)| {
        let positions: foldhash::HashMap<_, _> = header.names.iter().zip(0..).collect();
        let place = |name: &String| match positions.get(name) {
            Some(at) => Place::Cell(*at),
            None => {
                let key = listed.keys.iter().find(|key| key.0.to_lowercase() == *name);
                Place::Constant(key.and_then(|key| key.1.clone()))
            }
        };
        Part {
            skipped: file.titles + usize::from(header.is_in_file),
            width: header.names.len(),
            places: names.iter().map(place).collect(),
            file,
        }
    };
    let parts = files.into_iter().map(part).collect();
    Ok((names, parts))
}

pub fn read(files: &[DataFile]) -> Result<CsvTable> {
    let (names, parts) = parts(files)?;
    let has_semicolons = parts.iter().any(|part| part.file.separator == b';');
    let separator = if has_semicolons { b';' } else { parts[0].file.separator };
    let blank = |_| Evidence {
        guess: Guess::new(None, separator),
        has_value: false,
        has_digit: false,
        has_time: false,
        digits: Default::default(),
    };
    let mut evidence = names.iter().map(blank).collect_vec();
    let stretches = survey(parts, &mut evidence)?;
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (name, evidence) in names.iter().zip(evidence) {
        let (spelling, data_type) = evidence.verdict(separator).unzip();
        let path = files[0].version.path.display();
        let doubt =
            evidence.guess.doubt().map(|doubt| format!("{path}: in the column `{name}`, {doubt}"));
        fields.push(Field::new(name, data_type.unwrap_or(DataType::Utf8View), true));
        columns.push(Column { spelling, doubt });
    }
    CsvTable::new(files, Arc::new(Schema::new(fields)), columns, stretches)
}
