//! The statements of a session.

use weir_formats::csv::CsvOptions;
use weir_sql::sqlparser::ast::ObjectName;
use weir_storage::{Column, Unit};

use super::statement::{Create, Statement};

pub(crate) enum Command {
    Rows(Statement),
    Create(Box<Create>, Box<Clauses>),
    Alter(ObjectName, Change),
    Truncate(ObjectName, Vec<String>),
    DropMaterialized { name: ObjectName, if_exists: bool },
    Refresh(ObjectName),
    Load(Load),
    Show(Show),
}

pub(crate) type Properties = Vec<(String, String)>;

#[derive(Default)]
pub(crate) struct Clauses {
    pub materialized: bool,
    /// Names for the columns of a query.
    pub names: Vec<String>,
    pub columns: Vec<Column>,
    pub not_null: Vec<String>,
    pub key: Vec<String>,
    pub aggregate: bool,
    pub partition_by: Option<(String, Option<Unit>)>,
    pub partitions: Vec<Range>,
    pub distribution: Option<Distribution>,
    pub properties: Properties,
    pub unique_keys: Vec<Vec<String>>,
    /// Columns, the table that they refer to, and its columns if they are named.
    pub foreign_keys: Vec<(Vec<String>, ObjectName, Vec<String>)>,
    pub comment: Option<String>,
}

/// With no columns, rows go anywhere.
pub(crate) struct Distribution {
    pub columns: Vec<String>,
    pub buckets: Option<usize>,
}

/// An end that is `None` is open.
pub(crate) enum Range {
    Below { name: String, high: Option<String> },
    Between { name: String, low: Option<String>, high: Option<String> },
    Every { start: String, end: String, count: i64, unit: Option<Unit> },
}

pub(crate) enum Change {
    Rename(ObjectName),
    AddPartitions {
        range: Range,
        if_absent: bool,
        distribution: Option<Distribution>,
        properties: Properties,
    },
    DropPartition {
        name: String,
        if_exists: bool,
    },
    Set(Properties),
    Distribute(Distribution, Properties),
    Compact,
}

pub(crate) struct Load {
    pub table: ObjectName,
    pub columns: Vec<String>,
    pub path: String,
    pub parquet: Option<bool>,
    pub csv: CsvOptions,
}

pub(crate) enum Show {
    Tables,
    Views,
    Groups,
    Partitions(ObjectName),
    Create(ObjectName),
}
