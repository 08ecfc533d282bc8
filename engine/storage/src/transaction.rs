//! One statement's changes. Until it commits, no other statement sees them or their files.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::{Result, plan_datafusion_err};
use parking_lot::Mutex;
use weir_formats::parquet::RowGroups;

use crate::files::{Runs, step_done, unique_number};
use crate::folder::{Folder, Pin};
use crate::run::Run;
use crate::store::Store;
use crate::table::{Draft, Snapshot, StoredTable};

pub struct Transaction {
    store: Arc<Store>,
    pub(super) folder: Arc<Folder>,
    pub threads: usize,
    /// The tables as they will be.
    pub tables: Snapshot,
    /// The files to remove if it ends without committing.
    written: Mutex<HashSet<PathBuf>>,
    _locks: (File, Option<Pin>),
}

impl Store {
    /// Waits until no other statement is writing.
    pub async fn begin(self: &Arc<Self>, threads: usize) -> Result<Transaction> {
        let folder = self.folder()?;
        let turn = folder.turn_to_write().await?;
        Ok(Transaction::new(self.clone(), folder.clone(), (turn, self.pin()?), threads))
    }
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

    /// The number of a file that it is about to write, and the path that this gives.
    pub(super) fn new_file(&self, path: fn(&Runs, u64) -> PathBuf) -> Result<(u64, PathBuf)> {
        let file = unique_number();
        let path = path(&self.folder.runs, file);
        self.folder.garbage.add([file])?;
        self.written.lock().insert(path.clone());
        Ok((file, path))
    }

    /// Removes the files of a run that has been merged into another, if nothing else can have seen them.
    pub(super) fn discard(&self, run: &Run) {
        for path in run.paths(&self.folder.runs).filter(|path| self.written.lock().contains(path)) {
            _ = std::fs::remove_file(path);
        }
    }

    pub fn commit(mut self) -> Result<()> {
        let tables = Arc::new(std::mem::take(&mut self.tables));
        if !self.written.lock().is_empty() {
            self.folder.sync_runs()?;
        }
        let before = self.store.snapshot();
        for (name, old) in before.iter() {
            let new = tables.get(name);
            if new.is_none_or(|new| new.version != old.version) {
                let kept: HashSet<_> =
                    new.iter().flat_map(|new| new.runs()).flat_map(Run::files).collect();
                let replaced = old.runs().flat_map(Run::files).filter(|file| !kept.contains(file));
                self.folder.garbage.add(replaced)?;
            }
        }
        step_done();
        // A commit that reports a failure may still have happened, so only a sweep may now delete.
        self.written.lock().clear();
        let outcome = self.folder.catalog.lock().write(&before, tables.clone());
        step_done();
        outcome.map(|()| *self.store.current.write() = tables)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        for path in self.written.get_mut().drain() {
            _ = std::fs::remove_file(path);
        }
    }
}
