//! `weir sql`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use weir_executor::Session;

use crate::Engine;
use crate::output::Output;
use crate::statements::Splitter;

#[derive(Args)]
pub struct Sql {
    /// Files of statements to run.
    files: Vec<PathBuf>,
    /// Statements to run. May repeat.
    #[arg(short = 'c', value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// A folder whose Parquet and CSV files, and folders of them, are tables.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// After each statement, write its times to standard error.
    #[arg(long)]
    timing: bool,
    #[command(flatten)]
    pub engine: Engine,
}

impl Sql {
    pub async fn run(&self) -> Result<()> {
        let mut session = self.engine.session(self.data.clone())?;
        for command in &self.commands {
            self.script(&mut session, command.as_bytes(), false).await?;
        }
        for path in &self.files {
            let script = async { self.script(&mut session, BufReader::new(File::open(path)?), false).await };
            script.await.with_context(|| path.display().to_string())?;
        }
        if self.commands.is_empty() && self.files.is_empty() {
            self.script(&mut session, io::stdin().lock(), io::stdin().is_terminal()).await?;
        }
        Ok(())
    }

    /// On a terminal an error is shown, and the session goes on.
    async fn script(&self, session: &mut Session, mut input: impl BufRead, interactive: bool) -> Result<()> {
        let (mut splitter, mut line) = (Splitter::default(), String::new());
        loop {
            line.clear();
            let ended = input.read_line(&mut line)? == 0;
            let statements = if ended { splitter.finish().into_iter().collect() } else { splitter.push(&line) };
            for statement in statements {
                match self.statement(session, &statement).await {
                    Err(error) if interactive => crate::report(&error),
                    other => other?,
                }
            }
            if ended {
                return Ok(());
            }
        }
    }

    async fn statement(&self, session: &mut Session, statement: &str) -> Result<()> {
        let start = Instant::now();
        let prepared = session.prepare(statement).await?;
        let planned = start.elapsed();
        if let Some(rows) = prepared.execute()? {
            self.output.write(rows).await?;
        }
        if self.timing {
            eprintln!("plan {:.2} ms, run {:.2} ms", planned.as_secs_f64() * 1e3, (start.elapsed() - planned).as_secs_f64() * 1e3);
        }
        Ok(())
    }
}
