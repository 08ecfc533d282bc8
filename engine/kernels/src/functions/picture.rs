//! PostgreSQL's patterns for times, such as `YYYY-MM-DD`.

use std::fmt::Write;
use std::sync::Arc;

use chrono::{Datelike, Timelike};
use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType};
use datafusion::common::{Result, exec_err};

use super::time::{Local, local_times, offset_text};
use super::{INTERVAL, Kernel, Types, exactly};

fn time_types(given: &[DataType]) -> Types {
    let [time @ DataType::Timestamp(..), _] = given else { return None };
    Some((vec![time.clone(), DataType::Utf8View], DataType::Utf8View))
}

pub(super) const KERNELS: [Kernel; 2] = [
    Kernel::new("time_to_char(time, pattern)", "", time_types, times),
    Kernel::new(
        "interval_to_char(interval, pattern)",
        "",
        |given| exactly(given, &[INTERVAL, DataType::Utf8View], DataType::Utf8View),
        intervals,
    ),
];

/// Each field, before any that it starts with, and strftime's for it if that has one.
const FIELDS: [(&str, &str); 30] = [
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SSSS", ""),
    ("SS", "%S"),
    ("MS", "%3f"),
    ("US", "%6f"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("YYYY", "%Y"),
    ("YY", "%y"),
    ("IYYY", "%G"),
    ("IW", "%V"),
    ("ID", "%u"),
    ("MONTH", "%B"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("DAY", "%A"),
    ("DY", "%a"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("D", ""),
    ("WW", ""),
    ("W", ""),
    ("Q", ""),
    ("CC", ""),
    ("J", ""),
    ("TZ", ""),
    ("OF", "%#z"),
];
/// Full names are padded to that of September and Wednesday.
const NAME_WIDTH: usize = 9;
/// The Julian day of 31 December of the year 0.
const JULIAN_DAY_ZERO: i32 = 1_721_425;

enum Piece<'p> {
    Text(&'p str),
    Field {
        /// In capitals.
        name: &'static str,
        strftime: &'static str,
        /// Its letter case is that of the result.
        written: &'p str,
        /// Whether FM is before it.
        unpadded: bool,
        /// The TH after it, if any.
        ordinal: Option<&'p str>,
    },
}

pub(super) fn prefix<'p>(text: &'p str, wanted: &str) -> Option<&'p str> {
    text.get(..wanted.len()).filter(|start| start.eq_ignore_ascii_case(wanted))
}

fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(first) = rest.chars().next() {
        let unpadded = prefix(rest, "FM").is_some();
        let after = &rest[if unpadded { 2 } else { 0 }..];
        if let Some((written, (name, strftime))) =
            FIELDS.iter().find_map(|field| Some((prefix(after, field.0)?, *field)))
        {
            let ordinal = prefix(&after[name.len()..], "TH");
            rest = &after[name.len() + ordinal.map_or(0, str::len)..];
            pieces.push(Piece::Field { name, strftime, written, unpadded, ordinal });
        } else if let Some(quoted) = rest.strip_prefix('"') {
            let text;
            (text, rest) = quoted.split_once('"').unwrap_or((quoted, ""));
            pieces.push(Piece::Text(text));
        } else {
            pieces.push(Piece::Text(&rest[..first.len_utf8()]));
            rest = &rest[first.len_utf8()..];
        }
    }
    pieces
}

/// The format that reads what a pattern writes. Otherwise, the field that cannot be read.
pub fn strftime_of(pattern: &str) -> Result<String, &str> {
    let part = |piece| match piece {
        Piece::Text(text) => Ok(text),
        Piece::Field { strftime: "", written, .. }
        | Piece::Field { ordinal: Some(written), .. } => Err(written),
        Piece::Field { strftime, .. } => Ok(strftime),
    };
    pieces(pattern).into_iter().map(part).collect()
}

fn field_text(name: &str, strftime: &str, Local { time, offset }: Local) -> String {
    match name {
        "SSSS" => time.num_seconds_from_midnight().to_string(),
        "D" => time.weekday().number_from_sunday().to_string(),
        "WW" => format!("{:02}", time.ordinal0() / 7 + 1),
        "W" => (time.day0() / 7 + 1).to_string(),
        "Q" => time.quarter().to_string(),
        "CC" => format!("{:02}", (time.year() + 99) / 100),
        "J" => (time.num_days_from_ce() + JULIAN_DAY_ZERO).to_string(),
        "TZ" => offset.map_or(String::new(), |offset| {
            if offset == 0 { "UTC".to_owned() } else { offset_text(offset) }
        }),
        "OF" => offset_text(offset.unwrap_or(0)),
        _ => time.format(strftime).to_string(),
    }
}

/// The hours of an interval may be more than a day's.
fn interval_field(name: &str, interval: IntervalMonthDayNano) -> Result<String> {
    let micros = interval.nanoseconds / 1000;
    let seconds = micros / 1_000_000;
    let (count, width) = match name {
        "YYYY" => (i64::from(interval.months / 12), 4),
        "YY" => (i64::from(interval.months / 12 % 100), 2),
        "MM" => (i64::from(interval.months % 12), 2),
        "DD" => (i64::from(interval.days), 2),
        "HH24" => (seconds / 3600, 2),
        "HH" | "HH12" => ((seconds / 3600 + 11).rem_euclid(12) + 1, 2),
        "MI" => (seconds / 60 % 60, 2),
        "SS" => (seconds % 60, 2),
        "SSSS" => (seconds, 1),
        "MS" => (micros / 1000 % 1000, 3),
        "US" => (micros % 1_000_000, 6),
        _ => return exec_err!("an interval has no field {name}"),
    };
    Ok(format!("{}{:0width$}", if count < 0 { "-" } else { "" }, count.abs()))
}

pub(super) fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.parse::<u64>().map(|number| (number % 100 / 10, number % 10)) {
        Err(_) => "",
        Ok((tens, 1)) if tens != 1 => "st",
        Ok((tens, 2)) if tens != 1 => "nd",
        Ok((tens, 3)) if tens != 1 => "rd",
        Ok(_) => "th",
    }
}

/// The text in capitals if the model is, in small letters if the model starts with one, or else as it is.
pub(super) fn cased(text: &str, model: &str) -> String {
    match model.chars().filter(char::is_ascii_lowercase).count() {
        0 => text.to_uppercase(),
        _ if model.starts_with(char::is_lowercase) => text.to_lowercase(),
        _ => text.to_owned(),
    }
}

/// `field` is given each field's name and strftime's for it.
fn filled(pieces: &[Piece], field: impl Fn(&str, &str) -> Result<String>) -> Result<String> {
    let mut result = String::new();
    for piece in pieces {
        match *piece {
            Piece::Text(text) => result += text,
            Piece::Field { name, strftime, written, unpadded, ordinal } => {
                let text = cased(&field(name, strftime)?, written);
                let zeros = if unpadded {
                    text.len() - text.trim_start_matches('0').len().max(1).min(text.len())
                } else {
                    0
                };
                let width =
                    if !unpadded && matches!(name, "MONTH" | "DAY") { NAME_WIDTH } else { 0 };
                _ = write!(result, "{:width$}", &text[zeros..]);
                result.extend(ordinal.map(|model| cased(ordinal_suffix(&text), model)));
            }
        }
    }
    Ok(result)
}

fn each_row<T: Copy>(
    values: impl IntoIterator<Item = Option<T>>,
    patterns: &ArrayRef,
    field: impl Fn(&str, &str, T) -> Result<String>,
) -> Result<ArrayRef> {
    let mut last = ("", Vec::new());
    let texts = values.into_iter().zip(patterns.as_string_view()).map(|(value, pattern)| {
        let Some((value, pattern)) = value.zip(pattern) else { return Ok(None) };
        if last.0 != pattern {
            last = (pattern, pieces(pattern));
        }
        filled(&last.1, |name, strftime| field(name, strftime, value)).map(Some)
    });
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}

fn times(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    each_row(local_times(&args[0])?, &args[1], |name, strftime, time| {
        Ok(field_text(name, strftime, time))
    })
}

fn intervals(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let intervals = args[0].as_primitive::<IntervalMonthDayNanoType>();
    each_row(intervals, &args[1], |name, _, interval| interval_field(name, interval))
}
