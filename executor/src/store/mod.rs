//! Weir's own tables: immutable Parquet files, and a SQLite catalog that says which make up each table.
//! `docs/tables.md` describes the format.

mod catalog;
mod colocate;
mod compact;
mod definition;
mod deletion;
mod dynamic;
mod folder;
mod garbage;
mod hash;
mod overflow;
mod parallel;
mod partition;
mod profile;
mod run_file;
mod stored_type;
mod table;
mod transaction;
mod write;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use catalog::{read_schema, written_schema};
pub(crate) use colocate::{check_group, check_like, group_layout, groups};
use datafusion::common::Result;
pub(crate) use definition::{Column, Definition, ForeignKey, MAX_BUCKETS, Partitioning, View};
pub(crate) use deletion::Deletion;
pub(crate) use dynamic::Schedule;
use folder::Folder;
pub(crate) use folder::Pin;
pub(crate) use hash::bucket_of_rows;
pub(crate) use parallel::in_parallel;
use parking_lot::RwLock;
pub(crate) use partition::{Edge, Partition, Unit, add_partition};
pub(crate) use stored_type::{column_type, reinterpreted};
pub(crate) use table::{Draft, Run, StoredTable};
pub(crate) use transaction::Transaction;
pub(crate) use write::{BadRow, Writer};

/// Every table and view at one moment.
pub(crate) type Snapshot = BTreeMap<String, Arc<StoredTable>>;

/// A session's view of a database.
#[derive(Default)]
pub(crate) struct Store {
    /// A session with no folder of its own makes a temporary one when it first writes.
    folder: OnceLock<Arc<Folder>>,
    current: RwLock<Arc<Snapshot>>,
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

    fn folder(&self) -> Result<&Arc<Folder>> {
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

    /// Waits until no other statement is writing.
    pub async fn begin(self: &Arc<Self>, threads: usize) -> Result<Transaction> {
        let folder = self.folder()?;
        let turn = folder.turn_to_write().await?;
        Ok(Transaction::new(self.clone(), folder.clone(), (turn, self.pin()?), threads))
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

/// A number that no other file or version has, in this process or another.
fn unique_number() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::time::SystemTime::now()) >> 1
}

/// A point between two steps of a write. Tests of a debug build kill the process at the nth.
fn step_done() {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    if cfg!(debug_assertions)
        && let Ok(nth) = std::env::var("WEIR_ABORT_AT_STEP")
        && nth.parse() == Ok(STEPS.fetch_add(1, Ordering::SeqCst))
    {
        std::process::abort();
    }
}
