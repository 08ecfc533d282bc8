//! The look-ups of `library/dates.rules`.

use chrono::{Datelike, Months, NaiveDate};

use crate::{CalendarDate, Cx};

pub(crate) fn date_at(days: i64) -> Option<NaiveDate> {
    NaiveDate::from_epoch_days(days.try_into().ok()?)
}

pub(crate) fn days_of(_: &Cx, year: i64, month: i64, day: i64) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(
        year.try_into().ok()?,
        month.try_into().ok()?,
        day.try_into().ok()?,
    );
    Some(date?.to_epoch_days().into())
}

pub(crate) fn calendar_date(_: &Cx, days: i64) -> Option<CalendarDate> {
    let date = date_at(days)?;
    Some(CalendarDate {
        year: date.year().into(),
        month: date.month().into(),
        day: date.day().into(),
    })
}

pub(crate) fn add_months(_: &Cx, days: i64, months: i64) -> Option<i64> {
    let distance = Months::new(months.unsigned_abs().try_into().ok()?);
    let date = date_at(days)?;
    let moved = if months < 0 {
        date.checked_sub_months(distance)
    } else {
        date.checked_add_months(distance)
    };
    Some(moved?.to_epoch_days().into())
}
