//! The year, quarter, month or day of dates, by arithmetic alone. Arrow makes a checked date of each.

use std::sync::Arc;

use chrono::NaiveDate;
use datafusion::arrow::array::{ArrayRef, AsArray, Date32Array, Int32Array};
use datafusion::arrow::datatypes::{
    DataType, Date32Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;

use super::function;

const DAYS_IN_400_YEARS: u32 = 146_097;
/// Days are counted from 1 March of a year this many times 400 before 0, so that none is negative.
const ERAS: u32 = 700;
const DAYS_TO_1970: u32 = 719_468 + ERAS * DAYS_IN_400_YEARS;

/// The year, quarter, month and day of a count of days since 1970, by the method of Neri and Schneider.
#[inline(always)]
fn parts(days: i32) -> [i32; 4] {
    let quarters = (days as u32).wrapping_add(DAYS_TO_1970) << 2 | 3;
    let century = quarters / DAYS_IN_400_YEARS;
    let within = (quarters % DAYS_IN_400_YEARS) | 3;
    let year = 100 * century + within / 1461;
    let since_march = within % 1461 / 4;
    let month_and_day = 2141 * since_march + 197_913;
    let next_year = u32::from(since_march >= 306);
    let month = (month_and_day >> 16) - 12 * next_year;
    let day = (month_and_day & 0xffff) / 2141 + 1;
    let year = (year + next_year).wrapping_sub(400 * ERAS);
    [year, month.div_ceil(3), month, day].map(|part| part as i32)
}

/// NULL for a day that is beyond the calendar, as some writers spell infinity.
fn part<const AT: usize>(days: &Date32Array) -> Int32Array {
    let calendar = NaiveDate::MIN.to_epoch_days()..=NaiveDate::MAX.to_epoch_days();
    if days.values().iter().fold(true, |all, day| all & calendar.contains(day)) {
        days.unary(|day| parts(day)[AT])
    } else {
        days.unary_opt(|day| calendar.contains(&day).then(|| parts(day)[AT]))
    }
}

/// None for a type that needs a time zone.
fn days_of(data_type: &DataType) -> Option<fn(&ArrayRef) -> Date32Array> {
    Some(match data_type {
        DataType::Date32 => |days| days.as_primitive::<Date32Type>().clone(),
        DataType::Timestamp(TimeUnit::Microsecond, None) => |times| {
            let times = times.as_primitive::<TimestampMicrosecondType>();
            times.unary(|time| time.div_euclid(86_400_000_000) as i32)
        },
        DataType::Timestamp(TimeUnit::Nanosecond, None) => |times| {
            let times = times.as_primitive::<TimestampNanosecondType>();
            times.unary(|time| time.div_euclid(86_400_000_000_000) as i32)
        },
        _ => return None,
    })
}

/// None for another part, or a type that it does not know.
pub fn date_part(name: &str, time: &PhysicalExprRef, of: &DataType) -> Option<PhysicalExprRef> {
    let part = match name.to_lowercase().as_str() {
        "year" => part::<0>,
        "quarter" => part::<1>,
        "month" => part::<2>,
        "day" => part::<3>,
        _ => return None,
    };
    let days = days_of(of)?;
    Some(function("date_part", vec![time.clone()], DataType::Int32, move |args| {
        Ok(Arc::new(part(&days(&ColumnarValue::values_to_arrays(args)?[0]))))
    }))
}

/// The first day of the period of this many months that a day is in.
fn first_day(days: i32, months: i32) -> Option<i32> {
    let [year, _, month, _] = parts(days);
    NaiveDate::from_epoch_days(days)?;
    NaiveDate::from_ymd_opt(year, ((month - 1) / months * months + 1) as u32, 1)
        .map(|day| day.to_epoch_days())
}

/// DataFusion's computes in nanoseconds, and so fails beyond 2262. None for a part or type that this does not know.
pub fn date_trunc(name: &str, time: &PhysicalExprRef, of: &DataType) -> Option<PhysicalExprRef> {
    const DAY: i64 = 86_400_000_000;
    let DataType::Timestamp(TimeUnit::Microsecond, zone) = of else { return None };
    let start: fn(i32) -> Option<i32> = match name.to_lowercase().as_str() {
        _ if !matches!(zone.as_deref(), None | Some("+00:00" | "UTC")) => return None,
        "year" => |days| first_day(days, 12),
        "quarter" => |days| first_day(days, 3),
        "month" => |days| first_day(days, 1),
        // 1 January 1970 was three days after a Monday.
        "week" => |days| Some(days - (days + 3).rem_euclid(7)),
        "day" => Some,
        _ => return None,
    };
    let result = of.clone();
    Some(function("date_trunc", vec![time.clone()], of.clone(), move |args| {
        let truncated = |time: i64| i64::from(start(time.div_euclid(DAY) as i32)?).checked_mul(DAY);
        let times = ColumnarValue::values_to_arrays(args)?;
        let starts = times[0]
            .as_primitive::<TimestampMicrosecondType>()
            .unary_opt::<_, TimestampMicrosecondType>(truncated);
        Ok(Arc::new(starts.with_data_type(result.clone())))
    }))
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::*;

    #[test]
    fn parts_agree_with_chrono_up_to_the_ends_of_its_calendar() {
        let ends = [NaiveDate::MIN, NaiveDate::MAX].map(|end| end.to_epoch_days());
        let near = [0, ends[0], ends[1]].into_iter().flat_map(|day| day - 150_000..day + 150_000);
        let days = Date32Array::from_iter_values(near.chain([i32::MIN, i32::MAX]));
        let expected = |of: fn(NaiveDate) -> i32| -> Int32Array {
            days.unary_opt(|day| NaiveDate::from_epoch_days(day).map(of))
        };
        assert!(part::<0>(&days) == expected(|date| date.year()));
        assert!(part::<1>(&days) == expected(|date| date.quarter() as i32));
        assert!(part::<2>(&days) == expected(|date| date.month() as i32));
        assert!(part::<3>(&days) == expected(|date| date.day() as i32));
    }
}
