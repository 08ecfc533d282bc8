//! Finds a CSV file's separator, and the title rows above its header.

use csv::{ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The rows looked at.
pub(super) const PREVIEW: usize = 200;

pub(super) fn reader(separator: u8, quoted: bool) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).quoting(quoted).has_headers(false).flexible(true);
    builder
}

fn records(
    text: &str,
    separator: u8,
    quoted: bool,
) -> impl Iterator<Item = csv::Result<StringRecord>> + '_ {
    reader(separator, quoted)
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

/// Whether a short row may be the header of the wider rows directly below it, which skipping it as a
/// title would cost the first of. `text` has both it and `next`.
fn may_be_header(short: &StringRecord, next: &StringRecord, text: &str) -> bool {
    let numbers = next.iter().filter(|cell| cell.parse::<f64>().is_ok()).count();
    let adjacent = !text.trim().replace('\r', "").contains("\n\n");
    adjacent
        && filled(short) + 1 == next.len()
        && match filled(short) {
            // One column of decimals with commas, or of names such as `Lee, K`.
            1 => {
                numbers == 2
                    || text.contains(", ")
                        && !short[0].contains(' ')
                        && next.iter().all(|cell| cell.starts_with(char::is_uppercase))
            }
            // Each row starts with a number that has no column name.
            _ => next[0].parse::<u64>().is_ok(),
        }
}

/// The separator that most rows agree with, and the number of title rows above the header.
pub(super) fn dialect(text: &str, given: Option<u8>, quoted: bool) -> (u8, usize) {
    let trial = |separator| {
        let rows = records(text, separator, quoted).take(PREVIEW).flatten().collect_vec();
        let (width, agreeing) = rows
            .iter()
            .counts_by(StringRecord::len)
            .into_iter()
            .max_by_key(|&(width, count)| (count, width))?;
        let widest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
        let is_title = |row: &&StringRecord| {
            row.len() != width && filled(row) < widest || filled(row) == 1 && widest > 1
        };
        let mut titles = rows.iter().take_while(is_title).count();
        let start = |at: usize| rows.get(at)?.position().map(|it| it.byte() as usize);
        if let Some([short, next, ..]) = titles.checked_sub(1).and_then(|last| rows.get(last..))
            && let Some(both) =
                text.get(start(titles - 1)?..start(titles + 1).unwrap_or(text.len()))
        {
            titles -= usize::from(short.len() < width && may_be_header(short, next, both));
        }
        (width > 1).then_some(((agreeing, width), separator, titles))
    };
    let single = records(text, 0, quoted).take(PREVIEW).count();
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
