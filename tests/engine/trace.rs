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
