//! The year, quarter, month or day of dates, by arithmetic alone. Arrow makes a checked date of each.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, Int32Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;

const DAYS_IN_400_YEARS: i64 = 146_097;
/// From 1 March of the year 0 to 1970. In years that start in March, a leap day comes last.
const DAYS_TO_EPOCH: i64 = 719_468;

/// The year, quarter, month and day of a count of days since 1970.
#[inline(always)]
fn parts(days: i64) -> [i32; 4] {
    let days = days + DAYS_TO_EPOCH;
    let (era, day) =
        (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let since_march = (5 * day + 2) / 153;
    let month = (since_march + 2) % 12 + 1;
    let year = ((era * 400) as u32).wrapping_add(year + u32::from(month <= 2));
    [year, month.div_ceil(3), month, day - (153 * since_march + 2) / 5 + 1].map(|part| part as i32)
}

/// None for another part, or for a type that needs a time zone.
pub(crate) fn date_part(
    part: &str,
    time: &PhysicalExprRef,
    of: &DataType,
) -> Option<PhysicalExprRef> {
    let part =
        ["year", "quarter", "month", "day"].iter().position(|it| part.eq_ignore_ascii_case(it))?;
    let days: fn(i64) -> i64 = match of {
        DataType::Date32 => |days| days,
        DataType::Timestamp(TimeUnit::Microsecond, None) => |time| time.div_euclid(86_400_000_000),
        DataType::Timestamp(TimeUnit::Nanosecond, None) => {
            |time| time.div_euclid(86_400_000_000_000)
        }
        _ => return None,
    };
    Some(super::function("date_part", vec![time.clone()], DataType::Int32, move |args| {
        let times = cast(&ColumnarValue::values_to_arrays(args)?[0], &DataType::Int64)?;
        let days: Vec<_> =
            times.as_primitive::<Int64Type>().values().iter().map(|it| days(*it)).collect();
        let values = days.into_iter().map(|days| parts(days)[part]).collect();
        Ok(Arc::new(Int32Array::new(values, times.nulls().cloned())))
    }))
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    #[test]
    fn every_day_of_five_thousand_years_agrees_with_chrono() {
        for days in -1_000_000..1_000_000 {
            let date = NaiveDate::from_epoch_days(days).unwrap();
            let expected =
                [date.year(), date.quarter() as i32, date.month() as i32, date.day() as i32];
            assert_eq!(super::parts(days.into()), expected);
        }
    }
}
