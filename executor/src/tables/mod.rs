//! Tables: where their rows are, and what is known about them.

mod csv;
mod external;
mod file_columns;
mod folder;
mod listing;
mod namespace;
pub(crate) mod parquet;
mod statistics;
mod version;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub(crate) use csv::{CsvLoad, CsvOptions, cast_rows};
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, FieldRef, SchemaRef};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::catalog::{MemTable, Session, TableProvider};
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::listing::{ListingTable, PartitionedFile};
use datafusion::datasource::physical_plan::{FileScanConfig, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::TableSource;
use datafusion::physical_plan::ExecutionPlan;
pub(crate) use external::ExternalTables;
pub(crate) use file_columns::{FileColumn, WithFileColumns};
pub(crate) use folder::DataFolder;
use foldhash::HashMap;
pub(crate) use listing::{DataFile, Keys, NULL_FOLDER, data_files, is_parquet};
pub(crate) use namespace::{BoundView, Handle, Namespace};
use parking_lot::Mutex;
use parquet::ParquetTable;
pub(crate) use statistics::Statistics;
pub(crate) use version::Version;
use weir_plan::{ColumnStats, Design, Table, TableFacts};

use crate::store::StoredTable;

#[derive(Clone)]
pub(crate) enum Storage {
    /// Local files, which Weir reads itself.
    Parquet(Arc<ParquetTable>),
    Stored(Arc<StoredTable>),
    Provider(Arc<dyn TableProvider>),
}

/// A table of one query.
pub(crate) struct Source {
    name: String,
    pub schema: SchemaRef,
    pub storage: Storage,
    statistics: Arc<Statistics>,
    /// On a worker, the dictionaries that the coordinator planned with.
    words: Option<std::collections::HashMap<usize, Vec<String>>>,
}

impl Source {
    pub fn table(&self) -> Table<'_> {
        Table(self)
    }

    pub fn stored(table: Arc<StoredTable>) -> Result<Self> {
        Ok(Self {
            name: table.name.clone(),
            schema: table.schema.clone(),
            statistics: table.statistics()?,
            storage: Storage::Stored(table),
            words: None,
        })
    }

    /// A table that is only to be scanned, as a plan that was made elsewhere says.
    pub fn shipped(
        name: String,
        schema: SchemaRef,
        storage: Storage,
        words: std::collections::HashMap<usize, Vec<String>>,
    ) -> Self {
        let statistics = Arc::new(Statistics::of_batches(&schema, Vec::new()));
        Self { name, schema, storage, statistics, words: Some(words) }
    }

    /// A number that changes whenever its rows do, if it is a table for which that can be told.
    pub fn stamp(&self) -> Option<u64> {
        match &self.storage {
            Storage::Stored(table) => Some(table.entry.contents),
            Storage::Parquet(table) => Some(DataFile::stamp_of(&table.files)),
            Storage::Provider(provider) => provider.downcast_ref().map(csv::CsvTable::stamp),
        }
    }

    /// Whether two scans read the same rows in the same way.
    pub fn is(&self, other: &Self) -> bool {
        match (&self.storage, &other.storage) {
            (Storage::Stored(a), Storage::Stored(b)) => Arc::ptr_eq(a, b),
            (Storage::Parquet(a), Storage::Parquet(b)) => Arc::ptr_eq(a, b),
            (Storage::Provider(a), Storage::Provider(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl TableFacts for Source {
    fn name(&self) -> &str {
        &self.name
    }

    fn column_name(&self, index: usize) -> Option<&str> {
        self.schema.fields().get(index).map(|field| field.name().as_str())
    }

    fn never_null(&self, index: usize) -> bool {
        !self.schema.field(index).is_nullable()
            || match &self.storage {
                Storage::Parquet(table) => table.null_count(index) == Some(0),
                Storage::Stored(table) => {
                    table.profile().is_ok_and(|profile| profile.columns[index].nulls == 0)
                }
                Storage::Provider(_) => false,
            }
    }

    fn range(&self, index: usize) -> Option<(i64, i64)> {
        match &self.storage {
            Storage::Parquet(table) => table.range(index),
            Storage::Stored(table) => table.range(index),
            Storage::Provider(_) => None,
        }
    }

    fn bounds(&self, index: usize) -> Option<(i64, i64)> {
        match &self.storage {
            Storage::Parquet(table) => table.bounds(index),
            Storage::Stored(table) => table.bounds(index),
            Storage::Provider(_) => None,
        }
    }

    fn is_guessed(&self) -> bool {
        self.statistics.is_guessed
    }

    fn dictionary(&self, index: usize) -> Option<&[String]> {
        match &self.storage {
            _ if let Some(words) = &self.words => words.get(&index).map(Vec::as_slice),
            Storage::Stored(table) => table.profile().ok()?.columns[index].words.as_deref(),
            Storage::Parquet(table)
                if self.schema.field(index).data_type() == &DataType::Utf8View =>
            {
                table.dictionary(index)
            }
            _ => None,
        }
    }

    fn design(&self) -> &Design {
        if let Storage::Stored(table) = &self.storage { table.design() } else { Design::none() }
    }

    fn rows(&self) -> f64 {
        self.statistics.rows
    }

    fn stats(&self, index: usize) -> &ColumnStats {
        self.statistics.column(index)
    }

    fn distinct(&self, indexes: &[usize]) -> f64 {
        self.statistics.distinct(indexes)
    }
}

#[derive(Clone)]
enum Learned {
    Parquet(Arc<ParquetTable>),
    Memory(Arc<Statistics>),
}

type Entry = (Weak<dyn TableProvider>, Learned);

/// What has been learned about each provider, for as long as it lives and does not change.
#[derive(Default)]
pub(crate) struct Sources(Mutex<HashMap<usize, Entry>>);

impl Sources {
    /// The table behind a scan. None for a view or the work table of a recursive CTE.
    pub async fn resolve(
        &self,
        session: &dyn Session,
        name: &str,
        source: &Arc<dyn TableSource>,
        file_columns: &[FileColumn],
    ) -> Result<Option<Source>> {
        let mut provider = source_as_provider(source)?;
        if !file_columns.is_empty() && provider.is::<ListingTable>() {
            provider = Arc::new(WithFileColumns::new(provider, file_columns));
        }
        if source.get_logical_plan().is_some() || is_work_table(source) {
            return Ok(None);
        }
        if let Some(handle) = provider.downcast_ref::<Handle>() {
            return Source::stored(handle.current()?).map(Some);
        }
        let key = Arc::as_ptr(&provider).addr();
        let known = self.0.lock().get(&key).map(|(_, learned)| learned.clone());
        let (name, schema) = (name.to_owned(), provider.schema());
        let learned = if let Some(table) = provider.downcast_ref::<parquet::Provider>() {
            Learned::Parquet(table.0.clone())
        } else if let Some(table) = provider
            .downcast_ref::<MemTable>()
            .or(provider.downcast_ref::<csv::CsvTable>().and_then(|csv| csv.held.as_ref()))
        {
            let mut batches = Vec::new();
            for partition in &table.batches {
                batches.extend(partition.read().await.iter().cloned());
            }
            let rows = batches.iter().map(RecordBatch::num_rows).sum::<usize>() as f64;
            let current = known.filter(
                |known| matches!(known, Learned::Memory(statistics) if statistics.rows == rows),
            );
            current.unwrap_or_else(|| {
                Learned::Memory(Arc::new(Statistics::of_batches(&schema, batches)))
            })
        } else {
            let scan = provider.scan(session, None, &[], None).await?;
            let local = provider.is::<ListingTable>().then(|| local_parquet(&*scan)).flatten();
            let table = local.and_then(|files| match known {
                Some(Learned::Parquet(table)) if table.files == files => Some(table),
                // The provider may know more of its files, such as the key that they are encrypted with.
                _ => ParquetTable::open(&name, files, Some(schema.clone())).ok(),
            });
            let Some(table) = table else {
                #[expect(
                    deprecated,
                    reason = "its replacement needs a context that only DataFusion's optimizer has"
                )]
                let reported = provider
                    .statistics()
                    .map_or_else(|| scan.partition_statistics(None), |known| Ok(known.into()))?;
                let statistics = Arc::new(Statistics::reported(&reported, schema.fields().len()));
                return Ok(Some(Source {
                    name,
                    schema,
                    storage: Storage::Provider(provider),
                    statistics,
                    words: None,
                }));
            };
            Learned::Parquet(table)
        };
        let mut all = self.0.lock();
        if all.insert(key, (Arc::downgrade(&provider), learned.clone())).is_none() {
            all.retain(|_, (provider, _)| provider.strong_count() > 0);
        }
        let (storage, statistics) = match learned {
            Learned::Parquet(table) => (Storage::Parquet(table.clone()), table.statistics.clone()),
            Learned::Memory(statistics) => (Storage::Provider(provider), statistics),
        };
        Ok(Some(Source { name, schema, storage, statistics, words: None }))
    }
}

pub(crate) fn is_work_table(source: &Arc<dyn TableSource>) -> bool {
    source_as_provider(source).is_ok_and(|provider| provider.is::<CteWorkTable>())
}

/// The files of a scan that reads nothing but whole local Parquet files.
fn local_parquet(scan: &dyn ExecutionPlan) -> Option<Vec<DataFile>> {
    let config =
        scan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref::<FileScanConfig>()?;
    if config.file_source().downcast_ref::<ParquetSource>().is_none()
        || config.object_store_url.as_str() != "file:///"
        || config.expr_adapter_factory.is_some()
    {
        return None;
    }
    let store = datafusion::object_store::local::LocalFileSystem::new();
    let listed = config.file_groups.iter().flat_map(|group| group.iter());
    // A large file may be listed once for each of its parts.
    let by_path: BTreeMap<_, _> = listed.map(|file| (&file.object_meta.location, file)).collect();
    let key = |(column, value): (&FieldRef, &ScalarValue)| {
        let text = array_value_to_string(&value.to_array().ok()?, 0).ok()?;
        Some((column.name().clone(), (!value.is_null()).then_some(text)))
    };
    let file = |(path, file): (_, &PartitionedFile)| {
        let keys = config.table_partition_cols().iter().zip(&file.partition_values).map(key);
        let version = Version::of(store.path_to_filesystem(path).ok()?).ok()?;
        Some(DataFile { version, keys: keys.collect::<Option<_>>()? })
    };
    by_path.into_iter().map(file).collect()
}
