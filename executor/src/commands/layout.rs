//! Applies the clauses on buckets, partitions and properties to a table.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use itertools::Itertools;
use weir_storage::{
    Draft, Edge, Partition, Schedule, Snapshot, add_partition, check_group, group_layout,
};

use crate::grammar::{Distribution, Properties, Range};

const DEFAULT_BUCKETS: usize = 16;

pub(super) fn positions(table: &Draft, names: &[String]) -> Result<Vec<usize>> {
    let found: Vec<_> = names.iter().map(|name| table.position(name)).try_collect()?;
    match found.iter().duplicates().next() {
        Some(twice) => {
            plan_err!("the column `{}` is listed twice", table.schema.field(*twice).name())
        }
        None => Ok(found),
    }
}

pub(super) fn set_properties(table: &mut Draft, properties: &Properties) -> Result<()> {
    properties.iter().try_for_each(|(name, value)| table.definition.set_property(name, value))
}

/// Without a count, a table has as many buckets as its group.
pub(super) fn distribute(tables: &Snapshot, table: &mut Draft, given: &Distribution) -> Result<()> {
    let usual = group_layout(tables, table)
        .map_or(DEFAULT_BUCKETS, |member| member.entry.definition.buckets);
    table.definition.bucket_columns = positions(table, &given.columns)?;
    table.definition.buckets =
        if given.columns.is_empty() { 1 } else { given.buckets.unwrap_or(usual) };
    Ok(())
}

/// Refuses a table that does not fit its group or itself.
pub(super) fn check(tables: &Snapshot, table: &Draft) -> Result<()> {
    // The group's message says more, where both have one.
    if table.definition.bucket_columns.is_empty() {
        check_group(tables, table)?;
    }
    table.definition.check(&table.schema)?;
    Schedule::of(&table.definition, &table.schema)?;
    check_group(tables, table)
}

/// Makes and drops the dynamic partitions that are due.
pub(super) fn keep_schedule(table: &mut Draft) -> Result<()> {
    let schedule = Schedule::of(&table.definition, &table.schema)?;
    if let Some(partitions) = schedule
        .and_then(|schedule| schedule.due(&table.partitions, chrono::Utc::now().naive_utc()))
    {
        let rows = |partitions: &[Partition]| partitions.iter().map(Partition::rows).sum::<u64>();
        if rows(&std::mem::replace(&mut table.partitions, partitions)) != rows(&table.partitions) {
            table.rows_changed();
        }
    }
    Ok(())
}

pub(super) fn add_range(table: &mut Draft, range: &Range, buckets: usize) -> Result<()> {
    let data_type = table.partition_type();
    let edge = |text: &Option<String>| {
        text.as_deref().map(|text| Edge::parse(text, &data_type)).transpose()
    };
    let new = match range {
        Range::Between { name, low, high } => {
            Partition::new(name.clone(), edge(low)?, edge(high)?, buckets)
        }
        Range::Below { name, high } => {
            let high = edge(high)?;
            let mut ends = table.partitions.iter().filter_map(|partition| partition.high.clone());
            Partition::new(
                name.clone(),
                ends.rfind(|end| high.as_ref().is_none_or(|high| end < high)),
                high,
                buckets,
            )
        }
        Range::Every { start, end, count, unit } => {
            let mut low = Edge::parse(start, &data_type)?;
            let end = Edge::parse(end, &data_type)?;
            while low < end {
                let next = match (unit, &low) {
                    (Some(unit), _) if data_type.is_temporal() => low
                        .time(&data_type)
                        .and_then(|time| unit.partition("p", time, *count, &data_type, buckets)),
                    (None, &Edge::Int(n)) if data_type.is_integer() => Some(Partition::new(
                        format!("p{n}").replace('-', "_"),
                        Some(low.clone()),
                        Some(Edge::Int(n.saturating_add(*count))),
                        buckets,
                    )),
                    _ => None,
                };
                let mut next = next.ok_or_else(|| plan_datafusion_err!("EVERY takes an INTERVAL for dates and times, and a number for whole numbers"))?;
                low = next.high.take().map_or(end.clone(), |high| high.min(end.clone()));
                add_partition(
                    &mut table.partitions,
                    Partition { high: Some(low.clone()), ..next },
                )?;
            }
            return Ok(());
        }
    };
    add_partition(&mut table.partitions, new).map(drop)
}
