//! Tells a header from a first row of data, and names the columns.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use datafusion::common::Result;
use itertools::Itertools;

use super::dialect::{PREVIEW, filled};
use super::file::CsvFile;
use super::spelling::{is_missing, is_written_value};
use crate::version::Version;

/// A number in this range may be a year, which heads the columns of many tables.
const YEARS: RangeInclusive<i64> = 1800..=2200;

pub(super) struct Header {
    pub names: Vec<String>,
    /// Otherwise the names are made up.
    pub is_in_file: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    /// A date, a time, a truth, or a code without letters.
    OtherValue,
    Word,
}

/// None for a cell that says nothing, such as `NA` or `?`.
fn kind(cell: &str) -> Option<Kind> {
    let has_digit = cell.contains(|c: char| c.is_ascii_digit());
    let has_letter = cell.contains(char::is_alphabetic);
    let is_in_number = |c: char| c.is_ascii_digit() || ".,' ".contains(c);
    match cell {
        _ if is_missing(cell) || !has_digit && !has_letter => None,
        _ if has_digit && cell.parse::<f64>().is_ok() => Some(Kind::Number),
        _ if cell.trim_start_matches(['-', '+']).chars().all(is_in_number) => Some(Kind::Number),
        _ if !has_letter || is_written_value(cell) => Some(Kind::OtherValue),
        _ => Some(Kind::Word),
    }
}

/// A cell of the first row, and those below it.
struct Column<'r> {
    first: &'r str,
    below: Vec<&'r str>,
}

impl Column<'_> {
    /// Whether the first cell is of a kind with the values below it. None if they are words.
    fn first_is_value(&self) -> Option<bool> {
        if self.has_codes_of_one_shape() {
            return Some(true);
        }
        let first = kind(self.first)?;
        let mut kinds = Vec::new();
        for kind in self.below.iter().filter_map(|cell| kind(cell)) {
            kinds.push(Some(kind).filter(|kind| *kind != Kind::Word)?);
        }
        if kinds.is_empty() {
            (first != Kind::Word).then_some(true)
        } else {
            Some(kinds.contains(&first))
        }
    }

    /// As `A001` is of those that follow, or a UUID: each has digits, and the same length and marks.
    fn has_codes_of_one_shape(&self) -> bool {
        let shape = |cell: &str| {
            let marks = cell.chars().map(|c| (!c.is_ascii_alphanumeric()).then_some(c));
            cell.contains(|c: char| c.is_ascii_digit()).then(|| marks.collect_vec())
        };
        let is_word = |cell: &&str| kind(cell) == Some(Kind::Word);
        let first = shape(self.first).filter(|_| is_word(&self.first) && self.first.len() > 2);
        first.is_some()
            && self.below.iter().any(is_word)
            && self.below.iter().all(|cell| shape(cell) == first)
    }

    /// Whether the first cell is missing, as that of a header seldom is, and those below are values.
    fn first_is_missing_value(&self) -> bool {
        let mut below = self.below.iter().filter_map(|cell| kind(cell)).peekable();
        kind(self.first).is_none() && below.peek().is_some() && below.all(|kind| kind != Kind::Word)
    }

    fn has_integers_below(&self) -> bool {
        self.below.iter().any(|cell| cell.parse::<i64>().is_ok())
    }

    fn has_years_below(&self) -> bool {
        let is_year = |cell: &&str| cell.parse().is_ok_and(|year| YEARS.contains(&year));
        !self.below.is_empty() && self.below.iter().filter(|cell| kind(cell).is_some()).all(is_year)
    }

    /// Whether a first cell that is a word comes again so many times below, or is an address as those are.
    fn first_is_like_the_rest(&self, times: usize) -> bool {
        let is_address = |cell: &&str| cell.contains('@') || cell.contains("://");
        let addresses = is_address(&self.first) && self.below.iter().any(is_address);
        let repeats = self.below.iter().filter(|cell| **cell == self.first).count();
        addresses || !self.first.is_empty() && repeats >= times
    }
}

/// The same where no column shows whether its first cell is a value.
fn words_are_header(columns: &[Column]) -> Option<bool> {
    let alike = |times| columns.iter().filter(|it| it.first_is_like_the_rest(times)).count();
    // A list of words may well have the one that heads it.
    if 2 * alike(2) >= columns.len() || columns.len() > 1 && alike(1) == columns.len() {
        return Some(false);
    }
    // pandas and R leave the first column, of row numbers, without a name.
    let is_index = |at: usize| at == 0 && columns[at].first.is_empty();
    let mut missing = columns.iter().positions(Column::first_is_missing_value);
    missing.all(is_index).then_some(true)
}

/// Whether the first row is a header. None if it may be either.
fn has_header(columns: &[Column]) -> Option<bool> {
    let verdicts = columns.iter().filter_map(|column| Some((column, column.first_is_value()?)));
    let (values, names): (Vec<_>, Vec<_>) = verdicts.partition(|(_, is_value)| *is_value);
    if values.is_empty() {
        return if names.is_empty() { words_are_header(columns) } else { Some(true) };
    }
    // Columns may be headed by years, or numbered.
    let numbers: Option<Vec<i64>> =
        values.iter().map(|(column, _)| column.first.parse().ok()).collect();
    let labels =
        numbers.filter(|all| all.is_sorted_by(|a, b| a < b) || all.is_sorted_by(|a, b| a > b));
    let are_years = |labels: &[i64]| {
        labels.iter().all(|label| YEARS.contains(label))
            && !values.iter().all(|(column, _)| column.has_years_below())
    };
    match labels.as_deref() {
        Some(_) if !names.is_empty() => Some(true),
        None if !names.is_empty() => (names.len() >= values.len()).then_some(true),
        Some(labels) if are_years(labels) => (labels.len() > 1).then_some(true),
        Some(labels @ [first, _, ..])
            if (matches!(first, 0 | 1) || YEARS.contains(first))
                && labels.windows(2).all(|pair| pair[0] + 1 == pair[1]) =>
        {
            None
        }
        Some([_, _, _, ..])
            if values.iter().all(|(it, _)| !it.below.is_empty() && !it.has_integers_below()) =>
        {
            None
        }
        _ => Some(false),
    }
}

/// A name that comes again gets a number, as in DuckDB.
fn told_apart(names: Vec<String>) -> Vec<String> {
    let mut taken: foldhash::HashSet<_> = names.iter().cloned().collect();
    let mut repeats = foldhash::HashMap::<String, usize>::default();
    let distinct = |name: String| {
        let Some(count) = repeats.get_mut(&name) else {
            repeats.insert(name.clone(), 0);
            return name;
        };
        loop {
            *count += 1;
            let numbered = format!("{name}_{count}");
            if taken.insert(numbered.clone()) {
                return numbered;
            }
        }
    };
    names.into_iter().map(distinct).collect()
}

/// None if the file has no row at all. `known` is that of another file of the table.
pub(super) fn header(file: &CsvFile, known: Option<&Header>) -> Result<Option<Header>> {
    let mut records = file.records(file.titles)?;
    if !records.advance()? {
        return Ok(None);
    }
    let first = records.record.clone();
    let offset = records.offset();
    let mut below = Vec::new();
    while below.len() < PREVIEW && records.advance()? {
        below.push(records.record.clone());
    }
    // Empty cells at its end are columns only if rows have values there.
    let width = below.iter().map(filled).fold(filled(&first), usize::max).min(first.len());
    // A header may come again where files were joined.
    below.retain(|row| *row != first);
    let column = |at: usize| Column {
        first: first[at].trim(),
        below: below.iter().filter_map(|row| row.get(at)).map(str::trim).collect(),
    };
    let columns = (0..width).map(column).collect_vec();
    let numbered = |at: usize| format!("column{}", at + 1);
    let name = |(at, column): (usize, &Column)| {
        if column.first.is_empty() { numbered(at) } else { column.first.to_lowercase() }
    };
    let names = told_apart(columns.iter().enumerate().map(name).collect());
    let verdict = match known {
        Some(known) if !known.is_in_file => Some(false),
        Some(known) if known.names == names => Some(true),
        _ => has_header(&columns),
    };
    match verdict {
        Some(true) => Ok(Some(Header { names, is_in_file: true })),
        Some(false) if file.titles == 0 => {
            Ok(Some(Header { names: (0..first.len()).map(numbered).collect(), is_in_file: false }))
        }
        _ if file.titles > 0 => Err(file.error_at(
            offset,
            format!(" has {} cells and seems to be data, but there is no header of as many above it", first.len()),
        )),
        _ => Err(file.error_at(
            offset,
            " may be a header or data: if there is no header, add one; if it is one, start its names with letters",
        )),
    }
}

/// Whether some files have a header, if any has a row. It must be the same in all.
pub fn common_header(paths: impl Iterator<Item = PathBuf>) -> Result<Option<bool>> {
    let mut first: Option<Header> = None;
    for path in paths {
        let file = CsvFile::open(Version::of(path)?, Some(b','))?;
        let Some(own) = header(&file, first.as_ref())? else { continue };
        if first.as_ref().is_some_and(|first| first.names != own.names) {
            return Err(file.version.error("its header differs from that of the files before it"));
        }
        first = Some(own);
    }
    Ok(first.map(|header| header.is_in_file))
}
