//! Tells a changed file from the one whose metadata is held.

use std::fs::{File, Metadata};
use std::path::PathBuf;
use std::time::SystemTime;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub path: PathBuf,
    stamp: Stamp,
    /// Its bytes never change, so a backup that links to it or resets its times is no change.
    immutable: bool,
}

#[derive(Clone, Debug, PartialEq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
    /// A copy can keep its size and time of modification, but not these.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

impl Version {
    pub fn of(path: PathBuf) -> Result<Self> {
        let metadata =
            path.metadata().map_err(|error| exec_datafusion_err!("{}: {error}", path.display()))?;
        Ok(Self::with(path, metadata))
    }

    /// The version that this metadata of the file describes.
    pub(crate) fn with(path: PathBuf, metadata: Metadata) -> Self {
        Self { stamp: metadata.into(), path, immutable: false }
    }

    pub fn immutable(path: PathBuf) -> Result<Self> {
        Ok(Self { immutable: true, ..Self::of(path)? })
    }

    /// A hash that changes when any of these files does.
    pub fn stamp_of<'v>(files: impl Iterator<Item = &'v Self>) -> u64 {
        files.fold(0, |hash, file| {
            twox_hash::XxHash64::oneshot(hash, format!("{:?}", file.stamp).as_bytes())
        })
    }

    /// Whether the two are versions of one file, rather than of two that had one path.
    pub fn is_same_file(&self, other: &Self) -> bool {
        #[cfg(unix)]
        if self.stamp.inode.0 != other.stamp.inode.0 {
            return false;
        }
        self.path == other.path
    }

    pub fn bytes(&self) -> u64 {
        self.stamp.bytes
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.stamp.modified
    }

    /// An error about this file.
    pub fn error(&self, cause: impl std::fmt::Display) -> DataFusionError {
        exec_datafusion_err!("{}: {cause}", self.path.display())
    }

    /// Opens the file, if it is still this version.
    pub fn open(&self) -> Result<File> {
        let file = File::open(&self.path).map_err(|error| self.error(error))?;
        if self.immutable || Stamp::from(file.metadata()?) == self.stamp {
            Ok(file)
        } else {
            Err(self.error("the file changed while the query ran"))
        }
    }
}
