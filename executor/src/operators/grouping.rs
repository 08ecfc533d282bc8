//! Aggregates that find a row's group without a hash table.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat, partition, take};
use datafusion::arrow::datatypes::{Int32Type, SchemaRef};
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlanProperties;
use itertools::Itertools;

use super::{Batches, Operator, Plan, Run, batch, plan, stepped, unordered};
use crate::functions::groups_accumulator;

/// One call of an aggregate function.
#[derive(Clone)]
pub(crate) struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    pub args: Vec<PhysicalExprRef>,
    pub filter: Option<PhysicalExprRef>,
    pub takes_state: bool,
    pub gives_state: bool,
}

/// How groups are told apart.
#[derive(Clone)]
pub(crate) enum Grouper {
    /// Rows with equal keys are neighbours. It has the key of the group that is still open.
    Sorted(Option<Vec<ArrayRef>>),
    /// Each key is a code below its size, so together they are a position in `groups`.
    Dense { sizes: Vec<u32>, groups: Vec<u32>, positions: Vec<u32> },
}

impl Grouper {
    pub fn dense(sizes: &[i64]) -> Self {
        Self::Dense {
            sizes: sizes.iter().map(|size| *size as u32).collect(),
            groups: Vec::new(),
            positions: Vec::new(),
        }
    }

    /// Gives each row its group. Returns the number of groups, and the keys of the first ones if those are complete.
    fn assign(
        &mut self,
        mut keys: Vec<ArrayRef>,
        ids: &mut Vec<usize>,
    ) -> Result<(usize, Option<Vec<ArrayRef>>)> {
        ids.clear();
        match self {
            Self::Sorted(open) => {
                let carried = usize::from(open.is_some());
                for (key, last) in keys.iter_mut().zip(open.iter().flatten()) {
                    *key = concat(&[last, key])?;
                }
                let ranges = partition(&keys)?.ranges();
                ranges.iter().enumerate().for_each(|(id, rows)| ids.resize(rows.end - carried, id));
                // Taken out by value, or a string would keep the buffers of every batch before it.
                *open = Some(
                    keys.iter()
                        .map(|key| ScalarValue::try_from_array(key, key.len() - 1)?.to_array())
                        .try_collect()?,
                );
                let starts = UInt32Array::from_iter_values(
                    ranges[..ranges.len() - 1].iter().map(|rows| rows.start as u32),
                );
                let done = keys.iter().map(|key| take(key, &starts, None)).try_collect()?;
                Ok((ranges.len(), Some(done).filter(|_| ranges.len() > 1)))
            }
            Self::Dense { sizes, groups, positions } => {
                groups.resize(sizes.iter().map(|size| *size as usize + 1).product(), u32::MAX);
                let mut at = vec![0; keys[0].len()];
                for (key, &size) in keys.iter().zip(&*sizes) {
                    let (codes, add) =
                        (key.as_primitive::<Int32Type>(), |at: &mut u32, code: u32| {
                            *at = *at * (size + 1) + code
                        });
                    match codes.nulls() {
                        None => at
                            .iter_mut()
                            .zip(codes.values())
                            .for_each(|(at, code)| add(at, *code as u32)),
                        Some(_) => at
                            .iter_mut()
                            .zip(codes)
                            .for_each(|(at, code)| add(at, code.map_or(size, |code| code as u32))),
                    }
                }
                ids.extend(at.into_iter().map(|at| {
                    let group = &mut groups[at as usize];
                    if *group == u32::MAX {
                        *group = positions.len() as u32;
                        positions.push(at);
                    }
                    *group as usize
                }));
                Ok((positions.len(), None))
            }
        }
    }

    /// The keys of the groups that are left at the end.
    fn rest(&mut self) -> Option<Vec<ArrayRef>> {
        match self {
            Self::Sorted(open) => open.take(),
            Self::Dense { sizes, positions, .. } => {
                let key = |at: usize| {
                    let (size, stride) =
                        (sizes[at], sizes[at + 1..].iter().map(|size| size + 1).product::<u32>());
                    let codes = positions.iter().map(|position| position / stride % (size + 1));
                    Arc::new(
                        codes
                            .map(|code| (code < size).then_some(code as i32))
                            .collect::<Int32Array>(),
                    ) as ArrayRef
                };
                (!positions.is_empty()).then(|| (0..sizes.len()).map(key).collect())
            }
        }
    }
}

#[derive(Clone)]
struct Grouping {
    grouper: Grouper,
    keys: Vec<PhysicalExprRef>,
    calls: Vec<Call>,
}

struct Running {
    grouping: Grouping,
    schema: SchemaRef,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    ids: Vec<usize>,
    memory: MemoryReservation,
}

/// Gives the keys, and then each call's result or the parts of its state.
pub(crate) fn grouping(
    grouper: Grouper,
    keys: Vec<PhysicalExprRef>,
    calls: Vec<Call>,
    schema: SchemaRef,
    input: Plan,
) -> Plan {
    let properties = unordered(schema, input.output_partitioning().partition_count());
    plan(Grouping { grouper, keys, calls }, vec![input], properties)
}

impl Running {
    fn add(&mut self, rows: &RecordBatch) -> Result<Option<RecordBatch>> {
        let values = |exprs: &[PhysicalExprRef]| {
            exprs
                .iter()
                .map(|expr| expr.evaluate(rows)?.into_array(rows.num_rows()))
                .collect::<Result<Vec<_>>>()
        };
        let (total, done) =
            self.grouping.grouper.assign(values(&self.grouping.keys)?, &mut self.ids)?;
        for (call, accumulator) in self.grouping.calls.iter().zip(&mut self.accumulators) {
            let (args, filter) = (values(&call.args)?, values(call.filter.as_slice())?);
            match call.takes_state {
                true => accumulator.merge_batch(&args, &self.ids, total)?,
                false => accumulator.update_batch(
                    &args,
                    &self.ids,
                    filter.first().map(AsArray::as_boolean),
                    total,
                )?,
            }
        }
        self.memory
            .try_resize(self.accumulators.iter().map(|accumulator| accumulator.size()).sum())?;
        done.map(|keys| self.emit(keys, EmitTo::First(total - 1))).transpose()
    }

    fn emit(&mut self, mut columns: Vec<ArrayRef>, which: EmitTo) -> Result<RecordBatch> {
        let rows = columns[0].len();
        for (call, accumulator) in self.grouping.calls.iter().zip(&mut self.accumulators) {
            columns.extend(if call.gives_state {
                accumulator.state(which)?
            } else {
                vec![accumulator.evaluate(which)?]
            });
        }
        batch(&self.schema, columns, rows)
    }
}

impl Operator for Grouping {
    fn name(&self) -> &'static str {
        if matches!(self.grouper, Grouper::Sorted(_)) {
            "SortedAggregateExec"
        } else {
            "DenseAggregateExec"
        }
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let mut running = Running {
            grouping: self.clone(),
            schema: run.schema.clone(),
            accumulators: self
                .calls
                .iter()
                .map(|call| groups_accumulator(&call.function))
                .try_collect()?,
            ids: Vec::new(),
            memory: MemoryConsumer::new(self.name()).register(run.context.memory_pool()),
        };
        Ok(stepped(run.input()?, move |rows| {
            let _timer = run.busy.timer();
            match rows {
                Some(rows) => running.add(&rows),
                None => running
                    .grouping
                    .grouper
                    .rest()
                    .map(|keys| running.emit(keys, EmitTo::All))
                    .transpose(),
            }
        }))
    }
}
