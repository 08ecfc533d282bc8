//! Rows that are computed once, by whichever reader needs them first.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execute_stream;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use parking_lot::Mutex;

use crate::batch::{Batches, batch};
use crate::memory::{Room, to_hold};
use crate::operator::{Operator, Plan, Run, plan, unordered};

/// Rows in memory, counted against the query's limit.
pub(super) struct Held {
    pub batches: Vec<RecordBatch>,
    _room: Room,
}

impl Held {
    pub async fn collect(plan: Plan, context: Arc<TaskContext>) -> Result<Self> {
        let room = Room::new("CTE", &context);
        let mut input = execute_stream(plan, context)?;
        let mut batches = Vec::new();
        while let Some(batch) = input.try_next().await? {
            let (batch, bytes) = to_hold(&batch)?;
            room.demand(room.size() + bytes)?;
            batches.push(batch);
        }
        Ok(Self { batches, _room: room })
    }
}

type Computation = Shared<BoxFuture<'static, Result<Arc<Held>, Arc<DataFusionError>>>>;

#[derive(Default)]
pub struct SharedRows(Mutex<Option<Computation>>);

impl SharedRows {
    fn start(&self, input: &Plan, context: &Arc<TaskContext>) -> Computation {
        let compute = || {
            Held::collect(input.clone(), context.clone())
                .map_ok(Arc::new)
                .map_err(Arc::new)
                .boxed()
                .shared()
        };
        self.0.lock().get_or_insert_with(compute).clone()
    }

    /// The body's rows. Its readers get those of `def`.
    pub fn around(self: Arc<Self>, body: Plan, def: Plan) -> Plan {
        let properties = body.properties().clone();
        plan(Anchor(self), vec![body, def], properties)
    }

    pub fn reader(
        self: &Arc<Self>,
        columns: Vec<usize>,
        schema: SchemaRef,
        streams: usize,
    ) -> Plan {
        plan(
            Reader { rows: self.clone(), columns: columns.into() },
            Vec::new(),
            unordered(schema, streams),
        )
    }
}

struct Anchor(Arc<SharedRows>);

impl Operator for Anchor {
    fn name(&self) -> &'static str {
        "WithExec"
    }

    fn reset(&self) {
        self.0.0.lock().take();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        drop(self.0.start(&run.inputs[1], &run.context));
        Ok(run.input()?.boxed())
    }
}

struct Reader {
    rows: Arc<SharedRows>,
    columns: Arc<[usize]>,
}

impl Operator for Reader {
    fn name(&self) -> &'static str {
        "CteScanExec"
    }

    fn run(&self, Run { schema, stream, streams, .. }: Run) -> Result<Batches> {
        let computation = self
            .rows
            .0
            .lock()
            .clone()
            .ok_or_else(|| internal_datafusion_err!("a CTE is read before it is started"))?;
        let columns = self.columns.clone();
        let share = move |held: Arc<Held>| {
            futures::stream::iter((stream..held.batches.len()).step_by(streams).map(move |at| {
                let stored = &held.batches[at];
                batch(
                    &schema,
                    columns.iter().map(|&column| stored.column(column).clone()).collect(),
                    stored.num_rows(),
                )
            }))
        };
        Ok(computation.map_err(DataFusionError::Shared).map_ok(share).try_flatten_stream().boxed())
    }
}

struct Replay(SharedRows);

/// Gives each of `streams` all the rows of a single stream, in its order.
pub fn replay(input: Plan, streams: usize) -> Plan {
    let properties = unordered(input.schema(), streams);
    plan(Replay(SharedRows::default()), vec![input], properties)
}

impl Operator for Replay {
    fn name(&self) -> &'static str {
        "ReplayExec"
    }

    fn reset(&self) {
        self.0.0.lock().take();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let all = |held: Arc<Held>| {
            futures::stream::iter(
                (0..held.batches.len()).map(move |at| Ok(held.batches[at].clone())),
            )
        };
        Ok(self
            .0
            .start(&run.inputs[0], &run.context)
            .map_err(DataFusionError::Shared)
            .map_ok(all)
            .try_flatten_stream()
            .boxed())
    }
}
