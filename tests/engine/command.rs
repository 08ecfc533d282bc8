//! The `weir` command, run as a user runs it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

/// What the nodes of a test share, so that none reads or makes the secret of the user who runs it.
pub const SECRET: &str = "only for tests";

pub fn weir(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command
        .args(args)
        .env("WEIR_CACHE", env!("CARGO_TARGET_TMPDIR"))
        .env("WEIR_SECRET", SECRET)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// The exit status, standard output and standard error.
pub fn run(args: &[&str], input: &str) -> (Option<i32>, String, String) {
    outcome(weir(args), input)
}

pub fn outcome(mut command: Command, input: &str) -> (Option<i32>, String, String) {
    let pipes = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = pipes.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn csv_has_only_rows() {
    let script = "\u{feff}CREATE TABLE t (a INT, b TEXT); -- one; two\r\nINSERT INTO t VALUES (1, 'x;''y'), (NULL, E'\\';');\n/* ; /* ; */ */ SET cbo_cte_reuse = false;\nSELECT a, b, [a] AS \"l;\" FROM t ORDER BY a";
    assert_eq!(
        run(&["sql", "--format", "csv", "--null", "\\N"], script),
        (Some(0), "a,b,l;\n1,x;'y,[1]\n\\N,';,[NULL]\n".into(), String::new())
    );
    assert_eq!(
        run(&["sql", "--format", "json", "-c", "SELECT 1 AS a, NULL AS b"], "").1,
        "{\"a\":1,\"b\":null}\n"
    );
    assert_eq!(run(&["sql", "--format", "csv", "-c", "SELECT 1 AS a WHERE false"], "").1, "a\n");
}

#[test]
fn each_statement_runs_as_soon_as_it_arrives() {
    let mut child = weir(&["sql", "--format", "csv", "--no-header", "--timing"]).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut said = String::new();
    writeln!(input, "SELECT 0.1 + 0.2,\n 1e1;").unwrap();
    BufReader::new(child.stderr.take().unwrap()).read_line(&mut said).unwrap();
    assert!(
        regex::Regex::new(r"^plan [\d.]+ ms, run [\d.]+ ms\n$").unwrap().is_match(&said),
        "{said}"
    );
    drop(input);
    assert_eq!(child.wait_with_output().unwrap().stdout, b"0.3,10.0\n");
}

#[test]
fn the_first_error_ends_the_run_and_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("broken.parquet"), "not Parquet at all").unwrap();
    let data = folder.path().to_str().unwrap();
    let failures: [(&[&str], &str); 8] = [
        (&["-c", "SELECT sum('a')"], "error: `sum` does not take (VARCHAR)"),
        (&["-c", "SELEC 1; SELECT 2"], "SELEC"),
        (&["-c", "SELECT * FROM absent"], "absent"),
        (&["--data", data, "-c", "SELECT * FROM broken"], "broken.parquet"),
        (&["--data", "no/such/folder", "-c", "SELECT 1"], "no/such/folder"),
        (&["absent.sql"], "absent.sql"),
        (&["--set", "cbo_cte_resue=false", "-c", "SELECT 1"], "did you mean `cbo_cte_reuse`?"),
        (&["-c", "SET disable_rules = 'MergeFilter'"], "did you mean `MergeFilters`?"),
    ];
    for (args, cause) in failures {
        let (status, out, said) = run(&[&["sql"], args].concat(), "");
        assert!(
            status == Some(1)
                && out.is_empty()
                && said.starts_with("error: ")
                && said.contains(cause),
            "{args:?}: {said}"
        );
    }
}

#[test]
fn an_error_points_at_its_place() {
    for (sql, marked) in [
        (
            "SELECT 'é', x\nFROM (SELECT 1 AS é) WHERE é = nope",
            "WHERE é = nope\n  |                                ^^^^\n",
        ),
        ("SELECT * FROM absent", "absent\n  |               ^^^^^^\n"),
        ("SELECT 1 +\n  FROM t )", "FROM t )\n  |          ^\n"),
    ] {
        let said = run(&["sql", "-c", sql], "").2;
        assert!(said.contains(marked), "{said}");
    }
}

#[test]
fn completions_name_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(&["completions", shell], "").1.contains("memory-limit"), "{shell}");
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child =
        weir(&["sql", "--format", "csv", "-c", "SELECT * FROM range(10000000)"]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_closed_pipe_never_skips_a_write_in_silence() {
    let script = "SELECT * FROM range(10000000); CREATE TABLE t (a INT)";
    let mut child = weir(&["sql", "--format", "csv", "-c", script]).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("the rest of the script was not run"), "{said}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_process_leaves_no_spill() {
    let temporary = tempfile::tempdir().unwrap();
    let query =
        "SELECT count(*) FROM (SELECT DISTINCT repeat('x', 30) || value FROM range(100000000))";
    let mut command = weir(&["sql", "--memory-limit", "20MB", "-c", query]);
    let mut child = command.env("TMPDIR", temporary.path()).spawn().unwrap();
    let descriptors = format!("/proc/{}/fd", child.id());
    let is_spilling = || {
        let open = std::fs::read_dir(&descriptors).unwrap().flatten();
        open.flat_map(|file| file.path().read_link()).any(|it| it.starts_with(temporary.path()))
    };
    while !is_spilling() {
        assert_eq!(child.try_wait().unwrap(), None, "it ended without a spill");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_and_the_benchmark_run_all_22_queries() {
    for args in [
        &["demo", "--scale", "0.01"][..],
        &["demo", "--scale", "0.01", "--stored"],
        &["bench", "--scale", "0.01", "--runs", "1", "--plugin"],
    ] {
        let (status, out, said) = run(args, "");
        assert_eq!(
            (
                status,
                out.lines()
                    .filter(|line| line.starts_with("q0")
                        || line.starts_with("q1")
                        || line.starts_with("q2"))
                    .count()
            ),
            (Some(0), 22),
            "{said}"
        );
    }
}
