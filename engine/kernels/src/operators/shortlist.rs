//! Drops the rows that enough others are known to come before, ahead of a sort.

use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{SortOptions, filter_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;

use crate::batch::Batches;
use crate::keys::{KeyIndex, ranks};
use crate::memory::Room;
use crate::operator::{Operator, Plan, Run, coalesced, expanded, nothing, plan};
use crate::scalars::function;

/// The worst rank that can still be among the first rows of all streams. It only ever falls.
pub struct TopNThreshold {
    pub order: SortOptions,
    rank: AtomicU64,
}

fn passing(rows: usize, passes: impl FnMut(usize) -> bool) -> BooleanArray {
    BooleanArray::new(BooleanBuffer::collect_bool(rows, passes), None)
}

impl TopNThreshold {
    pub fn new(order: SortOptions) -> Self {
        Self { order, rank: u64::MAX.into() }
    }

    pub fn rank(&self) -> u64 {
        self.rank.load(Relaxed)
    }

    /// The test of whether a key may be within it.
    pub fn probe(self: Arc<Self>, key: PhysicalExprRef) -> PhysicalExprRef {
        function("threshold", vec![key], DataType::Boolean, move |args| {
            let ranks = ranks(&ColumnarValue::values_to_arrays(args)?[0], self.order)?;
            let worst = self.rank();
            Ok(Arc::new(passing(ranks.len(), |row| ranks[row] <= worst)))
        })
    }
}

/// It keeps at least the first `rows` of each partition by `key`, and all that tie with those.
#[derive(Clone)]
pub struct Shortlist {
    pub partition: Vec<usize>,
    pub key: usize,
    pub rows: usize,
    pub threshold: Arc<TopNThreshold>,
}

pub fn shortlist(shortlist: Shortlist, input: Plan) -> Plan {
    let properties = input.properties().clone();
    plan(shortlist, vec![input], properties)
}

/// The best ranks of each partition so far.
#[derive(Default)]
struct Leaders {
    index: Option<KeyIndex>,
    best: Vec<BinaryHeap<u64>>,
    /// The worst of those once there are enough, where one look finds it.
    worst: Vec<u64>,
    held: usize,
}

impl Leaders {
    fn bytes(&self) -> usize {
        let partition = size_of::<(BinaryHeap<u64>, [u64; 5])>();
        self.index.as_ref().map_or(0, KeyIndex::bytes)
            + self.best.len() * partition
            + self.held * 16
    }

    fn sift(&mut self, list: &Shortlist, rows: &RecordBatch) -> Result<RecordBatch> {
        let keys = rows.project(&list.partition)?;
        let start = || KeyIndex::new(keys.columns().iter().map(|key| key.data_type()));
        let index = self.index.get_or_insert_with(start);
        let partitions = index.add(keys.columns(), rows.num_rows())?;
        let count = index.len();
        self.best.resize_with(count, BinaryHeap::new);
        self.worst.resize(count, u64::MAX);
        let ranks = ranks(rows.column(list.key), list.threshold.order)?;
        for (&rank, &at) in ranks.iter().zip(&partitions) {
            let worst = &mut self.worst[at as usize];
            if rank < *worst {
                let best = &mut self.best[at as usize];
                if best.len() < list.rows {
                    best.push(rank);
                    self.held += 1;
                } else if let Some(mut last) = best.peek_mut() {
                    *last = rank;
                }
                *worst = *best.peek().filter(|_| best.len() == list.rows).unwrap_or(&u64::MAX);
            }
        }
        if list.partition.is_empty() {
            list.threshold.rank.fetch_min(self.worst[0], Relaxed);
        }
        let kept = passing(ranks.len(), |row| ranks[row] <= self.worst[partitions[row] as usize]);
        Ok(filter_record_batch(rows, &kept)?)
    }
}

impl Operator for Shortlist {
    fn name(&self) -> &'static str {
        "ShortlistExec"
    }

    fn reset(&self) {
        self.threshold.rank.store(u64::MAX, Relaxed);
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let list = self.clone();
        let mut leaders = Leaders::default();
        let room = Room::new("shortlist", &run.context);
        let kept = expanded(run.input()?, run.busy, move |rows| {
            let Some(rows) = rows else { return Ok(nothing()) };
            let kept = leaders.sift(&list, &rows);
            // Forgetting only lets more rows pass.
            if !room.offers(leaders.bytes()) {
                leaders = Leaders::default();
                room.free();
            }
            Ok(Box::new(std::iter::once(kept)))
        });
        Ok(coalesced(kept, run.context.session_config().batch_size()))
    }
}
