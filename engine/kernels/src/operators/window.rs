//! Ranks, running totals and totals of whole partitions, a batch at a time. DataFusion's windows
//! work on one partition at a time, and make each row's value on its own.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, Int64Array, RecordBatch, UInt32Array, UInt64Array,
};
use datafusion::arrow::compute::{concat_batches, take};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;

use super::calls::{Accumulators, Call, values};
use crate::batch::{Batches, batch};
use crate::keys::Boundaries;
use crate::memory::{Room, to_hold};
use crate::operator::{Operator, Plan, Produced, Run, expanded, extending, nothing, sliced};
use crate::totals;
use crate::totals::{Fold, NONE};

#[derive(Clone)]
pub enum WindowCall {
    Ranking(Ranking),
    /// From the partition's first row to this one or, with `peers`, to the last that sorts like it.
    Running {
        fold: Fold,
        peers: bool,
        arg: PhysicalExprRef,
    },
    Whole(Call),
}

/// It adds a column for each call to rows that come sorted by `partition`, and then by `order`.
#[derive(Clone)]
pub struct Window {
    pub partition: Vec<PhysicalExprRef>,
    pub order: Vec<PhysicalExprRef>,
    pub calls: Vec<WindowCall>,
    pub schema: SchemaRef,
}

pub fn window(window: Window, input: Plan) -> Result<Plan> {
    extending(window.schema.clone(), window, input)
}

/// What a row is the first of.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Start {
    Nothing,
    Peers,
    Partition,
}

/// What a call takes from one batch to the next.
#[derive(Clone, Copy, Default)]
struct Carried {
    rows: u64,
    value: i128,
}

fn ranks(ranking: Ranking, starts: &[Start], carried: &mut Carried) -> ArrayRef {
    let rank = |&start: &Start| {
        if start == Start::Partition {
            *carried = Carried::default();
        }
        carried.rows += 1;
        carried.value = match (ranking, start) {
            (Ranking::Rank | Ranking::DenseRank, Start::Nothing) => carried.value,
            (Ranking::DenseRank, _) => carried.value + 1,
            _ => carried.rows.into(),
        };
        carried.value as u64
    };
    Arc::new(UInt64Array::from_iter_values(starts.iter().map(rank)))
}

fn running(
    (fold, peers): (Fold, bool),
    arg: &ArrayRef,
    starts: &[Start],
    total: &mut i128,
    result: &DataType,
) -> Result<ArrayRef> {
    let mut all = vec![NONE; starts.len()];
    match (fold, arg.logical_nulls()) {
        (Fold::Count, Some(nulls)) => nulls.valid_indices().for_each(|row| all[row] = 1),
        (Fold::Count, None) => all.fill(1),
        _ => totals::each(arg, |row, value| all[row] = value),
    }
    for (value, start) in all.iter_mut().zip(starts) {
        *total = match (if *start == Start::Partition { NONE } else { *total }, *value, fold) {
            (NONE, only, _) | (only, NONE, _) => only,
            (a, b, Fold::Min) => a.min(b),
            (a, b, Fold::Max) => a.max(b),
            (a, b, _) => totals::add(a, b).ok_or_else(|| totals::overflow(result))?,
        };
        *value = *total;
    }
    for row in (1..all.len()).rev().filter(|row| peers && starts[*row] == Start::Nothing) {
        all[row - 1] = all[row];
    }
    match (fold, result) {
        (Fold::Count, _) => {
            Ok(Arc::new(Int64Array::from_iter_values(all.iter().map(|&count| count.max(0) as i64))))
        }
        (Fold::Min | Fold::Max, DataType::Decimal128(..)) => {
            Ok(Arc::new(totals::wide(all).with_data_type(result.clone())))
        }
        _ => totals::narrowed(totals::wide(all), result),
    }
}

/// The rows are whole partitions.
fn whole(call: &Call, rows: &RecordBatch, starts: &[Start]) -> Result<ArrayRef> {
    let mut accumulators = Accumulators::new(std::slice::from_ref(call))?;
    let mut total = 0;
    let partition = |start: &Start| {
        total += usize::from(*start == Start::Partition);
        total - 1
    };
    let partitions = starts.iter().map(partition).collect_vec();
    accumulators.add(rows, &partitions, total)?;
    let positions = UInt32Array::from_iter_values(partitions.iter().map(|at| *at as u32));
    Ok(take(&accumulators.results(EmitTo::All)?[0], &positions, None)?)
}

struct Running {
    window: Window,
    /// A row's values are known once a row that starts this has come.
    unit: Start,
    boundaries: [Boundaries; 2],
    waiting: Vec<RecordBatch>,
    starts: Vec<Start>,
    carried: Vec<Carried>,
    room: Room,
    batch_size: usize,
}

impl Running {
    fn add(&mut self, rows: RecordBatch) -> Result<Produced> {
        let [partitions, peers] = &mut self.boundaries;
        let count = rows.num_rows();
        let partitions = partitions.starts(&values(&self.window.partition, &rows)?, count)?;
        let peers = peers.starts(&values(&self.window.order, &rows)?, count)?;
        let starts = partitions.into_iter().zip(peers).map(|starts| match starts {
            (true, _) => Start::Partition,
            (_, true) => Start::Peers,
            _ => Start::Nothing,
        });
        let starts = starts.collect_vec();
        let complete = match self.unit {
            Start::Nothing => Some(count),
            unit => starts.iter().rposition(|start| *start >= unit),
        };
        let cut = complete.unwrap_or(0);
        let mut ready = nothing();
        if complete.is_some() {
            self.waiting.push(rows.slice(0, cut));
            self.starts.extend(&starts[..cut]);
            ready = self.flush()?;
        }
        if cut < count {
            let (rest, bytes) = to_hold(&rows.slice(cut, count - cut))?;
            self.room.demand(self.room.size() + 2 * bytes)?;
            self.waiting.push(rest);
            self.starts.extend(&starts[cut..]);
        }
        Ok(ready)
    }

    fn flush(&mut self) -> Result<Produced> {
        let waiting = std::mem::take(&mut self.waiting);
        let starts = std::mem::take(&mut self.starts);
        if starts.is_empty() {
            return Ok(nothing());
        }
        let rows = concat_batches(waiting[0].schema_ref(), &waiting)?;
        drop(waiting);
        let schema = &self.window.schema;
        let mut columns = rows.columns().to_vec();
        for (call, carried) in self.window.calls.iter().zip(&mut self.carried) {
            let result = schema.field(columns.len()).data_type();
            columns.push(match call {
                WindowCall::Ranking(ranking) => {
                    datafusion::arrow::compute::cast(&ranks(*ranking, &starts, carried), result)?
                }
                WindowCall::Running { fold, peers, arg } => {
                    let arg = arg.evaluate(&rows)?.into_array(starts.len())?;
                    running((*fold, *peers), &arg, &starts, &mut carried.value, result)?
                }
                WindowCall::Whole(call) => whole(call, &rows, &starts)?,
            });
        }
        self.room.free();
        Ok(sliced(batch(schema, columns, starts.len())?, 2 * self.batch_size, ()))
    }
}

impl Operator for Window {
    fn name(&self) -> &'static str {
        "BatchWindowExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let unit = |unit: Start, call: &WindowCall| match call {
            WindowCall::Whole(_) => Start::Partition,
            WindowCall::Running { peers: true, .. } if unit == Start::Nothing => Start::Peers,
            _ => unit,
        };
        let mut running = Running {
            window: self.clone(),
            unit: self.calls.iter().fold(Start::Nothing, unit),
            boundaries: Default::default(),
            waiting: Vec::new(),
            starts: Vec::new(),
            carried: vec![Carried::default(); self.calls.len()],
            room: Room::new("window", &run.context),
            batch_size: run.context.session_config().batch_size(),
        };
        Ok(expanded(run.input()?, run.busy, move |rows| match rows {
            Some(rows) => running.add(rows),
            None => running.flush(),
        }))
    }
}

#[derive(Clone, Copy)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}
