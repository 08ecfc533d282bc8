//! DELETE and UPDATE, which mask rows rather than write their runs anew.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::db::Db;

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.join("runs").read_dir().unwrap().map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().unwrap() == extension).collect()
}

#[test]
fn random_changes_agree_with_a_map_in_each_kind_of_table() {
    let ranges = "PARTITION BY RANGE(k) (START (0) END (1000000) EVERY (250000))";
    let tables = [
        "(k BIGINT, v BIGINT)".to_owned(),
        format!(
            "(k BIGINT PRIMARY KEY, v BIGINT) DUPLICATE KEY(k) {ranges} DISTRIBUTED BY HASH(k) BUCKETS 3"
        ),
        "(k BIGINT, v BIGINT REPLACE) AGGREGATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2".to_owned(),
    ];
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[3; 32]);
    for table in tables {
        let folder = tempfile::tempdir().unwrap();
        let mut model = BTreeMap::new();
        let mut db = Db::at(folder.path());
        db.run(&format!("CREATE TABLE t {table}; SET datafusion.execution.batch_size = 64"));
        for round in 0..40 {
            let step = i64::from(random.next_u32() % 9 + 1);
            let hit = |k: &i64| k % step == round % step;
            let test = format!("k % {step} = {}", round % step);
            db.run(&match round % 4 {
                0 => {
                    model.extend((0..300).map(|at| (at * 3001 + round, at)));
                    format!("INSERT INTO t SELECT value * 3001 + {round}, value FROM range(300)")
                }
                1 => {
                    model.retain(|k, v| !hit(k) || *v >= 200);
                    format!("DELETE FROM t WHERE {test} AND v < 200")
                }
                _ => {
                    model.iter_mut().filter(|(k, _)| hit(k)).for_each(|(_, v)| *v += 1);
                    format!("UPDATE t SET v = v + 1 WHERE {test}")
                }
            });
            let rows: Vec<_> = model.iter().map(|(k, v)| format!("{k} {v}")).collect();
            assert_eq!(db.run("SELECT * FROM t ORDER BY k"), rows.join(" | "), "{table}");
            assert_eq!(Db::at(folder.path()).run("SELECT count(*) FROM t"), rows.len().to_string());
        }
    }
}

#[test]
fn a_run_is_written_anew_only_once_a_third_of_it_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::at(folder.path());
    db.run("CREATE TABLE t AS SELECT value AS k, 'w' || (value / 299999) AS s FROM range(300000)");
    let run = files(folder.path(), "parquet");
    db.run("DELETE FROM t WHERE k = -1");
    assert_eq!(files(folder.path(), "mask").len(), 0);
    db.run("DELETE FROM t WHERE k = 299999; DELETE FROM t WHERE t.k IN (SELECT min(k) FROM t)");
    assert_eq!((&files(folder.path(), "parquet"), files(folder.path(), "mask").len()), (&run, 1));
    assert_eq!(db.run("SELECT s, count(*), min(k) FROM t GROUP BY s"), "w0 299998 1");
    db.run("DELETE FROM t WHERE k < 130000");
    assert_ne!(files(folder.path(), "parquet"), run);
    assert_eq!(files(folder.path(), "mask").len(), 0);
    assert_eq!(db.run("SELECT count(*), min(k) FROM t"), "169999 130000");
    // Its neighbours stay as they are.
    db.run("INSERT INTO t VALUES (-1, 'x'); DELETE FROM t WHERE k > 200000");
    assert_eq!(files(folder.path(), "parquet").len(), 2);
    db.run("DELETE FROM t WHERE k = 200000; ALTER TABLE t COMPACT");
    assert_eq!(files(folder.path(), "mask").len(), 0);
    assert_eq!(db.run("SELECT count(*), min(k) FROM t"), "70001 -1");
}

#[test]
fn no_column_is_mistaken_for_the_number_of_a_row() {
    let mut db =
        Db::after("CREATE TABLE t AS SELECT 3 - value AS \"row\", value AS row_ FROM range(3)");
    assert_eq!(db.run("DELETE FROM t WHERE row_ = 1; SELECT * FROM t ORDER BY row_"), "3 0 | 1 2");
}

#[test]
fn a_deleted_row_frees_its_key_and_a_failed_change_leaves_no_mask() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::at(folder.path());
    db.run("CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t SELECT * FROM range(20)");
    db.fails("UPDATE t SET k = 5 WHERE k = 6", "twice");
    assert_eq!(files(folder.path(), "mask").len(), 0);
    db.run("UPDATE t SET k = 11 - k WHERE k IN (5, 6); DELETE FROM t WHERE k = 7");
    assert_eq!(db.run("INSERT INTO t VALUES (7); SELECT count(*), sum(k) FROM t"), "20 190");
    std::fs::write(&files(folder.path(), "mask")[0], [0xff; 3]).unwrap();
    Db::at(folder.path()).fails("SELECT count(*) FROM t", "damaged");
}
