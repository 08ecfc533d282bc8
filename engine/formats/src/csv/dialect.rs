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

fn has_digit(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit())
}

/// Whether a row is a header by the look of it: only words, over some column of only numbers or dates.
fn heads(row: &StringRecord, below: &[StringRecord]) -> bool {
    let is_value =
        |cell: &str| cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
    let has_values = |at| below.iter().all(|row| row.get(at).is_some_and(is_value));
    !below.is_empty()
        && row.iter().all(|cell| !cell.is_empty() && !is_value(cell))
        && (0..row.len()).any(has_values)
}

/// The number of rows above the header, if most rows have this many cells.
fn titles(rows: &[StringRecord], width: usize, text: &str) -> Option<usize> {
    let widest = rows.iter().filter(|row| row.len() == width).map(filled).max()?;
    let is_title = |row: &&StringRecord| {
        row.len() != width && filled(row) < widest || filled(row) == 1 && widest > 1
    };
    let titles = rows.iter().take_while(is_title).count();
    // A comment or a note may be as wide as a header, so only a clear header below it shows that it is none.
    let is_note = |row: &&StringRecord| row[0].starts_with('#') || filled(row) < widest;
    let notes = rows.iter().take_while(is_note).count();
    if let Some([header, below @ ..]) = rows.get(notes..)
        && notes > titles
        && header.len() == width
        && heads(header, below)
    {
        return Some(notes);
    }
    let Some([short, next, ..]) = titles.checked_sub(1).and_then(|last| rows.get(last..)) else {
        return Some(titles);
    };
    let start = |at: usize| rows.get(at)?.position().map(|it| it.byte() as usize);
    let both = text.get(start(titles - 1)?..start(titles + 1).unwrap_or(text.len()));
    let is_header =
        short.len() < width && both.is_some_and(|both| may_be_header(short, next, both));
    Some(titles - usize::from(is_header))
}

/// Whether some rows are a name, and under it lists with the separator between their items.
fn is_one_column(rows: &[StringRecord]) -> bool {
    let [name, first, rest @ ..] = rows else { return false };
    let is_name =
        name.len() == 1 && name[0].starts_with(char::is_lowercase) && !name[0].contains(' ');
    is_name && !heads(first, rest) && !name[0].contains('.')
}

/// How well a separator suits a file. An earlier field counts for more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// The rows that have the most usual number of cells.
    agreeing: usize,
    /// Text has commas far more often than tabs.
    is_tab: bool,
    /// The cells that are numbers, with a point or a comma.
    numbers: usize,
    is_not_comma: bool,
    width: usize,
}

/// The separator that most rows agree with, and the number of title rows above the header.
pub(super) fn dialect(text: &str, given: Option<u8>, quoted: bool) -> (u8, usize) {
    let trial = |separator| {
        let rows = records(text, separator, quoted).take(PREVIEW).flatten().collect_vec();
        let widths = rows.iter().counts_by(StringRecord::len).into_iter();
        let (width, agreeing) = widths.max_by_key(|&(width, count)| (count, width))?;
        if width == 1 || given.is_none() && separator != b',' && is_one_column(&rows) {
            return None;
        }
        let is_number =
            |cell: &&str| has_digit(cell) && cell.replace(',', ".").parse::<f64>().is_ok();
        let numbers = rows.iter().flatten().filter(is_number).count();
        let fit = Fit {
            agreeing,
            is_tab: separator == b'\t',
            numbers,
            is_not_comma: separator != b',',
            width,
        };
        Some((fit, separator, titles(&rows, width, text)?))
    };
    let single = records(text, 0, quoted).take(PREVIEW).count();
    let best = given
        .as_ref()
        .map_or(&SEPARATORS[..], std::slice::from_ref)
        .iter()
        .copied()
        .rev()
        .filter_map(trial)
        .filter(|(Fit { agreeing, .. }, _, titles)| {
            agreeing * 2 > single.saturating_sub(*titles) && *titles < *agreeing * 4
        });
    best.max_by(|a, b| a.0.cmp(&b.0))
        .map_or((given.unwrap_or(b','), 0), |(_, separator, titles)| (separator, titles))
}
