//! The rows that a batch of the probe side gives, and those that the build side gives at the end.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, new_null_array,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{JoinSide, Result};
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};

use super::JoinKind::*;
use super::build::{Built, Matched, Table};
use super::{Join, keys};
use crate::batch::{batch, true_rows};
use crate::keys::ABSENT;
use crate::operator::{Produced, nothing, sliced};

/// What one side puts in each row of a result.
#[derive(Clone, Copy)]
enum Side<'r> {
    Padding,
    Whole(&'r RecordBatch),
    At(&'r RecordBatch, &'r UInt32Array),
}

struct Rows<'r> {
    count: usize,
    build: Side<'r>,
    probe: Side<'r>,
    mark: Option<BooleanBuffer>,
}

impl Rows<'_> {
    fn with(&self, columns: &[ColumnIndex], schema: &SchemaRef) -> Result<RecordBatch> {
        let column = |(at, from): (usize, &ColumnIndex)| -> Result<ArrayRef> {
            let side = if from.side == JoinSide::Left { self.build } else { self.probe };
            Ok(match (side, self.mark.as_ref().filter(|_| from.side == JoinSide::None)) {
                (_, Some(mark)) => Arc::new(BooleanArray::new(mark.clone(), None)),
                (Side::Padding, _) => new_null_array(schema.field(at).data_type(), self.count),
                (Side::Whole(rows), _) => rows.column(from.index).clone(),
                (Side::At(rows, positions), _) => take(rows.column(from.index), positions, None)?,
            })
        };
        batch(schema, columns.iter().enumerate().map(column).collect::<Result<_>>()?, self.count)
    }

    fn passing(&self, filter: &JoinFilter) -> Result<BooleanBuffer> {
        let pairs = self.with(filter.column_indices(), filter.schema())?;
        Ok(true_rows(filter.expression().evaluate(&pairs)?.into_array(self.count)?.as_boolean()))
    }
}

impl Join {
    /// What the rows of one side give by themselves, once it is known which have a match.
    fn alone(
        &self,
        rows: &RecordBatch,
        of: JoinSide,
        matched: BooleanBuffer,
    ) -> Result<RecordBatch> {
        let wanted = match self.kind {
            Mark | RightMark => BooleanBuffer::new_set(matched.len()),
            Semi | RightSemi => matched.clone(),
            _ => !&matched,
        };
        let count = wanted.count_set_bits();
        let positions =
            (count < wanted.len()).then(|| UInt32Array::from_iter_values(wanted.set_indices_u32()));
        let side = positions.as_ref().map_or(Side::Whole(rows), |at| Side::At(rows, at));
        let (build, probe) =
            if of == JoinSide::Left { (side, Side::Padding) } else { (Side::Padding, side) };
        Rows { count, build, probe, mark: Some(matched) }.with(&self.output, &self.schema)
    }
}

fn set(flag: &AtomicBool) {
    // A store would take the cache line from the other cores even when it changes nothing.
    if !flag.load(Relaxed) {
        flag.store(true, Relaxed);
    }
}

/// The pairs of one probe batch, a batch at a time, and then its rows that come alone.
struct Pairs {
    join: Arc<Join>,
    table: Arc<Table>,
    rows: RecordBatch,
    numbers: Vec<u32>,
    spans: Option<Vec<Range<usize>>>,
    batch_size: usize,
    /// The next probe row, and how many of its partners have been given.
    next: (usize, usize),
    /// For each probe row, if the join's kind asks.
    matched: Option<Vec<bool>>,
}

impl Pairs {
    /// The next positions in the probe batch and in the table whose keys are equal.
    fn candidates(&mut self) -> (Vec<u32>, Vec<u32>) {
        if self.table.has_unique_keys() {
            let mut builds = self.numbers.clone();
            let mut count = 0;
            let mut probes = vec![0; builds.len()];
            for (row, &number) in (0..).zip(&self.numbers) {
                probes[count] = row;
                builds[count] = number;
                count += usize::from(number != ABSENT);
            }
            probes.truncate(count);
            builds.truncate(count);
            self.next.0 = self.numbers.len();
            return (probes, builds);
        }
        let size = self.batch_size;
        let mut probes = Vec::with_capacity(size);
        let mut builds = Vec::with_capacity(size);
        let settled = self.matched.as_ref().filter(|_| !matches!(self.join.kind, Left | Full));
        let (mut row, mut given) = self.next;
        while let Some(number) = self.numbers.get(row) {
            if *number != ABSENT && settled.is_none_or(|matched| !matched[row]) {
                let partners = match &self.spans {
                    Some(spans) => &self.table.by_key()[spans[row].clone()][given..],
                    None => &self.table.rows_of(number)[given..],
                };
                let taken = partners.len().min(size - builds.len());
                for &partner in &partners[..taken] {
                    probes.push(row as u32);
                    builds.push(partner);
                }
                if taken < partners.len() {
                    given += taken;
                    break;
                }
            }
            row += 1;
            given = 0;
        }
        self.next = (row, given);
        (probes, builds)
    }

    fn pairs<'r>(&'r self, probes: &'r UInt32Array, builds: &'r UInt32Array) -> Rows<'r> {
        let all = self.table.has_unique_keys() && probes.len() == self.rows.num_rows();
        let probe = if all { Side::Whole(&self.rows) } else { Side::At(&self.rows, probes) };
        Rows { count: probes.len(), build: Side::At(&self.table.rows, builds), probe, mark: None }
    }

    fn advance(&mut self) -> Result<RecordBatch> {
        let (probes, builds) = self.candidates();
        let mut probes = UInt32Array::from(probes);
        let mut builds = UInt32Array::from(builds);
        if let Some(filter) = self.join.filter.as_ref().filter(|_| !probes.is_empty()) {
            let passing = self.pairs(&probes, &builds).passing(filter)?;
            let kept = |all: &UInt32Array| {
                UInt32Array::from_iter_values(passing.set_indices().map(|at| all.value(at)))
            };
            probes = kept(&probes);
            builds = kept(&builds);
        }
        if let Some(matched) = &mut self.matched {
            probes.values().iter().for_each(|row| matched[*row as usize] = true);
        }
        if self.join.tracks_build() {
            builds.values().iter().for_each(|row| set(&self.table.matched[*row as usize]));
        }
        match self.join.kind {
            Inner | Left | Right | Full if !probes.is_empty() => {
                self.pairs(&probes, &builds).with(&self.join.output, &self.join.schema)
            }
            _ => Ok(RecordBatch::new_empty(self.join.schema.clone())),
        }
    }
}

impl Iterator for Pairs {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.next.0 < self.numbers.len() {
            return Some(self.advance());
        }
        let matched = self.matched.take()?;
        Some(self.join.alone(&self.rows, JoinSide::Right, matched.into()))
    }
}

pub(super) fn matches(
    join: &Arc<Join>,
    table: &Arc<Table>,
    rows: RecordBatch,
    batch_size: usize,
) -> Result<Produced> {
    let numbers =
        table.index.find(&keys(&rows, &join.probe_keys), rows.num_rows(), join.null_safe)?;
    let found = || BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != ABSENT);
    let only = match (join.kind, &join.filter) {
        (Semi | Anti | Mark, None) => join.alone(&rows, JoinSide::Right, found()),
        (RightSemi | RightAnti | RightMark, None) => {
            for partners in numbers.iter().filter(|it| **it != ABSENT).map(|it| table.rows_of(it)) {
                if !table.matched[partners[0] as usize].load(Relaxed) {
                    partners.iter().for_each(|row| set(&table.matched[*row as usize]));
                }
            }
            return Ok(nothing());
        }
        (Left, None) if table.has_unique_keys() && table.rows.num_rows() > 0 => {
            let positions = numbers.iter().map(|&it| if it == ABSENT { 0 } else { it }).collect();
            let partners = UInt32Array::new(positions, Some(found().into()));
            let build = Side::At(&table.rows, &partners);
            let probe = Side::Whole(&rows);
            Rows { count: numbers.len(), build, probe, mark: None }.with(&join.output, &join.schema)
        }
        _ => {
            let asks = join.keeps_unmatched_probes() || join.kind == Semi;
            return Ok(Box::new(Pairs {
                join: join.clone(),
                table: table.clone(),
                matched: asks.then(|| vec![false; numbers.len()]),
                spans: table.spans(join, &rows, &numbers)?,
                rows,
                numbers,
                batch_size: batch_size.max(1),
                next: (0, 0),
            }));
        }
    };
    Ok(Box::new(std::iter::once(only)))
}

/// What the build side gives by itself, once every stream has probed it.
pub(super) fn build_rows(
    join: Arc<Join>,
    built: Arc<Built>,
    batch_size: usize,
) -> Result<Produced> {
    let due = move |batches: Produced, matched: Matched| {
        let join = join.clone();
        let mut start = 0;
        batches.map(move |rows| {
            let rows = rows?;
            let flags = &matched[start..start + rows.num_rows()];
            start += flags.len();
            let flags = BooleanBuffer::collect_bool(flags.len(), |row| flags[row].load(Relaxed));
            join.alone(&rows, JoinSide::Left, flags)
        })
    };
    Ok(match &built.table {
        Some(table) => {
            let rows = sliced(table.rows.clone(), batch_size, table.clone());
            Box::new(due(rows, table.matched.clone()))
        }
        None => {
            let parts = built.parts.clone().into_iter();
            Box::new(parts.flat_map(move |(part, matched)| due(part.read(), matched)))
        }
    })
}
