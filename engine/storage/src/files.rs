//! The names of runs and masks, and what every write to a file shares.

use std::path::{Path, PathBuf};

use datafusion::common::{DataFusionError, exec_datafusion_err};

/// The folder that holds the runs and their masks. Their names are numbers, so no name of a user's is ever in a path.
#[derive(Debug)]
pub struct Runs(pub PathBuf);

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

pub(crate) fn at(path: &Path) -> impl Fn(std::io::Error) -> DataFusionError {
    move |error| exec_datafusion_err!("{}: {error}", path.display())
}

/// A number that no other file or version has, in this process or another.
pub(crate) fn unique_number() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(std::time::SystemTime::now()) >> 1
}

/// A point between two steps of a write. Tests of a debug build kill the process at the nth.
pub(crate) fn step_done() {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static STEPS: AtomicUsize = AtomicUsize::new(0);
    if cfg!(debug_assertions)
        && let Ok(nth) = std::env::var("WEIR_ABORT_AT_STEP")
        && nth.parse() == Ok(STEPS.fetch_add(1, Ordering::SeqCst))
    {
        std::process::abort();
    }
}

pub(crate) const RUNS: &str = "runs";
