//! `weir bench`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Args;
use datafusion::physical_plan::collect;
use datafusion::prelude::{CsvReadOptions, ParquetReadOptions, SessionConfig, SessionContext};
use futures::TryStreamExt;
use weir_executor::Session;

use crate::statements::Splitter;
use crate::{Engine, demo};

#[derive(Args)]
pub struct Bench {
    /// A folder of tables [default: the demo's].
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// A folder of .sql files, each with one query [default: the demo's].
    #[arg(long, value_name = "DIR")]
    queries: Option<PathBuf>,
    /// The scale factor of the demo's data.
    #[arg(long, value_name = "S", default_value_t = 1.0)]
    scale: f64,
    /// Run each query this many times, and take the best.
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Time Weir as the plug-in of a DataFusion session, not as a session of its own.
    #[arg(long)]
    plugin: bool,
    #[command(flatten)]
    pub engine: Engine,
}

/// Milliseconds to an executable plan, and to the last row.
#[derive(Clone, Copy)]
struct Times {
    plan: f64,
    total: f64,
}

enum Contestant {
    Weir(Box<Session>),
    Context(SessionContext),
}

impl Contestant {
    async fn time(&mut self, sql: &str) -> Result<Times> {
        let start = Instant::now();
        let ms = || start.elapsed().as_secs_f64() * 1e3;
        let plan;
        match self {
            Self::Weir(session) => {
                let prepared = session.prepare(sql).await?;
                plan = ms();
                prepared.execute()?.context("it is not a query")?.try_collect::<Vec<_>>().await?;
            }
            Self::Context(context) => {
                let operators = context.sql(sql).await?.create_physical_plan().await?;
                plan = ms();
                collect(operators, context.task_ctx()).await?;
            }
        }
        Ok(Times { plan, total: ms() })
    }
}

fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for entry in folder.read_dir().with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        found.extend(
            path.file_stem().map(|name| (name.to_string_lossy().into_owned(), path.clone())),
        );
    }
    found.sort();
    Ok(found)
}

fn read_queries(folder: &Path) -> Result<Vec<(String, String)>> {
    let read = |(name, path): (String, PathBuf)| {
        let text = std::fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        let [query] = Splitter::split(&text)
            .try_into()
            .ok()
            .with_context(|| format!("{} must hold one query", path.display()))?;
        Ok((name, query))
    };
    entries(folder)?
        .into_iter()
        .filter(|(_, path)| path.extension() == Some("sql".as_ref()))
        .map(read)
        .collect()
}

impl Bench {
    /// A DataFusion session with its default settings.
    async fn stock(&self, data: &Path) -> Result<SessionContext> {
        let context = SessionContext::new_with_config(
            SessionConfig::new().with_target_partitions(self.engine.threads()),
        );
        self.engine.program.set_up(&context)?;
        for (name, path) in entries(data)? {
            let is = |path: &Path, extension: &str| path.extension() == Some(extension.as_ref());
            if is(&path, "csv")
                || path.is_dir() && entries(&path)?.iter().any(|(_, file)| is(file, "csv"))
            {
                context.register_csv(name, path.to_string_lossy(), CsvReadOptions::new()).await?;
            } else if is(&path, "parquet") || path.is_dir() {
                context
                    .register_parquet(name, path.to_string_lossy(), ParquetReadOptions::new())
                    .await?;
            }
        }
        Ok(context)
    }

    pub async fn run(&self) -> Result<()> {
        let queries =
            self.queries.as_deref().map_or_else(|| Ok(demo::queries(self.scale)), read_queries)?;
        ensure!(!queries.is_empty(), "the folder of queries has no .sql file");
        let data = self.data.clone().map_or_else(|| demo::generated(self.scale), Ok)?;
        let weir = if self.plugin {
            let context = self.stock(&data).await?;
            weir_executor::install_with(&context, self.engine.program.optimizer()?);
            Contestant::Context(context)
        } else {
            Contestant::Weir(Box::new(self.engine.session(Some(data.clone()), None)?))
        };
        let mut contestants = [weir, Contestant::Context(self.stock(&data).await?)];
        let mut out = std::io::stdout();
        let mut all = Vec::new();
        writeln!(
            out,
            "{:<16}{:>22}{:>22}{:>9}",
            "total (plan) ms", "Weir", "DataFusion", "speedup"
        )?;
        let line = |name: &str, [ours, theirs]: [Times; 2]| {
            let cell = |times: Times| format!("{:.1} ({:.2})", times.total, times.plan);
            format!(
                "{name:<16}{:>22}{:>22}{:>9.2}",
                cell(ours),
                cell(theirs),
                theirs.total / ours.total
            )
        };
        for (name, sql) in &queries {
            let mut best = [Times { plan: f64::MAX, total: f64::MAX }; 2];
            // Taking turns spreads any noise over both.
            for _ in 0..self.runs {
                for ((contestant, best), who) in
                    contestants.iter_mut().zip(&mut best).zip(["Weir", "DataFusion"])
                {
                    let times =
                        contestant.time(sql).await.with_context(|| format!("{name} in {who}"))?;
                    *best = Times {
                        plan: best.plan.min(times.plan),
                        total: best.total.min(times.total),
                    };
                }
            }
            writeln!(out, "{}", line(name, best))?;
            all.push(best);
        }
        let summed = |scale: fn(f64) -> f64| {
            [0, 1].map(|who| Times {
                plan: all.iter().map(|both| scale(both[who].plan)).sum(),
                total: all.iter().map(|both| scale(both[who].total)).sum(),
            })
        };
        let mean = |logs: f64| (logs / all.len() as f64).exp();
        let means =
            summed(f64::ln).map(|logs| Times { plan: mean(logs.plan), total: mean(logs.total) });
        Ok(writeln!(out, "{}\n{}", line("total", summed(|ms| ms)), line("geometric mean", means))?)
    }
}
