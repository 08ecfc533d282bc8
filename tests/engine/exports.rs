//! `COPY .. TO`, and INSERT into files.

use std::path::{Path, PathBuf};

use crate::db::Db;

/// Gives some batches of rows, and then fails.
const FAILING: &str = "SELECT value % 3 AS p, 1 / (value - 30000) AS a FROM range(40000)";

/// Every file and folder under a path, with the bytes of each file.
pub fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
}

#[test]
fn a_target_changes_only_if_the_statement_succeeds() {
    let data = tempfile::tempdir().unwrap();
    let (root, mut db) = (data.path().display(), Db::over(data.path()));
    for target in [
        format!("'{root}/a.parquet'"),
        format!("'{root}/b.csv'"),
        format!("'{root}/c.json'"),
        format!("'{root}/d/' STORED AS PARQUET"),
        format!("'{root}/e/deeper/' STORED AS CSV PARTITIONED BY (p)"),
    ] {
        // First without a target, and then with one.
        for _ in 0..2 {
            let before = contents(data.path());
            db.fails(&format!("COPY ({FAILING}) TO {target}"), "Divide by zero");
            assert!(contents(data.path()) == before, "{target}");
            db.run(&format!("COPY (SELECT 1 AS p, 2 AS a) TO {target}"));
        }
    }
    db.run(&format!("CREATE EXTERNAL TABLE outside STORED AS PARQUET LOCATION '{root}/d/'"));
    let before = contents(data.path());
    db.fails(&format!("INSERT INTO outside {FAILING}"), "Divide by zero");
    assert!(contents(data.path()) == before);
}

#[test]
fn a_file_can_be_replaced_by_a_query_of_itself() {
    let data = tempfile::tempdir().unwrap();
    let (path, mut db) = (data.path().join("t.parquet"), Db::over(data.path()));
    for query in ["SELECT value AS a FROM range(50000)", "SELECT a + 1 AS a FROM t"] {
        db.run(&format!("COPY ({query}) TO '{}'", path.display()));
    }
    assert_eq!(db.run("SELECT count(*), min(a) FROM t"), "50000 1");
}

#[test]
fn partition_keys_read_back_as_they_were_written() {
    let data = tempfile::tempdir().unwrap();
    let (root, mut db) = (data.path().display(), Db::over(data.path()));
    let rows = "VALUES (1, 0, 'a/b=c%20'), (2, NULL, ''), (3, -7, NULL)";
    for format in ["parquet", "csv"] {
        db.run(&format!(
            "COPY (SELECT * FROM ({rows}) v(x, n, s)) TO '{root}/{format}/' STORED AS {format} PARTITIONED BY (n, s)"
        ));
        assert_eq!(
            db.run(&format!("SELECT * FROM {format} ORDER BY x")),
            "1 0 a/b=c%20 | 2 NULL (empty) | 3 -7 NULL"
        );
    }
}

#[test]
fn a_row_of_nulls_survives_csv() {
    let data = tempfile::tempdir().unwrap();
    let (path, mut db) = (data.path().join("t.csv"), Db::over(data.path()));
    for columns in ["x", "x, x AS y"] {
        let query = format!("SELECT {columns} FROM (VALUES (1), (NULL), (3), (NULL)) v(x)");
        db.run(&format!("COPY ({query}) TO '{}'", path.display()));
        assert_eq!(db.run("SELECT count(*), sum(x) FROM t"), "4 4");
    }
}

#[test]
fn an_insert_keeps_the_order_that_its_table_declares() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::after(&format!(
        "CREATE EXTERNAL TABLE e (x BIGINT) STORED AS PARQUET WITH ORDER (x DESC) LOCATION '{}/'",
        folder.path().display()
    ));
    assert_eq!(db.run("INSERT INTO e VALUES (1), (3), (2); SELECT x FROM e"), "3 | 2 | 1");
}
