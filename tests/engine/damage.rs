//! Stored files that are damaged, or put back from a backup.

use std::fs;
use std::path::Path;

use datafusion::error::DataFusionError;
use weir_executor::{Session, SessionOptions};

use crate::db::Db;
use crate::exports::contents;

/// Copies the files of a folder, at any depth, over those of another.
pub fn copy_folder(from: &Path, to: &Path) {
    for (path, bytes) in contents(from) {
        let copy = to.join(path.strip_prefix(from).unwrap());
        if path.is_dir() { fs::create_dir_all(copy) } else { fs::write(copy, bytes) }.unwrap();
    }
}

/// What a new session sees of the table `t`.
async fn read_anew(folder: &Path) -> Result<Vec<Vec<String>>, DataFusionError> {
    let options =
        SessionOptions { db: Some(folder.to_owned()), threads: Some(1), ..Default::default() };
    Ok(crate::cells(&Session::new(options)?.sql("SELECT * FROM t").await?))
}

#[test]
fn a_flipped_bit_names_its_file_or_changes_no_row() {
    const FLIPS_IN_A_FILE: usize = 150;
    let folder = tempfile::tempdir().unwrap();
    Db::at(folder.path()).run(
        "CREATE TABLE t AS SELECT value AS id, 'note ' || (value % 5) AS note, [value] AS list FROM range(40); DELETE FROM t WHERE id = 3",
    );
    crate::block_on(async {
        let right = read_anew(folder.path()).await.unwrap();
        let mut damaged_files = 0;
        for (path, whole) in contents(folder.path()).into_iter().filter(|it| !it.1.is_empty()) {
            // Most of the catalog is the zeros of unused space.
            let used: Vec<_> = (0..whole.len()).filter(|at| whole[*at] != 0).collect();
            let mut refusals = 0;
            for &at in used.iter().step_by(used.len().div_ceil(FLIPS_IN_A_FILE)) {
                let mut damaged = whole.clone();
                damaged[at] ^= 1 << (at % 8);
                fs::write(&path, damaged).unwrap();
                match read_anew(folder.path()).await {
                    Ok(rows) => assert_eq!(rows, right, "byte {at} of {}", path.display()),
                    Err(error) => {
                        let name = path.file_name().unwrap().to_str().unwrap();
                        assert!(error.to_string().contains(name), "byte {at} of {name}: {error}");
                        refusals += 1;
                    }
                }
            }
            fs::write(&path, whole).unwrap();
            damaged_files += usize::from(refusals > 0);
        }
        assert_eq!(damaged_files, 3, "the catalog, a run and its mask");
    });
}

#[test]
fn a_backup_restored_under_an_open_session_is_kept() {
    for moves_folder in [true, false] {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("db");
        let backup = root.path().join("backup");
        let mut db = Db::at(&folder);
        db.run("CREATE TABLE t AS SELECT value AS a FROM range(100)");
        copy_folder(&folder, &backup);
        db.run("DELETE FROM t");
        if moves_folder {
            fs::rename(&folder, root.path().join("old")).unwrap();
        }
        copy_folder(&backup, &folder);
        db.run("INSERT INTO t VALUES (1000)");
        assert_eq!(Db::at(&folder).run("SELECT count(*), sum(a) FROM t"), "101 5950");
    }
}

#[test]
fn runs_that_are_restored_before_their_catalog_outlast_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let backup = tempfile::tempdir().unwrap();
    let mut db = Db::at(folder.path());
    db.run("CREATE TABLE t AS SELECT value AS a FROM range(100)");
    copy_folder(folder.path(), backup.path());
    db.run("DELETE FROM t");
    copy_folder(&backup.path().join("runs"), &folder.path().join("runs"));
    Db::at(folder.path()).run("INSERT INTO t VALUES (1); DROP TABLE t");
    fs::copy(backup.path().join("catalog.sqlite"), folder.path().join("catalog.sqlite")).unwrap();
    assert_eq!(db.run("SELECT sum(a) FROM t"), "4950");
}
