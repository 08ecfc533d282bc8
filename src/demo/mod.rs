//! `weir demo`.

mod answers;
mod data;
mod queries;
mod stored;

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Args;
pub use data::generated;
pub use queries::queries;

use crate::Engine;

#[derive(Args)]
pub struct Demo {
    /// The scale factor: 1 is six million line items. At 1 the answers are checked too.
    #[arg(long, value_name = "S", default_value_t = 1.0)]
    scale: f64,
    /// Load the data into Weir's own tables, with orders and line items colocated, and query those.
    #[arg(long)]
    stored: bool,
    #[command(flatten)]
    pub engine: Engine,
}

impl Demo {
    pub async fn run(&self) -> Result<()> {
        let data = generated(self.scale)?;
        let db = self.stored.then(|| data.with_added_extension("db"));
        let mut session = self.engine.session(Some(data.clone()), db.clone())?;
        let mut out = std::io::stdout();
        let mut total = 0.0;
        if self.stored {
            stored::load(&mut session).await?;
        }
        writeln!(out, "{:<6}{:>8}{:>10}", "query", "rows", "ms")?;
        for (number, (name, sql)) in (1..).zip(queries(self.scale)) {
            let start = Instant::now();
            let batches = session.sql(&sql).await?;
            let ms = start.elapsed().as_secs_f64() * 1e3;
            let rows = batches.iter().map(|batch| batch.num_rows()).sum::<usize>();
            writeln!(out, "{name:<6}{rows:>8}{ms:>10.1}")?;
            total += ms;
            ensure!(
                self.scale != 1.0 || answers::are_published(number, &batches)?,
                "{name} differs from the published answer"
            );
        }
        writeln!(out, "{:<14}{total:>10.1}\n", "total")?;
        if self.scale == 1.0 {
            writeln!(out, "All answers equal the published ones.")?;
        }
        let (flag, folder) = db.map_or(("data", data), |db| ("db", db));
        Ok(writeln!(out, "To ask your own questions: weir sql --{flag} {}", folder.display())?)
    }
}
