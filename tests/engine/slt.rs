//! Runs sqllogictest files.

use std::path::Path;

use datafusion::error::DataFusionError;
use regex::Regex;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};
use weir_executor::{Session, SessionOptions};

/// Threads and settings. Tables this small would otherwise never meet an exchange.
const LAYOUTS: [(usize, &[(&str, &str)]); 4] = [
    (2, &[]),
    (1, &[("cbo_cte_reuse", "false"), ("cbo_max_reorder_node", "0")]),
    (
        3,
        &[
            ("single_stream_row_limit", "0"),
            ("cbo_push_down_aggregate_mode", "1"),
            ("cbo_cte_reuse_rate", "0"),
        ],
    ),
    (7, &[("single_stream_row_limit", "0"), ("broadcast_row_count_limit", "0")]),
];

struct Database {
    session: Session,
    /// How a table is laid out makes no difference to any answer.
    table_clauses: Regex,
}

#[async_trait::async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DataFusionError> {
        let rows = crate::cells(&self.session.sql(&self.table_clauses.replace(sql, "$1")).await?);
        Ok(DBOutput::Rows {
            types: vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)],
            rows,
        })
    }

    async fn shutdown(&mut self) {}
}

/// Runs every record of every file in a folder, and fails with all that go wrong.
fn run_folder(folder: &Path, layouts: &[(usize, &'static [(&str, &str)])]) {
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension() == Some("slt".as_ref()));
    files.sort();
    let table_clauses =
        Regex::new(r"(?s)^(CREATE TABLE.*?)\s(DUPLICATE KEY|DISTRIBUTED BY|PARTITION BY RANGE).*")
            .unwrap();
    let (mut records, mut failures) = (0, Vec::new());
    crate::block_on(async {
        for (file, &(threads, settings)) in
            files.iter().flat_map(|file| layouts.iter().map(move |layout| (file, layout)))
        {
            let mut runner = Runner::new(|| async {
                let mut session = Session::new(SessionOptions {
                    threads: Some(threads),
                    memory_limit: Some(4 << 30),
                    ..Default::default()
                })?;
                settings.iter().try_for_each(|(name, value)| session.set(name, value))?;
                Ok(Database { session, table_clauses: table_clauses.clone() })
            });
            for record in sqllogictest::parse_file(file).unwrap() {
                records += usize::from(matches!(record, sqllogictest::Record::Query { .. }));
                failures.extend(
                    runner
                        .run_async(record)
                        .await
                        .err()
                        .map(|error| format!("with {threads} threads: {}", error.display(false))),
                );
            }
        }
    });
    assert!(records > 0, "{} has no queries", folder.display());
    assert!(
        failures.is_empty(),
        "{}\n{} of {records} records failed",
        failures.join("\n"),
        failures.len()
    );
}

#[test]
fn cases() {
    run_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases"), &LAYOUTS);
}

#[test]
#[ignore = "runs the files in the folder that WEIR_CORPUS names"]
fn corpus() {
    run_folder(std::env::var_os("WEIR_CORPUS").expect("WEIR_CORPUS is set").as_ref(), &LAYOUTS);
}
