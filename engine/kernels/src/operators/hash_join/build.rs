//! The side of a join that is held.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::Time;
use futures::TryStreamExt;

use super::ranges::{Envelope, envelopes};
use super::{Join, keys};
use crate::keys::{ABSENT, KeyIndex};
use crate::memory::{Part, Room, Spill, to_hold};

/// For each build row, whether something matched it. Empty where that does not matter.
pub(super) type Matched = Arc<[AtomicBool]>;

pub(super) struct Table {
    pub rows: RecordBatch,
    pub index: KeyIndex,
    /// Where each key's rows start, and the rows by key. None if a key's number is its only row.
    chains: Option<(Vec<u32>, Vec<u32>)>,
    envelopes: Vec<Envelope>,
    pub matched: Matched,
    _room: Room,
}

pub(super) struct Built {
    /// None if the rows are in `parts`.
    pub table: Option<Arc<Table>>,
    pub parts: Vec<(Part, Matched)>,
    schema: SchemaRef,
    /// The streams that are still probing.
    readers: AtomicUsize,
}

fn unmatched(join: &Join, rows: usize) -> Matched {
    (0..if join.tracks_build() { rows } else { 0 }).map(|_| AtomicBool::new(false)).collect()
}

/// A counting sort of the rows by their keys' numbers.
fn chains(numbers: &[u32], keys: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; keys + 1];
    let mut rows = vec![0; numbers.len()];
    numbers.iter().for_each(|number| starts[*number as usize] += 1);
    (1..=keys).for_each(|at| starts[at] += starts[at - 1]);
    for (row, number) in numbers.iter().enumerate().rev() {
        starts[*number as usize] -= 1;
        rows[starts[*number as usize] as usize] = row as u32;
    }
    (starts, rows)
}

impl Table {
    /// `room` has the rows, and their `index_bytes`.
    fn new(join: &Join, rows: RecordBatch, matched: Matched, room: Room) -> Result<Arc<Self>> {
        let keys = keys(&rows, &join.build_keys);
        let mut index = KeyIndex::new(keys.iter().map(|key| key.data_type()));
        let numbers = index.add(&keys, rows.num_rows())?;
        let mut chains = (index.len() < numbers.len()).then(|| chains(&numbers, index.len()));
        let envelopes = match &mut chains {
            Some((starts, order)) => envelopes(&join.inequalities, &rows, starts, order)?,
            None => Vec::new(),
        };
        Ok(Arc::new(Self { rows, index, chains, envelopes, matched, _room: room }))
    }

    /// Where each probe row's partners are among [`by_key`](Self::by_key), if inequalities narrow that.
    pub fn spans(
        &self,
        join: &Join,
        rows: &RecordBatch,
        numbers: &[u32],
    ) -> Result<Option<Vec<Range<usize>>>> {
        let Some((starts, _)) = self.chains.as_ref().filter(|_| !self.envelopes.is_empty()) else {
            return Ok(None);
        };
        let span = |&number: &u32| match number {
            ABSENT => 0..0,
            at => starts[at as usize] as usize..starts[at as usize + 1] as usize,
        };
        let mut spans: Vec<_> = numbers.iter().map(span).collect();
        for (envelope, inequality) in self.envelopes.iter().zip(&join.inequalities) {
            envelope.narrow(inequality, rows, &mut spans)?;
        }
        Ok(Some(spans))
    }

    pub fn by_key(&self) -> &[u32] {
        self.chains.as_ref().map_or(&[], |(_, rows)| rows)
    }

    /// The table of one part of a build side that is on disk.
    pub fn load(join: &Join, built: &Built, at: usize, context: &TaskContext) -> Result<Arc<Self>> {
        let ((part, matched), room) = (&built.parts[at], Room::new("part of a hash join", context));
        let mut batches = Vec::new();
        for rows in part.read() {
            let (rows, bytes) = to_hold(&rows?)?;
            room.demand(room.size() + bytes + join.index_bytes() * rows.num_rows())?;
            batches.push(rows);
        }
        Self::new(join, concat_batches(&built.schema, &batches)?, matched.clone(), room)
    }

    pub fn has_unique_keys(&self) -> bool {
        self.chains.is_none()
    }

    #[inline]
    pub fn rows_of<'t>(&'t self, number: &'t u32) -> &'t [u32] {
        let at = *number as usize;
        self.chains.as_ref().map_or(std::slice::from_ref(number), |(starts, rows)| {
            &rows[starts[at] as usize..starts[at + 1] as usize]
        })
    }
}

impl Built {
    pub async fn collect(
        join: &Join,
        mut input: SendableRecordBatchStream,
        readers: usize,
        context: &TaskContext,
        busy: &Time,
    ) -> Result<Self> {
        let room = Room::new("hash join", context);
        let schema = input.schema();
        let mut batches = Vec::new();
        let mut spill = None;
        while let Some(rows) = input.try_next().await? {
            let _timer = busy.timer();
            let (rows, bytes) = to_hold(&rows)?;
            let wanted = room.size() + bytes + join.index_bytes() * rows.num_rows();
            batches.push(rows);
            if spill.is_none() && !room.offers(wanted) {
                spill = Some(Spill::new(join.build_keys.clone(), join.null_safe, 0, context)?);
            }
            if let Some(spill) = &mut spill {
                batches.drain(..).try_for_each(|rows| spill.push(&rows))?;
                room.free();
            }
        }
        let _timer = busy.timer();
        let readers = AtomicUsize::new(readers);
        if let Some(spill) = spill {
            let tracked = |part: Part| (part.clone(), unmatched(join, part.rows));
            let parts = spill.finish()?.into_iter().map(tracked).collect();
            return Ok(Self { table: None, parts, schema, readers });
        }
        let rows = concat_batches(&schema, &batches)?;
        drop(batches);
        let matched = unmatched(join, rows.num_rows());
        let table = Some(Table::new(join, rows, matched, room)?);
        Ok(Self { table, parts: Vec::new(), schema, readers })
    }

    pub fn is_empty(&self) -> bool {
        self.table.as_ref().is_some_and(|table| table.rows.num_rows() == 0)
    }

    /// A stream has probed all its rows. Whether it is the last, and so sees all their matches.
    pub fn leave(&self) -> bool {
        self.readers.fetch_sub(1, Ordering::AcqRel) == 1
    }
}
