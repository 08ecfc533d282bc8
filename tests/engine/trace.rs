//! `weir why` and `weir trace`.

use std::process::Command;

use crate::command::run;

const TABLES: &str = "CREATE TABLE t AS SELECT value AS k, value % 7 AS g FROM range(50000);";
const QUERY: &str = "SELECT g, count(*) FROM t WHERE k < 2 * 50 GROUP BY g";

fn output(args: &[&str], query: &str) -> String {
    let (status, output, error) =
        run(&[args, &["--threads", "2"]].concat(), &format!("{TABLES}{query}"));
    assert_eq!(status, Some(0), "{error}");
    output
}

#[test]
fn why_accounts_for_each_query() {
    let text = output(
        &["why", "foldconstant"],
        &format!("{QUERY}; SET disable_rules = 'FoldConstant'; {QUERY}"),
    );
    assert!(
        text.contains("was applied")
            && text.contains("+ 100")
            && text.contains("is not registered"),
        "{text}"
    );
    assert!(run(&["why", "FoldConstnat"], "").2.contains("FoldConstant"));
    assert!(run(&["why", "FoldConstant"], TABLES).2.contains("there was no query"));
    assert!(run(&["why", "FoldConstant"], "SELECT absent").2.contains("absent"));
}

#[test]
fn a_trace_has_diffs_counts_and_the_memo() {
    let text = output(&["trace", "--memo"], QUERY);
    for part in [
        "FoldConstant (normalize)\n- 2 * 50\n+ 100",
        "UseTableScan (implement)",
        "group 0: Scan",
        "* Gather: ",
        "Matched",
    ] {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
    let text = output(&["trace", "--coverage"], QUERY);
    let (fired, idle) = text.split_once("Never fired").unwrap();
    assert!(
        fired.contains("FoldConstant")
            && !idle.contains("FoldConstant")
            && idle.contains("UseHashJoin")
    );
}

#[test]
fn explain_analyze_is_explain_with_actual_rows_and_times() {
    let [plain, analyzed] = ["EXPLAIN", "EXPLAIN ANALYZE"]
        .map(|prefix| output(&["sql", "--format", "csv"], &format!("{prefix} {QUERY}")));
    let actual = regex::Regex::new(r"  \(actual: (\d+) rows, [\d.]+ ms\)").unwrap();
    assert_eq!(actual.replace_all(&analyzed, ""), plain);
    let rows: Vec<_> = actual.captures_iter(&analyzed).map(|found| found[1].to_owned()).collect();
    assert_eq!(rows.len(), plain.matches(" rows)").count());
    assert_eq!([&rows[0], &rows[rows.len() - 1]], ["7", "100"]);
}

#[test]
fn the_page_has_costs_times_bases_and_the_join_orders_that_lost() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("trace.html");
    let query = "SELECT max(x.k + y.k + z.k) FROM t x JOIN t y ON x.k = y.k JOIN t z ON y.k = z.k WHERE z.g = 1";
    output(&["trace", "--html", page.to_str().unwrap()], query);
    let page = std::fs::read_to_string(page).unwrap();
    let data = serde_json::Deserializer::from_str(&page[page.find("[{\"").unwrap()..]);
    let queries: serde_json::Value = data.into_iter().next().unwrap().unwrap();
    let traced = queries.as_array().unwrap().last().unwrap();
    assert!(traced["remarks"].as_str().unwrap().contains("\n  over ("), "{}", traced["remarks"]);
    let plan = traced["plan"].as_array().unwrap();
    let join = plan.iter().find(|it| it["text"].as_str().unwrap().contains("Join")).unwrap();
    assert!(join["cost"].as_f64() > Some(0.0) && join["ms"].is_f64(), "{join}");
    assert!(!join["basis"].as_str().unwrap().is_empty(), "{join}");
    let losers = join["losers"].as_array().unwrap();
    assert!(losers.iter().any(|it| it["cost"].as_f64() > join["cost"].as_f64()), "{join}");
}

/// Chromium is found on the path, or by `WEIR_BROWSER`.
#[test]
#[ignore = "needs Chromium"]
fn the_page_steps_and_keeps_query_text_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("trace.html");
    let markup = "</script><script>document.title = 1</script><b>QUERIES";
    output(
        &["trace", "--html", page.to_str().unwrap()],
        &format!("{QUERY} HAVING CAST(g AS TEXT) <> '{markup}'"),
    );
    let clicks = "<script>for (const id of ['next', 'next', 'back']) document.getElementById(id).click()</script>";
    std::fs::write(&page, std::fs::read_to_string(&page).unwrap() + clicks).unwrap();
    let is_root = std::os::unix::fs::MetadataExt::uid(&page.metadata().unwrap()) == 0;
    let browser = Command::new(std::env::var("WEIR_BROWSER").unwrap_or("chromium".to_owned()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update", "--disable-sync"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
        .output()
        .unwrap();
    let shown = String::from_utf8(browser.stdout).unwrap();
    for part in [
        "<title>Weir trace</title>",
        "&lt;/script&gt;&lt;script&gt;document.title = 1&lt;/script&gt;&lt;b&gt;QUERIES",
        "<div class=\"removed\">- 2 * 50</div><div class=\"added\">+ 100</div>",
        "<tr class=\"exchange\">",
        "<td class=\"\">100</td>",
    ] {
        assert!(shown.contains(part), "no `{part}` in\n{shown}");
    }
}
