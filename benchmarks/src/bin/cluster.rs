//! Weir beside the planner of `datafusion-distributed`, on the same workers and Parquet files.
//!
//! `cluster DATA QUERIES WORKERS`. Bytes are all that cross the loopback interface, so it needs Linux.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use datafusion_distributed::{DistributedExt, SessionStateBuilderExt, WorkerResolver};
use url::Url;
use weir_executor::datafusion::error::DataFusionError;
use weir_executor::datafusion::execution::SessionStateBuilder;
use weir_executor::datafusion::prelude::SessionContext;
use weir_executor::{
    Connector, Credentials, Member, Session, SessionOptions, Worker, WorkerOptions,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SECRET: &str = "WEIR_SECRET";
const MEMORY: usize = 16 << 30;
const PATIENCE: Duration = Duration::from_secs(20);

struct Urls(Vec<Url>);

impl WorkerResolver for Urls {
    fn get_urls(&self) -> std::result::Result<Vec<Url>, DataFusionError> {
        Ok(self.0.clone())
    }
}

fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths
        .into_iter()
        .filter_map(|path| Some((path.file_stem()?.to_str()?.to_owned(), path)))
        .collect())
}

fn loopback_bytes() -> Result<f64> {
    Ok(std::fs::read_to_string("/sys/class/net/lo/statistics/tx_bytes")?.trim().parse()?)
}

/// Milliseconds and megabytes, unless the query fails or takes too long.
async fn measured<T>(
    query: impl Future<Output = std::result::Result<T, DataFusionError>>,
) -> Result<Option<[f64; 2]>> {
    let before = loopback_bytes()?;
    let start = Instant::now();
    let finished = tokio::time::timeout(PATIENCE, query).await.is_ok_and(|rows| rows.is_ok());
    Ok(finished
        .then_some([start.elapsed().as_secs_f64() * 1e3, (loopback_bytes()? - before) / 1e6]))
}

async fn serve(data: PathBuf, workers: usize, credentials: Credentials) -> Result<()> {
    let options = WorkerOptions {
        data: Some(data),
        memory_limit: Some(MEMORY / workers),
        credentials,
        trust_any_plan: true,
        ..Default::default()
    };
    let worker = Worker::listen("127.0.0.1:0".parse()?, options).await?;
    println!("{}", worker.url()?);
    std::thread::spawn(|| std::process::exit(std::io::stdin().lines().count() as i32));
    Ok(worker.serve().await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [data, queries, count] = &args[..] else {
        return Err("usage: cluster DATA QUERIES WORKERS".into());
    };
    let data = PathBuf::from(data);
    let count = count.parse()?;
    if queries == "--serve" {
        return serve(
            data,
            count,
            Credentials { secret: std::env::var(SECRET).ok(), authority: None },
        )
        .await;
    }
    let secret = uuid::Uuid::new_v4().to_string();
    let mut children = Vec::new();
    let mut members = Vec::new();
    for number in 0..count {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .args([&args[0], "--serve", &args[2]])
            .env(SECRET, &secret)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let url = BufReader::new(child.stdout.take().ok_or("no pipe")?)
            .lines()
            .next()
            .ok_or("a worker did not start")??;
        members.push(Member { name: format!("node{number}"), url });
        children.push(child);
    }
    let credentials = Credentials { secret: Some(secret), authority: None };
    let mut weir = Session::new(SessionOptions { data: Some(data.clone()), ..Default::default() })?;
    weir.connect(&members, credentials.clone()).await?;
    let urls = Urls(
        members.iter().map(|member| member.url.parse()).collect::<std::result::Result<_, _>>()?,
    );
    let state =
        SessionStateBuilder::new().with_default_features().with_distributed_worker_resolver(urls);
    let stock = SessionContext::from(
        state
            .with_distributed_channel_resolver(Connector::new(credentials))
            .with_distributed_planner()
            .build(),
    );
    for (name, path) in entries(&data)? {
        stock.register_parquet(name, path.to_string_lossy(), Default::default()).await?;
    }
    println!(
        "{:<8}{:>22}{:>22}{:>22}",
        "ms, MB", "Weir", "no intermediate", "datafusion-distributed"
    );
    let mut totals = [[0.0; 2]; 3];
    let mut counted = 0;
    let line = |cells: &[Option<[f64; 2]>]| {
        cells
            .iter()
            .map(|cell| {
                cell.map_or(format!("{:>22}", "failed"), |[ms, mb]| format!("{ms:>12.0}{mb:>10.2}"))
            })
            .collect::<String>()
    };
    for (name, path) in entries(Path::new(queries))?
        .into_iter()
        .filter(|(_, path)| path.extension() == Some("sql".as_ref()))
    {
        let sql = std::fs::read_to_string(path)?;
        let mut cells = Vec::new();
        for intermediate in ["true", "false"] {
            weir.set("enable_intermediate_aggregations", intermediate)?;
            cells.push(measured(weir.sql(&sql)).await?);
        }
        cells.push(measured(async { stock.sql(&sql).await?.collect().await }).await?);
        println!("{name:<8}{}", line(&cells));
        if let Some(all) = cells.into_iter().collect::<Option<Vec<_>>>() {
            totals
                .iter_mut()
                .zip(all)
                .for_each(|(total, [ms, mb])| *total = [total[0] + ms, total[1] + mb]);
            counted += 1;
        }
    }
    println!("{:<8}{}  ({counted} queries)", "total", line(&totals.map(Some)));
    Ok(children.iter_mut().try_for_each(|child| child.wait().map(drop))?)
}
