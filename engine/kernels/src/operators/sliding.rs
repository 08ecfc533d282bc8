//! Window calls over a frame of nearby rows. Of a partition, it holds only what frames can still reach.

use std::ops::Range;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_arrays};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;

use super::calls::values;
use crate::accumulators::{Frame, Framed};
use crate::batch::{Batches, batch};
use crate::keys::Boundaries;
use crate::memory::{Room, to_hold};
use crate::operator::{Operator, Plan, Produced, Run, expanded, extending, nothing, sliced};

#[derive(Clone)]
pub struct SlidingCall {
    pub function: Framed,
    pub frame: Frame,
    pub arg: PhysicalExprRef,
}

/// It adds a column for each call to rows that come sorted by `partition`, and then in the window's order.
#[derive(Clone)]
pub struct Sliding {
    pub partition: Vec<PhysicalExprRef>,
    pub calls: Vec<SlidingCall>,
    pub schema: SchemaRef,
}

pub fn sliding(window: Sliding, input: Plan) -> Result<Plan> {
    extending(window.schema.clone(), window, input)
}

struct Held {
    window: Sliding,
    /// How many rows back and ahead a bounded frame reaches.
    reach: (usize, usize),
    boundaries: Boundaries,
    batches: Vec<RecordBatch>,
    /// For each row held, whether it is the first of its partition.
    starts: Vec<bool>,
    /// The first rows held, which have had their values.
    done: usize,
    /// Where the last partition starts.
    open: usize,
    room: Room,
    batch_size: usize,
}

impl Held {
    fn hold(&mut self, rows: &RecordBatch) -> Result<()> {
        let (rows, bytes) = to_hold(rows)?;
        self.batches.push(rows);
        self.room.demand(self.room.size() + 2 * bytes)
    }

    fn add(&mut self, rows: RecordBatch) -> Result<Produced> {
        let keys = values(&self.window.partition, &rows)?;
        let starts = self.boundaries.starts(&keys, rows.num_rows())?;
        let last = starts.iter().rposition(|start| *start);
        self.open = last.map_or(self.open, |at| self.starts.len() + at);
        self.starts.extend(starts);
        let ready = self.starts.len().saturating_sub(self.reach.1).max(self.open);
        // Each round copies all that is held, so it waits until it can give half of that.
        if 2 * ready.saturating_sub(self.done) < self.starts.len() {
            return self.hold(&rows).map(|()| nothing());
        }
        self.batches.push(rows);
        self.give(ready)
    }

    fn frames(&self, frame: Frame, due: &Range<usize>) -> Vec<Range<usize>> {
        let edges = self.starts.iter().positions(|start| *start).chain([self.starts.len()]);
        let of_partition = |(start, end): (usize, usize)| {
            let near = move |row: usize, by| row.saturating_add_signed(by).clamp(start, end);
            (start.max(due.start)..end.min(due.end))
                .map(move |row| near(row, frame.first)..near(row + 1, frame.last))
        };
        edges.tuple_windows().flat_map(of_partition).collect()
    }

    /// The rows up to `ready`, with their values.
    fn give(&mut self, ready: usize) -> Result<Produced> {
        let due = self.done..ready;
        let batches = std::mem::take(&mut self.batches);
        let rows = concat_batches(batches[0].schema_ref(), &batches)?;
        drop(batches);
        let schema = self.window.schema.clone();
        let mut columns = rows.slice(due.start, due.len()).columns().to_vec();
        for call in &self.window.calls {
            let arg = call.arg.evaluate(&rows)?.into_array(rows.num_rows())?;
            let result = schema.field(columns.len()).data_type();
            columns.push(call.function.over(&arg, &self.frames(call.frame, &due), result)?);
        }
        // The partition's first row stays too, for frames that start there.
        let recent = ready.saturating_sub(self.reach.0).max(self.open + 1);
        let kept = [self.open].into_iter().chain(recent..rows.num_rows()).collect_vec();
        self.starts = kept.iter().map(|row| self.starts[*row]).collect();
        self.done = kept.partition_point(|row| *row < ready);
        self.open = 0;
        self.room.free();
        let kept = UInt32Array::from_iter_values(kept.into_iter().map(|row| row as u32));
        self.hold(&batch(
            rows.schema_ref(),
            take_arrays(rows.columns(), &kept, None)?,
            kept.len(),
        )?)?;
        Ok(sliced(batch(&schema, columns, due.len())?, 2 * self.batch_size, ()))
    }
}

impl Operator for Sliding {
    fn name(&self) -> &'static str {
        "SlidingWindowExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let ends = || self.calls.iter().flat_map(|call| [call.frame.first, call.frame.last]);
        let back = ends().filter(|end| *end != Frame::UNBOUNDED.first).fold(0, isize::min);
        let mut held = Held {
            window: self.clone(),
            reach: (back.unsigned_abs(), ends().fold(0, isize::max).unsigned_abs()),
            boundaries: Boundaries::default(),
            batches: Vec::new(),
            starts: Vec::new(),
            done: 0,
            open: 0,
            room: Room::new("window", &run.context),
            batch_size: run.context.session_config().batch_size(),
        };
        Ok(expanded(run.input()?, run.busy, move |rows| match rows {
            Some(rows) => held.add(rows),
            None if held.done < held.starts.len() => held.give(held.starts.len()),
            None => Ok(nothing()),
        }))
    }
}
