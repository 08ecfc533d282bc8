//! A run: one immutable file of sorted rows, and the mask of those that are deleted.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::common::{Result, exec_err};
use serde::{Deserialize, Serialize};
use weir_formats::parquet;
use weir_formats::parquet::{RowGroup, RowGroups, checksum};

use crate::files::{Runs, at};

/// A file: rows of one bucket of one partition, sorted by the table's key.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub file: u64,
    pub bucket: usize,
    /// Those that are left.
    pub rows: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask: Option<Mask>,
    /// Of the file's footer, which has those of its columns. Formats 1 and 2 wrote none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u64>,
    #[serde(skip)]
    pub(super) footer: Arc<OnceLock<RowGroups>>,
}

impl Run {
    pub(super) fn open(&self, runs: &Runs) -> Result<RowGroups> {
        if let Some(groups) = self.footer.get() {
            return Ok(groups.clone());
        }
        let mut groups = parquet::open_run(runs.path(self.file), self.checksum)?;
        if let Some(mask) = self.mask {
            groups = masked(&groups, self, &runs.mask_path(mask.file))?;
        }
        Ok(self.footer.get_or_init(|| groups).clone())
    }

    /// The numbers of its file and of its mask.
    pub(super) fn files(&self) -> impl Iterator<Item = u64> + use<> {
        [self.file].into_iter().chain(self.mask.map(|mask| mask.file))
    }

    pub(super) fn paths(&self, runs: &Runs) -> impl Iterator<Item = PathBuf> + use<> {
        let mask = self.mask.map(|mask| runs.mask_path(mask.file));
        [runs.path(self.file)].into_iter().chain(mask)
    }
}

/// A file with one bit for each row of a run, set if the row is left.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Mask {
    pub file: u64,
    /// The rows that are gone.
    pub deleted: u64,
    /// Of the file. Format 2 wrote none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u64>,
}

/// The row groups of a run, without the rows that the mask in this file leaves out.
pub(crate) fn masked(groups: &[RowGroup], run: &Run, path: &Path) -> Result<RowGroups> {
    let rows: usize = groups.iter().map(RowGroup::rows).sum();
    let bytes = std::fs::read(path).map_err(at(path))?;
    let expected = run.mask.and_then(|mask| mask.checksum);
    let is_whole =
        bytes.len() == rows.div_ceil(8) && expected.is_none_or(|it| it == checksum(&bytes));
    let left = is_whole.then(|| BooleanBuffer::new(bytes.into(), 0, rows));
    let Some(left) = left.filter(|left| left.count_set_bits() as u64 == run.rows) else {
        return exec_err!("{}: the file is damaged", path.display());
    };
    let mut end = 0;
    let group = |group: &RowGroup| {
        end += group.rows();
        group.keeping(left.slice(end - group.rows(), group.rows()))
    };
    Ok(groups.iter().map(group).collect())
}
