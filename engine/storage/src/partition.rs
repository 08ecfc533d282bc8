//! Partitions: half-open ranges of one column's values.

use chrono::{DateTime, Datelike, Months, NaiveDateTime, NaiveTime, TimeDelta, Timelike};
use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use serde::{Deserialize, Serialize};

use crate::run::Run;

pub(crate) const MAX_PARTITIONS: usize = 10_000;

/// A value of a partition column. Dates and timestamps are numbers in the column's unit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Edge {
    Int(i64),
    Text(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Partition {
    pub name: String,
    /// Without one, it also takes NULL.
    pub low: Option<Edge>,
    pub high: Option<Edge>,
    /// It takes NULL and nothing else.
    pub only_null: bool,
    pub buckets: usize,
    /// In the order in which they were written.
    pub runs: Vec<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// The nanoseconds in one step of a column's values.
fn tick(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1_000_000,
        DataType::Timestamp(TimeUnit::Second, _) => 1_000_000_000,
        _ => 86_400_000_000_000,
    }
}

impl Edge {
    pub fn parse(text: &str, data_type: &DataType) -> Result<Self> {
        let value = ScalarValue::from(text).cast_to(data_type).and_then(|value| value.to_array());
        let edge = value.ok().and_then(|value| Self::of_rows(&value).ok()?.pop()?);
        edge.ok_or_else(|| {
            plan_datafusion_err!(
                "`{text}` is not a value of the partition column, whose type is {data_type}"
            )
        })
    }

    pub fn of_rows(column: &ArrayRef) -> Result<Vec<Option<Self>>> {
        Ok(match column.as_string_view_opt() {
            Some(text) => text.iter().map(|cell| Some(Self::Text(cell?.to_owned()))).collect(),
            None => cast(column, &DataType::Int64)?
                .as_primitive::<Int64Type>()
                .iter()
                .map(|cell| cell.map(Self::Int))
                .collect(),
        })
    }

    pub fn show(&self, data_type: &DataType) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Int(number) => {
                let value = ScalarValue::from(*number)
                    .cast_to(data_type)
                    .and_then(|value| value.to_array());
                value
                    .ok()
                    .and_then(|value| array_value_to_string(&value, 0).ok())
                    .unwrap_or_else(|| number.to_string())
            }
        }
    }

    /// In UTC.
    pub fn time(&self, data_type: &DataType) -> Option<NaiveDateTime> {
        let Self::Int(ticks) = self else { return None };
        let seconds = (i128::from(*ticks) * tick(data_type)).div_euclid(1_000_000_000);
        Some(DateTime::from_timestamp(seconds.try_into().ok()?, 0)?.naive_utc())
    }

    pub fn at(time: NaiveDateTime, data_type: &DataType) -> Option<Self> {
        (i128::from(time.and_utc().timestamp()) * 1_000_000_000)
            .div_euclid(tick(data_type))
            .try_into()
            .ok()
            .map(Self::Int)
    }
}

impl Unit {
    pub fn parse(word: &str) -> Result<Self> {
        let unit = serde_json::from_value(word.to_lowercase().trim_end_matches('s').into());
        unit.map_err(|_| {
            plan_datafusion_err!("`{word}` is not one of hour, day, week, month, quarter and year")
        })
    }

    /// Weeks start on Monday.
    pub fn start(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        let day = time.date();
        let first = match self {
            Self::Hour => return day.and_hms_opt(time.hour(), 0, 0),
            Self::Day => Some(day),
            Self::Week => day.week(chrono::Weekday::Mon).checked_first_day(),
            Self::Month => day.with_day(1),
            Self::Quarter => day.with_day(1)?.with_month0(day.month0() / 3 * 3),
            Self::Year => day.with_ordinal(1),
        };
        Some(first?.and_time(NaiveTime::MIN))
    }

    pub fn add(self, time: NaiveDateTime, count: i64) -> Option<NaiveDateTime> {
        let hours =
            |each: i64| time.checked_add_signed(TimeDelta::try_hours(count.checked_mul(each)?)?);
        let months = |each: u64| {
            let months = Months::new(count.unsigned_abs().checked_mul(each)?.try_into().ok()?);
            if count < 0 {
                time.checked_sub_months(months)
            } else {
                time.checked_add_months(months)
            }
        };
        match self {
            Self::Hour => hours(1),
            Self::Day => hours(24),
            Self::Week => hours(7 * 24),
            Self::Month => months(1),
            Self::Quarter => months(3),
            Self::Year => months(12),
        }
    }

    /// The partition of `count` units from `start`, named after its start.
    pub fn partition(
        self,
        prefix: &str,
        start: NaiveDateTime,
        count: i64,
        data_type: &DataType,
        buckets: usize,
    ) -> Option<Partition> {
        let format = match self {
            Self::Hour => "%Y%m%d%H",
            Self::Day => "%Y%m%d",
            Self::Week => "%G_%V",
            Self::Month | Self::Quarter => "%Y%m",
            Self::Year => "%Y",
        };
        let low = Edge::at(start, data_type)?;
        let high = Edge::at(self.add(start, count)?, data_type)?;
        Some(Partition::new(
            format!("{prefix}{}", start.format(format)),
            Some(low),
            Some(high),
            buckets,
        ))
    }
}

impl Partition {
    pub fn new(name: String, low: Option<Edge>, high: Option<Edge>, buckets: usize) -> Self {
        Self { name, low, high, only_null: false, buckets, runs: Vec::new() }
    }

    pub fn holds(&self, value: Option<&Edge>) -> bool {
        match value {
            None => self.low.is_none(),
            Some(value) => {
                !self.only_null
                    && self.low.as_ref() <= Some(value)
                    && self.high.as_ref().is_none_or(|high| value < high)
            }
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.holds(other.low.as_ref()) || other.holds(self.low.as_ref())
    }

    pub fn rows(&self) -> u64 {
        self.runs.iter().map(|run| run.rows).sum()
    }
}

/// The position of the last of some ordered partitions that starts at or before a value.
pub(crate) fn nearest(partitions: &[Partition], value: Option<&Edge>) -> Option<usize> {
    partitions.partition_point(|partition| partition.low.as_ref() <= value).checked_sub(1)
}

/// Adds a partition in its place, and returns its position.
pub fn add_partition(partitions: &mut Vec<Partition>, new: Partition) -> Result<usize> {
    let at = nearest(partitions, new.low.as_ref()).map_or(0, |before| before + 1);
    if partitions.len() >= MAX_PARTITIONS {
        return plan_err!("a table has at most {MAX_PARTITIONS} partitions");
    } else if new.high.is_some() && new.low >= new.high {
        return plan_err!("the partition `{}` would hold no value", new.name);
    } else if partitions.iter().any(|other| other.name == new.name) {
        return plan_err!("there is already a partition `{}`", new.name);
    } else if let Some(other) =
        partitions[at.saturating_sub(1)..].iter().take(2).find(|other| other.overlaps(&new))
    {
        return plan_err!("the partition `{}` would overlap `{}`", new.name, other.name);
    }
    partitions.insert(at, new);
    Ok(at)
}
