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
}

/// The levels that a statement has around what a test repeats.
const FRAME: usize = 10;

#[test]
fn the_longest_statement_runs() {
    let length = MAX_STATEMENT_BYTES - 100;
    assert_eq!(
        run(&format!("SELECT length('{}') AS n", "x".repeat(length))),
        Ok(length.to_string())
    );
}

#[test]
fn the_deepest_nesting_runs() {
    let depth = MAX_PARENTHESES - FRAME;
    assert_eq!(run(&format!("SELECT {}1{}", "(".repeat(depth), ")".repeat(depth))).unwrap(), "1");
    let opening = "SELECT x + 1 AS x FROM (".repeat(depth / 2);
    let closing = ")".repeat(depth / 2);
    assert_eq!(
        run(&format!("{opening}SELECT max(x) AS x FROM t{closing}")),
        Ok((2 + depth / 2).to_string())
    );
}

#[test]
fn the_deepest_expression_runs() {
    let terms = MAX_EXPRESSION_DEPTH - FRAME;
    let sum = list(terms, " + ", |_| "x".into());
    assert_eq!(run(&format!("SELECT max({sum}) AS m FROM t")), Ok((2 * terms).to_string()));
    let alternatives = list(terms, " OR ", |i| format!("x + {i} = 1"));
    assert_eq!(run(&format!("SELECT count(*) FROM t WHERE {alternatives}")).unwrap(), "2");
}

#[test]
fn the_longest_chain_of_set_operations_runs() {
    let branches = list(MAX_SET_OPERATIONS, " UNION ALL ", |i| format!("SELECT {i} AS x"));
    assert_eq!(
        run(&format!("SELECT count(DISTINCT x) FROM ({branches})")),
        Ok(MAX_SET_OPERATIONS.to_string())
    );
}

#[test]
fn the_deepest_plan_runs() {
    assert_eq!(run(&chain_of_joins(MAX_PLAN_DEPTH - FRAME)).unwrap(), "3");
    let removed =
        list(MAX_PLAN_DEPTH / 3 - FRAME, " EXCEPT ", |i| format!("SELECT {} AS x", i + 1));
    assert_eq!(run(&removed).unwrap(), "1");
}

/// Tokio lets a task poll 128 streams before it must yield.
#[test]
fn a_chain_of_more_operators_than_a_task_may_poll_runs() {
    let windows = list(140, " + ", |i| format!("count(*) OVER (PARTITION BY x % {})", i + 3));
    assert_eq!(run(&format!("SELECT {windows} AS n FROM t LIMIT 1")).unwrap(), "140");
    let subqueries =
        list(140, " + ", |i| format!("(SELECT count(*) FROM t u WHERE u.x = t.x + {i})"));
    assert_eq!(run(&format!("SELECT {subqueries} AS n FROM t ORDER BY x")).unwrap(), "3\n2\n1");
}

#[test]
fn the_largest_cube_runs() {
    let cube = |keys| {
        format!(
            "SELECT count(*) FROM (SELECT count(*) FROM t GROUP BY CUBE ({}))",
            list(keys, ", ", |i| format!("x + {i}"))
        )
    };
    // Each set but the empty one has three groups.
    assert_eq!(run(&cube(12)), Ok((3 * 4095 + 1).to_string()));
    assert!(run(&cube(13)).unwrap_err().contains("limit of 12 keys"));
}

#[test]
fn a_table_with_the_most_buckets_or_partitions_takes_rows() {
    for layout in [
        "DISTRIBUTED BY HASH(k) BUCKETS 4096",
        "PARTITION BY RANGE(k) (START (0) END (10000) EVERY (1))",
    ] {
        let script = format!(
            "CREATE TABLE u (k BIGINT) {layout}; INSERT INTO u SELECT * FROM range(10000); SELECT count(*), sum(k) FROM u"
        );
        assert_eq!(run(&script).unwrap(), "10000,49995000");
    }
}

#[test]
fn a_setting_that_no_machine_could_meet_is_refused() {
    for name in ["batch_size", "target_partitions"] {
        let error = run(&format!("SET datafusion.execution.{name} = {}", i64::MAX)).unwrap_err();
        assert!(error.contains("to the limit of"), "{error}");
    }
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
