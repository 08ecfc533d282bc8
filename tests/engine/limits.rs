//! Large statements plan, and those past a limit are refused. Each runs in a process of its own,
//! which a stack overflow would kill, as would 4 GiB of addresses or a minute of work.

use weir_executor::{
    MAX_EXPRESSION_DEPTH, MAX_PARENTHESES, MAX_PLAN_DEPTH, MAX_SET_OPERATIONS, MAX_STATEMENT_BYTES,
};

fn run(sql: &str) -> Result<String, String> {
    let script = format!("CREATE TABLE t AS SELECT value AS x FROM range(3);\n{sql}");
    let mut capped = std::process::Command::new("sh");
    let weir =
        r#"ulimit -v 4194304; ulimit -t 60; exec "$0" sql --threads 2 --format csv --no-header"#;
    capped.args(["-c", weir, env!("CARGO_BIN_EXE_weir")]);
    match crate::command::outcome(capped, &script) {
        (Some(0), out, _) => Ok(out.trim().to_owned()),
        (status, _, said) => Err(format!("{status:?} {said}")),
    }
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

fn chain_of_joins(count: usize) -> String {
    format!(
        "SELECT count(*) FROM t t0 {}",
        list(count - 1, " ", |i| format!("JOIN t t{0} ON t{0}.x = t{i}.x", i + 1))
    )
}

#[test]
fn large_statements_give_their_answers() {
    assert_eq!(run(&chain_of_joins(150)).unwrap(), "3");
    assert_eq!(
        run(&format!(
            "SELECT count(*) FROM t WHERE x IN ({})",
            list(10_000, ",", |i| (i + 1).to_string())
        ))
        .unwrap(),
        "2"
    );
    assert_eq!(
        run(&format!(
            "SELECT count(*) FROM ({})",
            list(1_000, " UNION ALL ", |i| format!("SELECT x + {i} FROM t"))
        ))
        .unwrap(),
        "3000"
    );
    assert_eq!(
        run(&format!(
            "SELECT max({}) FROM t",
            list(MAX_EXPRESSION_DEPTH / 4, " + ", |_| "x".into())
        ))
        .unwrap(),
        "1000"
    );
}

#[test]
fn statements_past_a_limit_are_refused() {
    let refused = [
        format!("SELECT {}1{}", "(".repeat(MAX_PARENTHESES * 50), ")".repeat(MAX_PARENTHESES * 50)),
        format!(
            "{}SELECT 1{}",
            "SELECT * FROM (".repeat(MAX_PARENTHESES),
            ")".repeat(MAX_PARENTHESES)
        ),
        format!("SELECT {}", list(MAX_EXPRESSION_DEPTH * 50, "+", |_| "1".into())),
        list(MAX_SET_OPERATIONS * 2, " UNION ALL ", |_| "SELECT 1".into()),
        chain_of_joins(MAX_PLAN_DEPTH + 1),
        format!("SELECT '{}'", "x".repeat(MAX_STATEMENT_BYTES)),
    ];
    for sql in refused {
        let error = run(&sql).unwrap_err();
        assert!(error.starts_with("Some(1) error:") && error.contains("limit of"), "{error}");
    }
}

#[test]
fn memory_that_no_operator_counts_still_ends_the_statement() {
    let query = "SELECT repeat('x', 5000) || value FROM range(1000000)";
    let (status, _, said) =
        crate::command::run(&["sql", "--memory-limit", "50MB", "-c", query], "");
    assert!(status == Some(1) && said.contains("out of memory"), "{said}");
}
