//! Narrows a probe row's partners by the join's inequalities. The build rows of each key are sorted
//! by the first of those, and each then cuts off the ends where no row can pass.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;

use crate::keys::ranks;

/// A pair can match only if `build` is at most `probe`, or with `descending` at least.
pub struct Inequality {
    pub build: PhysicalExprRef,
    pub probe: PhysicalExprRef,
    pub descending: bool,
}

impl Inequality {
    /// A NULL gets the rank that leaves it the fewest partners. Where some row overflows, which may be
    /// one that never meets a partner, all get the rank that leaves them the most.
    fn ranks(&self, rows: &RecordBatch, probing: bool) -> Result<Vec<u64>> {
        let Ok(values) = if probing { &self.probe } else { &self.build }.evaluate(rows) else {
            return Ok(vec![if probing { u64::MAX } else { 0 }; rows.num_rows()]);
        };
        ranks(&values.into_array(rows.num_rows())?, SortOptions::new(self.descending, probing))
    }
}

/// For each place among one key's rows: the least rank up to there, and the least from there on.
pub(super) struct Envelope {
    before: Vec<u64>,
    after: Vec<u64>,
}

fn keep_least<'r>(ranks: impl Iterator<Item = &'r mut u64>) {
    let mut least = u64::MAX;
    for rank in ranks {
        least = least.min(*rank);
        *rank = least;
    }
}

/// Sorts each key's part of `order`, which `starts` divides, and gives an envelope for each inequality.
pub(super) fn envelopes(
    inequalities: &[Inequality],
    rows: &RecordBatch,
    starts: &[u32],
    order: &mut [u32],
) -> Result<Vec<Envelope>> {
    let keys = || starts.iter().tuple_windows().map(|(start, end)| *start as usize..*end as usize);
    let envelope = |(at, inequality): (usize, &Inequality)| {
        let ranks = inequality.ranks(rows, false)?;
        for key in keys().filter(|_| at == 0) {
            order[key].sort_by_cached_key(|row| ranks[*row as usize]);
        }
        let mut before = order.iter().map(|row| ranks[*row as usize]).collect_vec();
        let mut after = before.clone();
        for key in keys() {
            keep_least(before[key.clone()].iter_mut());
            keep_least(after[key].iter_mut().rev());
        }
        Ok(Envelope { before, after })
    };
    inequalities.iter().enumerate().map(envelope).collect()
}

impl Envelope {
    /// `spans` has the places of each probe row's partners so far.
    pub fn narrow(
        &self,
        inequality: &Inequality,
        rows: &RecordBatch,
        spans: &mut [Range<usize>],
    ) -> Result<()> {
        for (span, rank) in spans.iter_mut().zip(inequality.ranks(rows, true)?) {
            span.start += self.before[span.clone()].partition_point(|least| *least > rank);
            span.end =
                span.start + self.after[span.clone()].partition_point(|least| *least <= rank);
        }
        Ok(())
    }
}
