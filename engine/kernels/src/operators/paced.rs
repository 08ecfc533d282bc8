//! Hands rows to a nested loop in small batches, and lets other tasks run after each. The loop never
//! pauses by itself, so one that keeps no pair could not be cancelled.

use std::time::{Duration, Instant};

use datafusion::arrow::array::RecordBatch;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use crate::batch::Batches;
use crate::operator::{Operator, Plan, Run, plan};

/// Batches grow for as long as the loop is back for more this soon.
const SOON: Duration = Duration::from_millis(50);
/// After quicker batches, the runtime's own budget pauses it often enough.
const PAUSE_AFTER: Duration = Duration::from_millis(1);
/// Smaller batches would cost more than their pairs.
const FEWEST_ROWS: usize = 256;

struct Paced;

pub fn paced(input: Plan) -> Plan {
    let properties = input.properties().clone();
    plan(Paced, vec![input], properties)
}

impl Operator for Paced {
    fn name(&self) -> &'static str {
        "PacedExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let start = (run.input()?, None::<RecordBatch>, FEWEST_ROWS, None::<Instant>);
        let batches = stream::try_unfold(start, |(mut input, rest, mut size, given)| async move {
            match given.map(|given| given.elapsed()) {
                Some(taken) if taken >= PAUSE_AFTER => {
                    size *= if taken < SOON { 2 } else { 1 };
                    tokio::task::yield_now().await;
                }
                Some(_) => size *= 2,
                None => {}
            }
            let Some(rows) = (if rest.is_some() { rest } else { input.try_next().await? }) else {
                return Ok(None);
            };
            size = size.min(rows.num_rows()).max(FEWEST_ROWS);
            let count = size.min(rows.num_rows());
            let rest =
                Some(rows.slice(count, rows.num_rows() - count)).filter(|it| it.num_rows() > 0);
            Ok(Some((rows.slice(0, count), (input, rest, size, Some(Instant::now())))))
        });
        Ok(batches.boxed())
    }
}
