//! The prompt of `weir sql` on a terminal. An error or Ctrl-C ends only the statement.

use futures::FutureExt;
use std::path::PathBuf;

use anyhow::Result;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use weir_executor::Session;

use crate::report::{located, report};
use crate::sql::Handler;
use crate::statements::Splitter;

const HELP: &str =
    "End a statement with `;`. Try SHOW TABLES, DESCRIBE and SHOW SETTINGS. Ctrl-D leaves.";
const REMEMBERED_STATEMENTS: usize = 1000;

/// It is in the cache folder, which is made if absent.
fn history_file() -> Result<PathBuf> {
    let folder = crate::cache_folder()?;
    std::fs::create_dir_all(&folder)?;
    Ok(folder.join("history"))
}

pub async fn run(session: &mut Session, handle: &mut impl Handler) -> Result<()> {
    let config = Config::builder().max_history_size(REMEMBERED_STATEMENTS)?.build();
    let mut editor = DefaultEditor::with_config(config)?;
    let mut splitter = Splitter::default();
    // Without a file for it, the history lasts as long as the shell.
    let history = history_file().ok();
    _ = history.as_ref().map(|file| editor.load_history(file));
    // Listen before the editor does: it puts back whatever handler it finds.
    tokio::signal::ctrl_c().now_or_never();
    // Planning never pauses, so another thread must hear of a Ctrl-C.
    let interrupter = session.interrupter();
    let listener = interrupter.clone();
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            listener.interrupt();
        }
    });
    eprintln!("{HELP}");
    loop {
        let line = match editor.readline(if splitter.is_open() { "  ... " } else { "weir> " }) {
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Interrupted) => {
                splitter.finish();
                continue;
            }
            line => line? + "\n",
        };
        match line.trim().trim_end_matches(';').to_lowercase().as_str() {
            _ if splitter.is_open() => {}
            "exit" | "quit" | "\\q" | ".quit" | ".exit" => return Ok(()),
            word if word == "help" || word.starts_with(['\\', '.']) => {
                eprintln!("{HELP}");
                continue;
            }
            _ => {}
        }
        for statement in splitter.push(&line) {
            editor.add_history_entry(format!("{statement};"))?;
            _ = history.as_ref().map(|file| editor.append_history(file));
            let result = tokio::select! {
                // Listen first: a Ctrl-C before the statement's first pause would be lost.
                biased;
                _ = tokio::signal::ctrl_c() => None,
                result = handle(session, &statement) => Some(result),
            };
            match result {
                Some(Ok(())) => {}
                Some(Err(error)) if !interrupter.is_interrupted() => {
                    report(&located(error, &statement))
                }
                Some(Err(_)) | None => {
                    eprintln!("cancelled");
                    break;
                }
            }
        }
    }
}
