//! The `weir` command.

mod bench;
mod cluster;
mod demo;
mod output;
mod sql;
mod statements;
mod trace;
mod verify;
mod worker;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use datafusion::error::DataFusionError;
use weir_executor::{STACK_BYTES, Session, SessionOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A SQL engine whose optimizer is compiled from checked rules.
#[derive(Parser)]
#[command(version = weir_executor::version())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run SQL from -c, files or standard input.
    Sql(sql::Sql),
    /// Generate TPC-H, run its 22 queries and show the times.
    Demo(demo::Demo),
    /// Time Weir beside stock DataFusion.
    Bench(bench::Bench),
    /// Run a node of a cluster.
    Worker(worker::Worker),
    /// Say why a rule does or does not shape the plan of each query.
    Why(trace::Why),
    /// Show each application of a rule to each query.
    Trace(trace::Trace),
    /// Look for plans and tables on which a rule gives wrong rows.
    Verify(verify::Verify),
}

/// The flags of every command that runs queries.
#[derive(Args)]
struct Engine {
    /// Change a setting, as SET does. May repeat.
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<String>,
    /// Threads to run on [default: one for each core].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Memory that a query may hold, such as 4GiB [default: three quarters of the machine's].
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_limit: Option<u64>,
}

impl Engine {
    fn threads(&self) -> usize {
        self.threads.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            usize::from,
        )
    }

    fn memory_limit(&self) -> Option<usize> {
        let machine = || {
            let mut system = sysinfo::System::new().ok()?;
            system.refresh_memory();
            Some(
                system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
                    / 4
                    * 3,
            )
        };
        self.memory_limit.or_else(machine).and_then(|bytes| usize::try_from(bytes).ok())
    }

    fn session(&self, data: Option<PathBuf>, db: Option<PathBuf>) -> Result<Session> {
        let mut session = Session::new(SessionOptions {
            data,
            db,
            threads: Some(self.threads()),
            memory_limit: self.memory_limit(),
            ..Default::default()
        })?;
        self.apply_settings(&mut session).map(|()| session)
    }

    fn apply_settings(&self, session: &mut Session) -> Result<()> {
        for setting in &self.settings {
            let (name, value) = setting
                .split_once('=')
                .with_context(|| format!("--set takes NAME=VALUE, not `{setting}`"))?;
            session.set(name.trim(), value.trim())?;
        }
        Ok(())
    }
}

fn run(command: Command) -> Result<()> {
    let engine = match &command {
        Command::Sql(sql)
        | Command::Why(trace::Why { sql, .. })
        | Command::Trace(trace::Trace { sql, .. }) => &sql.engine,
        Command::Verify(verify) => return verify.run(),
        Command::Demo(demo) => &demo.engine,
        Command::Bench(bench) => &bench.engine,
        Command::Worker(worker) => &worker.engine,
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(engine.threads())
        .thread_stack_size(STACK_BYTES / 4)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        match &command {
            Command::Sql(sql) => sql.run().await,
            Command::Demo(demo) => demo.run().await,
            Command::Bench(bench) => bench.run().await,
            Command::Worker(worker) => worker.run().await,
            Command::Why(why) => why.run().await,
            Command::Trace(trace) => trace.run().await,
            Command::Verify(_) => Ok(()),
        }
    })
}

/// A line on standard output. Unlike `println!`, it does not panic if that is closed.
fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

/// The error and its causes on one line. DataFusion's own message already holds its causes.
fn report(error: &anyhow::Error) {
    let mut parts = Vec::new();
    for cause in error.chain() {
        let own = cause.downcast_ref::<DataFusionError>();
        parts.push(
            own.map_or_else(|| cause.to_string(), |error| error.find_root().message().into_owned()),
        );
        if own.is_some() {
            break;
        }
    }
    eprintln!("error: {}", parts.join(": "));
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // A library's panic on bad input becomes an error, which is reported once, below.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let fault = |_| {
        Err(anyhow::anyhow!("Weir stopped on a fault of its own; RUST_BACKTRACE=1 shows where"))
    };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(command));
    match thread.map_err(anyhow::Error::from).and_then(|thread| thread.join().unwrap_or_else(fault))
    {
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe) =>
        {
            report(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
