//! Merges runs of one bucket into one, without their deleted rows.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat;
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use itertools::Itertools;
use weir_formats::parquet::ParquetScan;
use weir_kernels::batch::Batches;
use weir_kernels::parallel::in_parallel;

use crate::combine::Combiner;
use crate::run::Run;
use crate::run_file::{ROW_GROUP_BYTES, ROW_GROUP_ROWS, RunFile};
use crate::table::Draft;
use crate::tablets::TabletReader;
use crate::transaction::Transaction;
use crate::write::bytes_of;

/// The runs merged at once, each with a row group in memory.
const FAN_IN: usize = 16;
/// A write merges a bucket's newest runs once this many are of about one size.
const CROWD: usize = 8;

/// How many of a bucket's newest runs are each no larger than twice those after it. Merging only
/// those rewrites a row a number of times that grows with the logarithm of the table.
fn runs_in_newest_tier(runs: &[Run]) -> usize {
    let mut newer = 0;
    let is_small = |run: &&Run| {
        let small = newer == 0 || run.rows <= 2 * newer;
        newer += run.rows;
        small
    };
    match runs.iter().rev().take_while(is_small).count() {
        count if count >= CROWD => count,
        // Runs of ever smaller sizes would otherwise pile up.
        _ if runs.len() >= 8 * CROWD => CROWD,
        _ => 0,
    }
}

/// Whether over a third of its file is deleted rows.
fn has_many_tombstones(run: &Run) -> bool {
    run.mask.is_some_and(|mask| 2 * mask.deleted > run.rows)
}

/// The one run that these are already. One of an earlier format is written anew, with checksums.
fn whole(runs: &[Run]) -> Option<&Run> {
    if let [only @ Run { mask: None, checksum: Some(_), .. }] = runs { Some(only) } else { None }
}

impl Transaction {
    /// Leaves each bucket one run if `fully`, and otherwise only few. One whose totals may overflow is
    /// merged whole, so that this write fails rather than every later read.
    pub async fn compact(&self, table: &mut Draft, fully: bool) -> Result<()> {
        let mut homes = Vec::new();
        let mut pieces = Vec::new();
        for at in 0..table.partitions.len() {
            let runs = std::mem::take(&mut table.partitions[at].runs);
            let by_bucket = runs.into_iter().into_group_map_by(|run| run.bucket);
            for (_, mut runs) in by_bucket.into_iter().sorted_by_key(|(bucket, _)| *bucket) {
                let merges_all = fully || self.may_overflow(table, &runs)?;
                let newest = runs.split_off(if merges_all {
                    0
                } else {
                    runs.len() - runs_in_newest_tier(&runs)
                });
                table.partitions[at].runs.append(&mut runs);
                if !newest.is_empty() {
                    homes.push(at);
                    pieces.push(newest);
                }
            }
        }
        for (at, run) in homes.into_iter().zip(self.merge_each(table, pieces).await?) {
            table.partitions[at].runs.push(run);
        }
        self.purge_tombstones(table).await
    }

    /// Writes each run with many deleted rows anew, in its place among the others.
    async fn purge_tombstones(&self, table: &mut Draft) -> Result<()> {
        let runs = table.partitions.iter().flat_map(|partition| &partition.runs);
        let chosen =
            runs.filter(|run| has_many_tombstones(run)).map(|run| vec![run.clone()]).collect();
        let renewed = self.merge_each(table, chosen).await?;
        let runs = table.partitions.iter_mut().flat_map(|partition| &mut partition.runs);
        runs.filter(|run| has_many_tombstones(run)).zip(renewed).for_each(|(run, new)| *run = new);
        Ok(())
    }

    /// One run for each list of neighbouring runs.
    pub(super) async fn merge_each(&self, table: &Draft, lists: Vec<Vec<Run>>) -> Result<Vec<Run>> {
        let mut merged = Vec::new();
        for some in lists.chunks(self.threads) {
            if some.iter().all(|runs| whole(runs).is_some()) {
                merged.extend(some.iter().flatten().cloned());
                continue;
            }
            // The merge blocks on a stream, which a thread of an async runtime must not.
            let work = || {
                in_parallel(self.threads, some, |runs| {
                    self.merge(table, runs, self.threads / some.len())
                })
            };
            merged.extend(
                std::thread::scope(|scope| scope.spawn(work).join())
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
            tokio::task::yield_now().await;
        }
        Ok(merged)
    }

    /// The rows of some runs of one bucket, in key order and with equal keys combined.
    pub(super) fn merged_rows(&self, table: &Draft, runs: &[Run]) -> Result<Batches> {
        let all = (0..table.schema.fields().len()).collect_vec();
        let reader = TabletReader {
            scan: Arc::new(ParquetScan::of(&table.name, &table.schema, all.clone())?),
            order: table.definition.key.clone(),
            combiner: Combiner::of(&table.definition, &all),
        };
        let tablet = runs.iter().map(|run| self.open(run)).try_collect()?;
        reader.read(vec![tablet], &TaskContext::default(), &Default::default())
    }

    fn merge(&self, table: &Draft, runs: &[Run], threads: usize) -> Result<Run> {
        if let Some(only) = whole(runs) {
            return Ok(only.clone());
        } else if runs.len() > FAN_IN {
            let parts: Vec<_> = runs
                .chunks(runs.len().div_ceil(FAN_IN))
                .map(|some| self.merge(table, some, threads))
                .try_collect()?;
            return self.merge(table, &parts, threads);
        }
        let rows = self.merged_rows(table, runs)?;
        let mut file = RunFile::create(self, &table.schema, runs[0].bucket)?;
        let mut held = Vec::new();
        let mut size = (0, 0);
        let mut write = |held: Vec<RecordBatch>, rows| {
            file.append(rows, threads, |at| {
                Ok(concat(&held.iter().map(|batch| batch.column(at).as_ref()).collect_vec())?)
            })
        };
        for batch in futures::executor::block_on_stream(rows) {
            let batch = held.push_mut(batch?);
            size = (size.0 + batch.num_rows(), size.1 + bytes_of(batch));
            if size.0 >= ROW_GROUP_ROWS || size.1 >= ROW_GROUP_BYTES {
                write(std::mem::take(&mut held), std::mem::take(&mut size).0)?;
            }
        }
        if size.0 > 0 {
            write(held, size.0)?;
        }
        file.finish().inspect(|_| runs.iter().for_each(|run| self.discard(run)))
    }
}
