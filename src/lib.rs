//! The `weir` command, which a crate can run with rules of its own: see [`main`] and [`Program`].
//!
//! It makes mimalloc the allocator. To run SQL within a larger program, use [`executor`]'s crate instead.

mod bench;
mod cluster;
mod demo;
mod memory;
mod output;
mod program;
mod progress;
mod report;
mod shell;
mod sql;
mod statements;
mod trace;
mod verify;
mod worker;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, Parser, Subcommand};
use weir_executor::{STACK_BYTES, Session, SessionOptions};

pub use self::program::Program;
pub use weir_executor as executor;
pub use weir_executor::optimizer::{check_examples, check_examples_with, plan, rules};
pub use weir_executor::{Lowered, Operator, Reference, Row, Site, datafusion, optimizer};
pub use weir_verify::verify_rules;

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
    /// Write the script that completes `weir` in a shell.
    Completions { shell: clap_complete::Shell },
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
    /// Memory that a query may hold, such as 4GiB [default: two thirds of the machine's].
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text))]
    memory_limit: Option<u64>,
    #[arg(skip)]
    program: Program,
}

impl Engine {
    fn threads(&self) -> usize {
        self.threads.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            usize::from,
        )
    }

    fn block_on(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        runtime.worker_threads(self.threads()).thread_stack_size(STACK_BYTES / 4).enable_all();
        runtime.build()?.block_on(work)
    }

    fn memory_limit(&self) -> Option<usize> {
        let machine = || memory::of_machine().map(|bytes| bytes / 3 * 2);
        self.memory_limit.or_else(machine).and_then(|bytes| usize::try_from(bytes).ok())
    }

    fn session(&self, data: Option<PathBuf>, db: Option<PathBuf>) -> Result<Session> {
        let (threads, memory_limit) = (Some(self.threads()), self.memory_limit());
        let mut session = self.program.session(SessionOptions {
            data,
            db,
            threads,
            memory_limit,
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

impl Command {
    fn engine(&mut self) -> Option<&mut Engine> {
        match self {
            Self::Sql(sql) => Some(&mut sql.engine),
            Self::Demo(demo) => Some(&mut demo.engine),
            Self::Bench(bench) => Some(&mut bench.engine),
            Self::Worker(worker) => Some(&mut worker.engine),
            Self::Why(why) => Some(&mut why.sql.engine),
            Self::Trace(trace) => Some(&mut trace.sql.engine),
            Self::Verify(_) | Self::Completions { .. } => None,
        }
    }
}

fn run(mut command: Command, program: Program) -> Result<()> {
    if let Some(engine) = command.engine() {
        engine.program = program.clone();
    }
    match &command {
        Command::Sql(sql) => sql.engine.block_on(sql.run()),
        Command::Demo(demo) => demo.engine.block_on(demo.run()),
        Command::Bench(bench) => bench.engine.block_on(bench.run()),
        Command::Worker(worker) => worker.engine.block_on(worker.run()),
        Command::Why(why) => why.sql.engine.block_on(why.run()),
        Command::Trace(trace) => trace.sql.engine.block_on(trace.run()),
        Command::Verify(verify) => verify.run(&program),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            let path = std::env::current_exe()?;
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            clap_complete::generate(*shell, &mut Cli::command(), name, &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
    }
}

/// Where the demo's data and the shell's history are kept.
fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("WEIR_CACHE").map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("weir")));
    folder.context("there is no cache folder: set WEIR_CACHE")
}

/// A line on standard output. Unlike `println!`, it does not panic if that is closed.
fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

/// Whether the reader of standard output has gone, as `head` does once it has enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Runs the whole command with a crate's rules among the built-in ones, and exits.
pub fn main(rules: &'static plan::runtime::RuleSet) -> ! {
    Program::default().rules(rules).main()
}

/// Whether the command succeeded. Otherwise its error has been reported.
fn run_to_end(program: Program) -> bool {
    let command = Cli::parse().command;
    // The allocator would hand each large block back at once, and the next would be faulted in again
    // page by page. Like the small ones, they now go back after a few seconds.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, 1 << 30);
    // A library's panic on bad input becomes an error, which is reported once, below.
    if std::env::var_os("RUST_BACKTRACE").is_none_or(|wanted| wanted == "0") {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let fault = |_| {
        Err(anyhow::anyhow!("Weir stopped on a fault of its own; RUST_BACKTRACE=1 shows where"))
    };
    let thread =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(command, program));
    match thread.map_err(anyhow::Error::from).and_then(|thread| thread.join().unwrap_or_else(fault))
    {
        Err(error) if !is_closed_pipe(&error) => {
            report::report(&error);
            false
        }
        _ => true,
    }
}
