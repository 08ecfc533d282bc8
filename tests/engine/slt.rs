//! Runs sqllogictest files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::error::DataFusionError;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Record, Runner, StatementExpect};
use tokio::sync::Mutex;
use weir_executor::{Session, SessionOptions};

use crate::cluster::{Node, credentials, members};

type Settings = Vec<(&'static str, &'static str)>;

/// Tables this small would otherwise never meet an exchange.
const SPREAD: (&str, &str) = ("single_stream_row_limit", "0");

/// Threads and settings.
fn layouts() -> Vec<(usize, Settings)> {
    vec![
        (2, vec![]),
        (1, vec![("cbo_cte_reuse", "false"), ("cbo_max_reorder_node", "0")]),
        (3, vec![SPREAD, ("cbo_push_down_aggregate_mode", "1"), ("cbo_cte_reuse_rate", "0")]),
        (7, vec![SPREAD, ("broadcast_row_count_limit", "0")]),
        (3, vec![SPREAD, ("join_implementation_mode", "merge"), ("new_planner_agg_stage", "4")]),
    ]
}

struct Database(Arc<Mutex<Session>>);

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        let rows = crate::cells(&self.0.lock().await.sql(sql).await?);
        Ok(DBOutput::Rows {
            types: vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)],
            rows,
        })
    }

    async fn shutdown(&mut self) {}
}

/// Runs every record of every file in a folder under each layout, and fails with all that go wrong.
fn run_folder(folder: &Path, layouts: &[(usize, Settings)], workers: usize) {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension() == Some("slt".as_ref()));
    files.sort();
    let mut records = 0;
    let mut failures = Vec::new();
    crate::block_on(async {
        for file in &files {
            let options = SessionOptions {
                threads: Some(2),
                memory_limit: Some(4 << 30),
                ..Default::default()
            };
            let mut session = Session::new(options).unwrap();
            let db = session.share_tables().unwrap();
            let nodes: Vec<_> =
                (0..workers).map(|_| Node::start(&["--db", db.to_str().unwrap()])).collect();
            if workers > 0 {
                session.connect(&members(&nodes), credentials()).await.unwrap();
            }
            let session = Arc::new(Mutex::new(session));
            let mut runner = Runner::new(|| async { Ok(Database(session.clone())) });
            for record in sqllogictest::parse_file(file).unwrap() {
                // Tables are written once, and each query runs under every layout.
                let is_query =
                    !matches!(record, Record::Statement { expected: StatementExpect::Ok, .. });
                records += usize::from(matches!(record, Record::Query { .. }));
                for (threads, settings) in &layouts[..if is_query { layouts.len() } else { 1 }] {
                    let before = apply(&mut *session.lock().await, *threads, settings).await;
                    let failure = runner.run_async(record.clone()).await.err();
                    failures.extend(failure.map(|error| {
                        format!("with {threads} threads and {settings:?}: {}", error.display(false))
                    }));
                    for (name, value) in before {
                        session.lock().await.set(name, &value).unwrap();
                    }
                }
            }
        }
    });
    assert!(records > 0, "{} has no queries", folder.display());
    assert!(
        failures.is_empty(),
        "{}\n{} failures in {records} records",
        failures.join("\n"),
        failures.len()
    );
}

/// Changes the settings, and returns what they were.
async fn apply(
    session: &mut Session,
    threads: usize,
    settings: &Settings,
) -> Vec<(&'static str, String)> {
    session.set("datafusion.execution.target_partitions", &threads.to_string()).unwrap();
    let mut before = Vec::new();
    for (name, value) in settings {
        let shown = crate::cells(&session.sql(&format!("SHOW {name}")).await.unwrap());
        before.push((*name, shown[0][1].replace("(empty)", "")));
        session.set(name, value).unwrap();
    }
    before
}

fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

fn run_cases(layouts: &[(usize, Settings)]) {
    run_folder(&cases_folder(), layouts, 0);
}

fn cluster_layouts() -> Vec<(usize, Settings)> {
    let sent = ("replicated_scan_row_limit", "-1");
    vec![
        (2, vec![SPREAD]),
        (3, vec![SPREAD, sent, ("broadcast_row_count_limit", "0"), ("cbo_cte_reuse_rate", "0")]),
        (1, vec![sent, ("join_distribution_mode", "bucket"), ("new_planner_agg_stage", "3")]),
        (
            2,
            vec![
                SPREAD,
                sent,
                ("join_distribution_mode", "broadcast"),
                ("join_implementation_mode", "merge"),
            ],
        ),
    ]
}

#[test]
fn cases_on_three_workers() {
    run_folder(&cases_folder(), &cluster_layouts(), 3);
}

#[test]
fn cases() {
    run_cases(&layouts());
}

#[test]
fn cases_under_every_join_strategy() {
    let mut forced = Vec::new();
    for threads in [1, 2, 7] {
        let under = |method, strategy| {
            (
                threads,
                vec![
                    SPREAD,
                    ("join_implementation_mode", method),
                    ("join_distribution_mode", strategy),
                ],
            )
        };
        for strategy in ["broadcast", "shuffle", "bucket", "colocate"] {
            forced.extend([under("hash", strategy), under("merge", strategy)]);
        }
        forced.push(under("nestloop", "auto"));
    }
    run_cases(&forced);
}

/// The rules of the last phases. Any one can be off.
fn post_rules() -> Vec<&'static str> {
    let rules = weir_executor::optimizer::Optimizer::default().rules().collect::<Vec<_>>();
    rules.into_iter().filter(|rule| rule.file.contains("post/")).map(|rule| rule.name).collect()
}

#[test]
fn cases_under_every_number_of_stages() {
    let forced = ["1", "2", "3", "4"].map(|stages| {
        [1, 3].map(|threads| (threads, vec![SPREAD, ("new_planner_agg_stage", stages)]))
    });
    run_cases(forced.as_flattened());
}

#[test]
fn cases_with_each_post_rule_off_and_each_optional_rule_on() {
    let mut varied: Vec<_> =
        post_rules().into_iter().map(|rule| (3, vec![SPREAD, ("disable_rules", rule)])).collect();
    varied.extend([
        (3, vec![SPREAD, ("disable_rules", "SplitAggregate")]),
        (
            3,
            vec![
                SPREAD,
                ("disable_rules", "DeduplicateFirst"),
                ("enable_local_shuffle_agg", "false"),
            ],
        ),
        (
            3,
            vec![
                SPREAD,
                ("enable_distinct_column_bucketization", "true"),
                ("enable_intermediate_aggregations", "true"),
            ],
        ),
    ]);
    run_cases(&varied);
}

#[test]
#[ignore = "runs the files in the folder that WEIR_CORPUS names"]
fn corpus() {
    let folder = PathBuf::from(std::env::var_os("WEIR_CORPUS").expect("WEIR_CORPUS is set"));
    run_folder(&folder, &layouts(), 0);
    run_folder(&folder, &cluster_layouts()[..2], 3);
}
