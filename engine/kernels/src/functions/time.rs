//! Timestamps: their text, and the time between two in the calendar's terms.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{
    DateTime, Datelike, Days, NaiveDate, NaiveDateTime, Offset, TimeZone, Timelike, Weekday,
};
use datafusion::arrow::array::timezone::Tz;
use datafusion::arrow::array::{
    ArrayRef, AsArray, IntervalMonthDayNanoArray, StringViewArray, TimestampMicrosecondArray,
    new_null_array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, TimeUnit};
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use itertools::izip;

use super::interval::{DAY, INTERVAL, fraction};
use super::{Kernel, exactly};
use crate::batch::nanoseconds_in;

/// The type of SQL's TIMESTAMP.
pub const MICROSECONDS: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub(super) const KERNELS: [Kernel; 7] = [
    Kernel::new(
        "standard_date(text)",
        "",
        |given| exactly(given, &[DataType::Utf8View], DataType::Utf8View),
        standard_dates,
    )
    .total(),
    Kernel::new(
        "standard_time(text, keeps_zone)",
        "",
        |given| exactly(given, &[DataType::Utf8View, DataType::Boolean], DataType::Utf8View),
        standard_texts,
    )
    .total(),
    Kernel::new(
        "instant_in(time, zone)",
        "",
        |given| {
            let [DataType::Timestamp(unit, None), _] = given else { return None };
            let instant = DataType::Timestamp(*unit, Some("+00:00".into()));
            Some((vec![given[0].clone(), DataType::Utf8View], instant))
        },
        instants,
    ),
    // DataFusion's `to_char` gives a constant time the pattern of the first row in every row.
    Kernel::new(
        "in_each_row(x, column)",
        "",
        |given| Some((given.to_vec(), given.first()?.clone())),
        |args, _| Ok(args[0].clone()),
    )
    .total()
    .lenient(),
    Kernel::new(
        "age(later, earlier)",
        "",
        |given| exactly(given, &[MICROSECONDS, MICROSECONDS], INTERVAL),
        ages,
    ),
    Kernel::new(
        "timestamp_text(time)",
        "",
        |given| {
            matches!(given, [DataType::Timestamp(..)]).then(|| (given.to_vec(), DataType::Utf8View))
        },
        texts,
    ),
    Kernel::new(
        "parse_time(text, format, fails)",
        "",
        |given| {
            exactly(
                given,
                &[DataType::Utf8View, DataType::Utf8View, DataType::Boolean],
                MICROSECONDS,
            )
        },
        parsed,
    ),
];

/// A time on the wall clock of its zone.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub time: NaiveDateTime,
    /// The seconds by which that is ahead of UTC, if it has a zone.
    pub offset: Option<i32>,
}

pub(super) fn local_times(times: &ArrayRef) -> Result<Vec<Option<Local>>> {
    let DataType::Timestamp(unit, zone) = times.data_type() else {
        return internal_err!("not timestamps");
    };
    let zone = zone.as_deref().map(str::parse::<Tz>).transpose()?;
    let tick = nanoseconds_in(*unit);
    let per_second = nanoseconds_in(TimeUnit::Second) / tick;
    let local = |ticks: i64| {
        let utc = DateTime::from_timestamp(
            ticks.div_euclid(per_second),
            (ticks.rem_euclid(per_second) * tick) as u32,
        )?
        .naive_utc();
        let offset = zone.map(|zone| zone.offset_from_utc_datetime(&utc).fix());
        let time = offset.map_or(Some(utc), |offset| utc.checked_add_offset(offset))?;
        Some(Local { time, offset: offset.map(|it| it.local_minus_utc()) })
    };
    let checked = |ticks| {
        local(ticks).ok_or_else(|| exec_datafusion_err!("a timestamp is beyond the calendar"))
    };
    cast(times, &DataType::Int64)?
        .as_primitive::<Int64Type>()
        .iter()
        .map(|ticks| ticks.map(checked).transpose())
        .collect()
}

/// An offset from UTC as `+01` or `-03:30`.
pub(super) fn offset_text(seconds: i32) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    let minutes = seconds.abs() / 60;
    format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60).trim_end_matches(":00").to_owned()
}

fn texts(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let text = |Local { time, offset }| {
        let offset = offset.map(offset_text).unwrap_or_default();
        format!(
            "{} {:02}:{:02}:{:02}{}{offset}",
            time.date(),
            time.hour(),
            time.minute(),
            time.second(),
            fraction(time.nanosecond().into())
        )
    };
    Ok(Arc::new(
        local_times(&args[0])?.into_iter().map(|it| it.map(text)).collect::<StringViewArray>(),
    ))
}

/// Whether text starts as an ISO date does.
pub fn is_iso_date(text: &str) -> bool {
    text.as_bytes().get("2000".len()) == Some(&b'-')
        && text.starts_with(|c: char| c.is_ascii_digit())
}

/// The text in ISO's form, if it starts with a date in another that has only one reading.
fn in_iso_form(text: &str) -> Option<String> {
    const FORMS: [&str; 6] =
        ["%Y/%m/%d", "%Y.%m.%d", "%B %d, %Y", "%B %d %Y", "%d %B %Y", "%d-%B-%Y"];
    /// A year of fewer digits may be a day.
    const FIRST_YEAR: i32 = 1000;
    if is_iso_date(text) {
        return None;
    }
    let mut readings =
        FORMS.iter().filter_map(|form| NaiveDate::parse_and_remainder(text.trim(), form).ok());
    readings.find(|(date, _)| date.year() >= FIRST_YEAR).map(|(date, rest)| format!("{date}{rest}"))
}

fn standard_dates(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let texts = args[0].as_string_view();
    if texts.iter().flatten().all(is_iso_date) {
        return Ok(args[0].clone());
    }
    let standard = texts
        .iter()
        .map(|text| text.map(|text| in_iso_form(text).map_or(Cow::from(text), Cow::from)));
    Ok(Arc::new(standard.collect::<StringViewArray>()))
}

/// The text of a timestamp as Arrow reads it: with seconds, and with its zone only if that counts.
fn standard_text(text: &str, keeps_zone: bool) -> Cow<'_, str> {
    const DATE: usize = "2000-01-01 ".len();
    const MINUTES: usize = "00:00".len();
    if let Some(iso) = in_iso_form(text) {
        return standard_text(&iso, keeps_zone).into_owned().into();
    }
    let text = text.trim();
    let Some(rest) = text.get(DATE..).filter(|rest| rest.find(':') == Some(2)) else {
        return text.into();
    };
    let is_of_time = |c: char| c.is_ascii_digit() || c == ':' || c == '.';
    let time = rest.find(|c| !is_of_time(c)).unwrap_or(rest.len());
    let (local, zone) = text.split_at(DATE + time);
    // What is no zone stays, and is an error.
    let is_dropped = !keeps_zone && (zone == "Z" || zone.trim().parse::<Tz>().is_ok());
    let zone = if is_dropped { "" } else { zone };
    if time == MINUTES {
        return format!("{local}:00{zone}").into();
    }
    text[..local.len() + zone.len()].into()
}

fn standard_texts(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let rows = args[0].as_string_view().iter().zip(args[1].as_boolean());
    let texts = rows.map(|(text, keeps_zone)| Some(standard_text(text?, keeps_zone?)));
    Ok(Arc::new(texts.collect::<StringViewArray>()))
}

/// As in PostgreSQL, an hour that the clocks repeat is the later one, and one that they skip has
/// the offset from before the change.
fn offset_at(zone: Tz, time: NaiveDateTime) -> Option<i32> {
    let before = || Some(zone.offset_from_utc_datetime(&time.checked_sub_days(Days::new(1))?));
    Some(zone.offset_from_local_datetime(&time).latest().or_else(before)?.fix().local_minus_utc())
}

fn instants(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let DataType::Timestamp(unit, _) = result else { return internal_err!("not timestamps") };
    let per_second = nanoseconds_in(TimeUnit::Second) / nanoseconds_in(*unit);
    // The zone is a constant.
    let Some(zone) = args[1].as_string_view().iter().flatten().next() else {
        return Ok(new_null_array(result, args[0].len()));
    };
    let zone: Tz = zone.parse()?;
    let instant = |ticks: i64| {
        let time = DateTime::from_timestamp(ticks.div_euclid(per_second), 0)?.naive_utc();
        ticks.checked_sub(i64::from(offset_at(zone, time)?) * per_second)
    };
    let ticks = cast(&args[0], &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|ticks| {
        instant(ticks).ok_or_else(|| exec_datafusion_err!("a timestamp is beyond the calendar"))
    })?;
    Ok(cast(&ticks, result)?)
}

/// Subtracts field by field. Days are borrowed from the earlier time's month, as in PostgreSQL.
fn age(later: NaiveDateTime, earlier: NaiveDateTime) -> IntervalMonthDayNano {
    if later < earlier {
        return age(earlier, later).wrapping_neg();
    }
    let time = (later.time() - earlier.time()).num_nanoseconds().unwrap_or(0);
    let days = later.day() as i32 - earlier.day() as i32 - i32::from(time < 0);
    let months =
        (later.year() - earlier.year()) * 12 + later.month() as i32 - earlier.month() as i32;
    let borrowed = if days < 0 { earlier.num_days_in_month().into() } else { 0 };
    IntervalMonthDayNano::new(months - i32::from(days < 0), days + borrowed, time.rem_euclid(DAY))
}

fn ages(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let pairs = local_times(&args[0])?.into_iter().zip(local_times(&args[1])?);
    Ok(Arc::new(
        pairs
            .map(|(later, earlier)| Some(age(later?.time, earlier?.time)))
            .collect::<IntervalMonthDayNanoArray>(),
    ))
}

/// What a format leaves out is the start of its period. A time with an offset is given in UTC.
fn parse(text: &str, format: &str) -> Option<i64> {
    let mut fields = Parsed::new();
    chrono::format::parse(
        &mut fields,
        text.trim(),
        StrftimeItems::new(&format.replace(".%f", "%.f")),
    )
    .ok()?;
    if fields.timestamp().is_none() {
        // Setting a field that the text has given fails, and leaves it as it is.
        if fields.isoweek().is_some() {
            _ = fields.set_weekday(Weekday::Mon);
        }
        if fields.to_naive_date().is_err() {
            if fields.year().is_none() && fields.year_mod_100().is_none() {
                _ = fields.set_year(1900);
            }
            _ = fields.set_month(1);
            _ = fields.set_day(1);
        }
        _ = if fields.hour_mod_12().is_none() {
            fields.set_hour(0)
        } else {
            fields.set_ampm(false)
        };
        _ = fields.set_minute(0);
    }
    let offset = fields.offset().unwrap_or(0);
    let local = fields.to_naive_datetime_with_offset(offset).ok()?;
    Some(local.and_utc().timestamp_micros() - i64::from(offset) * 1_000_000)
}

fn parsed(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let rows = izip!(args[0].as_string_view(), args[1].as_string_view(), args[2].as_boolean());
    let time = |(text, format, fails): (Option<&str>, Option<&str>, Option<bool>)| {
        let Some((text, format)) = text.zip(format) else { return Ok(None) };
        match parse(text, format) {
            None if fails == Some(true) => {
                Err(exec_datafusion_err!("'{text}' is not a valid time of the format '{format}'"))
            }
            time => Ok(time),
        }
    };
    Ok(Arc::new(rows.map(time).collect::<Result<TimestampMicrosecondArray>>()?))
}
