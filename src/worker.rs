//! `weir worker`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use weir_executor::WorkerOptions;

use crate::Engine;
use crate::cluster::{Access, read};

#[derive(Args)]
pub struct Worker {
    /// Where to listen. Any address but loopback needs a secret and TLS. Port 0 takes a free one.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7400")]
    listen: SocketAddr,
    /// The folder of Parquet files that it may read.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder of stored tables that it may read.
    #[arg(long, value_name = "DIR")]
    db: Option<PathBuf>,
    /// This worker's certificate, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key.
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Exit when standard input closes, as it does when the process that started this one ends.
    #[arg(long)]
    until_input_ends: bool,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    pub engine: Engine,
}

impl Worker {
    pub async fn run(&self) -> Result<()> {
        let options = WorkerOptions {
            db: self.db.clone(),
            data: self.data.clone(),
            memory_limit: self.engine.memory_limit(),
            credentials: self.access.credentials()?,
            identity: read(&self.tls_cert)?.zip(read(&self.tls_key)?),
            operators: self.engine.program.operators.clone(),
            ..Default::default()
        };
        let worker = weir_executor::Worker::listen(self.listen, options).await?;
        if self.until_input_ends {
            // An orderly end would close its streams as if they were complete.
            std::thread::spawn(|| {
                _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                std::process::exit(0)
            });
        }
        writeln!(std::io::stdout(), "{}", worker.url()?)?;
        Ok(worker.serve().await?)
    }
}
