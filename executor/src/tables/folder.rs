//! A folder whose Parquet and CSV files, and folders of them, are tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use parking_lot::Mutex;

use super::parquet::{ParquetTable, Provider};
use super::version::Version;

type Entries = BTreeMap<String, Vec<PathBuf>>;
type Opened = (Vec<Version>, Arc<dyn TableProvider>);

/// Tables created in the session live in `created`, and hide a file of the same name.
#[derive(Debug)]
pub(crate) struct DataFolder {
    root: PathBuf,
    created: MemorySchemaProvider,
    /// The entries by table name, and the folder's version when they were listed.
    listing: Mutex<(Option<Version>, Entries)>,
    opened: Mutex<BTreeMap<String, Opened>>,
}

fn extension(path: &Path) -> String {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default()
}

fn is_data(path: &Path) -> bool {
    matches!(extension(path).as_str(), "parquet" | "csv" | "tsv")
}

/// Writers leave their markers and temporary files under such names.
fn is_hidden(name: &std::ffi::OsStr) -> bool {
    name.to_string_lossy().starts_with(['.', '_'])
}

impl DataFolder {
    pub fn new(root: &Path) -> Result<Self> {
        let (created, listing, opened) = Default::default();
        let folder = Self { root: root.to_owned(), created, listing, opened };
        folder.entries(|_| ()).map(|()| folder)
    }

    fn entries<T>(&self, read: impl FnOnce(&Entries) -> T) -> Result<T> {
        let (version, mut listing) = (Version::of(self.root.clone())?, self.listing.lock());
        if listing.0.as_ref() != Some(&version) {
            listing.1.clear();
            for entry in self.root.read_dir().map_err(|error| version.error(error))? {
                let path = entry?.path();
                let name = if is_data(&path) {
                    path.file_stem()
                } else {
                    path.file_name().filter(|_| path.is_dir())
                };
                if let Some(name) = name.filter(|name| !is_hidden(name)) {
                    listing
                        .1
                        .entry(name.to_string_lossy().to_lowercase())
                        .or_default()
                        .push(path.clone());
                }
            }
            listing.0 = Some(version);
        }
        Ok(read(&listing.1))
    }

    async fn open(name: &str, entry: &Path, files: &[Version]) -> Result<Arc<dyn TableProvider>> {
        let parquet = files.iter().filter(|file| extension(&file.path) == "parquet").count();
        let partitioned = files
            .iter()
            .filter_map(|file| file.path.parent()?.strip_prefix(entry).ok())
            .any(|path| path.to_string_lossy().contains('='));
        if files.is_empty() || parquet > 0 && parquet < files.len() {
            return exec_err!(
                "{}: a table's folder must hold either Parquet or CSV files",
                entry.display()
            );
        } else if parquet == 0 && partitioned {
            return exec_err!(
                "{}: folders named `column=value` are supported for Parquet only",
                entry.display()
            );
        } else if parquet == 0 {
            return Ok(Arc::new(super::csv::read(files)?));
        }
        if let Some(table) =
            ParquetTable::open(name, files.to_vec(), None)?.filter(|_| !partitioned)
        {
            return Ok(Arc::new(Provider(table)));
        }
        // DataFusion merges differing schemas, and reads columns from folder names.
        let state = SessionContext::new().state();
        let path = entry.canonicalize()?;
        let url = ListingTableUrl::parse(format!(
            "{}/",
            path.to_str().ok_or_else(|| exec_datafusion_err!("{} is not UTF-8", path.display()))?
        ))?;
        let config = ListingTableConfig::new(url)
            .with_listing_options(ListingOptions::new(Arc::new(ParquetFormat::default())));
        Ok(Arc::new(ListingTable::try_new(
            config.infer_partitions_from_path(&state).await?.infer_schema(&state).await?,
        )?))
    }
}

#[async_trait]
impl SchemaProvider for DataFolder {
    fn table_names(&self) -> Vec<String> {
        let files =
            self.entries(|entries| entries.keys().cloned().collect_vec()).unwrap_or_default();
        files.into_iter().chain(self.created.table_names()).sorted().dedup().collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.created.table_exist(name)
            || self.entries(|entries| entries.contains_key(&name.to_lowercase())).unwrap_or(false)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.created.table(name).await? {
            return Ok(Some(table));
        }
        let name = name.to_lowercase();
        let entry = match self.entries(|entries| entries.get(&name).cloned())?.as_deref() {
            None => return Ok(None),
            Some([entry]) => entry.clone(),
            Some(several) => {
                return exec_err!(
                    "the table `{name}` could be {}",
                    several.iter().map(|path| path.display()).join(" or ")
                );
            }
        };
        let mut files = Vec::new();
        for file in walkdir::WalkDir::new(&entry)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|file| !is_hidden(file.file_name()))
        {
            let file = file.map_err(|error| exec_datafusion_err!("{error}"))?;
            if file.file_type().is_file() && is_data(file.path()) {
                files.push(Version::of(file.into_path())?);
            }
        }
        if let Some((_, table)) =
            self.opened.lock().get(&name).filter(|(versions, _)| *versions == files)
        {
            return Ok(Some(table.clone()));
        }
        let table = Self::open(&name, &entry, &files).await?;
        self.opened.lock().insert(name, (files, table.clone()));
        Ok(Some(table))
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        self.created.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if !self.created.table_exist(name) && self.table_exist(name) {
            return exec_err!("`{name}` is a file in the data folder, which Weir never changes");
        }
        self.created.deregister_table(name)
    }
}
