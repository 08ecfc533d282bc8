//! The flags that give a session workers, and the local processes of `--nodes`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Args;
use weir_executor::{Credentials, Member, Session};

use crate::Engine;

const SECRET: &str = "WEIR_SECRET";

#[derive(Args)]
pub struct Access {
    /// A file with the secret that all nodes share [default: $WEIR_SECRET, or else one kept for this user].
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// In PEM, the certificate that has signed those of the workers.
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

#[derive(Args)]
pub struct Cluster {
    /// Start this many workers on this machine, and stop them on exit.
    #[arg(long, value_name = "N", conflicts_with = "workers", value_parser = clap::value_parser!(u16).range(1..=64))]
    nodes: Option<u16>,
    /// The addresses of running workers.
    #[arg(long, value_name = "URL,...", value_delimiter = ',')]
    workers: Vec<String>,
    #[command(flatten)]
    access: Access,
}

/// A worker process, which ends with this.
pub struct Node(Child);

impl Drop for Node {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn read(path: &Option<PathBuf>) -> Result<Option<String>> {
    path.as_ref()
        .map(|path| std::fs::read_to_string(path).with_context(|| path.display().to_string()))
        .transpose()
}

impl Access {
    pub fn credentials(&self) -> Result<Credentials> {
        let secret = read(&self.secret_file)?.or_else(|| std::env::var(SECRET).ok());
        Ok(Credentials {
            secret: secret.map(|secret| secret.trim().to_owned()),
            authority: read(&self.tls_ca)?,
        })
    }
}

fn start(
    engine: &Engine,
    share: usize,
    db: &Path,
    data: Option<&Path>,
    secret: &str,
) -> Result<Node> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args([
            "worker",
            "--listen",
            "127.0.0.1:0",
            "--until-input-ends",
            "--threads",
            &engine.threads().to_string(),
            "--db",
        ])
        .arg(db);
    data.map(|data| command.arg("--data").arg(data));
    engine
        .memory_limit()
        .map(|bytes| command.args(["--memory-limit", &(bytes / share).to_string()]));
    // Ctrl-C on a terminal is for the query, not for the workers.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(Node(command.env(SECRET, secret).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
}

impl Cluster {
    /// Gives the session its workers, if any are asked for.
    pub async fn attach(
        &self,
        session: &mut Session,
        engine: &Engine,
        data: Option<&Path>,
    ) -> Result<Vec<Node>> {
        let Some(count) = self.nodes.map(usize::from) else {
            let members: Vec<_> = self
                .workers
                .iter()
                .map(|url| Member { name: url.trim().to_owned(), url: url.clone() })
                .collect();
            if !members.is_empty() {
                session.connect(&members, self.access.credentials()?).await?;
            }
            return Ok(Vec::new());
        };
        // Other users of this machine can reach a loopback port.
        let secret = uuid::Uuid::new_v4().to_string();
        let db = session.share_tables()?;
        let mut nodes = (0..count)
            .map(|_| start(engine, count, &db, data, &secret))
            .collect::<Result<Vec<_>>>()?;
        let mut members = Vec::new();
        for (number, node) in (1..).zip(&mut nodes) {
            let mut url = String::new();
            node.0
                .stdout
                .take()
                .map(|said| BufReader::new(said).read_line(&mut url))
                .transpose()?;
            ensure!(!url.is_empty(), "a worker did not start");
            members.push(Member { name: format!("node{number}"), url });
        }
        session.connect(&members, Credentials { secret: Some(secret), authority: None }).await?;
        Ok(nodes)
    }
}
