//! Recursive CTEs. Unlike DataFusion's, the work table may be read several times in a round.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::shared::Held;
use crate::batch::{Batches, batch};
use crate::operator::{Operator, Plan, Run, plan, unordered};

/// The rows that the last round added.
#[derive(Clone, Default)]
pub struct WorkRows(Arc<Mutex<Vec<RecordBatch>>>);

impl WorkRows {
    pub fn recursion(self, start: Plan, step: Plan, distinct: bool, schema: SchemaRef) -> Plan {
        plan(Recursion { work: self, distinct }, vec![start, step], unordered(schema, 1))
    }

    pub fn reader(&self, schema: SchemaRef) -> Plan {
        plan(self.clone(), Vec::new(), unordered(schema, 1))
    }
}

impl Operator for WorkRows {
    fn name(&self) -> &'static str {
        "WorkTableExec"
    }

    fn run(&self, Run { schema, .. }: Run) -> Result<Batches> {
        let batches = self.0.lock().clone().into_iter();
        Ok(futures::stream::iter(
            batches.map(move |rows| batch(&schema, rows.columns().to_vec(), rows.num_rows())),
        )
        .boxed())
    }
}

struct Recursion {
    work: WorkRows,
    distinct: bool,
}

struct Rounds {
    next: Plan,
    step: Plan,
    work: WorkRows,
    schema: SchemaRef,
    context: Arc<TaskContext>,
    seen: Option<Seen>,
}

/// The rows given so far, for UNION without ALL.
struct Seen {
    converter: RowConverter,
    rows: HashSet<Box<[u8]>>,
    memory: MemoryReservation,
}

impl Seen {
    fn new_rows(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let rows = self.converter.convert_columns(batch.columns())?;
        let new: BooleanArray =
            rows.iter().map(|row| Some(self.rows.insert(row.as_ref().into()))).collect();
        self.memory.try_grow(rows.size() / rows.num_rows().max(1) * new.true_count())?;
        Ok(filter_record_batch(batch, &new)?)
    }
}

impl Rounds {
    async fn advance(mut self) -> Result<Option<(Vec<RecordBatch>, Self)>> {
        let mut added = Vec::new();
        for rows in
            Held::collect(reset_plan_states(self.next)?, self.context.clone()).await?.batches
        {
            let rows = batch(&self.schema, rows.columns().to_vec(), rows.num_rows())?;
            let rows = self.seen.as_mut().map_or(Ok(rows.clone()), |seen| seen.new_rows(&rows))?;
            added.extend((rows.num_rows() > 0).then_some(rows));
        }
        self.work.0.lock().clone_from(&added);
        self.next = self.step.clone();
        Ok((!added.is_empty()).then_some((added, self)))
    }
}

impl Operator for Recursion {
    fn name(&self) -> &'static str {
        "RecursiveExec"
    }

    fn run(&self, Run { inputs, schema, context, .. }: Run) -> Result<Batches> {
        let converter = RowConverter::new(
            schema.fields().iter().map(|field| SortField::new(field.data_type().clone())).collect(),
        );
        let memory = MemoryConsumer::new("recursive UNION").register(context.memory_pool());
        let seen = if self.distinct {
            Some(Seen { converter: converter?, rows: HashSet::default(), memory })
        } else {
            None
        };
        let rounds = Rounds {
            next: inputs[0].clone(),
            step: inputs[1].clone(),
            work: self.work.clone(),
            schema,
            context,
            seen,
        };
        let rounds = futures::stream::try_unfold(rounds, Rounds::advance);
        Ok(rounds
            .map_ok(|added| futures::stream::iter(added.into_iter().map(Ok)))
            .try_flatten()
            .boxed())
    }
}
