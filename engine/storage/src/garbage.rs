//! The list of files that may belong to no table.
//!
//! A write lists each file before it makes or replaces it. Only a listed file that the catalog lacks
//! is ever deleted: any other may be part of a backup that is being restored.

use std::collections::HashSet;
use std::fs;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use datafusion::common::Result;

use crate::files::{Runs, at, step_done};

const LIST: &str = "garbage.list";

/// It has a file's number on each line. A line that is lost costs only space, so none is synced.
pub(crate) struct Garbage(PathBuf);

impl Garbage {
    pub fn under(root: &Path) -> Self {
        Self(root.join(LIST))
    }

    pub fn add(&self, files: impl IntoIterator<Item = u64>) -> Result<()> {
        let lines: String = files.into_iter().map(|file| format!("{file:016x}\n")).collect();
        if lines.is_empty() {
            return Ok(());
        }
        let list = File::options().create(true).append(true).open(&self.0);
        list.and_then(|mut list| list.write_all(lines.as_bytes())).map_err(at(&self.0))
    }

    /// Deletes the listed files that are not `live`. No statement may be running.
    pub fn sweep(&self, runs: &Runs, live: &HashSet<u64>) -> Result<()> {
        let list = fs::read(&self.0)?;
        for line in String::from_utf8_lossy(&list).lines() {
            let file = u64::from_str_radix(line, 16).ok().filter(|file| !live.contains(file));
            for path in file.into_iter().flat_map(|file| [runs.path(file), runs.mask_path(file)]) {
                match fs::remove_file(path) {
                    Ok(()) => step_done(),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(File::create(&self.0).map(drop)?)
    }
}
