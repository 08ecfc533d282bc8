//! Runs random queries in many ways that must all give the same rows.

mod duckdb;
mod forms;
mod grammar;
mod spelling;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use grammar::Grammar;
use itertools::Itertools;
use weir_executor::datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use weir_executor::datafusion::error::Result;
use weir_executor::{Member, Session, SessionOptions, Worker, WorkerOptions};
use weir_optimizer::Optimizer;

/// The queries over one set of tables.
const BATCH: usize = 100;
const LONGEST_RUN: Duration = Duration::from_secs(60);

/// Rows as text, sorted.
type Answer = Vec<String>;

/// What to compare.
pub struct Comparison {
    /// The rules and settings.
    pub optimizer: Optimizer,
    /// The same seed gives the same queries and tables.
    pub seed: u64,
    /// How many queries.
    pub queries: usize,
    /// DuckDB's command, to compare with too.
    pub duckdb: Option<PathBuf>,
}

/// How a [`Comparison`] went.
#[derive(Clone, Copy, Default)]
pub struct Compared {
    /// The queries that gave rows, and so were run in another way too.
    pub answered: usize,
    /// Those that DuckDB answered too.
    pub with_duckdb: usize,
    /// Those with a difference, a panic or a hang.
    pub faults: usize,
}

enum Outcome {
    Rows(Answer),
    Refused(String),
    Broke(String),
}

/// Engines differ in how they write numbers, and in the last digits of a float.
fn answer<Cell: AsRef<str>>(rows: impl Iterator<Item = impl Iterator<Item = Cell>>) -> Answer {
    let cell = |cell: Cell| match cell.as_ref().parse::<f64>() {
        Ok(number) => format!("{:.5e}", number + 0.0),
        Err(_) => cell.as_ref().to_owned(),
    };
    rows.map(|row| row.map(cell).join("|")).sorted().collect()
}

async fn run(session: &mut Session, query: &str) -> Result<Outcome> {
    let running = AssertUnwindSafe(session.sql(query)).catch_unwind();
    let batches = match tokio::time::timeout(LONGEST_RUN, running).await {
        Err(_) => return Ok(Outcome::Broke("it does not end".to_owned())),
        Ok(Err(_)) => return Ok(Outcome::Broke("it panics".to_owned())),
        Ok(Ok(Err(error))) => {
            let text = error.to_string();
            let own_fault =
                ["Internal error", "is invalid", "is unsound", "never settles", "panic"];
            let broke = own_fault.iter().any(|sign| text.contains(sign));
            return Ok(if broke { Outcome::Broke(text) } else { Outcome::Refused(text) });
        }
        Ok(Ok(Ok(batches))) => batches,
    };
    let options = FormatOptions::new().with_null("NULL");
    let mut rows = Vec::new();
    for batch in &batches {
        let columns: Vec<_> =
            batch.columns().iter().map(|it| ArrayFormatter::try_new(it, &options)).try_collect()?;
        rows.extend(
            (0..batch.num_rows())
                .map(|at| columns.iter().map(|it| it.value(at).to_string()).collect_vec()),
        );
    }
    Ok(Outcome::Rows(answer(rows.into_iter().map(Vec::into_iter))))
}

impl Comparison {
    /// Shows `report` each fault, as a script that repeats it.
    pub fn run(&self, report: impl Fn(&str) + Sync) -> Result<Compared> {
        let starts = (0..self.queries).step_by(BATCH).collect_vec();
        let batches = crate::in_parallel(&starts, |&start| {
            let seed = self.seed.wrapping_mul(1 << 32).wrapping_add(start as u64);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(self.batch(seed, BATCH.min(self.queries - start), &report))
        });
        batches.into_iter().fold_ok(Compared::default(), |a, b| Compared {
            answered: a.answered + b.answered,
            with_duckdb: a.with_duckdb + b.with_duckdb,
            faults: a.faults + b.faults,
        })
    }

    /// Sessions over the same tables, each with the flags of `weir sql` that make it. The first has the defaults.
    async fn sessions(&self) -> Result<Vec<(&'static str, Session)>> {
        let session = |threads, db| {
            Session::new(SessionOptions {
                threads: Some(threads),
                db,
                optimizer: self.optimizer.clone(),
                ..Default::default()
            })
        };
        let mut first = session(2, None)?;
        let db = Some(first.share_tables()?);
        let mut members = Vec::new();
        for name in ["one", "two", "three"] {
            let options = WorkerOptions { db: db.clone(), ..Default::default() };
            let worker = Worker::listen(([127, 0, 0, 1], 0).into(), options).await?;
            members.push(Member { name: name.to_owned(), url: worker.url()?.to_string() });
            tokio::spawn(worker.serve());
        }
        let mut distributed = session(2, db.clone())?;
        distributed.connect(&members, Default::default()).await?;
        Ok(vec![
            ("--threads 2", first),
            ("--threads 1", session(1, db.clone())?),
            ("--threads 3", session(3, db)?),
            ("--threads 2 --nodes 3", distributed),
        ])
    }

    /// Random rules off, a random plan from the memo, and random ways of joining and grouping.
    fn settings(&self, rng: &mut Rng) -> Vec<(&'static str, String)> {
        let rarity = [8, 30, usize::MAX][rng.usize(..3)];
        let off = self
            .optimizer
            .rules()
            .filter(|_| rng.usize(..rarity) == 0)
            .map(|rule| rule.name)
            .join(",");
        let mut one_of = |values: &[&str]| values[rng.usize(..values.len())].to_owned();
        vec![
            ("disable_rules", off),
            ("single_stream_row_limit", one_of(&["0", "0", "0", "4"])),
            ("replicated_scan_row_limit", one_of(&["0", "0", "100"])),
            ("cbo_push_down_aggregate_mode", one_of(&["0", "1"])),
            ("new_planner_agg_stage", one_of(&["0", "0", "0", "0", "1", "2", "3", "4"])),
            ("join_implementation_mode", one_of(&["auto", "auto", "auto", "merge"])),
            ("cbo_random_plan_seed", rng.u32(..1000).saturating_sub(200).to_string()),
        ]
    }

    async fn batch(&self, seed: u64, count: usize, report: &impl Fn(&str)) -> Result<Compared> {
        let mut grammar = Grammar::new(seed);
        let mut rng = Rng::with_seed(!seed);
        let mut sessions = self.sessions().await?;
        let tables = grammar.tables();
        let queries = (0..count).map(|_| grammar.statement()).collect_vec();
        let theirs = queries.iter().map(|query| query.duckdb.clone()).collect_vec();
        let plain = tables.iter().map(|(statement, _)| format!("{statement};")).join(" ");
        let designed =
            tables.iter().map(|(statement, design)| format!("{statement}{design};")).collect_vec();
        for statement in &designed {
            sessions[0].1.sql(statement).await?;
        }
        let duckdb = |setup: &str, queries: &[String]| match &self.duckdb {
            Some(program) => duckdb::answers(program, setup, queries),
            None => Ok(vec![None; queries.len()]),
        };
        let mut compared = Compared::default();
        for (spelled, independent) in queries.iter().zip(duckdb(&plain, &theirs)?) {
            let query = &spelled.weir;
            let mut fault = |problem: String, settings: &[(&str, String)]| {
                let settings = settings
                    .iter()
                    .map(|(name, value)| format!("SET {name} = '{value}'; "))
                    .join("");
                report(&format!(
                    "-- {}\n{}\n{settings}\n{query};\n",
                    problem.replace('\n', " "),
                    designed.join(" ")
                ));
                compared.faults += 1;
            };
            let rows = match run(&mut sessions[0].1, query).await? {
                Outcome::Rows(rows) => rows,
                Outcome::Refused(problem) => {
                    if independent.is_some() {
                        fault(format!("only DuckDB answers it: {problem}"), &[]);
                    }
                    continue;
                }
                Outcome::Broke(problem) => {
                    fault(problem, &[]);
                    continue;
                }
            };
            let (flags, other) = &mut sessions[[1, 2, 2, 2, 3][rng.usize(..5)]];
            let settings = self.settings(&mut rng);
            settings.iter().try_for_each(|(name, value)| other.set(name, value))?;
            match run(other, query).await? {
                Outcome::Rows(others) if others == rows => {}
                Outcome::Rows(others) => {
                    fault(format!("with {flags} it gives {others:?}, not {rows:?}"), &settings)
                }
                // Some rules have no stand-in, and some remove what DataFusion cannot run.
                Outcome::Refused(problem)
                    if !settings[0].1.is_empty()
                        && ["no enabled rule", "not implemented"]
                            .iter()
                            .any(|sign| problem.contains(sign)) => {}
                Outcome::Refused(problem) | Outcome::Broke(problem) => {
                    fault(format!("with {flags}: {problem}"), &settings)
                }
            }
            if let Some(theirs) = independent.as_ref().filter(|theirs| **theirs != rows) {
                // DuckDB's optimizer has faults too.
                let unoptimized = duckdb(
                    &format!("{plain} PRAGMA disable_optimizer;"),
                    std::slice::from_ref(&spelled.duckdb),
                )?;
                if unoptimized[0].as_ref() != Some(&rows) {
                    fault(format!("DuckDB gives {theirs:?}, not {rows:?}"), &[]);
                }
            }
            compared.answered += 1;
            compared.with_duckdb += usize::from(independent.is_some());
        }
        Ok(compared)
    }
}
