//! A table as a worker is told of it. Its files are named within the worker's own folders, never by a path.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use datafusion::common::{Result, exec_datafusion_err, exec_err};
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_formats::listing::{DataFile, Keys};
use weir_formats::parquet::ParquetTable;
use weir_formats::version::Version;
use weir_lowering::source::{Source, Storage};
use weir_storage::{StoredTable, read_schema, written_schema};

/// The folders that all nodes see, as one of them names them.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    pub db: Option<PathBuf>,
    pub data: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Files {
    /// Its entry in the catalog.
    Stored(String),
    Data(Vec<ShippedFile>),
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct ShippedFile {
    /// Within the data folder.
    path: PathBuf,
    bytes: u64,
    modified: Option<std::time::SystemTime>,
    keys: Keys,
}

impl ShippedFile {
    fn of(DataFile { version, keys }: &DataFile, data: &Path) -> Option<Self> {
        let path = version.path.strip_prefix(data).ok().filter(|path| is_within(path))?.to_owned();
        Some(Self {
            path,
            bytes: version.bytes(),
            modified: version.modified(),
            keys: keys.clone(),
        })
    }

    /// The same file under a worker's folder.
    fn under(&self, data: &Path) -> Result<DataFile> {
        if !is_within(&self.path) {
            return exec_err!("{} is outside the worker's --data", self.path.display());
        }
        let version = Version::of(data.join(&self.path))?;
        if (version.bytes(), version.modified()) != (self.bytes, self.modified) {
            return Err(version.error("a worker has another version of this file"));
        }
        Ok(DataFile { version, keys: self.keys.clone() })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Shipped {
    name: String,
    schema: Vec<u8>,
    files: Files,
    /// The dictionaries that the plan's codes refer to, by column.
    words: HashMap<usize, Vec<String>>,
}

/// The latest version of each table that a worker has read, for the sake of its footers.
#[derive(Default)]
pub(crate) struct Opened(Mutex<HashMap<String, (Files, Storage)>>);

fn is_within(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

impl Roots {
    fn files_of(&self, source: &Source) -> Option<Files> {
        match &source.storage {
            Storage::Stored(table) => {
                self.db.as_ref().and(table.catalog_entry()).map(Files::Stored)
            }
            Storage::Parquet(table) => {
                let data = self.data.as_ref()?;
                let files = table.files.iter().map(|file| ShippedFile::of(file, data));
                files.collect::<Option<Vec<_>>>().filter(|files| !files.is_empty()).map(Files::Data)
            }
            Storage::Provider(_) => None,
        }
    }

    /// Whether the workers can read a table.
    pub fn share(&self, source: &Source) -> bool {
        if let Storage::Stored(_) = source.storage {
            self.db.is_some()
        } else {
            self.files_of(source).is_some()
        }
    }

    pub(super) fn ship(
        &self,
        source: &Source,
        coded: impl Iterator<Item = usize>,
    ) -> Result<Shipped> {
        let table = source.table();
        Ok(Shipped {
            name: table.name().to_owned(),
            schema: written_schema(&source.schema)?,
            files: self.files_of(source).ok_or_else(|| {
                exec_datafusion_err!("the workers cannot read `{}`", table.name())
            })?,
            words: coded
                .filter_map(|column| Some((column, table.dictionary(column)?.to_vec())))
                .collect(),
        })
    }

    pub(super) fn receive(
        &self,
        Shipped { name, schema, files, words }: Shipped,
        opened: &Opened,
    ) -> Result<Source> {
        let schema = read_schema(&schema)?;
        let known = opened
            .0
            .lock()
            .get(&name)
            .filter(|(known, _)| *known == files)
            .map(|(_, storage)| storage.clone());
        let storage = match (known, &files, self) {
            (Some(stored @ Storage::Stored(_)), ..) => stored,
            (_, Files::Stored(entry), Self { db: Some(db), .. }) => {
                Storage::Stored(Arc::new(StoredTable::detached(&name, schema.clone(), entry, db)?))
            }
            (known, Files::Data(files), Self { data: Some(data), .. }) => {
                let files: Vec<_> = files.iter().map(|file| file.under(data)).try_collect()?;
                // A file's version changes with its permissions and links too, which are not shipped.
                Storage::Parquet(match known {
                    Some(Storage::Parquet(table))
                        if table.files == files && table.schema == schema =>
                    {
                        table
                    }
                    _ => ParquetTable::open(&name, files, Some(schema.clone()))?,
                })
            }
            (_, Files::Stored(_), _) => {
                return exec_err!("a worker cannot read `{name}`: it was started without --db");
            }
            (_, Files::Data(_), _) => {
                return exec_err!("a worker cannot read `{name}`: it was started without --data");
            }
        };
        opened.0.lock().insert(name.clone(), (files, storage.clone()));
        Ok(Source::shipped(name, schema, storage, words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_reads_nothing_outside_its_own_folder() {
        let outer = tempfile::tempdir().unwrap();
        let roots = Roots { db: None, data: Some(outer.path().join("data")) };
        for path in [PathBuf::from("../t.parquet"), outer.path().join("t.parquet")] {
            let schema = written_schema(&datafusion::arrow::datatypes::Schema::empty()).unwrap();
            let table = Shipped {
                name: "t".to_owned(),
                schema,
                files: Files::Data(vec![ShippedFile {
                    path,
                    bytes: 0,
                    modified: None,
                    keys: Vec::new(),
                }]),
                words: HashMap::new(),
            };
            assert!(
                roots
                    .receive(table, &Opened::default())
                    .is_err_and(|error| error.to_string().contains("outside the worker's --data"))
            );
        }
    }
}
