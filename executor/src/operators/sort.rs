//! Sorts each stream by packed keys. Rows that outgrow memory, and keys that need more than two
//! words, are handed to DataFusion's sort.

use std::sync::Arc;

use datafusion::arrow::array::UInt32Array;
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_plan::metrics::Time;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::keys::{MOST_KEYS, sorted_rows};
use super::memory::{Room, to_hold};
use super::{Batches, Operator, Plan, Run, ordered, plan, unordered};

/// What packing and sorting its key may take for each row.
const KEY_BYTES: usize = 48;

struct Sort(LexOrdering);

pub(crate) fn sort(ordering: LexOrdering, input: Plan) -> Plan {
    let streams = input.output_partitioning().partition_count();
    let properties = ordered(input.schema(), streams, Some(ordering.clone()));
    plan(Sort(ordering), vec![input], properties)
}

/// Rows that are under way, as an operator.
struct Started(Mutex<Option<Batches>>);

impl Operator for Started {
    fn name(&self) -> &'static str {
        "StartedExec"
    }

    fn run(&self, _: Run) -> Result<Batches> {
        self.0.lock().take().ok_or_else(|| internal_datafusion_err!("rows are read twice"))
    }
}

async fn sorted(
    ordering: LexOrdering,
    mut input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
    busy: Time,
) -> Result<Batches> {
    let (schema, room): (SchemaRef, _) = (input.schema(), Room::new("sort", &context));
    let general = |rows: Batches| {
        let rows = plan(Started(Some(rows).into()), Vec::new(), unordered(schema.clone(), 1));
        Ok(SortExec::new(ordering.clone(), rows).execute(0, context.clone())?.boxed())
    };
    let (mut batches, mut count) = (Vec::new(), 0);
    while let Some(rows) = input.try_next().await? {
        let (rows, bytes) = to_hold(&rows)?;
        count += rows.num_rows();
        // The rows are held twice while they are joined into one batch.
        let fits = room.offers(room.size() + 2 * bytes + KEY_BYTES * rows.num_rows());
        batches.push(rows);
        if !fits || count > MOST_KEYS {
            let rest = input.map(|rows| Ok(to_hold(&rows?)?.0));
            return general(stream::iter(batches).map(Ok).chain(rest).boxed());
        }
    }
    if count == 0 {
        return Ok(stream::empty().boxed());
    }
    let _timer = busy.timer();
    let rows = concat_batches(&schema, &batches)?;
    let keys =
        ordering.iter().map(|it| Ok((it.expr.evaluate(&rows)?.into_array(count)?, it.options)));
    let Some(positions) = sorted_rows(&keys.collect::<Result<Vec<_>>>()?)? else {
        return general(stream::iter(batches).map(Ok).boxed());
    };
    let (positions, size) = (UInt32Array::from(positions), context.session_config().batch_size());
    let busy = busy.clone();
    let gathered = (0..count).step_by(size).map(move |start| {
        let (_timer, _) = (busy.timer(), &room);
        Ok(take_record_batch(&rows, &positions.slice(start, size.min(count - start)))?)
    });
    Ok(stream::iter(gathered).boxed())
}

impl Operator for Sort {
    fn name(&self) -> &'static str {
        "PackedSortExec"
    }

    fn details(&self) -> String {
        format!(": {}", self.0)
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let rows = sorted(self.0.clone(), run.input()?, run.context, run.busy);
        Ok(stream::once(rows).try_flatten().boxed())
    }
}
