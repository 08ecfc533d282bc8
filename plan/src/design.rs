//! How a table's rows are laid out, and the look-ups of `operators/tables.rules` that read it.

use std::sync::LazyLock;

use crate::{Cx, Expr, Partition, Scheme, Table, Type, Value};

/// An end of a partition. Dates and timestamps are numbers, in their column's unit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// A number.
    Int(i64),
    /// A string.
    Text(String),
}

/// One partition.
#[derive(Clone, Debug)]
pub struct PartitionFacts {
    /// Its least value.
    pub low: Option<Edge>,
    /// The first value above it.
    pub high: Option<Edge>,
    /// Whether it takes NULL.
    pub nulls: bool,
    /// The rows in each of its buckets.
    pub bucket_rows: Vec<u64>,
    /// Its sorted runs.
    pub runs: usize,
}

/// How the values of rows with one key become one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Their sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// The one written last.
    Replace,
}

impl Merge {
    /// Every function.
    pub const ALL: [Self; 4] = [Self::Sum, Self::Min, Self::Max, Self::Replace];

    /// Its name in SQL.
    pub fn name(self) -> &'static str {
        ["sum", "min", "max", "replace"][self as usize]
    }
}

/// Where none of `columns` is NULL, they equal the `key` of exactly one row of `parent`.
#[derive(Clone, Debug)]
pub struct ForeignKey {
    /// Columns of this table.
    pub columns: Vec<usize>,
    /// The [`Design::name`] of the other.
    pub parent: String,
    /// Columns of the other.
    pub key: Vec<usize>,
}

/// A table's layout and keys. Rules rely on all of it but the counts of rows and runs.
#[derive(Clone, Debug, Default)]
pub struct Design {
    /// A name that no other table with a design has.
    pub name: String,
    /// The columns that each run is sorted by.
    pub sort_key: Vec<usize>,
    /// Empty, or for each column its function, which is `None` for the sort key's.
    pub merges: Vec<Option<Merge>>,
    /// The columns whose hash picks a row's bucket.
    pub bucket_columns: Vec<usize>,
    /// Its colocate group.
    pub group: Option<String>,
    /// How many nodes each bucket prefers.
    pub replicas: usize,
    /// The column that picks a row's partition.
    pub partition_column: Option<usize>,
    /// Its partitions. Without a partition column there is one.
    pub partitions: Vec<PartitionFacts>,
    /// Sets of columns on which no two rows agree, unless they have a NULL there.
    pub unique_keys: Vec<Vec<usize>>,
    /// Its foreign keys.
    pub foreign_keys: Vec<ForeignKey>,
}

impl Design {
    /// The design of a table that is only rows.
    pub fn none() -> &'static Self {
        static NONE: LazyLock<Design> = LazyLock::new(Design::default);
        &NONE
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.sort_key.is_empty()
            && self.bucket_columns.is_empty()
            && self.partition_column.is_none()
            && self.unique_keys.is_empty()
    }

    /// The partitions at these positions, or all.
    pub fn chosen<'d>(
        &'d self,
        ids: Option<&'d [i64]>,
    ) -> impl Iterator<Item = &'d PartitionFacts> {
        let listed = ids.into_iter().flatten().filter_map(|id| self.partitions.get(*id as usize));
        listed.chain(self.partitions.iter().take(if ids.is_none() { usize::MAX } else { 0 }))
    }

    /// The stored rows of these partitions and buckets, as pairs of a bucket and a count.
    pub fn rows_in<'d>(
        &'d self,
        partitions: Option<&'d [i64]>,
        buckets: Option<&'d [i64]>,
    ) -> impl Iterator<Item = (usize, u64)> {
        let all = self.chosen(partitions).flat_map(|it| it.bucket_rows.iter().copied().enumerate());
        all.filter(move |(bucket, _)| buckets.is_none_or(|read| read.contains(&(*bucket as i64))))
    }
}

fn positions<'a>(cx: &Cx<'a>, columns: &[usize]) -> &'a [i64] {
    cx.collect(columns.iter().map(|column| *column as i64))
}

pub(crate) fn partition_column(_: &Cx, table: Table) -> Option<i64> {
    table.design().partition_column.map(|column| column as i64)
}

pub(crate) fn partition_count(_: &Cx, table: Table) -> i64 {
    table.design().partitions.len() as i64
}

pub(crate) fn partitions_of<'a>(cx: &Cx<'a>, table: Table<'a>, ty: Type) -> &'a [Partition<'a>] {
    let literal = |edge: &'a Edge| match edge {
        Edge::Int(number) => cx.literal(Value::Int(*number), ty),
        Edge::Text(text) => cx.literal(Value::Str(text), ty),
    };
    cx.collect((0..).zip(&table.0.design().partitions).map(|(id, it)| Partition {
        id,
        low: it.low.as_ref().map(literal),
        high: it.high.as_ref().map(literal),
        nulls: it.nulls,
    }))
}

pub(crate) fn bucket_columns<'a>(cx: &Cx<'a>, table: Table) -> &'a [i64] {
    positions(cx, &table.design().bucket_columns)
}

pub(crate) fn bucket_count(_: &Cx, table: Table, partitions: Option<&[i64]>) -> Option<i64> {
    let mut counts = table.design().chosen(partitions).map(|it| it.bucket_rows.len() as i64);
    counts.next().filter(|first| counts.all(|count| count == *first))
}

pub(crate) fn bucket_of<'a>(cx: &Cx<'a>, key: &[Expr<'a>], buckets: i64) -> Option<i64> {
    cx.evaluator.bucket(key, buckets)
}

pub(crate) fn bucket_scheme<'a>(
    cx: &Cx<'a>,
    table: Table<'a>,
    partitions: Option<&[i64]>,
) -> Option<Scheme<'a>> {
    let design = table.0.design();
    let placed = design.group.is_some() || design.chosen(partitions).count() == 1;
    let buckets = bucket_count(cx, table, partitions)
        .filter(|_| placed && !design.bucket_columns.is_empty())?;
    let name = design.group.as_ref().unwrap_or(&design.name);
    Some(Scheme {
        name,
        grouped: design.group.is_some(),
        buckets,
        replicas: Some(design.replicas as i64).filter(|count| *count > 1),
    })
}

pub(crate) fn unevenness(
    cx: &Cx,
    table: Table,
    partitions: Option<&[i64]>,
    buckets: Option<&[i64]>,
) -> f64 {
    let slots = (cx.query.get().nodes * cx.query.get().streams) as usize;
    let mut loads = foldhash::HashMap::<usize, u64>::default();
    for (bucket, rows) in table.design().rows_in(partitions, buckets) {
        *loads.entry(bucket % slots).or_default() += rows;
    }
    let most = loads.values().max().copied().unwrap_or(0);
    let all = loads.values().sum::<u64>();
    (most as f64 * slots as f64 / all.max(1) as f64).max(1.0)
}

pub(crate) fn sort_key<'a>(cx: &Cx<'a>, table: Table) -> &'a [i64] {
    positions(cx, &table.design().sort_key)
}

pub(crate) fn run_count(_: &Cx, table: Table, partitions: Option<&[i64]>) -> i64 {
    table.design().chosen(partitions).map(|it| it.runs as i64).sum()
}

pub(crate) fn merges_rows(_: &Cx, table: Table) -> bool {
    !table.design().merges.is_empty()
}

pub(crate) fn merge_function<'a>(_: &Cx<'a>, table: Table, index: i64) -> Option<&'a str> {
    table.design().merges.get(index as usize)?.map(Merge::name)
}

pub(crate) fn declared_keys<'a>(cx: &Cx<'a>, table: Table) -> &'a [&'a [i64]] {
    cx.collect(table.design().unique_keys.iter().map(|key| positions(cx, key)))
}

pub(crate) fn references(_: &Cx, child: Table, parent: Table, pairs: &[(i64, i64)]) -> bool {
    child.design().foreign_keys.iter().filter(|key| key.parent == parent.design().name).any(|key| {
        let declared = || key.columns.iter().zip(&key.key).map(|(&a, &b)| (a as i64, b as i64));
        declared().all(|pair| pairs.contains(&pair))
            && pairs.iter().all(|pair| declared().any(|it| it == *pair))
    })
}

pub(crate) fn share_read(
    _: &Cx,
    table: Table,
    partitions: Option<&[i64]>,
    buckets: Option<&[i64]>,
) -> f64 {
    let rows = |partitions, buckets| {
        table.design().rows_in(partitions, buckets).map(|(_, rows)| rows as f64).sum::<f64>()
    };
    if partitions.or(buckets).is_some() {
        rows(partitions, buckets) / rows(None, None).max(1.0)
    } else {
        1.0
    }
}
