//! The operator gives the rows of the window that it replaces, wherever the table's rows are.

use std::path::Path;
use std::process::Command;

const LOAD: &str = "
    CREATE TABLE sales (shop BIGINT, day BIGINT, amount BIGINT) DISTRIBUTED BY HASH (shop) BUCKETS 6;
    INSERT INTO sales SELECT nullif(value % 50, 7), value % 31, value * 7919 % 100003 FROM range(60000)";

fn sql(database: &Path, flags: &[&str], text: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_top-k"));
    command.args(["sql", "--threads", "2", "--format", "csv", "--no-header", "--db"]).arg(database);
    let output = command.args(flags).args(["-c", text]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn best_three(partition: &str) -> String {
    let numbered = format!("row_number() OVER ({partition} ORDER BY amount DESC) AS n");
    format!("SELECT * FROM (SELECT *, {numbered} FROM sales) WHERE n <= 3 ORDER BY amount")
}

#[test]
fn it_is_right_on_buckets_and_on_workers() {
    let folder = tempfile::tempdir().unwrap();
    let database = &folder.path().join("db");
    sql(database, &[], LOAD);
    for (partition, groups, shuffles) in
        [("PARTITION BY shop", 50, false), ("PARTITION BY day", 31, true), ("", 1, false)]
    {
        let query = best_three(partition);
        let expected = sql(database, &["--set", "disable_rules=UseTopK"], &query);
        assert_eq!(expected.lines().count(), 3 * groups);
        for nodes in [&[][..], &["--nodes", "3"]] {
            let plan = sql(database, nodes, &format!("EXPLAIN {query}"));
            assert!(plan.contains("HeapTopK") && !plan.contains("Window"), "{plan}");
            assert_eq!(plan.contains("Exchange to=Hash"), shuffles, "{plan}");
            assert_eq!(sql(database, nodes, &query), expected);
        }
    }
}
