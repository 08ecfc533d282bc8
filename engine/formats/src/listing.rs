//! The files of a table, and the values that their folders' names give as `column=value`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use itertools::Itertools;
use percent_encoding::percent_decode_str;
use twox_hash::XxHash64;

use crate::version::Version;

/// How Hive, and each writer after it, names the folder of a NULL.
pub const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Columns, each with its value as text unless that is NULL.
pub type Keys = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, PartialEq)]
pub struct DataFile {
    pub version: Version,
    pub keys: Keys,
}

impl DataFile {
    /// The value that its folders give a column.
    pub fn key(&self, column: &str) -> Option<&str> {
        self.keys.iter().find(|(name, _)| name == column)?.1.as_deref()
    }

    /// A hash that changes when any of these files does, or moves to a folder of other values.
    pub fn stamp_of(files: &[Self]) -> u64 {
        let keys = files.iter().flat_map(|file| &file.keys);
        keys.fold(Version::stamp_of(files.iter().map(|file| &file.version)), |hash, key| {
            XxHash64::oneshot(hash, format!("{key:?}").as_bytes())
        })
    }
}

fn extension(path: &Path) -> String {
    path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).unwrap_or_default()
}

pub(crate) fn is_data(path: &Path) -> bool {
    matches!(extension(path).as_str(), "parquet" | "csv" | "tsv")
}

pub fn is_parquet(path: &Path) -> bool {
    extension(path) == "parquet"
}

/// Writers leave their markers and temporary files under such names.
pub(crate) fn is_hidden(name: &OsStr) -> bool {
    name.to_string_lossy().starts_with(['.', '_'])
}

/// The values in the names of the folders from a table's down to a file.
fn keys_of(file: &Path, table: &Path) -> Result<Keys> {
    let folders = file.parent().and_then(|parent| parent.strip_prefix(table).ok());
    let mut keys = Keys::new();
    for folder in folders.into_iter().flatten() {
        let folder = folder.to_string_lossy();
        let Some((name, value)) = folder.split_once('=') else { continue };
        let decoded =
            |text| percent_decode_str(text).decode_utf8().unwrap_or(text.into()).into_owned();
        let name = decoded(name);
        if keys.iter().any(|(known, _)| *known == name) {
            return exec_err!("{}: two of its folders give the column `{name}`", file.display());
        }
        keys.push((name, (value != NULL_FOLDER).then(|| decoded(value))));
    }
    Ok(keys)
}

/// The file at a path, or all under it that are not hidden.
pub(crate) fn visible_files(table: &Path) -> Result<Vec<PathBuf>> {
    let is_read = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        // A column's name may start with `_`.
        let gives_key = entry.file_type().is_dir() && name.starts_with('_') && name.contains('=');
        entry.depth() == 0 || gives_key || !is_hidden(entry.file_name())
    };
    let walk = walkdir::WalkDir::new(table).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_read) {
        let entry = entry.map_err(|error| exec_datafusion_err!("{error}"))?;
        if !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// The file at a path, or those under it. Any other that is there and not hidden is an error.
pub fn data_files(table: &Path) -> Result<Vec<DataFile>> {
    let metadata =
        table.metadata().map_err(|error| exec_datafusion_err!("{}: {error}", table.display()))?;
    // Each statement asks this for each of its tables, so a single file takes one system call.
    if metadata.is_file() {
        return Ok(vec![DataFile {
            keys: Keys::new(),
            version: Version::with(table.to_owned(), metadata),
        }]);
    }
    let data_file = |path: PathBuf| {
        if !path.is_file() || !is_data(&path) {
            return exec_err!(
                "{}: a table's folder holds only .parquet, .csv and .tsv files; to have this one passed over, start its name with `.` or `_`",
                path.display()
            );
        }
        Ok(DataFile { keys: keys_of(&path, table)?, version: Version::of(path)? })
    };
    visible_files(table)?.into_iter().map(data_file).collect()
}

/// The columns in folders' names: of integers or dates if all values are, as SQL writes them.
pub(crate) fn key_fields(files: &[DataFile]) -> Vec<FieldRef> {
    fn all_are<T: FromStr + ToString>(values: &[&str]) -> bool {
        values.iter().all(|text| text.parse::<T>().is_ok_and(|value| value.to_string() == *text))
    }
    let field = |name: &String| {
        let values = files.iter().filter_map(|file| file.key(name)).collect_vec();
        let data_type = match &values[..] {
            [] => DataType::Utf8View,
            values if all_are::<i64>(values) => DataType::Int64,
            values if all_are::<chrono::NaiveDate>(values) => DataType::Date32,
            _ => DataType::Utf8View,
        };
        Arc::new(Field::new(name, data_type, true))
    };
    files.iter().flat_map(|file| &file.keys).map(|(name, _)| name).unique().map(field).collect()
}
