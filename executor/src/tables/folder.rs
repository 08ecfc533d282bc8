//! A folder whose Parquet and CSV files, and folders of them, are tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::{SchemaProvider, TableProvider};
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

#[derive(Debug, Default)]
pub(crate) struct DataFolder {
    root: PathBuf,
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
        let folder = Self { root: root.to_owned(), ..Self::default() };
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

    /// The CSV or Parquet file at a path, wherever that is.
    pub async fn file(&self, path: &Path) -> Result<Option<Arc<dyn TableProvider>>> {
        match is_data(path) {
            true => self.current(path.display().to_string(), path).await.map(Some),
            false => Ok(None),
        }
    }

    /// The table of an entry, opened anew if its files have changed.
    async fn current(&self, name: String, entry: &Path) -> Result<Arc<dyn TableProvider>> {
        let files = data_files(entry)?;
        if let Some((_, table)) =
            self.opened.lock().get(&name).filter(|(versions, _)| *versions == files)
        {
            return Ok(table.clone());
        }
        let table = Self::open(&name, entry, &files).await?;
        self.opened.lock().insert(name, (files, table.clone()));
        Ok(table)
    }

    async fn open(name: &str, entry: &Path, files: &[Version]) -> Result<Arc<dyn TableProvider>> {
        let parquet = files.iter().filter(|file| is_parquet(&file.path)).count();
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
        let mut config = config.infer_partitions_from_path(&state).await?;
        for (column, data_type) in
            config.options.iter_mut().flat_map(|it| &mut it.table_partition_cols)
        {
            *data_type = partition_type(column, files).unwrap_or_else(|| data_type.clone());
        }
        Ok(Arc::new(ListingTable::try_new(config.infer_schema(&state).await?)?))
    }
}

/// The type of a column in folder names, if all its values are integers or dates as SQL writes them.
fn partition_type(column: &str, files: &[Version]) -> Option<DataType> {
    let folders = files.iter().flat_map(|file| file.path.iter().filter_map(|it| it.to_str()));
    let values =
        folders.filter_map(|name| name.strip_prefix(column)?.strip_prefix('=')).collect_vec();
    fn all_are<T: FromStr + ToString>(values: &[&str]) -> bool {
        values.iter().all(|text| text.parse::<T>().is_ok_and(|value| value.to_string() == *text))
    }
    let integers = all_are::<i64>(&values).then_some(DataType::Int64);
    integers.or(all_are::<chrono::NaiveDate>(&values).then_some(DataType::Date32))
}

/// The data files that are a path, or are under it.
pub(crate) fn data_files(entry: &Path) -> Result<Vec<Version>> {
    let mut files = Vec::new();
    let walk = walkdir::WalkDir::new(entry).follow_links(true).sort_by_file_name().into_iter();
    for file in walk.filter_entry(|file| file.depth() == 0 || !is_hidden(file.file_name())) {
        let file = file.map_err(|error| exec_datafusion_err!("{error}"))?;
        if file.file_type().is_file() && (file.depth() == 0 || is_data(file.path())) {
            files.push(Version::of(file.into_path())?);
        }
    }
    Ok(files)
}

pub(crate) fn is_parquet(path: &Path) -> bool {
    extension(path) == "parquet"
}

#[async_trait]
impl SchemaProvider for DataFolder {
    fn table_names(&self) -> Vec<String> {
        self.entries(|entries| entries.keys().cloned().collect()).unwrap_or_default()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.entries(|entries| entries.contains_key(&name.to_lowercase())).unwrap_or(false)
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let name = name.to_lowercase();
        match self.entries(|entries| entries.get(&name).cloned())?.as_deref() {
            None => Ok(None),
            Some([entry]) => self.current(name, entry).await.map(Some),
            Some(several) => exec_err!(
                "the table `{name}` could be {}",
                several.iter().map(|path| path.display()).join(" or ")
            ),
        }
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.table_exist(name) {
            true => exec_err!("`{name}` is a file in the data folder, which Weir never changes"),
            false => Ok(None),
        }
    }
}
