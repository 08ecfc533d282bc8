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
    let root = data.path().display();
    let mut db = Db::over(data.path());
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
    let path = data.path().join("t.parquet");
    let mut db = Db::over(data.path());
    for query in ["SELECT value AS a FROM range(50000)", "SELECT a + 1 AS a FROM t"] {
        db.run(&format!("COPY ({query}) TO '{}'", path.display()));
    }
    assert_eq!(db.run("SELECT count(*), min(a) FROM t"), "50000 1");
}

#[test]
fn partition_keys_read_back_as_they_were_written() {
    let data = tempfile::tempdir().unwrap();
    let root = data.path().display();
    let mut db = Db::over(data.path());
    let rows = "VALUES (1, 0, 'a/b=c%20'), (2, NULL, ''), (3, -7, NULL)";
    for format in ["parquet", "csv"] {
        db.run(&format!(
            "COPY (SELECT * FROM ({rows}) v(x, n, s)) TO '{root}/{format}/' STORED AS {format} PARTITIONED BY (n, \"s\")"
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
    let path = data.path().join("t.csv");
    let mut db = Db::over(data.path());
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

#[test]
fn an_insert_keeps_a_null_partition_key() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::after(&format!(
        "CREATE EXTERNAL TABLE e (k INT, x INT, day DATE) STORED AS PARQUET PARTITIONED BY (k, day) LOCATION '{}/'",
        folder.path().display()
    ));
    db.run("INSERT INTO e (x, k, day) VALUES (1, NULL, NULL), (2, 0, '2024-01-01')");
    assert_eq!(db.run("SELECT x, k, day FROM e ORDER BY x"), "1 NULL NULL | 2 0 2024-01-01");
}

#[test]
#[cfg(unix)]
fn a_file_that_is_replaced_keeps_its_permissions_and_links() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let [real, link, socket] =
        ["real.csv", "link.csv", "socket.csv"].map(|it| folder.path().join(it));
    std::fs::write(&real, "old").unwrap();
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let mut db = Db::after(&format!("COPY (SELECT 1 AS a) TO '{}'", link.display()));
    assert_eq!(std::fs::read_to_string(&real).unwrap(), "a\n1\n");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(link.is_symlink());

    std::os::unix::net::UnixListener::bind(&socket).unwrap();
    db.fails(&format!("COPY (SELECT 1) TO '{}'", socket.display()), "only a regular file");
}

#[test]
fn an_external_table_loses_no_row_in_silence() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    let root = folder.path().display();
    let create = |name| {
        format!(
            "CREATE EXTERNAL TABLE {name} (a INT, b INT) STORED AS CSV LOCATION '{root}/{name}/'"
        )
    };
    write("bare/1.csv", "5,2\n3,4\n");
    let mut db = Db::after(&create("bare"));
    assert_eq!(db.run("SELECT sum(a) FROM bare"), "8");
    for (name, file, text, cause) in [
        ("nested", "more/2.csv", "a,b\n3,4\n", "would pass over this file"),
        ("hidden", "_2.csv", "a,b\n3,4\n", "would read this hidden file"),
        ("swapped", "2.csv", "b,a\n4,3\n", "its header differs"),
    ] {
        write(&format!("{name}/1.csv"), "a,b\n1,2\n");
        write(&format!("{name}/{file}"), text);
        db.fails(&create(name), cause);
    }
    assert_eq!(db.run(&format!("SELECT sum(a) FROM '{root}/swapped/'")), "4");
}
