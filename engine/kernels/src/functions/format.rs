//! `format` and `printf`: text with values put in.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use itertools::Itertools;
use regex::{Captures, Regex};

use super::{Kernel, Types};

/// A wider field or more digits than this are a mistake, which would take much memory.
const WIDEST: usize = 10_000;

/// Each value is a whole number, a double or else text.
fn types(given: &[DataType]) -> Types {
    let value = |given: &DataType| match given {
        DataType::UInt64 => DataType::Utf8View,
        whole if whole.is_integer() => DataType::Int64,
        float if float.is_floating() => DataType::Float64,
        _ => DataType::Utf8View,
    };
    let (_, values) = given.split_first()?;
    Some((
        [DataType::Utf8View].into_iter().chain(values.iter().map(value)).collect(),
        DataType::Utf8View,
    ))
}

pub(super) const KERNELS: [Kernel; 2] = [
    Kernel::new("format(text, value, ..)", "Puts values in at `{}`, `{0}` or `{:>8,.2f}`, as DuckDB does. In text with no `{`, puts them in at `%s`, `%I` and `%L`, as PostgreSQL does.",
        types, |args, _| each_row(args, format)).lenient(),
    Kernel::new("printf(text, value, ..)", "Puts values in at `%s`, `%05d`, `%.2f` and the like.", types, |args, _| each_row(args, printf)),
];

#[derive(Clone, Copy)]
enum Value<'v> {
    Whole(i64),
    Float(f64),
    Text(&'v str),
}

/// Gives None for NULL.
type Filler = fn(&str, &[Option<Value>]) -> Result<Option<String>>;

fn each_row(args: &[ArrayRef], fill: Filler) -> Result<ArrayRef> {
    fn value(column: &ArrayRef, row: usize) -> Option<Value<'_>> {
        column.is_valid(row).then(|| match column.data_type() {
            DataType::Int64 => Value::Whole(column.as_primitive::<Int64Type>().value(row)),
            DataType::Float64 => Value::Float(column.as_primitive::<Float64Type>().value(row)),
            _ => Value::Text(column.as_string_view().value(row)),
        })
    }
    let one = |(row, text): (usize, Option<&str>)| {
        text.map_or(Ok(None), |text| {
            fill(text, &args[1..].iter().map(|column| value(column, row)).collect_vec())
        })
    };
    Ok(Arc::new(
        args[0]
            .as_string_view()
            .iter()
            .enumerate()
            .map(one)
            .collect::<Result<StringViewArray>>()?,
    ))
}

/// How one value is written.
#[derive(Default)]
struct Layout {
    fill: Option<char>,
    /// `<`, `>` or `^`.
    align: Option<char>,
    sign: Option<char>,
    pads_with_zeros: bool,
    width: usize,
    groups_thousands: bool,
    precision: Option<usize>,
    /// The letter that says what it is written as.
    conversion: Option<char>,
}

/// The digits before the point, with a comma between each three.
fn with_thousands(number: &str) -> String {
    let (whole, rest) =
        number.split_at(number.find(|c: char| !c.is_ascii_digit()).unwrap_or(number.len()));
    whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",") + rest
}

impl Layout {
    fn plain(&self, value: Value) -> Result<String> {
        let number = || match value {
            Value::Whole(number) => Ok(number as f64),
            Value::Float(number) => Ok(number),
            Value::Text(text) => text
                .parse()
                .map_err(|_| exec_datafusion_err!("'{text}' cannot be formatted as a number")),
        };
        let digits = self.precision.unwrap_or(6);
        Ok(match (self.conversion, value) {
            (Some('f' | 'F'), _) => format!("{:.digits$}", number()?),
            (Some('%'), _) => format!("{:.digits$}%", number()? * 100.0),
            (Some(letter @ ('e' | 'E')), _) => {
                let text = format!("{:.digits$e}", number()?);
                match text
                    .split_once('e')
                    .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
                {
                    Some((digits, power)) => format!("{digits}{letter}{power:+03}"),
                    None => text,
                }
            }
            (Some('x'), Value::Whole(number)) => format!("{number:x}"),
            (Some('X'), Value::Whole(number)) => format!("{number:X}"),
            (Some('o'), Value::Whole(number)) => format!("{number:o}"),
            (Some('b'), Value::Whole(number)) => format!("{number:b}"),
            (None | Some('d' | 'i' | 's' | 'g'), Value::Whole(number)) => number.to_string(),
            (None | Some('s' | 'g'), Value::Float(number)) if self.precision.is_none() => {
                format!("{number:?}")
            }
            (None | Some('g'), Value::Float(number)) => {
                let significant = format!("{number:.*e}", digits.saturating_sub(1));
                significant.parse::<f64>().map_or(significant, |number| number.to_string())
            }
            (None | Some('s'), Value::Text(text)) => {
                text.chars().take(self.precision.unwrap_or(usize::MAX)).collect()
            }
            (Some('d' | 'i'), Value::Text(text)) if text.parse::<i128>().is_ok() => text.to_owned(),
            (letter, _) => {
                return exec_err!("this value cannot be formatted as `{}`", letter.unwrap_or('s'));
            }
        })
    }

    fn write(&self, value: Value) -> Result<String> {
        if self.width.max(self.precision.unwrap_or(0)) > WIDEST {
            return exec_err!("a format's width and precision are limited to {WIDEST}");
        }
        let mut text = self.plain(value)?;
        let is_number = !matches!((value, self.conversion), (Value::Text(_), None | Some('s')));
        if is_number || self.groups_thousands {
            let (sign, digits) =
                text.strip_prefix('-').map_or((self.sign, &*text), |digits| (Some('-'), digits));
            let digits =
                if self.groups_thousands { with_thousands(digits) } else { digits.to_owned() };
            let width =
                if self.pads_with_zeros { self.width.saturating_sub(sign.iter().len()) } else { 0 };
            text = format!("{}{digits:0>width$}", String::from_iter(sign));
        }
        let room = self.width.saturating_sub(text.chars().count());
        let before = match self.align {
            Some('^') => room / 2,
            Some('<') => 0,
            None if !is_number => 0,
            _ => room,
        };
        let padding = |count| self.fill.unwrap_or(' ').to_string().repeat(count);
        Ok(padding(before) + &text + &padding(room - before))
    }
}

/// The text with each match of `places` replaced. `replace` is given the value that it stands for.
fn filled(
    text: &str,
    places: &Regex,
    first_position: usize,
    values: &[Option<Value>],
    replace: impl Fn(&Captures, Option<Value>) -> Result<String>,
) -> Result<Option<String>> {
    let mut result = String::new();
    let mut end = 0;
    let mut next = 0;
    for place in places.captures_iter(text) {
        let whole = place.get_match();
        result += &text[std::mem::replace(&mut end, whole.end())..whole.start()];
        if place.name("doubled").is_some() {
            result += &whole.as_str()[1..];
            continue;
        }
        let at = number(&place, "position")
            .map_or(next, |position| position.wrapping_sub(first_position));
        next = at.wrapping_add(1);
        let value = values
            .get(at)
            .ok_or_else(|| exec_datafusion_err!("the format '{text}' needs more values"))?;
        result += &replace(&place, *value)?;
    }
    Ok(Some(result + &text[end..]))
}

fn number(place: &Captures, group: &str) -> Option<usize> {
    place.name(group).map(|digits| digits.as_str().parse().unwrap_or(usize::MAX))
}

fn letter(place: &Captures, group: &str) -> Option<char> {
    place.name(group)?.as_str().chars().next()
}

fn compiled(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static BRACES: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?<doubled>\{\{|\}\})|\{(?<position>\d+)?(?::(?:(?<fill>.)?(?<align>[<>^]))?(?<sign>[+ ])?(?<zeros>0)?(?<width>\d+)?(?<thousands>,)?(?:\.(?<precision>\d+))?(?<conversion>[^}]+)?)?\}",
    )
});
static PERCENTS: LazyLock<Regex> = LazyLock::new(|| {
    compiled(
        r"(?<doubled>%%)|%(?:(?<position>\d+)\$)?(?<flags>[-+ 0,]*)(?<width>\d+)?(?:\.(?<precision>\d+))?l*(?<conversion>[a-zA-Z])",
    )
});

fn percent_layout(place: &Captures) -> Layout {
    let has = |flag| place["flags"].contains(flag);
    Layout {
        fill: None,
        align: Some(if has('-') { '<' } else { '>' }),
        sign: ['+', ' '].into_iter().find(|sign| has(*sign)),
        pads_with_zeros: has('0') && !has('-'),
        width: number(place, "width").unwrap_or(0),
        groups_thousands: has(','),
        precision: number(place, "precision"),
        conversion: letter(place, "conversion"),
    }
}

fn printf(text: &str, values: &[Option<Value>]) -> Result<Option<String>> {
    if values.iter().any(Option::is_none) {
        return Ok(None);
    }
    filled(text, &PERCENTS, 1, values, |place, value| {
        percent_layout(place).write(value.unwrap_or(Value::Text("")))
    })
}

fn format(text: &str, values: &[Option<Value>]) -> Result<Option<String>> {
    if !BRACES.is_match(text) {
        return filled(text, &PERCENTS, 1, values, as_in_postgresql);
    } else if values.iter().any(Option::is_none) {
        return Ok(None);
    }
    filled(text, &BRACES, 0, values, |place, value| {
        let layout = Layout {
            fill: letter(place, "fill"),
            align: letter(place, "align"),
            sign: letter(place, "sign"),
            pads_with_zeros: place.name("zeros").is_some(),
            width: number(place, "width").unwrap_or(0),
            groups_thousands: place.name("thousands").is_some(),
            precision: number(place, "precision"),
            conversion: letter(place, "conversion"),
        };
        layout.write(value.unwrap_or(Value::Text("")))
    })
}

/// `%s` is a value's text, `%L` that as a string constant and `%I` as a name.
fn as_in_postgresql(place: &Captures, value: Option<Value>) -> Result<String> {
    let layout = percent_layout(place);
    let text = value.map(|value| Layout::default().write(value)).transpose()?;
    let is_plain = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
    };
    let text = match (layout.conversion, text) {
        (Some('s'), text) => text.unwrap_or_default(),
        (Some('L'), text) => {
            text.map_or("NULL".to_owned(), |text| format!("'{}'", text.replace('\'', "''")))
        }
        (Some('I'), Some(name)) if is_plain(&name) => name,
        (Some('I'), Some(name)) => format!("\"{}\"", name.replace('"', "\"\"")),
        _ => {
            return exec_err!(
                "`format` cannot put this value in at `{}`: for numbers, use `printf`",
                &place[0]
            );
        }
    };
    Layout { conversion: None, ..layout }.write(Value::Text(&text))
}
