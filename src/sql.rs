//! `weir sql`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use weir_executor::Session;

use crate::output::Output;
use crate::progress::Indicator;
use crate::report::located;
use crate::statements::Splitter;
use crate::{Engine, memory, shell};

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
    /// The folder of Weir's own tables, which is made if absent [default: they last until exit].
    #[arg(long, value_name = "DIR")]
    db: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// After each statement, write its times to standard error. The shell always does.
    #[arg(long)]
    timing: bool,
    #[command(flatten)]
    cluster: crate::cluster::Cluster,
    #[command(flatten)]
    pub engine: Engine,
}

/// What is done with each statement.
pub trait Handler: AsyncFnMut(&mut Session, &str) -> Result<()> {}

impl<F: AsyncFnMut(&mut Session, &str) -> Result<()>> Handler for F {}

async fn script(
    session: &mut Session,
    mut input: impl BufRead,
    handle: &mut impl Handler,
) -> Result<()> {
    let mut splitter = Splitter::default();
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        for statement in splitter.push(&std::mem::take(&mut line)) {
            handle(session, &statement).await.map_err(|error| located(error, &statement))?;
        }
    }
    match splitter.finish() {
        Some(statement) => {
            handle(session, &statement).await.map_err(|error| located(error, &statement))
        }
        None => Ok(()),
    }
}

impl Sql {
    pub async fn run(&self) -> Result<()> {
        self.for_each(async |session: &mut Session, text: &str| self.statement(session, text).await)
            .await
    }

    /// Opens the session, and hands over each statement that the flags name.
    pub async fn for_each(&self, mut handle: impl Handler) -> Result<()> {
        let mut output_is_closed = false;
        let mut handle = async |session: &mut Session, text: &str| {
            // The last statement was cut short, so it may have failed and been meant to stop this one.
            ensure!(
                !output_is_closed,
                "standard output was closed, so the rest of the script was not run"
            );
            let outcome = tokio::select! {
                // A busy statement would use up the task's budget before the guard had its turn.
                biased;
                error = memory::exhausted(self.engine.memory_limit) => Err(error),
                result = handle(session, text) => result,
            };
            output_is_closed = outcome.as_ref().is_err_and(crate::is_closed_pipe);
            if output_is_closed { Ok(()) } else { outcome }
        };
        let mut session = self.engine.session(self.data.clone(), self.db.clone())?;
        let _nodes = self.cluster.attach(&mut session, &self.engine, self.data.as_deref()).await?;
        self.engine.apply_settings(&mut session)?;
        for command in &self.commands {
            script(&mut session, command.as_bytes(), &mut handle).await?;
        }
        for path in &self.files {
            let script = async {
                script(&mut session, BufReader::new(File::open(path)?), &mut handle).await
            };
            script.await.with_context(|| path.display().to_string())?;
        }
        if self.is_shell() {
            shell::run(&mut session, &mut handle).await
        } else if self.reads_input() {
            script(&mut session, io::stdin().lock(), &mut handle).await
        } else {
            Ok(())
        }
    }

    fn reads_input(&self) -> bool {
        self.commands.is_empty() && self.files.is_empty()
    }

    fn is_shell(&self) -> bool {
        self.reads_input() && io::stdin().is_terminal()
    }

    async fn statement(&self, session: &mut Session, statement: &str) -> Result<()> {
        let (start, mut indicator) = (Instant::now(), Indicator::start());
        let prepared = session.prepare(statement).await?;
        let planned = start.elapsed();
        indicator.follow(&prepared);
        if let Some(rows) = prepared.execute()? {
            self.output.write(rows, || indicator.make_way()).await?;
        }
        drop(indicator);
        if self.timing || self.is_shell() {
            eprintln!(
                "plan {:.2} ms, run {:.2} ms",
                planned.as_secs_f64() * 1e3,
                (start.elapsed() - planned).as_secs_f64() * 1e3
            );
        }
        Ok(())
    }
}
