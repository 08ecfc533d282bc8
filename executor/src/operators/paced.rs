//! Hands rows to a nested loop in small batches, and lets other tasks run after each. The loop never
//! pauses by itself, so one that keeps no pair could not be cancelled.

use futures::{StreamExt, TryStreamExt, stream};

use super::flow::sliced;
use super::{Batches, Operator, Plan, Run, plan};

/// The pairs to compare between two pauses.
const PAIRS: f64 = (1 << 24) as f64;
/// Smaller batches would cost more than their pairs.
const FEWEST_ROWS: usize = 256;

struct Paced(usize);

/// Each row is expected to meet `partners` others.
pub(crate) fn paced(input: Plan, partners: f64) -> Plan {
    let properties = input.properties().clone();
    plan(Paced(FEWEST_ROWS.max((PAIRS / partners) as usize)), vec![input], properties)
}

impl Operator for Paced {
    fn name(&self) -> &'static str {
        "PacedExec"
    }

    fn run(&self, run: Run) -> datafusion::common::Result<Batches> {
        let size = self.0;
        let parts = run.input()?.map_ok(move |rows| stream::iter(sliced(rows, size, ())));
        let paused = |rows| async {
            tokio::task::yield_now().await;
            rows
        };
        Ok(parts.try_flatten().then(paused).boxed())
    }
}
