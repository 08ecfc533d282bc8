//! Times each feature of SQL through each interface, beside DataFusion and DuckDB.
//!
//! `features WEIR DUCKDB ROWS`, of which the first two are programs.

mod contestant;

use std::path::Path;
use std::process::Command;

use contestant::Contestant;
use weir_executor::datafusion::prelude::SessionContext;
use weir_executor::{Session, SessionOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TABLES: &str = include_str!("../../../features/tables.sql");
const QUERIES: &str = include_str!("../../../features/queries.sql");
const WRITES: &str = include_str!("../../../features/writes.sql");
const RUNS: usize = 3;

/// Milliseconds for each contestant, unless it failed.
type Times = Vec<Option<f64>>;

/// The statements of a script, each under a comment that names it.
fn named(script: &str) -> impl Iterator<Item = (&str, &str)> {
    let parts = script.split("-- ").filter_map(|part| part.split_once('\n'));
    parts.map(|(name, sql)| (name, sql.trim_end_matches([';', '\n'])))
}

async fn generate(data: &Path, rows: usize) -> Result<()> {
    let folder = data.display();
    let mut session = Session::new(SessionOptions { threads: Some(1), ..Default::default() })?;
    for (name, query) in named(&TABLES.replace("{n}", &rows.to_string())) {
        let options = "'format.compression' 'snappy', 'format.max_row_group_size' '122880'";
        let copy = format!("COPY ({query}) TO '{folder}/{name}.parquet' OPTIONS ({options})");
        session.sql(&copy).await?;
    }
    let copy = format!("COPY (SELECT * FROM '{folder}/facts.parquet') TO '{folder}/sheet.csv'");
    Ok(session.sql(&copy).await.map(drop)?)
}

async fn stock(data: &Path) -> Result<SessionContext> {
    let context = SessionContext::new();
    let folder = data.display();
    for (name, _) in named(TABLES) {
        context
            .register_parquet(name, format!("{folder}/{name}.parquet"), Default::default())
            .await?;
    }
    context.register_csv("sheet", format!("{folder}/sheet.csv"), Default::default()).await?;
    Ok(context)
}

/// Gives a program the files as tables or views.
async fn loaded(kind: &str, data: &Path, command: &mut Command) -> Result<Contestant> {
    let mut program = Contestant::start(command)?;
    for file in data.read_dir()? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default().display();
        program
            .time(&format!("CREATE {kind} {name} AS SELECT * FROM '{}'", path.display()))
            .await?;
    }
    Ok(program)
}

async fn race(
    contestants: &mut [(&str, Contestant)],
    script: &str,
    runs: usize,
) -> Vec<(String, Times)> {
    println!(
        "{:24}{}",
        "ms",
        contestants.iter().map(|it| format!("{:>15}", it.0)).collect::<String>()
    );
    let mut all = Vec::new();
    for (name, sql) in named(script) {
        let mut best = vec![Some(f64::MAX); contestants.len()];
        // Taking turns spreads any noise over all.
        for _ in 0..runs {
            for ((_, contestant), best) in contestants.iter_mut().zip(&mut best) {
                if let Some(so_far) = *best {
                    *best = contestant.time(sql).await.ok().map(|ms| ms.min(so_far));
                }
            }
        }
        let cell = |ms: &Option<f64>| {
            format!("{:>15}", ms.map_or("failed".to_owned(), |ms| format!("{ms:.2}")))
        };
        println!("{name:24}{}", best.iter().map(cell).collect::<String>());
        all.push((name.to_owned(), best));
    }
    all
}

/// How many times faster one contestant is than another, where both finished.
fn summarize(
    contestants: &[(&str, Contestant)],
    all: &[(String, Times)],
    ours: usize,
    theirs: usize,
) {
    let ratio =
        |(name, times): &(String, Times)| Some((times[theirs]? / times[ours]?, name.clone()));
    let mut ratios: Vec<_> = all.iter().filter_map(ratio).collect();
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mean = (ratios.iter().map(|it| it.0.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let count = ratios.len();
    let slower = ratios.partition_point(|it| it.0 < 1.0);
    println!(
        "{} against {}: geometric mean {mean:.2}, slower in {slower} of {count}, worst {:.2?}",
        contestants[ours].0,
        contestants[theirs].0,
        &ratios[..count.min(3)]
    );
}

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [weir, duckdb, rows] = &args[..] else {
        return Err("usage: features WEIR DUCKDB ROWS".into());
    };
    let rows = rows.parse()?;
    let folders = [tempfile::tempdir()?, tempfile::tempdir()?];
    let data = folders[0].path();
    let scratch = folders[1].path();
    generate(data, rows).await?;
    let weir = |flag: &str, folder: &Path| {
        let mut command = Command::new(weir);
        command.args(["sql", "--format", "csv", "--no-header", flag]).arg(folder);
        command
    };
    let duckdb = || {
        let mut command = Command::new(duckdb);
        command.args(["-no-init", "-bail", "-csv", "-noheader"]);
        command
    };
    let library = SessionOptions { data: Some(data.to_owned()), ..Default::default() };
    let mut contestants = [
        ("command", Contestant::start(&mut weir("--data", data))?),
        ("library", Contestant::Library(Box::new(Session::new(library)?))),
        ("plug-in", Contestant::Context(stock(data).await.inspect(weir_executor::install)?)),
        ("2 workers", Contestant::start(weir("--data", data).args(["--nodes", "2"]))?),
        ("DataFusion", Contestant::Context(stock(data).await?)),
        ("DuckDB", loaded("VIEW", data, &mut duckdb()).await?),
        ("stored", loaded("TABLE", data, &mut weir("--db", &scratch.join("weir"))).await?),
        ("DuckDB, stored", loaded("TABLE", data, duckdb().arg(scratch.join("duck.db"))).await?),
    ];
    let queries = QUERIES.replace("{half}", &(rows / 2).to_string());
    let all = race(&mut contestants, &queries, RUNS).await;
    for (ours, theirs) in (0..4).flat_map(|ours| [(ours, 4), (ours, 5)]).chain([(6, 7)]) {
        summarize(&contestants, &all, ours, theirs);
    }
    let writes = WRITES
        .replace("{data}", &data.to_string_lossy())
        .replace("{scratch}", &scratch.to_string_lossy());
    let all = race(&mut contestants[6..], &writes, 1).await;
    summarize(&contestants[6..], &all, 0, 1);
    Ok(())
}
