//! A session's view of a database.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use datafusion::common::Result;
use parking_lot::RwLock;

use crate::folder::{Folder, Pin};
use crate::table::Snapshot;

/// A session's view of a database.
#[derive(Default)]
pub struct Store {
    /// A session with no folder of its own makes a temporary one when it first writes.
    folder: OnceLock<Arc<Folder>>,
    pub current: RwLock<Arc<Snapshot>>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { folder: Arc::new(Folder::open(path)?).into(), ..Self::default() })
    }

    /// Whether its tables outlive the process.
    pub fn is_durable(&self) -> bool {
        self.folder.get().is_some_and(|folder| folder.is_durable())
    }

    /// The tables as of the statement that is running.
    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.read().clone()
    }

    /// Starts a statement, on all that is committed. No file that it may read goes while the pin lives.
    pub fn pin(&self) -> Result<Option<Pin>> {
        let Some(folder) = self.folder.get() else { return Ok(None) };
        let pin = folder.pin()?;
        *self.current.write() = folder.catalog.lock().read()?;
        Ok(Some(pin))
    }

    pub(crate) fn folder(&self) -> Result<&Arc<Folder>> {
        match self.folder.get() {
            Some(folder) => Ok(folder),
            None => {
                Folder::temporary().map(|temporary| self.folder.get_or_init(|| Arc::new(temporary)))
            }
        }
    }

    /// Where its files are, or will be.
    pub fn path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.root.clone())
    }

    /// After a write, deletes the files that no table has any more, unless a statement is running.
    pub fn sweep(&self) {
        // What stays is only space, and the next write tries again.
        _ = self.folder.get().map(|folder| folder.sweep());
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.snapshot().keys()).finish()
    }
}
