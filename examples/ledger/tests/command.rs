//! The ledger answers what it has totals for, and is scanned for the rest.

use std::process::Command;

fn sql(flags: &[&str], text: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ledger"));
    command.args(["sql", "--format", "csv", "--no-header", "-c", text]).args(flags);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn totals_replace_the_scan_only_where_they_are_the_answer() {
    let totals = "SELECT account, count(*), sum(cents) FROM ledger GROUP BY account ORDER BY 1";
    let filtered = "SELECT account, count(*) FROM ledger WHERE cents < 40 GROUP BY 1 ORDER BY 1";
    for nodes in [&[][..], &["--nodes", "2"]] {
        assert!(sql(nodes, &format!("EXPLAIN {totals}")).contains("LedgerTotals"));
        assert_eq!(sql(nodes, totals), "0,34,16830\n1,33,16170\n2,33,16500\n");
        assert_eq!(sql(nodes, filtered), "0,2\n1,1\n2,1\n");
    }
}
