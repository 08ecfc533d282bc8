//! PostgreSQL's patterns for `to_char`, such as `YYYY-MM-DD` and `FM9,990.00`.

use std::fmt::Write;
use std::sync::Arc;

use chrono::{Datelike, Timelike};
use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::time::{Local, local_times, offset_text};
use super::{Kernel, Types};

fn time_types(given: &[DataType]) -> Types {
    let [time @ DataType::Timestamp(..), _] = given else { return None };
    Some((vec![time.clone(), DataType::Utf8View], DataType::Utf8View))
}

pub(super) const KERNELS: [Kernel; 2] = [
    Kernel::new("time_to_char(time, pattern)", "", time_types, times),
    Kernel::new(
        "number_to_char(digits, pattern)",
        "",
        |given| {
            super::exactly(given, &[DataType::Utf8View, DataType::Utf8View], DataType::Utf8View)
        },
        numbers,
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

fn prefix<'p>(text: &'p str, wanted: &str) -> Option<&'p str> {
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

fn ordinal_suffix(digits: &str) -> &'static str {
    match digits.parse::<u64>().map(|number| (number % 100 / 10, number % 10)) {
        Err(_) => "",
        Ok((tens, 1)) if tens != 1 => "st",
        Ok((tens, 2)) if tens != 1 => "nd",
        Ok((tens, 3)) if tens != 1 => "rd",
        Ok(_) => "th",
    }
}

/// The text in capitals if the model is, in small letters if the model starts with one, or else as it is.
fn cased(text: &str, model: &str) -> String {
    match model.chars().filter(char::is_ascii_lowercase).count() {
        0 => text.to_uppercase(),
        _ if model.starts_with(char::is_lowercase) => text.to_lowercase(),
        _ => text.to_owned(),
    }
}

fn time_text(pieces: &[Piece], time: Local) -> String {
    let mut result = String::new();
    for piece in pieces {
        match *piece {
            Piece::Text(text) => result += text,
            Piece::Field { name, strftime, written, unpadded, ordinal } => {
                let text = cased(&field_text(name, strftime, time), written);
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
    result
}

fn times(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut last = ("", Vec::new());
    let rows = local_times(&args[0])?.into_iter().zip(args[1].as_string_view());
    let texts = rows.map(|(time, pattern)| {
        if last.0 != pattern? {
            last = (pattern?, pieces(pattern?));
        }
        Some(time_text(&last.1, time?))
    });
    Ok(Arc::new(texts.collect::<StringViewArray>()))
}

/// The digits before and after the point, with a half rounded up to this many of the latter.
fn rounded(unsigned: &str, places: usize) -> (Vec<u8>, Vec<u8>) {
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let kept = fraction.bytes().chain(std::iter::repeat(b'0')).take(places);
    let mut digits: Vec<u8> = [b'0'].into_iter().chain(whole.bytes()).chain(kept).collect();
    if fraction.as_bytes().get(places).is_some_and(|next| *next >= b'5') {
        let nines = digits.iter().rev().take_while(|digit| **digit == b'9').count();
        let raised = digits.len() - nines - 1;
        digits[raised] += 1;
        digits[raised + 1..].fill(b'0');
    }
    let fraction = digits.split_off(digits.len() - places);
    (digits.into_iter().skip_while(|digit| *digit == b'0').collect(), fraction)
}

/// `9` is a digit, `0` one that shows as a leading or last zero, `,` or `G` a separator, `.` or `D`
/// the point and `S` the sign. `FM` leaves out the padding.
fn number_text(number: &str, pattern: &str) -> Result<String> {
    let unpadded = prefix(pattern, "FM").is_some();
    let pattern =
        pattern[if unpadded { 2 } else { 0 }..].to_uppercase().replace('G', ",").replace('D', ".");
    if pattern.contains(|c: char| c.is_ascii_alphabetic() && c != 'S') {
        return exec_err!(
            "`to_char` of a number takes FM, 9, 0, S, G, D and marks, not '{pattern}'"
        );
    }
    let is_digit = |c: char| c == '9' || c == '0';
    let (before, after) = pattern.split_at(pattern.find('.').unwrap_or(pattern.len()));
    let (whole, fraction) =
        rounded(number.trim_start_matches('-'), after.matches(is_digit).count());
    let is_negative =
        number.starts_with('-') && whole.iter().chain(&fraction).any(|digit| *digit != b'0');
    let places = before.matches(is_digit).count();
    if whole.len() > places {
        return Ok(format!(
            "{}{}",
            if unpadded { "" } else { " " },
            pattern.replace(is_digit, "#")
        ));
    }
    let least = before
        .find('0')
        .map_or(usize::from(fraction.is_empty()), |at| before[at..].matches(is_digit).count());
    let shown = format!("{:0>least$}", String::from_utf8_lossy(&whole));
    let sign = if is_negative {
        "-"
    } else if pattern.contains('S') {
        "+"
    } else if unpadded {
        ""
    } else {
        " "
    };
    // The sign goes directly before the first digit, unless the pattern ends with it.
    let mut leading_sign = (!pattern.ends_with('S')).then_some(sign);
    let mut blanks = places.saturating_sub(shown.len());
    let mut digits = shown.chars().chain(fraction.iter().map(|digit| char::from(*digit)));
    let mut result = String::new();
    let mut has_begun = false;
    for mark in pattern.chars().filter(|mark| *mark != 'S') {
        if is_digit(mark) && blanks > 0 || mark == ',' && !has_begun {
            blanks -= usize::from(mark != ',');
            result.extend((!unpadded).then_some(' '));
        } else if is_digit(mark) || mark == '.' {
            has_begun = true;
            result.extend(leading_sign.take());
            result.extend(if mark == '.' { Some(mark) } else { digits.next() });
        } else {
            result.push(mark);
        }
    }
    let optional = after.chars().rev().take_while(|mark| *mark == '9').count();
    for _ in 0..if unpadded { optional } else { 0 } {
        result.truncate(result.strip_suffix('0').unwrap_or(&result).len());
    }
    Ok(if pattern.ends_with('S') { result + sign } else { result })
}

fn numbers(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let rows = args[0].as_string_view().iter().zip(args[1].as_string_view());
    let texts = rows.map(|(number, pattern)| {
        number.zip(pattern).map(|(number, pattern)| number_text(number, pattern)).transpose()
    });
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}
