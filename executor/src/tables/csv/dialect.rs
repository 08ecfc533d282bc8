//! Finds a CSV file's separator, and the title rows above its header.

use csv::{ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The rows looked at.
const PREVIEW: usize = 200;

pub(super) fn reader(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<StringRecord>> + '_ {
    reader(separator)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
        .filter_ok(|record| filled(record) > 0)
}

/// The number of cells up to the last that is not empty.
pub(super) fn filled(record: &StringRecord) -> usize {
    record
        .iter()
        .rev()
        .position(|cell| !cell.trim().is_empty())
        .map_or(0, |empty| record.len() - empty)
}

/// The separator that most rows agree with, and the number of title rows above the header.
pub(super) fn dialect(text: &str, given: Option<u8>) -> (u8, usize) {
    let trial = |separator| {
        let rows = records(text, separator).take(PREVIEW).flatten().collect_vec();
        let (width, agreeing) = rows
            .iter()
            .counts_by(StringRecord::len)
            .into_iter()
            .max_by_key(|&(width, count)| (count, width))?;
        let widest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
        let is_title = |row: &&StringRecord| {
            row.len() != width && filled(row) < widest || filled(row) == 1 && widest > 1
        };
        (width > 1)
            .then(|| ((agreeing, width), separator, rows.iter().take_while(is_title).count()))
    };
    let single = records(text, 0).take(PREVIEW).count();
    let best = given
        .as_ref()
        .map_or(&SEPARATORS[..], std::slice::from_ref)
        .iter()
        .copied()
        .rev()
        .filter_map(trial)
        .filter(|((agreeing, _), _, titles)| {
            agreeing * 2 > single.saturating_sub(*titles) && *titles < *agreeing * 4
        });
    best.max_by_key(|(score, ..)| *score)
        .map_or((given.unwrap_or(b','), 0), |(_, separator, titles)| (separator, titles))
}
