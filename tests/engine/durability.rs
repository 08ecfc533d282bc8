//! Processes that are killed, run out of space, or share a database.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::command::weir;
use crate::db::Db;

const TABLE: &str =
    "CREATE TABLE t (batch INT, k BIGINT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2";

fn sql(folder: &Path, args: &[&str]) -> Command {
    weir(
        &[&["sql", "--db", folder.to_str().unwrap(), "--format", "csv", "--no-header"], args]
            .concat(),
    )
}

fn insert(batch: u32, rows: u32) -> String {
    format!("INSERT INTO t SELECT {batch}, value FROM range({rows})")
}

/// Everything that a query can see of a database.
fn contents(folder: &Path) -> String {
    let mut db = Db::at(folder);
    let rows = ["t", "u"]
        .map(|table| db.attempt(&format!("SELECT count(*), sum(k), sum(batch) FROM {table}")).ok());
    format!(
        "{rows:?} {:?} {}",
        db.attempt("SHOW PARTITIONS FROM t").ok(),
        db.run("SHOW COLOCATE GROUP")
    )
}

#[test]
#[cfg(debug_assertions)]
fn a_kill_at_any_step_leaves_all_of_a_statement_or_none() {
    let fresh = || {
        let folder = tempfile::tempdir().unwrap();
        Db::at(folder.path()).run(&format!("{TABLE}; {}; {}", insert(1, 50), insert(2, 50)));
        folder
    };
    for statement in [
        &insert(3, 50),
        "ALTER TABLE t COMPACT",
        "ALTER TABLE t RENAME u",
        "ALTER TABLE t DISTRIBUTED BY HASH(batch) BUCKETS 3",
        "DELETE FROM t WHERE k > 9",
        "UPDATE t SET batch = 7 WHERE k % 20 = 3",
    ] {
        let before = contents(fresh().path());
        let mut seen = Vec::new();
        for step in 0.. {
            let folder = fresh();
            let status = sql(folder.path(), &["-c", statement])
                .env("WEIR_ABORT_AT_STEP", step.to_string())
                .output()
                .unwrap()
                .status;
            seen.push(contents(folder.path()));
            // The next write clears away whatever was left.
            Db::at(folder.path()).run("DROP TABLE IF EXISTS t; DROP TABLE IF EXISTS u");
            assert_eq!(folder.path().join("runs").read_dir().unwrap().count(), 0);
            if status.success() {
                break;
            }
        }
        seen.dedup();
        assert!(seen.len() == 2 && seen[0] == before, "{statement}: {seen:#?}");
    }
}

fn kill_at_random(rounds: u32) {
    const ROWS: u32 = 2000;
    let folder = tempfile::tempdir().unwrap();
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let csv = folder.path().join("rows.csv");
    std::fs::write(&csv, (0..ROWS).map(|k| format!("0,{k}\n")).collect::<String>()).unwrap();
    for round in 0..rounds {
        let db = folder.path().join((round / 10).to_string());
        let batches = || {
            Db::at(&db).run(&format!("{}; SELECT count(*) / {ROWS}, count(*) % {ROWS} + count(DISTINCT k) % {ROWS} FROM t", TABLE.replace("TABLE", "TABLE IF NOT EXISTS")))
        };
        let before: usize = batches().strip_suffix(" 0").unwrap().parse().unwrap();
        let mut script = String::new();
        for _ in 0..200 {
            let write = [insert(1, ROWS), format!("COPY t FROM '{}'", csv.display())]
                [random.next_u32() as usize % 2]
                .clone();
            let buckets = format!("DISTRIBUTED BY HASH(k) BUCKETS {}", 1 + random.next_u32() % 4);
            let alter = ["COMPACT", &buckets, "SET ('colocate_with' = 'g')"]
                [random.next_u32() as usize % 3];
            script += &format!("{write}; SELECT 'done'; ALTER TABLE t {alter};");
        }
        let mut child = sql(&db, &["-c", &script]).spawn().unwrap();
        let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(said.next().unwrap().unwrap(), "done");
        std::thread::sleep(Duration::from_micros(u64::from(random.next_u32() % 200_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        let committed = before + 1 + said.count();
        assert!(
            [format!("{committed} 0"), format!("{} 0", committed + 1)].contains(&batches()),
            "round {round}: {} after {committed}",
            batches()
        );
    }
}

#[test]
fn a_kill_at_a_random_time_loses_no_committed_row() {
    kill_at_random(10);
}

#[test]
#[ignore = "takes about a minute"]
fn two_hundred_kills_lose_no_committed_row() {
    kill_at_random(200);
}

/// A limit on the size of files stands in for a full disk: a write fails part of the way.
#[test]
#[cfg(unix)]
fn a_write_that_runs_out_of_space_leaves_the_table_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    Db::at(folder.path()).run(&format!("{TABLE}; {}", insert(1, 50)));
    let before = contents(folder.path());
    // The first fails in a run, and the second in the catalog.
    for (blocks, rows) in [(200, 100_000), (8, 1)] {
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let weir = [
            env!("CARGO_BIN_EXE_weir"),
            "sql",
            "--db",
            folder.path().to_str().unwrap(),
            "-c",
            &insert(2, rows),
        ];
        let output = Command::new("sh")
            .args(["-c", &limited, "sh"])
            .args(weir)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(1) && output.stderr.starts_with(b"error: "),
            "{output:?}"
        );
        assert_eq!(
            (contents(folder.path()), folder.path().join("runs").read_dir().unwrap().count()),
            (before.clone(), 2)
        );
    }
}

#[test]
fn two_processes_write_while_a_third_reads() {
    let folder = tempfile::tempdir().unwrap();
    let start = |script: String| {
        let mut child = sql(folder.path(), &[]).spawn().unwrap();
        write!(
            child.stdin.take().unwrap(),
            "{};\n{script}",
            TABLE.replace("TABLE", "TABLE IF NOT EXISTS")
        )
        .unwrap();
        child
    };
    let writers = [1, 2]
        .map(|batch| start(format!("{}; ALTER TABLE t COMPACT;\n", insert(batch, 100)).repeat(15)));
    let reader = start("SELECT count(k), sum(k) FROM t;\n".repeat(150)).wait_with_output().unwrap();
    assert!(reader.status.success(), "{reader:?}");
    let counts: Vec<u32> = reader
        .stdout
        .lines()
        .map(|line| line.unwrap().split(',').next().unwrap().parse().unwrap())
        .collect();
    assert!(
        counts.len() == 150 && counts.is_sorted() && counts.iter().all(|count| count % 100 == 0),
        "{counts:?}"
    );
    writers
        .into_iter()
        .for_each(|writer| assert!(writer.wait_with_output().unwrap().status.success()));
    assert_eq!(
        Db::at(folder.path()).run("SELECT batch, count(*) FROM t GROUP BY batch ORDER BY batch"),
        "1 1500 | 2 1500"
    );
}
