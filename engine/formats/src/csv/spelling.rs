//! The ways in which people write numbers and dates, and which of them a column can still be in.

use std::collections::HashMap;

use chrono::{Datelike, NaiveDate, NaiveTime, Utc};
use datafusion::arrow::array::{Array, ArrayRef, StringViewArray, StringViewBuilder};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType, TimeUnit};

const MISSING: [&str; 5] = ["NA", "N/A", "#N/A", "NULL", "\\N"];
const DATE_FORMATS: [&str; 12] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
];

/// With a year of two digits.
const SHORT_DATE_FORMATS: [&str; 8] = [
    "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d-%b-%y",
];
/// The first year that two digits stand for: in POSIX, and in Excel. A year that they read
/// differently, from 30 to 68, is ambiguous.
const FIRST_YEARS: [i32; 2] = [1969, 1930];
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
const ISO_DATE: Spelling = Spelling::Date(DATE_FORMATS[0], None);
pub(super) const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spelling {
    Boolean,
    /// With this decimal mark.
    Number(char),
    /// With an exponent, or a word such as `inf`.
    Float,
    Timestamp,
    /// A format, and for years of two digits the first that they stand for. A time may follow.
    Date(&'static str, Option<i32>),
    /// Whatever a cast to the column's type takes.
    Plain,
}

/// The spellings that all of a column's cells so far fit.
pub(super) struct Guess {
    pub spellings: Vec<Spelling>,
    /// The column's type, if that is given rather than to be found.
    given: Option<DataType>,
    /// A comma may be its decimal mark.
    comma: bool,
    /// Two spellings that read a cell differently, and that cell.
    differences: Vec<(Spelling, Spelling, String)>,
}

pub(super) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|marker| cell.eq_ignore_ascii_case(marker))
}

/// Whether a cell reads as something other than text.
pub(super) fn is_written_value(cell: &str) -> bool {
    let is_truth = ["true", "false"].iter().any(|truth| cell.eq_ignore_ascii_case(truth));
    let is_typed = || Guess::new(None, b',').narrow(&StringViewArray::from(vec![cell])).is_ok();
    is_truth || cell.contains(|c: char| c.is_ascii_digit()) && is_typed()
}

/// Among text, `NA` may be Namibia; among numbers or dates, it can only be a missing value.
pub(super) fn without_markers(text: &StringViewArray) -> StringViewArray {
    let present = |cell: &&str| !is_missing(cell);
    if text.iter().flatten().all(|cell| present(&cell)) {
        text.clone()
    } else {
        text.iter().map(|cell| cell.filter(present)).collect()
    }
}

/// The values as a type, or the first row that is not of it.
pub fn cast_rows(values: &dyn Array, to: &DataType) -> Result<ArrayRef, usize> {
    let typed = cast(values, to).map_err(|_| 0usize)?;
    match (typed.logical_nulls(), values.logical_nulls()) {
        (Some(after), before) if after.null_count() > values.logical_null_count() => Err((0
            ..values.len())
            .find(|row| {
                after.is_null(*row) && before.as_ref().is_none_or(|before| before.is_valid(*row))
            })
            .unwrap_or(0)),
        _ => Ok(typed),
    }
}

/// The digits of a number with `point` as its decimal mark and perhaps groups of three, in plain form.
fn plain_number(cell: &str, point: char, may_be_code: bool) -> Option<String> {
    let (sign, unsigned) = cell
        .strip_prefix(['-', '\u{2212}'])
        .map_or(("", cell.trim_start_matches('+')), |rest| ("-", rest));
    let (whole, fraction) = unsigned.split_once(point).unwrap_or((unsigned, ""));
    let mut groups =
        whole.split([if point == '.' { ',' } else { '.' }, ' ', '\u{a0}', '\u{202f}', '\'']);
    let lead = groups.next()?;
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let grouped = lead.len() == whole.len()
        || (1..=3).contains(&lead.len())
            && lead != "0"
            && groups.all(|group| group.len() == 3 && digits(group));
    // A leading zero marks a code, such as a postcode.
    let number = grouped
        && digits(lead)
        && digits(fraction)
        && !(may_be_code && lead.len() > 1 && lead.starts_with('0'))
        && lead.len() + fraction.len() > 0;
    number.then(|| {
        format!(
            "{sign}{}{}{fraction}",
            whole.replace(|c: char| !c.is_ascii_digit(), ""),
            if fraction.is_empty() { "" } else { "." }
        )
    })
}

/// Whether `plain_number` would leave the cell as it is.
fn is_plain_number(cell: &str, point: char) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let mut marks = 0;
    let known = |byte: &u8| {
        marks += usize::from(*byte == b'.');
        byte.is_ascii_digit() || *byte == b'.'
    };
    digits.iter().all(known)
        && marks <= usize::from(point == '.')
        && digits.last().is_some_and(u8::is_ascii_digit)
        && !matches!(digits, [b'0', b'0'..=b'9', ..])
}

/// Whether it starts with a date in ISO form.
fn starts_as_iso(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _, ..])
}

/// The cells as they are, if a cast reads them all.
fn already_iso(text: &StringViewArray, given: Option<&DataType>) -> Option<StringViewArray> {
    let cells = || text.iter().flatten();
    let has_times = cells().any(|cell| cell.len() > "YYYY-MM-DD".len());
    let to = if has_times { given.unwrap_or(&TIMESTAMP) } else { &DataType::Date32 };
    let drops_times = has_times && *to == DataType::Date32;
    (!drops_times && cells().all(starts_as_iso) && cast_rows(text, to).is_ok())
        .then(|| text.clone())
}

/// A date and perhaps a time, in ISO form.
fn plain_date(
    cell: &str,
    format: &str,
    first_year: Option<i32>,
    given: Option<&DataType>,
) -> Option<String> {
    let (mut day, rest) =
        NaiveDate::parse_and_remainder(cell, format).ok().filter(|(day, _)| day.year() >= 100)?;
    if let Some(first) = first_year {
        // Three small numbers with points or dashes between, such as `1.2.10`, are rarely a date.
        let length = cell.len() - rest.len();
        if !format.contains('/') && length < "DD.MM.YY".len() {
            return None;
        }
        day = day.with_year(first + (day.year() - first).rem_euclid(100))?;
    }
    if rest.is_empty() {
        return Some(day.to_string());
    }
    let written = rest.strip_prefix([' ', 'T'])?.trim_start();
    let time =
        TIME_FORMATS.iter().find_map(|format| NaiveTime::parse_from_str(written, format).ok());
    match (given, time) {
        // Spreadsheets add midnight to a date.
        (Some(DataType::Date32), time) => (time == Some(NaiveTime::MIN)).then(|| day.to_string()),
        (_, Some(time)) => Some(format!("{day}T{time}")),
        // With a zone, perhaps.
        (_, None) => {
            Some(format!("{day}T{written}")).filter(|it| string_to_datetime(&Utc, it).is_ok())
        }
    }
}

fn respelled<'t>(
    text: &'t StringViewArray,
    mut plain: impl FnMut(&'t str) -> Option<String>,
) -> Result<StringViewArray, usize> {
    let mut cells = StringViewBuilder::with_capacity(text.len());
    for (row, cell) in text.iter().enumerate() {
        cells.append_option(cell.map(|cell| plain(cell).ok_or(row)).transpose()?);
    }
    Ok(cells.finish())
}

impl Spelling {
    /// The cells as a cast reads them, or the first row that is not in this spelling.
    pub fn read(
        self,
        text: &StringViewArray,
        given: Option<&DataType>,
    ) -> Result<StringViewArray, usize> {
        let all = |fits: &dyn Fn(&str) -> bool| {
            text.iter()
                .position(|cell| !cell.is_none_or(fits))
                .map_or_else(|| Ok(text.clone()), Err)
        };
        let whole = given.is_some_and(DataType::is_integer);
        match self {
            Self::Plain => Ok(text.clone()),
            Self::Boolean => {
                all(&|cell| cell.eq_ignore_ascii_case("true") || cell.eq_ignore_ascii_case("false"))
            }
            Self::Timestamp => cast_rows(text, given.unwrap_or(&TIMESTAMP)).map(|_| text.clone()),
            Self::Float => all(&|cell| {
                // A code such as `1234e567` is not infinity.
                cell.parse::<f64>()
                    .is_ok_and(|it| it.is_finite() || !cell.contains(char::is_numeric))
                    && (given.is_some()
                        || cell.contains(char::is_alphabetic)
                        || is_plain_number(cell, '.')
                        || plain_number(cell, '.', true).is_some())
            }),
            Self::Number(point) => {
                all(&|cell| is_plain_number(cell, if whole { ',' } else { point })).or_else(|_| {
                    let zeros = |plain: &str| {
                        plain
                            .split_once('.')
                            .filter(|(_, fraction)| {
                                whole && fraction.bytes().all(|digit| digit == b'0')
                            })
                            .map(|(whole, _)| whole.to_owned())
                    };
                    respelled(text, |cell| {
                        plain_number(cell, point, given.is_none())
                            .map(|plain| zeros(&plain).unwrap_or(plain))
                    })
                })
            }
            Self::Date(format, first_year) => {
                let mut known = HashMap::new();
                match (self == ISO_DATE).then(|| already_iso(text, given)).flatten() {
                    Some(text) => Ok(text),
                    None => respelled(text, |cell| {
                        let plain = || plain_date(cell, format, first_year, given);
                        known.entry(cell).or_insert_with(plain).clone()
                    }),
                }
            }
        }
    }

    fn is_like(self, other: Self) -> bool {
        std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }
}

impl Guess {
    /// The spellings are in the order of preference.
    pub fn new(given: Option<&DataType>, separator: u8) -> Self {
        let numbers = [Spelling::Number('.'), Spelling::Number(',')];
        let short = |format| FIRST_YEARS.map(|first| Spelling::Date(format, Some(first)));
        let full = DATE_FORMATS.map(|format| Spelling::Date(format, None));
        let dates = [&full[..], SHORT_DATE_FORMATS.map(short).as_flattened()].concat();
        let spellings = match given {
            None => [
                &[Spelling::Boolean],
                &numbers[..],
                &[Spelling::Float],
                &dates,
                &[Spelling::Timestamp],
            ]
            .concat(),
            Some(DataType::Date32) => dates,
            Some(DataType::Timestamp(..)) => [&[Spelling::Timestamp], &dates[..]].concat(),
            Some(number) if number.is_integer() => numbers.into(),
            Some(number) if number.is_numeric() => [&numbers[..], &[Spelling::Float]].concat(),
            Some(_) => vec![Spelling::Plain],
        };
        Self { spellings, given: given.cloned(), comma: separator == b';', differences: Vec::new() }
    }

    /// Keeps the spellings that these cells fit, and reads them in the first. If none does, it keeps
    /// them all, and gives the row at which the last one failed.
    pub fn narrow(&mut self, text: &StringViewArray) -> Result<StringViewArray, usize> {
        let marked = |mark| text.iter().flatten().any(|cell| cell.contains(mark));
        if !self.comma && self.spellings.contains(&Spelling::Number(',')) {
            self.comma = marked(',');
            if !self.comma && marked('.') {
                self.spellings.retain(|spelling| *spelling != Spelling::Number(','));
            }
        }
        let mut fits = Vec::<(Spelling, StringViewArray)>::new();
        let mut furthest = 0;
        for &spelling in &self.spellings {
            match fits.first() {
                // Cells that one spelling leaves as they are fit these too.
                Some((first, plain))
                    if plain.views().ptr_eq(text.views())
                        && matches!(
                            (*first, spelling),
                            (Spelling::Number(_), Spelling::Float)
                                | (ISO_DATE, Spelling::Timestamp)
                        ) =>
                {
                    fits.push((spelling, plain.clone()))
                }
                Some((Spelling::Timestamp, plain)) if spelling == ISO_DATE => {
                    fits.push((spelling, plain.clone()))
                }
                _ => match spelling.read(text, self.given.as_ref()) {
                    Ok(plain) => fits.push((spelling, plain)),
                    Err(row) => furthest = furthest.max(row),
                },
            }
        }
        for (at, (one, a)) in fits.iter().enumerate() {
            for (other, b) in fits[..at]
                .iter()
                .filter(|(other, b)| other.is_like(*one) && !a.views().ptr_eq(b.views()))
            {
                let row = a.iter().zip(b).position(|(a, b)| a != b);
                let new = self.differences.iter().all(|known| (known.0, known.1) != (*other, *one));
                self.differences.extend(
                    row.filter(|_| new).map(|row| (*other, *one, text.value(row).to_owned())),
                );
            }
        }
        let first = fits.first().ok_or(furthest)?.1.clone();
        self.spellings = fits.into_iter().map(|(spelling, _)| spelling).collect();
        Ok(first)
    }

    /// Why the column reads in two ways, if it does.
    pub fn doubt(&self) -> Option<String> {
        let first = *self.spellings.first()?;
        let (_, other, cell) =
            self.differences.iter().find(|(a, b, _)| *a == first && self.spellings.contains(b))?;
        Some(match (first, *other) {
            (Spelling::Date(a, _), Spelling::Date(b, _)) if a == b => {
                format!("`{cell}` may be in either century; save the dates as YYYY-MM-DD")
            }
            (_, Spelling::Date(format, _)) if format.starts_with("%y") => {
                format!("`{cell}` may give the year first or last; save the dates as YYYY-MM-DD")
            }
            (Spelling::Date(..), _) => format!(
                "`{cell}` may give the day or the month first; save the dates as YYYY-MM-DD"
            ),
            _ => format!(
                "the mark in `{cell}` may separate thousands or decimals; save the numbers without separators"
            ),
        })
    }
}
