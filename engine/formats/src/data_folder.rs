//! A folder whose Parquet and CSV files, and folders of them, are tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{SchemaProvider, TableProvider};
use datafusion::common::{Result, exec_err};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::listing::{DataFile, data_files, is_data, is_hidden, is_parquet};
use crate::parquet::{ParquetTable, Provider};
use crate::version::Version;

type Entries = BTreeMap<String, Vec<PathBuf>>;
type Opened = (Vec<DataFile>, Arc<dyn TableProvider>);

#[derive(Debug, Default)]
pub struct DataFolder {
    root: PathBuf,
    /// The entries by table name, and the folder's version when they were listed.
    listing: Mutex<(Option<Version>, Entries)>,
    opened: Mutex<BTreeMap<String, Opened>>,
}

impl DataFolder {
    pub fn new(root: &Path) -> Result<Self> {
        let folder = Self { root: root.to_owned(), ..Self::default() };
        folder.entries(|_| ()).map(|()| folder)
    }

    fn entries<T>(&self, read: impl FnOnce(&Entries) -> T) -> Result<T> {
        let version = Version::of(self.root.clone())?;
        let mut listing = self.listing.lock();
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

    /// The CSV or Parquet file at a path, wherever that is, or the folder if the path ends in `/`.
    pub fn file(&self, path: &Path) -> Result<Option<Arc<dyn TableProvider>>> {
        let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        (is_folder || is_data(path))
            .then(|| self.current(path.display().to_string(), path))
            .transpose()
    }

    /// The table of an entry, opened anew if its files have changed.
    fn current(&self, name: String, entry: &Path) -> Result<Arc<dyn TableProvider>> {
        let files = data_files(entry)?;
        if let Some((_, table)) = self.opened.lock().get(&name).filter(|(known, _)| *known == files)
        {
            return Ok(table.clone());
        }
        let formats = files.iter().map(|file| is_parquet(&file.version.path));
        let table: Arc<dyn TableProvider> = match formats.dedup().collect_vec()[..] {
            [true] => Arc::new(Provider(ParquetTable::open(&name, files.clone(), None)?)),
            [false] => Arc::new(crate::csv::read(&files)?),
            _ => {
                return exec_err!(
                    "{}: a table's folder must hold either Parquet or CSV files",
                    entry.display()
                );
            }
        };
        self.opened.lock().insert(name, (files, table.clone()));
        Ok(table)
    }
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
            Some([entry]) => self.current(name, entry).map(Some),
            Some(several) => exec_err!(
                "the table `{name}` could be {}",
                several.iter().map(|path| path.display()).join(" or ")
            ),
        }
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if self.table_exist(name) {
            exec_err!("`{name}` is a file in the data folder, which Weir never changes")
        } else {
            Ok(None)
        }
    }
}
