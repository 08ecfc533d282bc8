//! End-to-end tests. They share one binary, because linking DataFusion is slow.

mod added;
mod aggregates;
mod changes;
mod clauses;
mod cluster;
mod command;
mod csv;
mod damage;
mod db;
mod docs;
mod durability;
mod exports;
mod files;
mod folders;
mod formats;
mod functions;
mod functions_page;
mod interrupt;
mod joins;
mod limits;
mod loads;
mod packed;
mod parquet;
mod pinned;
mod plans;
mod plugin;
mod plugin_sql;
mod shell;
mod shortcuts;
mod slt;
mod stock;
mod tables;
mod trace;
mod upgrade;
mod verify;
mod views;

use std::path::Path;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use weir_executor::{Session, SessionOptions};

/// A runtime with the stacks that the command has.
fn runtime() -> tokio::runtime::Runtime {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime
        .worker_threads(2)
        .thread_stack_size(weir_executor::STACK_BYTES / 4)
        .enable_all()
        .build()
        .unwrap()
}

fn block_on<T>(test: impl Future<Output = T>) -> T {
    stacker::grow(weir_executor::STACK_BYTES, || runtime().block_on(test))
}

/// Each cell as text, as the `.slt` files write it.
fn cells(batches: &[RecordBatch]) -> Vec<Vec<String>> {
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in batches {
        let columns: Vec<_> = batch
            .columns()
            .iter()
            .map(|column| ArrayFormatter::try_new(column, &options).unwrap())
            .collect();
        let cell = |text: String| if text.is_empty() { "(empty)".to_owned() } else { text };
        rows.extend(
            (0..batch.num_rows()).map(|row| {
                columns.iter().map(|column| cell(column.value(row).to_string())).collect()
            }),
        );
    }
    rows
}

/// The rows of a statement, one to a line, or its error.
async fn rows(session: &mut Session, sql: &str) -> Result<String, String> {
    let batches = session.sql(sql).await.map_err(|error| error.to_string())?;
    Ok(cells(&batches).iter().map(|row| row.join(" ")).collect::<Vec<_>>().join("\n"))
}

fn session_on(data: &Path) -> Session {
    Session::new(SessionOptions {
        data: Some(data.to_owned()),
        threads: Some(2),
        ..Default::default()
    })
    .unwrap()
}
