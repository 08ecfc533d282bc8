//! Changes a table's name, partitions, buckets or group.

use datafusion::common::{Result, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use weir_storage::{Draft, MAX_BUCKETS, Partitioning, Transaction, check_like};

use super::keys::{check_lasting, referrers};
use super::{Commands, draft_of, layout};
use crate::grammar::{Change, Distribution, Properties, Range};

fn add_partitions(
    transaction: &Transaction,
    table: &mut Draft,
    range: &Range,
    given: Option<&Distribution>,
    properties: &Properties,
) -> Result<()> {
    if !matches!(table.definition.partitioning, Some(Partitioning { unit: None, .. })) {
        return plan_err!("only a table with PARTITION BY RANGE takes new partitions");
    }
    // What the partition would make of the table, to compare with its group and with the table as it is.
    let mut asked = Draft::new(table.name.clone(), table.schema.clone(), table.definition.clone());
    layout::set_properties(&mut asked, properties)?;
    if let Some(given) = given {
        asked.definition.bucket_columns = layout::positions(table, &given.columns)?;
        asked.definition.buckets =
            given.buckets.filter(|_| !given.columns.is_empty()).unwrap_or(table.definition.buckets);
    }
    check_like(&asked, table)?;
    layout::check(&transaction.tables, &asked)?;
    let ours = &table.definition;
    let theirs = &asked.definition;
    let other = |name: &String| {
        name != "replication_num" && ours.properties.get(name) != theirs.properties.get(name)
    };
    if ours.bucket_columns != theirs.bucket_columns
        || ours.replicas() != theirs.replicas()
        || theirs.properties.keys().any(other)
    {
        return plan_err!(
            "a partition can differ from its table only in its number of buckets, up to {MAX_BUCKETS}"
        );
    }
    layout::add_range(table, range, asked.definition.buckets)
}

impl Commands<'_> {
    pub(super) async fn alter(&self, name: &str, change: Change) -> Result<()> {
        let mut transaction = self.begin().await?;
        let mut table = draft_of(&transaction, name, "table")?;
        let mut shrinks = false;
        match change {
            Change::Rename(new) => return self.rename(transaction, table, self.stored_name(new)?),
            Change::AddPartitions {
                range: Range::Below { name, .. } | Range::Between { name, .. },
                if_absent: true,
                ..
            } if table.partition_named(&name).is_ok() => {}
            Change::AddPartitions { range, distribution, properties, .. } => {
                add_partitions(
                    &transaction,
                    &mut table,
                    &range,
                    distribution.as_ref(),
                    &properties,
                )?;
            }
            Change::DropPartition { name, if_exists: true }
                if table.partition_named(&name).is_err() => {}
            Change::DropPartition { name, .. } => {
                shrinks = table.partitions.remove(table.partition_named(&name)?).rows() > 0;
                if shrinks {
                    table.rows_changed();
                }
            }
            Change::Set(properties) => {
                layout::set_properties(&mut table, &properties)?;
                layout::check(&transaction.tables, &table)?;
                check_lasting(&transaction.tables, &table)?;
                layout::keep_schedule(&mut table)?;
            }
            Change::Distribute(given, properties) => {
                layout::set_properties(&mut table, &properties)?;
                layout::distribute(&transaction.tables, &mut table, &given)?;
                table
                    .partitions
                    .iter_mut()
                    .for_each(|partition| partition.buckets = table.definition.buckets);
                layout::check(&transaction.tables, &table)?;
                check_lasting(&transaction.tables, &table)?;
                let handle = self.namespace.handle(transaction.table(name)?.clone());
                let rows = LogicalPlanBuilder::scan(
                    "rows",
                    provider_as_source(std::sync::Arc::new(handle)),
                    None,
                )?
                .build()?;
                table.truncate();
                self.append_query(&transaction, &mut table, &rows).await?;
            }
            Change::Compact => {
                layout::keep_schedule(&mut table)?;
                transaction.compact(&mut table, true).await?;
            }
        }
        transaction.put(table)?;
        if shrinks {
            self.check_referrers(&transaction, name).await?;
        }
        transaction.commit()
    }

    fn rename(&self, mut transaction: Transaction, mut table: Draft, new: String) -> Result<()> {
        if transaction.tables.contains_key(&new) || self.namespace.is_registered(&new) {
            return plan_err!("`{new}` already exists");
        }
        let old = std::mem::replace(&mut table.name, new.clone());
        transaction.tables.remove(&old);
        transaction.put(table)?;
        let children: Vec<_> = referrers(&transaction.tables, &old)
            .map(|(child, _)| child.draft())
            .collect::<Result<_>>()?;
        for mut child in children {
            child
                .definition
                .foreign_keys
                .iter_mut()
                .filter(|key| key.parent == old)
                .for_each(|key| key.parent.clone_from(&new));
            transaction.put(child)?;
        }
        transaction.commit()
    }

    pub(super) async fn truncate(&self, name: &str, partitions: &[String]) -> Result<()> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, name, "table")?;
        table.truncate_partitions(partitions)?;
        self.finish_write(transaction, table, true).await
    }
}
