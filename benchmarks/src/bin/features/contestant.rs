//! Something that runs SQL, through the interface that its users would call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use weir_executor::Session;
use weir_executor::datafusion::prelude::SessionContext;

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(10);

pub enum Contestant {
    /// It reads statements, and writes CSV.
    Program(Child, BufReader<ChildStdout>),
    Library(Box<Session>),
    Context(SessionContext),
}

impl Contestant {
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no pipe")?);
        Ok(Self::Program(child, output))
    }

    /// Milliseconds to the last row.
    pub async fn time(&mut self, sql: &str) -> Result<f64> {
        let start = Instant::now();
        match self {
            Self::Program(child, output) => {
                let script = format!("{sql};\nSELECT 'done';\n");
                child.stdin.as_mut().ok_or("no pipe")?.write_all(script.as_bytes())?;
                let mut lines = output.lines().map_while(std::io::Result::ok);
                lines.find(|line| line == "done").ok_or("the program has ended")?;
            }
            Self::Library(session) => drop(session.sql(sql).await?),
            Self::Context(context) => {
                drop(tokio::time::timeout(PATIENCE, context.sql(sql).await?.collect()).await??)
            }
        }
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }
}

impl Drop for Contestant {
    fn drop(&mut self) {
        if let Self::Program(child, _) = self {
            _ = child.wait();
        }
    }
}
