//! One version of a table or view, and the draft from which a statement makes the next.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::common::{Result, exec_datafusion_err, plan_datafusion_err};
use datafusion::sql::unparser::expr_to_sql;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use weir_formats::parquet;
use weir_formats::parquet::RowGroups;
use weir_kernels::parallel::in_parallel;
use weir_lowering::source::Statistics;
use weir_plan::{Design, Merge, PartitionFacts};

use crate::definition::Definition;
use crate::files::{Runs, unique_number};
use crate::partition::{Edge, Partition};
use crate::profile::Profile;
use crate::run::Run;

/// Reading more for a proof would take longer than a query that skips most partitions.
const MOST_FOOTERS_FOR_BOUNDS: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub definition: Definition,
    /// In the order of their ranges. A table that is not partitioned has one.
    pub partitions: Vec<Partition>,
    /// Changes whenever the rows that a query sees do.
    pub contents: u64,
}

pub struct StoredTable {
    pub name: String,
    /// Changes whenever anything does.
    pub version: u64,
    pub schema: SchemaRef,
    pub entry: Entry,
    pub(super) profile_text: Arc<str>,
    folder: Arc<Runs>,
    profile: OnceLock<Option<Profile>>,
    design: OnceLock<Design>,
    statistics: OnceLock<Arc<Statistics>>,
    bounds: Vec<OnceLock<Option<(i64, i64)>>>,
}

/// A table as a statement is changing it.
pub struct Draft {
    pub name: String,
    pub schema: SchemaRef,
    pub definition: Definition,
    pub partitions: Vec<Partition>,
    pub(super) contents: u64,
    pub(super) profile: Profile,
}

impl StoredTable {
    pub(super) fn new(
        name: String,
        version: u64,
        schema: SchemaRef,
        entry: Entry,
        profile_text: Arc<str>,
        folder: Arc<Runs>,
    ) -> Self {
        let (profile, design, statistics) = Default::default();
        let bounds = vec![OnceLock::new(); schema.fields().len()];
        Self {
            name,
            version,
            schema,
            entry,
            profile_text,
            folder,
            profile,
            design,
            statistics,
            bounds,
        }
    }

    /// From its entry alone, to scan the runs in a database's folder without its catalog.
    pub fn detached(
        name: &str,
        schema: SchemaRef,
        entry: &str,
        root: &std::path::Path,
    ) -> Result<Self> {
        let entry = serde_json::from_str(entry).map_err(std::io::Error::from)?;
        Ok(Self::new(name.to_owned(), 0, schema, entry, "".into(), Arc::new(Runs::under(root))))
    }

    pub fn is_plain_view(&self) -> bool {
        self.entry.definition.view.as_ref().is_some_and(|view| !view.materialized)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.entry.partitions.iter().flat_map(|partition| &partition.runs)
    }

    pub fn rows(&self) -> u64 {
        self.runs().map(|run| run.rows).sum()
    }

    pub fn open(&self, run: &Run) -> Result<RowGroups> {
        run.open(&self.folder)
    }

    /// The least and greatest value of a column, if the footers of its runs tell.
    pub fn range(&self, column: usize) -> Option<(i64, i64)> {
        let runs = self.runs().map(|run| self.open(run).ok());
        let runs: Vec<_> = runs.collect::<Option<_>>()?;
        let groups = || runs.iter().flat_map(|groups| groups.iter());
        // Weir's own footers are exact, but of the rows as they were written.
        let is_as_written =
            !self.entry.definition.aggregate && self.runs().all(|run| run.mask.is_none());
        parquet::bounds(groups(), column).filter(|_| is_as_written)
    }

    /// Two values that none of a column is outside, if a few footers tell.
    pub fn bounds(&self, column: usize) -> Option<(i64, i64)> {
        let read = || {
            // The value of a SUM column is the total of several runs.
            let is_summed = self.entry.definition.columns[column].merge() == Some(Merge::Sum);
            if is_summed || self.runs().count() > MOST_FOOTERS_FOR_BOUNDS {
                return None;
            }
            let runs: Vec<_> = self.runs().map(|run| self.open(run).ok()).collect::<Option<_>>()?;
            parquet::bounds(runs.iter().flat_map(|groups| groups.iter()), column)
        };
        *self.bounds[column].get_or_init(read)
    }

    /// It is large, so it is read only for the tables that a statement uses.
    pub fn profile(&self) -> Result<&Profile> {
        let profile = self.profile.get_or_init(|| serde_json::from_str(&self.profile_text).ok());
        let whole =
            profile.as_ref().filter(|profile| profile.columns.len() == self.schema.fields().len());
        whole.ok_or_else(|| {
            exec_datafusion_err!("the catalog's entry for `{}` is damaged", self.name)
        })
    }

    pub fn statistics(&self) -> Result<Arc<Statistics>> {
        let profile = self.profile()?;
        let rows = self.rows();
        let gather = || {
            let known =
                profile.columns.iter().map(|column| column.stats(rows, profile.rows)).collect();
            Arc::new(
                sampled(self.runs().cloned().collect(), self.folder.clone(), profile.columns.len())
                    .knowing(known),
            )
        };
        Ok(self.statistics.get_or_init(gather).clone())
    }

    pub fn design(&self) -> &Design {
        let edge = |edge: &Option<Edge>| {
            edge.clone().map(|edge| match edge {
                Edge::Int(number) => weir_plan::Edge::Int(number),
                Edge::Text(text) => weir_plan::Edge::Text(text),
            })
        };
        let facts = |partition: &Partition| {
            let mut bucket_rows = vec![0; partition.buckets];
            partition.runs.iter().for_each(|run| bucket_rows[run.bucket] += run.rows);
            // A range that ends where it starts holds no value.
            let ends =
                |end| if partition.only_null { Some(weir_plan::Edge::Int(0)) } else { edge(end) };
            PartitionFacts {
                low: ends(&partition.low),
                high: ends(&partition.high),
                nulls: partition.low.is_none(),
                bucket_rows,
                runs: partition.runs.len(),
            }
        };
        let definition = &self.entry.definition;
        self.design.get_or_init(|| Design {
            name: self.name.clone(),
            sort_key: definition.key.clone(),
            merges: definition.merges(),
            bucket_columns: definition.bucket_columns.clone(),
            group: definition.group().map(str::to_owned),
            replicas: definition.replicas(),
            partition_column: definition.partitioning.map(|by| by.column),
            partitions: self.entry.partitions.iter().map(facts).collect(),
            unique_keys: definition.unique_keys.clone(),
            foreign_keys: definition
                .foreign_keys
                .iter()
                .cloned()
                .map(|it| weir_plan::ForeignKey {
                    columns: it.columns,
                    parent: it.parent,
                    key: it.key,
                })
                .collect(),
        })
    }

    pub fn draft(&self) -> Result<Draft> {
        let Entry { definition, partitions, contents } = &self.entry;
        Ok(Draft {
            name: self.name.clone(),
            schema: self.schema.clone(),
            definition: definition.clone(),
            partitions: partitions.clone(),
            contents: *contents,
            profile: self.profile()?.clone(),
        })
    }
}

/// Estimates that are drawn from some of these runs when first asked for.
fn sampled(runs: Vec<Run>, folder: Arc<Runs>, width: usize) -> Statistics {
    /// Enough footers to see the ends of a column's range, and few enough to read at each write.
    const MOST_RUNS: usize = 64;
    let rows = runs.iter().map(|run| run.rows).sum::<u64>();
    let sample = move |column| {
        let count = runs.len().min(MOST_RUNS);
        let chosen = (0..count).map(|at| &runs[at * (runs.len() - 1) / (count - 1).max(1)]);
        let opened: Vec<_> = chosen.map(|run| run.open(&folder)).try_collect()?;
        parquet::sample(
            &opened.iter().flat_map(|groups| groups.iter().cloned()).collect_vec(),
            column,
        )
    };
    Statistics::sampled(rows as f64, width, Box::new(sample))
}

impl Draft {
    /// A table with no rows and no partitions.
    pub fn new(name: String, schema: SchemaRef, definition: Definition) -> Self {
        let profile = Profile::new(schema.fields().len());
        Self {
            name,
            schema,
            definition,
            partitions: Vec::new(),
            contents: unique_number(),
            profile,
        }
    }

    pub fn position(&self, column: &str) -> Result<usize> {
        let names = || self.schema.fields().iter().map(|field| field.name());
        let found = names()
            .position(|name| name == column)
            .or_else(|| names().position(|name| name.eq_ignore_ascii_case(column)));
        found.ok_or_else(|| {
            plan_datafusion_err!("the table `{}` has no column `{column}`", self.name)
        })
    }

    /// The position of a partition that a statement names.
    pub fn partition_named(&self, name: &str) -> Result<usize> {
        let found = self.partitions.iter().position(|partition| partition.name == name);
        found.filter(|_| self.definition.partitioning.is_some()).ok_or_else(|| {
            plan_datafusion_err!("the table `{}` has no partition `{name}`", self.name)
        })
    }

    /// The type of a column in SQL.
    pub fn type_name(&self, column: usize) -> String {
        use datafusion::sql::sqlparser::ast::Expr::Cast;
        let data_type = self.schema.field(column).data_type();
        let unparsed = || match expr_to_sql(&datafusion::logical_expr::cast(
            datafusion::logical_expr::col("c"),
            data_type.clone(),
        )) {
            Ok(Cast { data_type, .. }) => data_type.to_string(),
            _ => data_type.to_string(),
        };
        match data_type {
            // In formats 1 to 3 a plain TIMESTAMP or TIMESTAMPTZ had nanoseconds, and mostly no zone.
            DataType::Timestamp(TimeUnit::Nanosecond, None) => "TIMESTAMP(9)".to_owned(),
            DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => "TIMESTAMPTZ(9)".to_owned(),
            _ => self.definition.columns[column].declared.clone().unwrap_or_else(unparsed),
        }
    }

    pub fn partition_type(&self) -> DataType {
        self.definition
            .partitioning
            .map_or(DataType::Null, |by| self.schema.field(by.column).data_type().clone())
    }

    /// Notes that a query would now see other rows.
    pub fn rows_changed(&mut self) {
        self.contents = unique_number();
        if self.partitions.iter().all(|partition| partition.runs.is_empty()) {
            self.profile = Profile::new(self.schema.fields().len());
        }
    }

    pub fn truncate(&mut self) {
        self.partitions.iter_mut().for_each(|partition| partition.runs.clear());
        self.rows_changed();
    }

    /// Empties the partitions of these names, or all if there are none.
    pub fn truncate_partitions(&mut self, names: &[String]) -> Result<()> {
        for name in names {
            let at = self.partition_named(name)?;
            self.partitions[at].runs.clear();
        }
        if names.is_empty() {
            self.truncate()
        } else {
            self.rows_changed()
        }
        Ok(())
    }

    pub(super) fn finish(mut self, folder: Arc<Runs>, threads: usize) -> Result<StoredTable> {
        let profile = &mut self.profile;
        if profile.rows > profile.sampled_at + profile.sampled_at / 10 {
            let runs =
                self.partitions.iter().flat_map(|partition| partition.runs.clone()).collect();
            let sample = sampled(runs, folder.clone(), profile.columns.len());
            let threads = if profile.rows > 100_000 { threads } else { 1 };
            in_parallel(threads, profile.columns.iter_mut().enumerate(), |(at, column)| {
                column.set_sample(sample.column(at));
                Ok(())
            })?;
            profile.sampled_at = profile.rows;
        }
        let text = serde_json::to_string(profile).map_err(std::io::Error::from)?;
        let entry = Entry {
            definition: self.definition,
            partitions: self.partitions,
            contents: self.contents,
        };
        let table =
            StoredTable::new(self.name, unique_number(), self.schema, entry, text.into(), folder);
        Ok(StoredTable { profile: Some(self.profile).into(), ..table })
    }
}

impl std::fmt::Debug for StoredTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// Every table and view at one moment.
pub type Snapshot = BTreeMap<String, Arc<StoredTable>>;
