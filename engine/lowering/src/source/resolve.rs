//! Finds out what kind of table a provider is, and keeps what was learned of it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::FieldRef;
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
use foldhash::HashMap;
use parking_lot::Mutex;
use weir_formats::csv::CsvTable;
use weir_formats::file_columns::{FileColumn, WithFileColumns};
use weir_formats::listing::DataFile;
use weir_formats::parquet::{ParquetTable, Provider};
use weir_formats::version::Version;

use super::statistics::Statistics;
use super::{Source, Storage};

#[derive(Clone)]
enum Learned {
    Parquet(Arc<ParquetTable>, Arc<Statistics>),
    Memory(Arc<Statistics>),
}

impl Learned {
    fn of_parquet(table: Arc<ParquetTable>) -> Self {
        let statistics = Arc::new(Statistics::of_parquet(&table));
        Self::Parquet(table, statistics)
    }
}

type Entry = (Weak<dyn TableProvider>, Learned);

/// What has been learned about each provider, for as long as it lives and does not change.
#[derive(Default)]
pub struct Sources(Mutex<HashMap<usize, Entry>>);

impl Sources {
    /// The table behind a scan, unless it is a stored one. None for a view or the work table of a recursive CTE.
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

        let key = Arc::as_ptr(&provider).addr();
        let known = self.0.lock().get(&key).map(|(_, learned)| learned.clone());
        let name = name.to_owned();
        let schema = provider.schema();
        let learned = if let Some(table) = provider.downcast_ref::<Provider>() {
            known.unwrap_or_else(|| Learned::of_parquet(table.0.clone()))
        } else if let Some(table) = provider
            .downcast_ref::<MemTable>()
            .or(provider.downcast_ref::<CsvTable>().and_then(|csv| csv.held.as_ref()))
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
            let learned = local.and_then(|files| match &known {
                Some(Learned::Parquet(table, _)) if table.files == files => known,
                // The provider may know more of its files, such as the key that they are encrypted with.
                _ => ParquetTable::open(&name, files, Some(schema.clone()))
                    .ok()
                    .map(Learned::of_parquet),
            });
            let Some(learned) = learned else {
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
            learned
        };
        let mut all = self.0.lock();
        if all.insert(key, (Arc::downgrade(&provider), learned.clone())).is_none() {
            all.retain(|_, (provider, _)| provider.strong_count() > 0);
        }
        let (storage, statistics) = match learned {
            Learned::Parquet(table, statistics) => (Storage::Parquet(table), statistics),
            Learned::Memory(statistics) => (Storage::Provider(provider), statistics),
        };
        Ok(Some(Source { name, schema, storage, statistics, words: None }))
    }
}

pub fn is_work_table(source: &Arc<dyn TableSource>) -> bool {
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
