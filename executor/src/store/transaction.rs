//! One statement's changes. Until it commits, no other statement sees them or their files.

use std::collections::HashSet;
use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::common::{Result, plan_datafusion_err};
use parking_lot::Mutex;

use super::folder::Folder;
use super::{Draft, Pin, Run, Snapshot, Store, StoredTable, step_done, unique_number};
use crate::tables::parquet::RowGroups;

pub(crate) struct Transaction {
    store: Arc<Store>,
    pub(super) folder: Arc<Folder>,
    pub threads: usize,
    /// The tables as they will be.
    pub tables: Snapshot,
    /// The files to remove if it ends without committing.
    written: Mutex<Vec<u64>>,
    _locks: (File, Option<Pin>),
}

impl Transaction {
    pub(super) fn new(
        store: Arc<Store>,
        folder: Arc<Folder>,
        locks: (File, Option<Pin>),
        threads: usize,
    ) -> Self {
        Self {
            tables: Snapshot::clone(&store.snapshot()),
            store,
            folder,
            threads,
            written: Mutex::default(),
            _locks: locks,
        }
    }

    pub fn table(&self, name: &str) -> Result<&Arc<StoredTable>> {
        self.tables
            .get(name)
            .ok_or_else(|| plan_datafusion_err!("there is no stored table `{name}`"))
    }

    pub fn open(&self, run: &Run) -> Result<RowGroups> {
        run.open(&self.folder.runs)
    }

    /// Adds a table, or replaces the one of its name.
    pub fn put(&mut self, draft: Draft) -> Result<()> {
        let table = draft.finish(self.folder.runs.clone(), self.threads)?;
        self.tables.insert(table.name.clone(), Arc::new(table));
        Ok(())
    }

    pub(super) fn new_file(&self) -> u64 {
        *self.written.lock().push_mut(unique_number())
    }

    /// Removes a run that has been merged into another, if nothing else can have seen it.
    pub(super) fn discard(&self, run: &Run) {
        if self.written.lock().contains(&run.file) {
            _ = std::fs::remove_file(self.folder.runs.path(run.file));
        }
    }

    pub fn commit(mut self) -> Result<()> {
        let tables = Arc::new(std::mem::take(&mut self.tables));
        if !self.written.lock().is_empty() {
            self.folder.sync_runs()?;
        }
        step_done();
        // A commit that reports a failure may still have happened, so only a sweep may now delete.
        self.written.lock().clear();
        let outcome = self.folder.catalog.lock().write(tables.clone());
        step_done();
        let before = self.store.snapshot();
        let lost_files = |(name, old): (&String, &Arc<StoredTable>)| match tables.get(name) {
            Some(new) if new.version == old.version => false,
            new => {
                let kept: HashSet<_> =
                    new.iter().flat_map(|new| new.runs()).map(|run| run.file).collect();
                old.runs().any(|run| !kept.contains(&run.file))
            }
        };
        self.folder
            .littered
            .fetch_or(outcome.is_err() || before.iter().any(lost_files), Ordering::Relaxed);
        outcome.map(|()| *self.store.current.write() = tables)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        for file in self.written.get_mut().drain(..) {
            _ = std::fs::remove_file(self.folder.runs.path(file));
        }
    }
}
