//! Aggregates by packed keys. Short of memory, a partial one gives its groups early, and any other
//! puts their states on disk in parts, and merges one part at a time.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::ExecutionPlanProperties;
use itertools::Itertools;

use super::calls::{Accumulators, values};
use super::sorted_aggregate::Grouping;
use crate::batch::{Batches, batch};
use crate::keys::KeyIndex;
use crate::memory::{Part, Room, Spill};
use crate::operator::{
    Operator, Plan, Produced, Run, expanded, flattened, nothing, plan, sliced, unordered,
};

/// How often a part that is still too large may be split again.
const DEEPEST_SPILL: u64 = 3;

struct HashAggregate {
    grouping: Grouping,
    /// It may give a group more than once.
    partial: bool,
}

pub fn hash_aggregate(grouping: Grouping, partial: bool, input: Plan) -> Plan {
    let streams = input.output_partitioning().partition_count();
    let properties = unordered(grouping.schema.clone(), streams);
    plan(Arc::new(HashAggregate { grouping, partial }), vec![input], properties)
}

struct Groups {
    aggregate: Arc<HashAggregate>,
    context: Arc<TaskContext>,
    index: KeyIndex,
    accumulators: Accumulators,
    room: Room,
    spill: Option<Spill>,
    /// The spills that its input has been through. After one, that is keys and states.
    level: u64,
}

impl Groups {
    fn new(aggregate: Arc<HashAggregate>, context: Arc<TaskContext>, level: u64) -> Result<Self> {
        let Grouping { keys, calls, schema } = &aggregate.grouping;
        Ok(Self {
            index: KeyIndex::new(schema.fields()[..keys.len()].iter().map(|it| it.data_type())),
            accumulators: Accumulators::new(calls)?,
            room: Room::new("hash aggregate", &context),
            spill: None,
            aggregate,
            context,
            level,
        })
    }

    fn add(&mut self, rows: &RecordBatch) -> Result<Produced> {
        let keys = &self.aggregate.grouping.keys;
        let numbers = match self.level {
            0 => self.index.add(&values(keys, rows)?, rows.num_rows())?,
            _ => self.index.add(&rows.columns()[..keys.len()], rows.num_rows())?,
        };
        let groups = numbers.iter().map(|it| *it as usize).collect_vec();
        let total = self.index.len();
        match self.level {
            0 => self.accumulators.add(rows, &groups, total)?,
            _ => self.accumulators.merge(&rows.columns()[keys.len()..], &groups, total)?,
        }
        let bytes = self.index.bytes() + self.accumulators.bytes();
        if self.room.offers(bytes) {
            Ok(nothing())
        } else if self.aggregate.partial {
            self.restarted()?.results()
        } else if total > 1 && self.level < DEEPEST_SPILL {
            self.spill_groups().map(|()| nothing())
        } else {
            self.room.demand(bytes).map(|()| nothing())
        }
    }

    /// Gives up the groups so far, and goes on with none.
    fn restarted(&mut self) -> Result<Self> {
        let empty = Self::new(self.aggregate.clone(), self.context.clone(), self.level)?;
        let spill = self.spill.take();
        Ok(std::mem::replace(self, Self { spill, ..empty }))
    }

    fn spill_groups(&mut self) -> Result<()> {
        let mut full = self.restarted()?;
        let mut columns = full.index.into_columns()?;
        let keys = (0..columns.len()).collect();
        columns.extend(full.accumulators.states()?);
        let named = |(at, column): (usize, ArrayRef)| (at.to_string(), column, true);
        let rows =
            RecordBatch::try_from_iter_with_nullable(columns.into_iter().enumerate().map(named))?;
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(keys, true, self.level, &self.context)?),
        };
        sliced(rows, self.context.session_config().batch_size(), ())
            .try_for_each(|it| spill.push(&it?))
    }

    fn results(mut self) -> Result<Produced> {
        if self.index.len() == 0 {
            return Ok(nothing());
        }
        let mut columns = self.index.into_columns()?;
        columns.extend(self.accumulators.results(EmitTo::All)?);
        let count = columns[0].len();
        let rows = batch(&self.aggregate.grouping.schema, columns, count)?;
        self.room.demand(rows.get_array_memory_size().min(self.room.size()))?;
        Ok(sliced(rows, self.context.session_config().batch_size(), self.room))
    }

    fn finish(mut self) -> Result<Produced> {
        if self.spill.is_some() && self.index.len() > 0 {
            self.spill_groups()?;
        }
        let Some(spill) = self.spill.take() else { return self.results() };
        let Self { aggregate, context, level, .. } = self;
        let merged = move |part: Part| {
            let mut groups = Self::new(aggregate.clone(), context.clone(), level + 1)?;
            part.read().try_for_each(|rows| groups.add(&rows?).map(drop))?;
            groups.finish()
        };
        let parts = spill.finish()?.into_iter().filter(|part| part.rows > 0);
        Ok(Box::new(parts.map(merged).flat_map(flattened)))
    }
}

impl Operator for Arc<HashAggregate> {
    fn name(&self) -> &'static str {
        "PackedAggregateExec"
    }

    fn details(&self) -> String {
        let keys = self.grouping.keys.iter().join(", ");
        format!(": partial={}, keys=[{keys}]", self.partial)
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let mut groups = Some(Groups::new(self.clone(), run.context.clone(), 0)?);
        Ok(expanded(run.input()?, run.busy, move |rows| match (rows, &mut groups) {
            (Some(rows), Some(groups)) => groups.add(&rows),
            _ => groups.take().map_or_else(|| Ok(nothing()), Groups::finish),
        }))
    }
}
