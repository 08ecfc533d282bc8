//! Partitions that the clock makes and drops.

use chrono::NaiveDateTime;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::{Result, plan_datafusion_err, plan_err};

use crate::definition::{Definition, MAX_BUCKETS, Partitioning};
use crate::partition::{Edge, MAX_PARTITIONS, Partition, Unit, add_partition, nearest};

/// The `dynamic_partition.` properties of a table. Counts are units from now.
pub struct Schedule {
    unit: Unit,
    /// Partitions that end before this one starts are dropped.
    pub start: Option<i64>,
    created: std::ops::RangeInclusive<i64>,
    prefix: String,
    pub buckets: usize,
    data_type: DataType,
}

impl Schedule {
    /// None if the table has none, or it is turned off.
    pub fn of(definition: &Definition, schema: &Schema) -> Result<Option<Self>> {
        if !definition.properties.keys().any(|name| name.starts_with("dynamic_partition.")) {
            return Ok(None);
        }
        let text = |name: &str| {
            definition.properties.get(&format!("dynamic_partition.{name}")).map(String::as_str)
        };
        let number = |name: &str, least: i64, most: i64| {
            let parse = |text: &str| {
                let count = text.parse().ok().filter(|count| (least..=most).contains(count));
                count.ok_or_else(|| plan_datafusion_err!("`dynamic_partition.{name}` takes a whole number from {least} to {most}, not `{text}`"))
            };
            text(name).map(parse).transpose()
        };
        match text("enable").map(str::to_lowercase).as_deref() {
            Some("false") => return Ok(None),
            None | Some("true") => {}
            Some(other) => {
                return plan_err!("`dynamic_partition.enable` takes true or false, not `{other}`");
            }
        }
        let most = MAX_PARTITIONS as i64 / 2 - 1;
        let (Some(unit), Some(end)) = (text("time_unit"), number("end", 0, most)?) else {
            return plan_err!(
                "dynamic partitions need `dynamic_partition.time_unit` and `dynamic_partition.end`"
            );
        };
        let unit = Unit::parse(unit)?;
        let start = number("start", i32::MIN.into(), -1)?;
        let data_type = match definition.partitioning {
            Some(Partitioning { column, unit: None }) => schema.field(column).data_type().clone(),
            _ => DataType::Null,
        };
        if !(matches!(data_type, DataType::Timestamp(..))
            || data_type == DataType::Date32 && unit != Unit::Hour)
        {
            return plan_err!(
                "dynamic partitions need PARTITION BY RANGE on a date or, for hours, a timestamp"
            );
        }
        let history = number("history_partition_num", 0, most)?.unwrap_or(0);
        Ok(Some(Self {
            unit,
            start,
            created: (-history).max(start.unwrap_or(i64::MIN))..=end,
            prefix: text("prefix").unwrap_or("p").to_owned(),
            buckets: number("buckets", 1, MAX_BUCKETS as i64)?
                .map_or(definition.buckets, |count| count as usize),
            data_type,
        }))
    }

    /// The partitions as they should be at a time, if that is not as they are.
    pub fn due(&self, partitions: &[Partition], now: NaiveDateTime) -> Option<Vec<Partition>> {
        let from_now = |count| self.unit.add(self.unit.start(now)?, count);
        let oldest = self.start.and_then(|start| Edge::at(from_now(start)?, &self.data_type));
        let expired =
            partitions.iter().take_while(|it| it.high.is_some() && it.high <= oldest).count();
        let wanted = self.created.clone().filter_map(|count| {
            self.unit.partition(&self.prefix, from_now(count)?, 1, &self.data_type, self.buckets)
        });
        let is_free = |new: &Partition| {
            let around = partitions.iter().skip(nearest(partitions, new.low.as_ref()).unwrap_or(0));
            !around.take(2).any(|other| other.overlaps(new))
        };
        let missing: Vec<_> = wanted.filter(is_free).collect();
        if expired == 0 && missing.is_empty() {
            return None;
        }
        let mut kept = partitions[expired..].to_vec();
        // One whose name is taken is left out, as is one whose range is.
        let added =
            missing.into_iter().filter_map(|new| add_partition(&mut kept, new).ok()).count();
        (expired + added > 0).then_some(kept)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::datatypes::Field;

    use super::*;

    #[test]
    fn the_clock_makes_and_drops_partitions() {
        let partitioning = Some(Partitioning { column: 0, unit: None });
        let mut definition = Definition { buckets: 4, partitioning, ..Definition::default() };
        for (name, value) in [("time_unit", "MONTH"), ("start", "-1"), ("end", "1")] {
            definition.set_property(&format!("dynamic_partition.{name}"), value).unwrap();
        }
        let schedule = Schedule::of(
            &definition,
            &Schema::new(vec![Field::new("day", DataType::Date32, true)]),
        )
        .unwrap()
        .unwrap();
        let on = |partitions: &[Partition], day: &str| {
            schedule.due(partitions, format!("{day}T12:00:00").parse().unwrap())
        };
        let names = |partitions: &[Partition]| {
            partitions.iter().map(|it| it.name.clone()).collect::<Vec<_>>()
        };
        let december = on(&[], "2023-12-31").unwrap();
        assert_eq!(names(&december), ["p202312", "p202401"]);
        assert!(on(&december, "2023-12-01").is_none());
        assert_eq!(names(&on(&december, "2024-01-31").unwrap()), ["p202312", "p202401", "p202402"]);
        assert_eq!(names(&on(&december, "2024-02-01").unwrap()), ["p202401", "p202402", "p202403"]);
    }
}
