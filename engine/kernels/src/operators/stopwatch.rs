//! Counts the rows of one of Weir's operators, and times the DataFusion operators that it became.

use std::cell::Cell;
use std::time::{Duration, Instant};

use datafusion::common::Result;
use futures::StreamExt;

use crate::batch::Batches;
use crate::operator::{Operator, Plan, Run, operator_of, plan};

thread_local! {
    /// The time that stopwatches have counted within the poll that is under way.
    static BELOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

struct Stopwatch;

/// Measures all between itself and the next stopwatches below.
pub fn stopwatch(input: Plan) -> Plan {
    plan(Stopwatch, vec![input.clone()], input.properties().clone())
}

impl Operator for Stopwatch {
    fn name(&self) -> &'static str {
        "StopwatchExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let mut rows = run.input()?;
        let busy = run.busy;
        let timed = futures::stream::poll_fn(move |task| {
            let earlier = BELOW.take();
            let start = Instant::now();
            let next = rows.poll_next_unpin(task);
            let spent = start.elapsed();
            busy.add_duration(spent.saturating_sub(BELOW.replace(earlier + spent)));
            next
        });
        Ok(timed.boxed())
    }
}

/// What a stopwatch has seen.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub rows: usize,
    /// Over all streams together.
    pub time: Duration,
}

impl Measured {
    /// None if it has not run.
    pub fn by(stopwatch: &Plan) -> Option<Self> {
        let busy = |plan: &Plan| plan.metrics().and_then(|it| it.elapsed_compute()).unwrap_or(0);
        // An operator that works in tasks of its own is not seen by polls, but counts its own time.
        let mut counted = 0;
        let mut open = stopwatch.children();
        while let Some(part) = open.pop() {
            if operator_of::<Stopwatch>(part).is_none() {
                counted += busy(part);
                open.extend(part.children());
            }
        }
        let time = Duration::from_nanos(counted.max(busy(stopwatch)) as u64);
        Some(Self { rows: stopwatch.metrics()?.output_rows()?, time })
    }
}
