//! Lock files, and temporary folders that do not outlast a killed process for long.

use std::fs::File;
use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

/// Held by the process that a temporary folder belongs to.
const OWNER: &str = "owner.lock";

/// Opens a file to lock, and makes it if absent. NFS grants an exclusive lock only on a file that is
/// open for writing, and a shared one only on a file that is open for reading.
pub fn lock_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// A folder that only its owner can read, and that is removed when it is dropped.
pub struct Scratch {
    _owner: File,
    folder: TempDir,
}

impl Scratch {
    /// It first removes the folders with this prefix whose processes were killed.
    pub fn new(parent: &Path, prefix: &str) -> io::Result<Self> {
        remove_abandoned(parent, prefix);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(prefix).tempdir_in(parent)?;
        // It gets its name once it is locked, so that no other process takes it for abandoned.
        let unnamed = folder.path().join("starting.lock");
        let owner = lock_file(&unnamed)?;
        // Where files cannot be locked, no other process can take the lock either.
        _ = owner.lock();
        fs::rename(unnamed, folder.path().join(OWNER))?;
        Ok(Self { _owner: owner, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

fn remove_abandoned(parent: &Path, prefix: &str) {
    let entries = parent.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)) {
        let owner = File::options().write(true).open(entry.path().join(OWNER));
        if owner.is_ok_and(|lock| lock.try_lock().is_ok()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}
