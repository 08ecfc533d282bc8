//! A database's folder, and the locks by which processes share it.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::catalog::Catalog;
use super::step_done;

const CATALOG: &str = "catalog.sqlite";
const RUNS: &str = "runs";
/// Held by the one statement that writes.
const WRITER: &str = "writer.lock";
/// Shared by all running statements, and held alone to delete files.
const READERS: &str = "readers.lock";
/// Held by the process that a temporary folder belongs to.
const OWNER: &str = "owner.lock";
const TEMPORARY: &str = "weir-tables-";

/// The folder that holds the runs and their masks. Their names are numbers, so no name of a user's is ever in a path.
#[derive(Debug)]
pub(crate) struct Runs(PathBuf);

impl Runs {
    pub fn under(root: &Path) -> Self {
        Self(root.join(RUNS))
    }

    pub fn path(&self, file: u64) -> PathBuf {
        self.0.join(format!("{file:016x}.parquet"))
    }

    pub fn mask_path(&self, file: u64) -> PathBuf {
        self.path(file).with_extension("mask")
    }
}

pub(super) struct Folder {
    pub root: PathBuf,
    pub runs: Arc<Runs>,
    pub catalog: Mutex<Catalog>,
    /// A file may belong to no table: one was replaced, or a process died while writing.
    pub littered: AtomicBool,
    has_written: AtomicBool,
    temporary: Option<(File, TempDir)>,
}

/// Keeps every file from being deleted.
pub(crate) struct Pin {
    _lock: File,
    _folder: Arc<Folder>,
}

pub(super) fn at(path: &Path) -> impl Fn(std::io::Error) -> DataFusionError {
    move |error| exec_datafusion_err!("{}: {error}", path.display())
}

fn lock_file(path: &Path) -> Result<File> {
    // Opening to read is enough to lock, and works in a folder that cannot be written.
    File::open(path)
        .or_else(|_| File::options().create(true).append(true).open(path))
        .map_err(at(path))
}

/// Removes the temporary folders of processes that were killed.
fn remove_abandoned() {
    let entries = std::env::temp_dir().read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(TEMPORARY))
    {
        // The owner takes its lock before it makes the catalog.
        let path = entry.path();
        if path.join(CATALOG).exists()
            && File::open(path.join(OWNER)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            _ = fs::remove_dir_all(path);
        }
    }
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        Self::in_folder(root, None)
    }

    pub fn temporary() -> Result<Self> {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(remove_abandoned);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(TEMPORARY).tempdir()?;
        let (root, owner) = (folder.path().to_owned(), lock_file(&folder.path().join(OWNER))?);
        owner.lock()?;
        Self::in_folder(&root, Some((owner, folder)))
    }

    fn in_folder(root: &Path, temporary: Option<(File, TempDir)>) -> Result<Self> {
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
            root,
            runs,
            catalog: Mutex::new(catalog),
            littered: false.into(),
            has_written: false.into(),
            temporary,
        })
    }

    pub fn is_durable(&self) -> bool {
        self.temporary.is_none()
    }

    pub fn pin(self: &Arc<Self>) -> Result<Pin> {
        let lock = lock_file(&self.root.join(READERS))?;
        lock.lock_shared()?;
        Ok(Pin { _lock: lock, _folder: self.clone() })
    }

    /// The wait is on a thread of its own, so that the statement can be cancelled.
    pub async fn turn_to_write(&self) -> Result<File> {
        if !self.has_written.swap(true, Ordering::Relaxed) {
            self.littered.store(true, Ordering::Relaxed);
        }
        let lock = lock_file(&self.root.join(WRITER))?;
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
        if !self.littered.load(Ordering::Relaxed) {
            return Ok(());
        }
        let (lock, mut garbage) = (lock_file(&self.root.join(READERS))?, Vec::new());
        lock.try_lock().map_err(std::io::Error::from)?;
        let tables = self.catalog.lock().read()?;
        let runs = tables.values().flat_map(|table| table.runs());
        let live: HashSet<_> = runs.flat_map(|run| run.paths(&self.runs)).collect();
        for entry in self.runs.0.read_dir()? {
            let path = entry?.path();
            let file =
                path.file_stem().and_then(|stem| u64::from_str_radix(stem.to_str()?, 16).ok());
            let is_ours = |file| path == self.runs.path(file) || path == self.runs.mask_path(file);
            if file.is_some_and(is_ours) && !live.contains(&path) {
                garbage.push(path);
            }
        }
        // No statement that starts from now on can reach these.
        drop(lock);
        for path in garbage {
            fs::remove_file(path)?;
            step_done();
        }
        self.littered.store(false, Ordering::Relaxed);
        Ok(())
    }
}
