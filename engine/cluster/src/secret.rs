//! The secret of a user who gives none. Every account on a machine can reach a loopback port.

use std::io;
use std::io::{ErrorKind, Write};
use std::path::Path;

use datafusion::common::{Result, exec_datafusion_err};

/// What the file `weir/secret` in the user's configuration folder holds. It is made if absent.
pub(crate) fn of_user() -> Result<String> {
    let folder = dirs::config_dir()
        .ok_or_else(|| exec_datafusion_err!("there is no folder to keep a secret in: give one"))?;
    let path = folder.join("weir").join("secret");
    let secret = if path.exists() { read(&path) } else { create(&path).and_then(|()| read(&path)) };
    secret.map_err(|error| exec_datafusion_err!("{}: {error}", path.display()))
}

fn read(path: &Path) -> io::Result<String> {
    #[cfg(unix)]
    {
        const GROUP_AND_OTHERS: u32 = 0o077;
        if std::os::unix::fs::MetadataExt::mode(&path.metadata()?) & GROUP_AND_OTHERS != 0 {
            return Err(io::Error::other(
                "other users have access to it: remove it, and a new one is made",
            ));
        }
    }
    Ok(std::fs::read_to_string(path)?.trim().to_owned())
}

/// The file appears whole, and only its owner can read it. Of two processes, the first one's stays.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", uuid::Uuid::new_v4().simple())?;
    match file.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
        _ => Ok(()),
    }
}
