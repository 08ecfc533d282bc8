//! Intervals: their length, their products and their text, as PostgreSQL has them.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, Decimal128Array, IntervalMonthDayNanoArray, StringViewArray,
};
use datafusion::arrow::compute::kernels::cast_utils::{
    self, IntervalParseConfig, parse_interval_month_day_nano_config,
};
use datafusion::arrow::compute::{cast, try_binary};
use datafusion::arrow::datatypes::{
    DataType, Float64Type, Int64Type, IntervalMonthDayNano as Interval, IntervalMonthDayNanoType,
    IntervalUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;
use itertools::Itertools;

use super::{Kernel, Types, exactly};
use crate::batch::nanoseconds_in;

/// The type of SQL's INTERVAL.
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const SECOND: i64 = 1_000_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;
/// What a month counts as where it has no place in the calendar.
const DAYS_IN_A_MONTH: i32 = 30;
/// Holds the nanoseconds of any interval.
const LENGTH: DataType = DataType::Decimal128(38, 0);

fn of_interval(given: &[DataType]) -> Types {
    exactly(given, &[INTERVAL], INTERVAL)
}

fn by_number(given: &[DataType]) -> Types {
    exactly(given, &[INTERVAL, DataType::Float64], INTERVAL)
}

pub(super) const KERNELS: [Kernel; 9] = [
    Kernel::new(
        "justify_hours(interval)",
        "The interval with each 24 hours as a day.",
        of_interval,
        |args, _| each(args, justify_hours),
    ),
    Kernel::new(
        "justify_days(interval)",
        "The interval with each 30 days as a month.",
        of_interval,
        |args, _| each(args, justify_days),
    ),
    Kernel::new(
        "justify_interval(interval)",
        "The interval with whole days as days, and each 30 of those as a month.",
        of_interval,
        |args, _| {
            each(args, |it| {
                justify_days(justify_hours(Interval::new(
                    0,
                    it.days.checked_add(it.months.checked_mul(DAYS_IN_A_MONTH)?)?,
                    it.nanoseconds,
                ))?)
            })
        },
    ),
    Kernel::new(
        "interval_length(interval)",
        "",
        |given| exactly(given, &[INTERVAL], LENGTH),
        lengths,
    )
    .total(),
    Kernel::new("interval_times(interval, factor)", "", by_number, |args, _| {
        scaled(args, |part, factor| part * factor)
    }),
    Kernel::new("interval_divided(interval, divisor)", "", by_number, |args, _| {
        scaled(args, |part, divisor| part / divisor)
    }),
    Kernel::new(
        "interval_text(interval)",
        "",
        |given| exactly(given, &[INTERVAL], DataType::Utf8View),
        texts,
    )
    .total(),
    Kernel::new(
        "parse_interval(text)",
        "",
        |given| exactly(given, &[DataType::Utf8View], INTERVAL),
        parsed,
    ),
    Kernel::new(
        "elapsed_interval(duration)",
        "",
        |given| matches!(given, [DataType::Duration(_)]).then(|| (given.to_vec(), INTERVAL)),
        elapsed,
    ),
];

fn out_of_range() -> ArrowError {
    ArrowError::ArithmeticOverflow("the interval is out of range".to_owned())
}

fn each(args: &[ArrayRef], change: impl Fn(Interval) -> Option<Interval>) -> Result<ArrayRef> {
    let intervals = args[0].as_primitive::<IntervalMonthDayNanoType>();
    let changed: IntervalMonthDayNanoArray =
        intervals.try_unary(|it| change(it).ok_or_else(out_of_range))?;
    Ok(Arc::new(changed))
}

/// Whole days and the time that is left, with one sign.
fn days_and_time(months: i32, nanoseconds: i128) -> Option<Interval> {
    let day = i128::from(DAY);
    Some(Interval::new(months, (nanoseconds / day).try_into().ok()?, (nanoseconds % day) as i64))
}

fn justify_hours(it: Interval) -> Option<Interval> {
    days_and_time(it.months, i128::from(it.days) * i128::from(DAY) + i128::from(it.nanoseconds))
}

fn justify_days(it: Interval) -> Option<Interval> {
    let days = it.months.checked_mul(DAYS_IN_A_MONTH)?.checked_add(it.days)?;
    Some(Interval::new(days / DAYS_IN_A_MONTH, days % DAYS_IN_A_MONTH, it.nanoseconds))
}

fn lengths(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let length = |it: Interval| {
        let days = i128::from(it.months) * i128::from(DAYS_IN_A_MONTH) + i128::from(it.days);
        days * i128::from(DAY) + i128::from(it.nanoseconds)
    };
    let lengths: Decimal128Array = args[0].as_primitive::<IntervalMonthDayNanoType>().unary(length);
    Ok(Arc::new(lengths.with_data_type(LENGTH)))
}

fn elapsed(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let tick =
        if let DataType::Duration(unit) = args[0].data_type() { nanoseconds_in(*unit) } else { 1 };
    let interval =
        |ticks| days_and_time(0, i128::from(ticks) * i128::from(tick)).ok_or_else(out_of_range);
    let ticks = cast(&args[0], &DataType::Int64)?;
    let intervals: IntervalMonthDayNanoArray =
        ticks.as_primitive::<Int64Type>().try_unary(interval)?;
    Ok(Arc::new(intervals))
}

/// The fraction of a month becomes days, and that of a day becomes time, in whole microseconds.
fn scaled(args: &[ArrayRef], scale: fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let one = |it: Interval, number: f64| {
        let to_microdays = |days: f64| (days * 1e6).round() / 1e6;
        let months = scale(it.months.into(), number);
        let days = scale(it.days.into(), number)
            + to_microdays(months.fract() * f64::from(DAYS_IN_A_MONTH));
        let microseconds = (scale(it.nanoseconds as f64, number) + days.fract() * DAY as f64) / 1e3;
        let fits = |part: f64, end: f64| part.abs() < end;
        if !fits(months, i32::MAX.into())
            || !fits(days, i32::MAX.into())
            || !fits(microseconds, (i64::MAX / 1000) as f64)
        {
            return Err(if number == 0.0 { ArrowError::DivideByZero } else { out_of_range() });
        }
        Ok(Interval::new(months as i32, days as i32, microseconds.round() as i64 * 1000))
    };
    let intervals = args[0].as_primitive::<IntervalMonthDayNanoType>();
    let result: IntervalMonthDayNanoArray =
        try_binary(intervals, args[1].as_primitive::<Float64Type>(), one)?;
    Ok(Arc::new(result))
}

/// The fraction of a second with its point and without its last zeros, or nothing.
pub(super) fn fraction(nanoseconds: u64) -> String {
    format!(".{nanoseconds:09}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn texts(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let text = |it: Interval| {
        let counts = [(it.months / 12, "year"), (it.months % 12, "mon"), (it.days, "day")];
        let counted =
            |(count, unit)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
        let mut parts =
            counts.into_iter().filter(|(count, _)| *count != 0).map(counted).collect_vec();
        if it.nanoseconds != 0 || parts.is_empty() {
            let sign = if it.nanoseconds < 0 { "-" } else { "" };
            let seconds = (it.nanoseconds / SECOND).unsigned_abs();
            let fraction = fraction((it.nanoseconds % SECOND).unsigned_abs());
            parts.push(format!(
                "{sign}{:02}:{:02}:{:02}{fraction}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ));
        }
        parts.join(" ")
    };
    let intervals = args[0].as_primitive::<IntervalMonthDayNanoType>();
    Ok(Arc::new(intervals.iter().map(|it| it.map(text)).collect::<StringViewArray>()))
}

/// ISO 8601's `P1DT2H` as numbers with units.
fn from_iso(text: &str) -> Option<String> {
    let mut words = String::new();
    let mut is_time = false;
    for next in text.trim().strip_prefix('P')?.chars() {
        match (next, is_time) {
            ('T', false) => is_time = true,
            ('0'..='9' | '.' | '-', _) => words.push(next),
            ('Y', false) => words += " years ",
            ('M', false) => words += " months ",
            ('W', false) => words += " weeks ",
            ('D', false) => words += " days ",
            ('H', true) => words += " hours ",
            ('M', true) => words += " minutes ",
            ('S', true) => words += " seconds ",
            _ => return None,
        }
    }
    Some(words)
}

/// Arrow reads numbers with units. This adds a time such as `01:30:00`, `ago`, a sign that stands
/// apart, and ISO 8601's form.
fn parse(text: &str) -> Result<Interval, ArrowError> {
    let spelled = |word: &str| {
        if !word.contains(':') {
            return word.to_owned();
        }
        let (sign, time) = word.strip_prefix('-').map_or(("", word), |rest| ("-", rest));
        time.splitn(3, ':')
            .zip(["hours", "minutes", "seconds"])
            .map(|(count, unit)| format!("{sign}{count} {unit}"))
            .join(" ")
    };
    let (rest, is_past) =
        text.trim().strip_suffix(" ago").map_or((text, false), |rest| (rest, true));
    let rest = from_iso(rest).unwrap_or_else(|| rest.replace("- ", "-").replace("+ ", ""));
    let config = IntervalParseConfig::new(cast_utils::IntervalUnit::Second);
    let interval = parse_interval_month_day_nano_config(
        &rest.split_whitespace().map(spelled).join(" "),
        config,
    )
    .map_err(|_| ArrowError::ParseError(format!("'{text}' is not an interval")))?;
    if is_past { interval.checked_neg().ok_or_else(out_of_range) } else { Ok(interval) }
}

fn parsed(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let intervals = args[0].as_string_view().iter().map(|text| text.map(parse).transpose());
    Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray, _>>()?))
}
