//! Colocate groups. A group is the tables that name it, and its layout is theirs.

use std::collections::BTreeMap;

use datafusion::common::{Result, plan_err};
use itertools::Itertools;

use crate::dynamic::Schedule;
use crate::table::{Draft, Snapshot, StoredTable};

/// The members of each group.
pub fn groups(tables: &Snapshot) -> BTreeMap<&str, Vec<&StoredTable>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for table in tables.values() {
        if let Some(group) = table.entry.definition.group() {
            groups.entry(group).or_default().push(&**table);
        }
    }
    groups
}

/// Another member of the group that a table names.
pub fn group_layout<'t>(tables: &'t Snapshot, table: &Draft) -> Option<&'t StoredTable> {
    let members = groups(tables).remove(table.definition.group()?)?;
    members.into_iter().find(|member| member.name != table.name)
}

/// Refuses a table, or a partition of it, that differs from its group.
pub fn check_group(tables: &Snapshot, table: &Draft) -> Result<()> {
    let member = group_layout(tables, table).map(StoredTable::draft).transpose()?;
    check_like(table, member.as_ref().unwrap_or(table))
}

/// Refuses a table whose layout is not that of a member of its group.
pub fn check_like(ours: &Draft, theirs: &Draft) -> Result<()> {
    let (Some(group), name) = (ours.definition.group(), &ours.name) else { return Ok(()) };
    let differs = |what: &str, theirs: &dyn std::fmt::Display, ours: &dyn std::fmt::Display| {
        plan_err!(
            "Colocate tables should have same {what}: the group `{group}` has {theirs}, but `{name}` has {ours}"
        )
    };
    let wanted = &theirs.definition;
    let given = &ours.definition;
    let scheduled = Schedule::of(given, &ours.schema)?.map(|schedule| schedule.buckets);
    let mut counts = [given.buckets]
        .into_iter()
        .chain(ours.partitions.iter().map(|it| it.buckets))
        .chain(scheduled);
    let types = |table: &Draft| {
        table
            .definition
            .bucket_columns
            .iter()
            .map(|at| table.schema.field(*at).data_type().clone())
            .collect_vec()
    };
    let in_sql = |table: &Draft| {
        format!(
            "({})",
            table.definition.bucket_columns.iter().map(|at| table.type_name(*at)).join(", ")
        )
    };
    if let Some(count) =
        counts.find(|count| *count != wanted.buckets).filter(|_| !given.bucket_columns.is_empty())
    {
        differs("bucket number", &wanted.buckets, &count)
    } else if wanted.replicas() != given.replicas() {
        differs("replication number", &wanted.replicas(), &given.replicas())
    } else if wanted.bucket_columns.len() != given.bucket_columns.len() {
        differs(
            "number of bucket columns",
            &wanted.bucket_columns.len(),
            &given.bucket_columns.len(),
        )
    } else if types(theirs) != types(ours) {
        differs("bucket column types", &in_sql(theirs), &in_sql(ours))
    } else {
        Ok(())
    }
}
