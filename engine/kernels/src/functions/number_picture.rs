//! PostgreSQL's patterns for numbers, such as `FM9,990.00`.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_err};

use super::picture::{cased, ordinal_suffix, prefix};
use super::{Kernel, Types, exactly};

fn of_two_texts(given: &[DataType]) -> Types {
    exactly(given, &[DataType::Utf8View, DataType::Utf8View], DataType::Utf8View)
}

pub(super) const KERNELS: [Kernel; 2] = [
    Kernel::new("number_to_char(digits, pattern)", "", of_two_texts, |args, _| {
        each_row(args, written)
    }),
    Kernel::new("number_digits(text, pattern)", "", of_two_texts, |args, _| each_row(args, read)),
];

#[derive(Clone, Copy, PartialEq)]
enum Mark<'p> {
    /// `9`.
    Digit,
    /// `0`, a digit that also shows as a leading or last zero.
    Zero,
    /// `,` or `G`.
    Separator,
    /// `.` or `D`.
    Point,
    /// `S`.
    Sign,
    /// `MI`, a minus sign in a fixed place.
    Minus,
    /// `PR`, angle brackets around a negative number.
    Brackets,
    /// `TH`, in the letter case of the result.
    Ordinal(&'p str),
    Text(&'p str),
}

impl Mark<'_> {
    fn is_digit(self) -> bool {
        matches!(self, Self::Digit | Self::Zero)
    }
}

const MARKS: [(&str, Mark); 10] = [
    ("9", Mark::Digit),
    ("0", Mark::Zero),
    (",", Mark::Separator),
    ("G", Mark::Separator),
    (".", Mark::Point),
    ("D", Mark::Point),
    ("MI", Mark::Minus),
    ("PR", Mark::Brackets),
    ("S", Mark::Sign),
    // The currency sign of a locale. Weir has no locales, and in PostgreSQL's "C" it is a space.
    ("L", Mark::Text(" ")),
];

struct Picture<'p> {
    marks: Vec<Mark<'p>>,
    /// Whether it has `FM`, which leaves out the padding.
    unpadded: bool,
}

impl<'p> Picture<'p> {
    fn new(pattern: &'p str) -> Result<Self> {
        let mut picture = Self { marks: Vec::new(), unpadded: false };
        let mut rest = pattern;
        while let Some(first) = rest.chars().next() {
            let known = MARKS.iter().find(|(name, _)| prefix(rest, name).is_some());
            let (length, mark) = if let Some((name, mark)) = known {
                (name.len(), Some(*mark))
            } else if let Some(written) = prefix(rest, "TH") {
                (written.len(), Some(Mark::Ordinal(written)))
            } else if let Some(written) = prefix(rest, "FM") {
                picture.unpadded = true;
                (written.len(), None)
            } else if let Some((text, _)) = rest.strip_prefix('"').and_then(|it| it.split_once('"'))
            {
                (text.len() + 2, Some(Mark::Text(text)))
            } else if first.is_ascii_alphabetic() {
                return exec_err!(
                    "the pattern of a number takes FM, 9, 0, S, MI, PR, G, D, L, TH and text in double quotes, not '{pattern}'"
                );
            } else {
                (first.len_utf8(), Some(Mark::Text(&rest[..first.len_utf8()])))
            };
            picture.marks.extend(mark);
            rest = &rest[length..];
        }
        Ok(picture)
    }

    /// The marks before the point, and the others.
    fn halves(&self) -> (&[Mark<'p>], &[Mark<'p>]) {
        let point = self.marks.iter().position(|mark| *mark == Mark::Point);
        self.marks.split_at(point.unwrap_or(self.marks.len()))
    }
}

fn digits_in(marks: &[Mark]) -> usize {
    marks.iter().filter(|mark| mark.is_digit()).count()
}

/// The digits that a pattern has after its point.
pub fn places_of(pattern: &str) -> Result<usize> {
    Ok(digits_in(Picture::new(pattern)?.halves().1))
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

fn written(number: &str, picture: &Picture) -> Result<String> {
    let Picture { marks, unpadded } = picture;
    let (before, after) = picture.halves();
    let (mut whole, mut fraction) = rounded(number.trim_start_matches('-'), digits_in(after));
    let is_negative =
        number.starts_with('-') && whole.iter().chain(&fraction).any(|digit| *digit != b'0');
    let places = digits_in(before);
    if whole.len() > places {
        whole = vec![b'#'; places];
        fraction.fill(b'#');
    }
    let first_zero = before.iter().position(|mark| *mark == Mark::Zero);
    let least = first_zero.map_or(usize::from(fraction.is_empty()), |at| digits_in(&before[at..]));
    let shown = format!("{:0>least$}", String::from_utf8_lossy(&whole));
    let mut blanks = places.saturating_sub(shown.len());
    let is_whole = fraction.is_empty();
    let optional = after.iter().rev().filter(|mark| mark.is_digit());
    for _ in optional.take_while(|mark| *unpadded && **mark == Mark::Digit) {
        fraction.pop_if(|digit| *digit == b'0');
    }

    let space = if *unpadded { "" } else { " " };
    let signed = |negative, positive| if is_negative { negative } else { positive };
    let last_digit = marks.iter().rposition(|mark| mark.is_digit());
    // It goes directly before the first digit.
    let mut leading_sign = match marks.iter().position(|mark| *mark == Mark::Sign) {
        Some(at) => (Some(at) < last_digit).then_some(signed("-", "+")),
        None if marks.contains(&Mark::Minus) => None,
        None if marks.contains(&Mark::Brackets) => Some(signed("<", space)),
        None => Some(signed("-", space)),
    };
    let mut digits = shown.chars().chain(fraction.iter().map(|digit| char::from(*digit)));
    let mut result = String::new();
    let mut has_begun = false;
    for (at, mark) in marks.iter().enumerate() {
        match *mark {
            Mark::Digit | Mark::Zero if blanks > 0 => {
                blanks -= 1;
                result += space;
            }
            Mark::Digit | Mark::Zero | Mark::Point => {
                has_begun = true;
                result.extend(leading_sign.take());
                result.extend(if *mark == Mark::Point { Some('.') } else { digits.next() });
            }
            Mark::Separator => result += if has_begun { "," } else { space },
            Mark::Sign if Some(at) > last_digit => result += signed("-", "+"),
            Mark::Minus => result += signed("-", space),
            Mark::Brackets => result += signed(">", space),
            Mark::Ordinal(model) if is_whole && !is_negative => {
                result += &cased(ordinal_suffix(&shown), model);
            }
            Mark::Sign | Mark::Ordinal(_) => {}
            Mark::Text(text) => result += text,
        }
    }
    Ok(result)
}

/// The plain digits of a number. The pattern bounds how many there are on each side of the point.
fn read(text: &str, picture: &Picture) -> Result<String> {
    let (before, after) = picture.halves();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = |part: &str| part.chars().filter(char::is_ascii_digit).collect::<String>();
    let [whole, mut fraction] = [whole, fraction].map(digits);
    if whole.len() > digits_in(before) || whole.is_empty() && fraction.is_empty() {
        return exec_err!("'{text}' is not a number that fits its pattern");
    }
    fraction.truncate(digits_in(after));
    let sign = if text.contains(['-', '<']) { "-" } else { "" };
    Ok(format!("{sign}0{whole}.{fraction}0"))
}

fn each_row(args: &[ArrayRef], convert: fn(&str, &Picture) -> Result<String>) -> Result<ArrayRef> {
    let mut last = ("", Picture::new("")?);
    let rows = args[0].as_string_view().iter().zip(args[1].as_string_view());
    let texts = rows.map(|(text, pattern)| {
        let Some((text, pattern)) = text.zip(pattern) else { return Ok(None) };
        if last.0 != pattern {
            last = (pattern, Picture::new(pattern)?);
        }
        convert(text, &last.1).map(Some)
    });
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}
