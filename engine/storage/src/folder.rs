//! A database's folder, and the locks by which processes share it.

use std::fs;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::Result;
use parking_lot::Mutex;
use weir_formats::scratch::{Scratch, lock_file};

use crate::catalog::Catalog;
use crate::files::{RUNS, Runs, at};
use crate::garbage::Garbage;
use crate::run::Run;

const CATALOG: &str = "catalog.sqlite";
/// Held by the one statement that writes.
const WRITER: &str = "writer.lock";
/// Shared by all running statements, and held alone to delete files.
const READERS: &str = "readers.lock";

const TEMPORARY: &str = "weir-tables-";

pub(crate) struct Folder {
    pub root: PathBuf,
    pub runs: Arc<Runs>,
    pub catalog: Mutex<Catalog>,
    pub garbage: Garbage,
    /// Whether a statement has written since the last sweep. One that only reads deletes nothing.
    has_written: AtomicBool,
    temporary: Option<Scratch>,
}

/// Keeps every file from being deleted.
pub struct Pin {
    _lock: File,
    _folder: Arc<Folder>,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        Self::in_folder(root, None)
    }

    pub fn temporary() -> Result<Self> {
        let parent = std::env::temp_dir();
        let folder = Scratch::new(&parent, TEMPORARY).map_err(at(&parent))?;
        let root = folder.path().to_owned();
        Self::in_folder(&root, Some(folder))
    }

    fn in_folder(root: &Path, temporary: Option<Scratch>) -> Result<Self> {
        fs::create_dir_all(root.join(RUNS)).map_err(at(root))?;
        let root = root.canonicalize().map_err(at(root))?;
        let runs = Arc::new(Runs::under(&root));
        let has_runs = || runs.0.read_dir().is_ok_and(|mut files| files.next().is_some());
        let catalog =
            Catalog::open(&root.join(CATALOG), runs.clone(), temporary.is_none(), has_runs)?;
        if temporary.is_none()
            && let Some(parent) = root.parent()
        {
            _ = File::open(parent).and_then(|parent| parent.sync_all());
        }
        Ok(Self {
            garbage: Garbage::under(&root),
            root,
            runs,
            catalog: Mutex::new(catalog),
            has_written: false.into(),
            temporary,
        })
    }

    pub fn is_durable(&self) -> bool {
        self.temporary.is_none()
    }

    pub fn pin(self: &Arc<Self>) -> Result<Pin> {
        let path = self.root.join(READERS);
        // Reading is enough for a shared lock, and works in a folder that cannot be written.
        let lock = File::open(&path).or_else(|_| lock_file(&path)).map_err(at(&path))?;
        lock.lock_shared().map_err(at(&path))?;
        Ok(Pin { _lock: lock, _folder: self.clone() })
    }

    /// The wait is on a thread of its own, so that the statement can be cancelled.
    pub async fn turn_to_write(&self) -> Result<File> {
        self.has_written.store(true, Ordering::Relaxed);
        let path = self.root.join(WRITER);
        let lock = lock_file(&path).map_err(at(&path))?;
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => {}
        }
        let (sender, turn) = futures::channel::oneshot::channel();
        std::thread::spawn(move || sender.send(lock.lock().map(|()| lock)));
        Ok(turn.await.map_err(std::io::Error::other)??)
    }

    /// Makes the names of new runs survive a loss of power.
    pub fn sync_runs(&self) -> Result<()> {
        if self.is_durable() && cfg!(unix) {
            File::open(&self.runs.0).and_then(|runs| runs.sync_all()).map_err(at(&self.runs.0))?;
        }
        Ok(())
    }

    pub fn sweep(&self) -> Result<()> {
        if !self.has_written.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let lock = lock_file(&self.root.join(READERS))?;
        lock.try_lock().map_err(std::io::Error::from)?;
        let tables = self.catalog.lock().read()?;
        let live = tables.values().flat_map(|table| table.runs()).flat_map(Run::files).collect();
        self.garbage.sweep(&self.runs, &live)
    }
}
