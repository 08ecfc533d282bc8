//! Lets other tasks run between batches, so that a query can be cancelled.
//!
//! DataFusion's streams spend Tokio's budget before they ask their input for a batch. A chain of more
//! of them than the budget (128) then never reaches its leaf. These spend it once they have a batch.

use std::task::{Poll, ready};

use datafusion::common::Result;
use futures::{Stream, StreamExt};

use super::{Operator, Plan, Run, plan};
use crate::batch::Batches;

/// A stream is polled within its reader's poll, so a deep plan needs a deep stack. With less than
/// this left, it goes on in a new stretch.
const STACK_RESERVE: usize = 512 << 10;
const STACK_STRETCH: usize = 16 << 20;

pub(super) fn yielding<T>(batches: impl Stream<Item = T>) -> impl Stream<Item = T> {
    let mut batches = Box::pin(batches);
    let mut held = None;
    futures::stream::poll_fn(move |task| {
        if let Some(batch) = held.take() {
            return Poll::Ready(Some(batch));
        }
        let next =
            stacker::maybe_grow(STACK_RESERVE, STACK_STRETCH, || batches.poll_next_unpin(task));
        let Some(batch) = ready!(next) else { return Poll::Ready(None) };
        match tokio::task::coop::poll_proceed(task) {
            Poll::Ready(budget) => {
                budget.made_progress();
                Poll::Ready(Some(batch))
            }
            Poll::Pending => {
                held = Some(batch);
                Poll::Pending
            }
        }
    })
}

struct Cooperative;

/// The rows of one of DataFusion's operators that never pauses by itself.
pub fn cooperative(input: Plan) -> Plan {
    let properties = input.properties().clone();
    plan(Cooperative, vec![input], properties)
}

impl Operator for Cooperative {
    fn name(&self) -> &'static str {
        "CooperativeExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        Ok(run.input()?.boxed())
    }
}
