//! The plans and estimates of whole workloads, so that no constant of a rule or cost changes unnoticed.
//! `INSTA_UPDATE=always` refreshes them.

use std::fmt::Write;

use weir_executor::SessionOptions;

use crate::db::Db;

#[path = "../../src/demo/queries.rs"]
mod tpch;

/// The least at which most tables are read as several streams.
const SCALE: f64 = 0.1;
/// Of the large table of the feature benchmarks.
const FEATURE_ROWS: usize = 200_000;
const STREAMS: usize = 4;

fn over(data: impl Into<std::path::PathBuf>, threads: usize) -> Db {
    let options =
        SessionOptions { data: Some(data.into()), threads: Some(threads), ..Default::default() };
    let mut db = Db::with(options);
    // A slow machine must give the same plans.
    db.run("SET new_planner_optimize_timeout = 3600000");
    db
}

fn plans(db: &mut Db, queries: &[(String, String)]) -> String {
    let mut all = String::new();
    for (name, query) in queries {
        let plan = db.attempt(&format!("EXPLAIN {query}")).unwrap();
        writeln!(all, "-- {name}\n{}\n", plan.trim_start_matches("physical_plan ")).unwrap();
    }
    all
}

/// The statements of a benchmark's file, each under a comment with its name.
fn named_statements(text: &str) -> Vec<(String, String)> {
    let text = text.replace("{n}", &FEATURE_ROWS.to_string());
    let text = format!("\n{}", text.replace("{half}", &(FEATURE_ROWS / 2).to_string()));
    let parts = text.split("\n-- ").filter_map(|part| part.split_once('\n'));
    parts
        .map(|(name, sql)| (name.to_owned(), sql.trim().trim_end_matches(';').to_owned()))
        .collect()
}

#[test]
fn tpch_on_one_node_and_on_eight() {
    let (status, _, said) = crate::command::run(&["demo", "--scale", &SCALE.to_string()], "");
    assert_eq!(status, Some(0), "{said}");
    let mut db = over(format!("{}/tpch-{SCALE}", env!("CARGO_TARGET_TMPDIR")), STREAMS);
    let queries = tpch::queries(SCALE);
    insta::assert_snapshot!("tpch_on_one_node", plans(&mut db, &queries));
    db.run("SET planned_nodes = 8");
    insta::assert_snapshot!("tpch_on_eight_nodes", plans(&mut db, &queries));
}

#[test]
fn feature_benchmarks() {
    let data = tempfile::tempdir().unwrap();
    let root = data.path().display();
    // One stream writes the rows in one order, so that the samples are always the same.
    let mut writer = over(data.path(), 1);
    for (name, query) in named_statements(include_str!("../../benchmarks/features/tables.sql")) {
        writer.attempt(&format!("COPY ({query}) TO '{root}/{name}.parquet'")).unwrap();
    }
    writer.run(&format!("COPY (SELECT kind, price FROM facts) TO '{root}/sheet.csv'"));
    let queries = named_statements(include_str!("../../benchmarks/features/queries.sql"));
    insta::assert_snapshot!("features", plans(&mut over(data.path(), STREAMS), &queries));
}
