//! Runs DataFusion's own test files on a stock context and on one with Weir, and compares the two.
//! `.ci/stock` fetches the files and runs this.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::time::Duration;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::{FutureExt, TryStreamExt};
use regex::Regex;
use sqllogictest::{DefaultColumnType, Record, SortMode};

/// The statements on which they may differ, each as `file:line`, under the reason why.
const EXCUSED: &str = include_str!("../stock-differences.txt");
/// What DataFusion's own runner gives its contexts.
const STREAMS: usize = 4;
/// Some statements read an endless table.
const PATIENCE: Duration = Duration::from_secs(60);
/// Sums of floats depend on the order of their terms, so only this many digits are compared.
const FLOAT_DIGITS: usize = 9;

/// A context, and the folder that it writes to.
struct Side {
    context: SessionContext,
    scratch: tempfile::TempDir,
}

struct Answer {
    schema: SchemaRef,
    rows: Vec<Vec<String>>,
}

impl Side {
    fn new(with_weir: bool) -> Self {
        let config = SessionConfig::new().with_target_partitions(STREAMS);
        let context = SessionContext::new_with_config(config);
        if with_weir {
            weir_executor::install(&context);
        }
        Self { context, scratch: tempfile::tempdir().unwrap() }
    }

    /// `root` is the folder that the paths in the statement start from.
    async fn run(&self, root: &Path, sql: &str) -> Result<Answer, String> {
        let scratch = self.scratch.path().display().to_string();
        let sql = sql.replace("test_files/scratch", &scratch);
        let sql = sql.replace("'data/", &format!("'{}/data/", root.display()));
        let run = async {
            let rows = self.context.sql(&sql).await?.execute_stream().await?;
            let schema = rows.schema();
            let rows = crate::cells(&rows.try_collect::<Vec<_>>().await?);
            let plain =
                |(cell, field): (String, &datafusion::arrow::datatypes::FieldRef)| match cell
                    .parse::<f64>()
                {
                    Ok(number) if field.data_type().is_floating() => {
                        format!("{number:.FLOAT_DIGITS$e}")
                    }
                    _ => cell.replace(scratch.trim_start_matches('/'), "scratch"),
                };
            let rows = rows
                .into_iter()
                .map(|row| row.into_iter().zip(schema.fields()).map(plain).collect());
            datafusion::error::Result::<_>::Ok(Answer { rows: rows.collect(), schema })
        };
        match tokio::time::timeout(PATIENCE, AssertUnwindSafe(run).catch_unwind()).await {
            Ok(Ok(outcome)) => outcome.map_err(|error| error.to_string()),
            Ok(Err(_)) => Err("it panics".to_owned()),
            Err(_) => Err("it does not end".to_owned()),
        }
    }
}

/// How Weir's answer differs from the stock one, if it does.
fn difference(mut stock: Answer, mut ours: Answer, is_ordered: bool) -> Option<String> {
    let columns = |answer: &Answer| {
        let fields = answer.schema.fields().iter();
        fields.map(|it| (it.data_type().clone(), it.metadata().clone())).collect::<Vec<_>>()
    };
    if columns(&stock) != columns(&ours) {
        return Some(format!("columns {:?}, not {:?}", columns(&ours), columns(&stock)));
    }
    let in_order = stock.rows == ours.rows;
    stock.rows.sort();
    ours.rows.sort();
    let first = stock.rows.iter().zip(&ours.rows).find(|(theirs, ours)| theirs != ours);
    match first {
        Some((theirs, ours)) => Some(format!("the row {ours:?}, not {theirs:?}")),
        None if stock.rows.len() != ours.rows.len() => {
            Some(format!("{} rows, not {}", ours.rows.len(), stock.rows.len()))
        }
        None => (is_ordered && !in_order).then(|| "another order".to_owned()),
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension() == Some("slt".as_ref())).collect()
}

#[test]
#[ignore = "runs the files of the crate `datafusion-sqllogictest`, whose folder WEIR_STOCK_TESTS names"]
fn the_plug_in_answers_as_datafusion_does() {
    let root =
        PathBuf::from(std::env::var_os("WEIR_STOCK_TESTS").expect("WEIR_STOCK_TESTS is set"));
    // Some files take minutes.
    let chosen = std::env::var("WEIR_STOCK_FILES").unwrap_or_default();
    let chosen = Regex::new(&chosen).unwrap();
    let excused: BTreeSet<_> = EXCUSED
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::split_whitespace)
        .collect();
    // Plans differ on purpose, and clocks and chance by nature.
    let unlike =
        Regex::new(r"(?i)^\s*explain|\b(now|random|rand|uuid|current_time|current_timestamp)\(")
            .unwrap();
    let ends_ordered = Regex::new(r"(?is)order\s+by[^()]*$").unwrap();
    let mut agreed = 0;
    let mut differing = 0;
    let mut unexcused = Vec::new();
    crate::block_on(async {
        let files = files_under(&root.join("test_files")).into_iter();
        for file in files.filter(|file| chosen.is_match(&file.to_string_lossy())) {
            let stock = Side::new(false);
            let weir = Side::new(true);
            for record in sqllogictest::parse_file::<DefaultColumnType>(&file).unwrap() {
                let (place, sql, is_ordered) = match &record {
                    Record::Statement { loc, sql, .. } => (loc, sql, false),
                    Record::Query { loc, sql, expected, .. } => {
                        let sorts = matches!(
                            expected,
                            sqllogictest::QueryExpect::Results {
                                sort_mode: Some(SortMode::RowSort | SortMode::ValueSort),
                                ..
                            }
                        );
                        (loc, sql, !sorts && ends_ordered.is_match(sql))
                    }
                    _ => continue,
                };
                // What DataFusion refuses must not change Weir's tables either.
                let Ok(theirs) = stock.run(&root, sql).await else { continue };
                let problem = match weir.run(&root, sql).await {
                    Ok(_) if unlike.is_match(sql) => continue,
                    Ok(ours) => difference(theirs, ours, is_ordered),
                    Err(error) => Some(format!("refused: {error}")),
                };
                let name = place.file().rsplit("test_files/").next().unwrap();
                let place = format!("{name}:{}", place.line());
                match problem {
                    None => agreed += 1,
                    Some(_) if excused.contains(place.as_str()) => differing += 1,
                    Some(problem) => unexcused.push(format!("{place}: {problem}\n{sql}\n")),
                }
            }
        }
    });
    println!("{agreed} statements agree, and {differing} differ for a listed reason");
    assert!(unexcused.is_empty(), "{}\n{} differ", unexcused.join("\n"), unexcused.len());
    assert!(agreed > 0);
}

/// Whether two cells are the same but for how many digits of a number they keep.
fn is_alike(theirs: &str, ours: &str) -> bool {
    match theirs.parse::<f64>().ok().zip(ours.parse::<f64>().ok()) {
        Some((a, b)) => a.total_cmp(&b).is_eq() || (a - b).abs() <= 1e-4 * a.abs().max(1.0),
        None => theirs.trim_end_matches('Z') == ours.trim_end_matches('Z'),
    }
}

#[test]
#[ignore = "lists where a session answers the files of `datafusion-sqllogictest` otherwise than DataFusion"]
fn a_session_answers_what_datafusion_does() {
    let root =
        PathBuf::from(std::env::var_os("WEIR_STOCK_TESTS").expect("WEIR_STOCK_TESTS is set"));
    let chosen = Regex::new(&std::env::var("WEIR_STOCK_FILES").unwrap_or_default()).unwrap();
    let unlike = Regex::new(r"(?i)^\s*(explain|describe|show)|\b(now|random|rand|uuid|current_time|current_timestamp)\(").unwrap();
    let mut agreed = 0;
    let mut differing = 0;
    crate::block_on(async {
        let files = files_under(&root.join("test_files")).into_iter();
        for file in files.filter(|file| chosen.is_match(&file.to_string_lossy())) {
            let stock = Side::new(false);
            stock
                .context
                .state_ref()
                .write()
                .config_mut()
                .options_mut()
                .sql_parser
                .parse_float_as_decimal = true;
            let scratch = tempfile::tempdir().unwrap();
            let mut session = weir_executor::Session::new(Default::default()).unwrap();
            for record in sqllogictest::parse_file::<DefaultColumnType>(&file).unwrap() {
                let (Record::Statement { loc, sql, .. } | Record::Query { loc, sql, .. }) = &record
                else {
                    continue;
                };
                let Ok(Answer { rows: mut theirs, .. }) = stock.run(&root, sql).await else {
                    continue;
                };
                let own = sql.replace("test_files/scratch", &scratch.path().display().to_string());
                let own = own.replace("'data/", &format!("'{}/data/", root.display()));
                let run = AssertUnwindSafe(session.sql(&own)).catch_unwind();
                let problem = match tokio::time::timeout(PATIENCE, run).await {
                    Ok(Ok(Ok(batches))) if batches.is_empty() || unlike.is_match(sql) => None,
                    Ok(Ok(Ok(batches))) => {
                        let mut ours = crate::cells(&batches);
                        let key = |row: &Vec<String>| -> Vec<_> {
                            row.iter()
                                .map(|cell| {
                                    cell.parse::<f64>()
                                        .map_or(cell.clone(), |number| format!("{number:.2e}"))
                                })
                                .collect()
                        };
                        theirs.sort_by_cached_key(key);
                        ours.sort_by_cached_key(key);
                        let same = |a: &Vec<String>, b: &Vec<String>| {
                            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_alike(a, b))
                        };
                        let first = theirs.iter().zip(&ours).find(|(a, b)| !same(a, b));
                        let counts = (theirs.len() != ours.len())
                            .then(|| format!("{} rows, not {}", ours.len(), theirs.len()));
                        counts
                            .or(first
                                .map(|(theirs, ours)| format!("the row {ours:?}, not {theirs:?}")))
                    }
                    Ok(Ok(Err(error))) => Some(format!("refused: {}", error.find_root().message())),
                    Ok(Err(_)) => Some("refused: it panics".to_owned()),
                    Err(_) => Some("refused: it does not end".to_owned()),
                };
                let name = loc.file().rsplit("test_files/").next().unwrap();
                match problem {
                    None => agreed += 1,
                    Some(problem) => {
                        differing += 1;
                        println!(
                            "{name}:{}\t{}\t{}",
                            loc.line(),
                            problem.replace('\n', " "),
                            sql.replace('\n', " ")
                        );
                    }
                }
            }
        }
    });
    println!("{agreed} statements agree, and {differing} differ");
    assert!(agreed > 0);
}
