//! Sorts each stream by packed keys. Rows that outgrow memory go to disk in sorted runs, which are merged.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, UnboundedMemoryPool};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, Time};
use datafusion::physical_plan::sorts::streaming_merge::StreamingMergeBuilder;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt, stream};

use crate::batch::Batches;
use crate::keys::{MOST_KEYS, sorted_rows};
use crate::memory::{Part, Room, SpillFile, to_hold};
use crate::operator::{Operator, Plan, Produced, Run, ordered, plan};

/// What packing and sorting its key may take for each row.
const KEY_BYTES: usize = 48;
/// A merge holds a batch of every run, so those on disk are small, and no run is.
const SPILLED_ROWS: usize = 1024;
const SMALLEST_RUN_BYTES: usize = 4 << 20;

#[derive(Clone)]
struct Sort {
    ordering: LexOrdering,
    /// It may leave out the rows after these.
    limit: usize,
}

pub fn sort(ordering: LexOrdering, limit: Option<usize>, input: Plan) -> Plan {
    let streams = input.output_partitioning().partition_count();
    let properties = ordered(input.schema(), streams, Some(ordering.clone()));
    plan(Sort { ordering, limit: limit.unwrap_or(usize::MAX) }, vec![input], properties)
}

/// One stream from several sorted ones. Equal keys come in the order of their streams.
pub fn merged(
    streams: Vec<Batches>,
    schema: &SchemaRef,
    ordering: &LexOrdering,
    batch_size: usize,
    pool: &Arc<dyn MemoryPool>,
) -> Result<Batches> {
    let typed = |rows| Box::pin(RecordBatchStreamAdapter::new(schema.clone(), rows)) as _;
    let merge = StreamingMergeBuilder::new()
        .with_streams(streams.into_iter().map(typed).collect())
        .with_schema(schema.clone())
        .with_expressions(ordering)
        .with_metrics(BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))
        .with_batch_size(batch_size)
        .with_reservation(MemoryConsumer::new("merge of runs").register(pool))
        .with_round_robin_tie_breaker(false);
    Ok(merge.build()?.boxed())
}

/// The rows in order, in batches of a size.
fn sorted(batches: Vec<RecordBatch>, sort: &Sort, size: usize) -> Result<Produced> {
    let rows = concat_batches(batches[0].schema_ref(), &batches)?;
    drop(batches);
    let count = rows.num_rows();
    let keys = sort
        .ordering
        .iter()
        .map(|it| Ok((it.expr.evaluate(&rows)?.into_array(count)?, it.options)));
    let positions = UInt32Array::from(sorted_rows(&keys.collect::<Result<Vec<_>>>()?)?);
    let count = count.min(sort.limit);
    Ok(Box::new((0..count).step_by(size).map(move |start| {
        Ok(take_record_batch(&rows, &positions.slice(start, size.min(count - start)))?)
    })))
}

/// Sorted runs on disk.
struct Runs(pub SpillFile, Vec<Part>);

impl Runs {
    fn add(&mut self, batches: Vec<RecordBatch>, sort: &Sort) -> Result<()> {
        let run = self.1.push_mut(self.0.part());
        sorted(batches, sort, SPILLED_ROWS)?.try_for_each(|rows| self.0.append(run, &rows?))
    }
}

async fn sort_stream(
    sort: Sort,
    mut input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
    busy: Time,
) -> Result<Batches> {
    let room = Room::new("sort", &context);
    let size = context.session_config().batch_size();
    let mut batches = Vec::new();
    let mut count = 0;
    let mut bytes = 0;
    let mut runs = None;
    while let Some(rows) = input.try_next().await? {
        let _timer = busy.timer();
        let new: Produced = if count / 2 > sort.limit {
            batches.push(rows);
            count = 0;
            bytes = 0;
            sorted(std::mem::take(&mut batches), &sort, size)?
        } else {
            Box::new(std::iter::once(Ok(rows)))
        };
        for rows in new {
            let (rows, own) = to_hold(&rows?)?;
            // The rows are held twice while they are joined into one batch.
            count += rows.num_rows();
            bytes = bytes + 2 * own + KEY_BYTES * rows.num_rows();
            batches.extend(Some(rows).filter(|rows| rows.num_rows() > 0));
        }
        if !room.offers(bytes) && bytes >= SMALLEST_RUN_BYTES || count >= MOST_KEYS {
            let runs = match &mut runs {
                Some(runs) => runs,
                none => none.insert(Runs(SpillFile::new(&context)?, Vec::new())),
            };
            runs.add(std::mem::take(&mut batches), &sort)?;
            count = 0;
            bytes = 0;
            room.free();
        }
    }
    let _timer = busy.timer();
    let Some(mut runs) = runs else {
        let rows = (count > 0).then(|| sorted(batches, &sort, size)).transpose()?;
        return Ok(stream::iter(rows.into_iter().flatten()).inspect(move |_| _ = &room).boxed());
    };
    if count > 0 {
        runs.add(batches, &sort)?;
    }
    runs.0.finish()?;
    let streams = runs.1.iter().map(|run| stream::iter(run.read()).boxed()).collect();
    // What it holds could not be spilled, and is small beside the runs.
    let unlimited: Arc<dyn MemoryPool> = Arc::new(UnboundedMemoryPool::default());
    merged(streams, &input.schema(), &sort.ordering, size, &unlimited)
}

impl Operator for Sort {
    fn name(&self) -> &'static str {
        "PackedSortExec"
    }

    fn details(&self) -> String {
        format!(": {}", self.ordering)
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let rows = sort_stream(self.clone(), run.input()?, run.context, run.busy);
        Ok(stream::once(rows).try_flatten().boxed())
    }
}
