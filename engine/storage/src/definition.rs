//! What CREATE TABLE says of a table, besides the names and types of its columns. Columns go by position.

use std::collections::BTreeMap;

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::{Result, plan_err};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use weir_kernels::bucket_hash;
use weir_plan::{Merge, SettingError};

use crate::partition::Unit;

pub const MAX_BUCKETS: usize = 4096;
const PROPERTIES: [&str; 9] = [
    "colocate_with",
    "replication_num",
    "dynamic_partition.enable",
    "dynamic_partition.time_unit",
    "dynamic_partition.start",
    "dynamic_partition.end",
    "dynamic_partition.prefix",
    "dynamic_partition.buckets",
    "dynamic_partition.history_partition_num",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Column {
    /// Its type as it was written, if it was.
    pub declared: Option<String>,
    /// The name of a value column's function.
    pub merge: Option<String>,
    /// In SQL.
    pub default: Option<String>,
    /// That of its default.
    #[serde(default)]
    pub dialect: Dialect,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Partitioning {
    pub column: usize,
    /// With a unit, a row makes the partition that it needs.
    pub unit: Option<Unit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<usize>,
    pub parent: String,
    pub key: Vec<usize>,
}

/// The binder for which a stored text was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    /// That of every view and default in formats 1 to 3.
    #[default]
    DataFusion,
    Weir,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    /// The statement that made it.
    pub sql: String,
    pub materialized: bool,
    #[serde(default)]
    pub dialect: Dialect,
    /// The versions of the tables, and then of the views, that its rows came from. Empty if it can
    /// never stand in for a query.
    pub sources: Vec<u64>,
    /// The settings that its rows depend on, as they were then.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Definition {
    pub columns: Vec<Column>,
    /// What each run is sorted by.
    pub key: Vec<usize>,
    /// Rows with equal keys are one row.
    pub aggregate: bool,
    pub bucket_columns: Vec<usize>,
    /// Of a new partition. Without bucket columns it is 1.
    pub buckets: usize,
    pub partitioning: Option<Partitioning>,
    pub properties: BTreeMap<String, String>,
    pub unique_keys: Vec<Vec<usize>>,
    pub foreign_keys: Vec<ForeignKey>,
    pub comment: Option<String>,
    pub view: Option<View>,
}

impl Column {
    pub fn merge(&self) -> Option<Merge> {
        Merge::ALL.into_iter().find(|merge| Some(merge.name()) == self.merge.as_deref())
    }
}

impl Definition {
    pub fn group(&self) -> Option<&str> {
        self.properties.get("colocate_with").map(String::as_str)
    }

    /// Each column's function, or nothing unless rows merge.
    pub fn merges(&self) -> Vec<Option<Merge>> {
        self.columns.iter().filter(|_| self.aggregate).map(Column::merge).collect()
    }

    pub fn replicas(&self) -> usize {
        self.properties.get("replication_num").and_then(|count| count.parse().ok()).unwrap_or(1)
    }

    /// An empty value removes the property.
    pub fn set_property(&mut self, name: &str, value: &str) -> Result<()> {
        let name = name.trim().to_lowercase();
        let value = value.trim();
        let name = name.strip_prefix("default.").unwrap_or(&name);
        if !PROPERTIES.contains(&name) {
            return plan_err!(
                "{}",
                SettingError::unknown("property", name, PROPERTIES.into_iter())
            );
        } else if name == "replication_num" && !value.parse::<u32>().is_ok_and(|count| count > 0) {
            return plan_err!("`replication_num` takes a whole number above 0, not `{value}`");
        }
        match value {
            "" => self.properties.remove(name),
            _ => self.properties.insert(name.to_owned(), value.to_owned()),
        };
        Ok(())
    }

    /// Refuses what does not fit together.
    pub fn check(&self, schema: &Schema) -> Result<()> {
        let name = |at: usize| schema.field(at).name();
        let data_type = |at: usize| schema.field(at).data_type();
        if schema.fields().is_empty() {
            return plan_err!("a table needs a column");
        } else if let Some(twice) =
            schema.fields().iter().map(|field| field.name()).duplicates().next()
        {
            return plan_err!("the column `{twice}` is there twice");
        } else if !(1..=MAX_BUCKETS).contains(&self.buckets) {
            return plan_err!("BUCKETS must be from 1 to {MAX_BUCKETS}");
        }
        if let Some(&at) = self
            .key
            .iter()
            .chain(&self.bucket_columns)
            .find(|at| !bucket_hash::is_exact(data_type(**at)))
        {
            return plan_err!(
                "`{}` cannot be a key or bucket column: its type is {}",
                name(at),
                data_type(at)
            );
        }
        let is_value = |at: &usize| self.aggregate && !self.key.contains(at);
        if let Some(at) = self.bucket_columns.iter().copied().find(is_value) {
            let group = self
                .group()
                .map(|group| format!(", in the colocate group `{group}`"))
                .unwrap_or_default();
            let key = self.key.iter().map(|at| name(*at)).join(", ");
            return plan_err!(
                "Distribution column[{}] is not key column: the key is ({key}){group}",
                name(at)
            );
        }
        if let Some(Partitioning { column, unit }) = self.partitioning {
            let ty = data_type(column);
            let timed = matches!(ty, DataType::Timestamp(..))
                || *ty == DataType::Date32 && unit != Some(Unit::Hour);
            if is_value(&column) {
                return plan_err!("the partition column `{}` is not a key column", name(column));
            } else if !(timed || unit.is_none() && (ty.is_signed_integer() || ty.is_string())) {
                return plan_err!(
                    "`{}` cannot be partitioned in this way: its type is {ty}",
                    name(column)
                );
            }
        }
        for (at, column) in self.columns.iter().enumerate() {
            match (column.merge(), is_value(&at), data_type(at)) {
                (None, true, _) => {
                    return plan_err!(
                        "the value column `{}` needs SUM, MIN, MAX or REPLACE",
                        name(at)
                    );
                }
                (Some(_), false, _) => {
                    return plan_err!(
                        "`{}` has a function, but is not a value column of an AGGREGATE KEY table",
                        name(at)
                    );
                }
                (Some(Merge::Sum), _, ty) if !ty.is_numeric() => {
                    return plan_err!("`{}` cannot be summed: its type is {ty}", name(at));
                }
                _ => {}
            }
        }
        if self.aggregate
            && (!self.unique_keys.is_empty()
                || self.foreign_keys.iter().flat_map(|key| &key.columns).any(is_value))
        {
            return plan_err!(
                "an AGGREGATE KEY table takes no other unique key, and a foreign key only on key columns"
            );
        }
        if self.group().is_some() && self.bucket_columns.is_empty() {
            return plan_err!("a table in a colocate group needs DISTRIBUTED BY HASH");
        }
        Ok(())
    }
}
