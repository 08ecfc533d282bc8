//! Aggregates rows whose equal keys are neighbours, holding only the group that is still open.

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use itertools::Itertools;

use super::calls::{Accumulators, Call, values};
use crate::batch::{Batches, batch};
use crate::keys::Boundaries;
use crate::memory::Room;
use crate::operator::{Operator, Plan, Run, plan, stepped, unordered};

/// An aggregate gives its keys, and then each call's result or the parts of its state.
#[derive(Clone)]
pub struct Grouping {
    pub keys: Vec<PhysicalExprRef>,
    pub calls: Vec<Call>,
    pub schema: SchemaRef,
}

struct SortedAggregate(Grouping);

pub fn sorted_aggregate(grouping: Grouping, input: Plan) -> Plan {
    let streams = input.output_partitioning().partition_count();
    let properties = unordered(grouping.schema.clone(), streams);
    plan(SortedAggregate(grouping), vec![input], properties)
}

struct Running {
    grouping: Grouping,
    boundaries: Boundaries,
    accumulators: Accumulators,
    room: Room,
}

impl Running {
    fn open_key(&self) -> Result<Option<Vec<ArrayRef>>> {
        let arrays = |key: &Vec<_>| key.iter().map(ScalarValue::to_array).collect();
        self.boundaries.0.as_ref().map(arrays).transpose()
    }

    fn add(&mut self, rows: &RecordBatch) -> Result<Option<RecordBatch>> {
        let keys = values(&self.grouping.keys, rows)?;
        let open = self.open_key()?;
        let starts = self.boundaries.starts(&keys, rows.num_rows())?;
        let mut total = usize::from(open.is_some());
        let group = |starts: &bool| {
            total += usize::from(*starts);
            total - 1
        };
        let groups = starts.iter().map(group).collect_vec();
        self.accumulators.add(rows, &groups, total)?;
        self.room.demand(self.accumulators.bytes())?;
        if total == 1 {
            return Ok(None);
        }
        let firsts = starts.iter().positions(|starts| *starts).map(|row| row as u32);
        let firsts = UInt32Array::from_iter_values(firsts);
        let complete = |(at, key): (usize, &ArrayRef)| {
            let new = take(key, &firsts, None)?;
            let old = open.as_ref().map(|key| &*key[at]);
            Ok(concat(&old.into_iter().chain([&*new]).collect_vec())?.slice(0, total - 1))
        };
        let keys = keys.iter().enumerate().map(complete).collect::<Result<_>>()?;
        self.emit(keys, EmitTo::First(total - 1)).map(Some)
    }

    fn emit(&mut self, mut columns: Vec<ArrayRef>, which: EmitTo) -> Result<RecordBatch> {
        let rows = columns[0].len();
        columns.extend(self.accumulators.results(which)?);
        batch(&self.grouping.schema, columns, rows)
    }
}

impl Operator for SortedAggregate {
    fn name(&self) -> &'static str {
        "SortedAggregateExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let mut running = Running {
            grouping: self.0.clone(),
            boundaries: Boundaries::default(),
            accumulators: Accumulators::new(&self.0.calls)?,
            room: Room::new(self.name(), &run.context),
        };
        Ok(stepped(run.input()?, move |rows| {
            let _timer = run.busy.timer();
            match rows {
                Some(rows) => running.add(&rows),
                None => running.open_key()?.map(|key| running.emit(key, EmitTo::All)).transpose(),
            }
        }))
    }
}
