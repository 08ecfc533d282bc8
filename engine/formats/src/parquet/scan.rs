//! A scan that tests rows as it reads. Each test decodes only its own columns, for the rows that the
//! tests before it kept, and the other columns are decoded last.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{FilterBuilder, concat_batches};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::{Result, ScalarValue};
use itertools::Itertools;
use weir_kernels::operators::TopNThreshold;

use super::block::Wanted;
use super::column::Decoded;
use super::dictionary::{Codes, Translation};
use super::file::{RowGroup, RowGroups};
use super::open_group::OpenGroup;
use super::predicate::{Test, Trial, typed};
use super::range::best_rank;

/// A runtime filter that passes more than this share of rows is not worth its time.
const USELESS_SHARE: f64 = 0.9;
/// The rows after which a test's share is believed.
const TRIAL_ROWS: f64 = 100_000.0;

pub struct ParquetScan {
    pub table: String,
    /// The table's columns that are read.
    pub columns: Vec<usize>,
    /// The positions, among those, of the columns in `schema`.
    pub output: Vec<usize>,
    /// For the last few of those, which are given as codes.
    pub codes: Vec<Codes>,
    pub tests: Vec<Test>,
    /// The most rows that any stream need give.
    pub limit: Option<usize>,
    /// Whether it reads through the cache of blocks.
    pub cached: bool,
    pub schema: SchemaRef,
}

/// One stream of a scan.
pub struct Reader {
    scan: Arc<ParquetScan>,
    groups: RowGroups,
    cursor: Arc<AtomicUsize>,
    batch_rows: usize,
    /// The limit of the cache, if it is used.
    cache: Option<usize>,
    rows_left: usize,
    open: Option<OpenGroup>,
    /// In the order in which they run: those that keep the fewest rows first.
    trials: Vec<Trial>,
    translations: Vec<Translation>,
}

impl std::fmt::Display for ParquetScan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            ": {}, tests=[{}]",
            self.table,
            self.tests.iter().map(|test| &test.expr).join(", ")
        )
    }
}

impl ParquetScan {
    /// Reads some columns of all rows.
    pub fn of(table: &str, schema: &SchemaRef, columns: Vec<usize>) -> Result<Self> {
        let schema = Arc::new(schema.project(&columns)?);
        let output = (0..columns.len()).collect();
        Ok(Self {
            table: table.to_owned(),
            columns,
            output,
            codes: Vec::new(),
            tests: Vec::new(),
            limit: None,
            cached: false,
            schema,
        })
    }

    /// `cursor` is the next row group that no stream has taken.
    pub fn reader(
        self: Arc<Self>,
        groups: RowGroups,
        cursor: Arc<AtomicUsize>,
        batch_rows: usize,
        cache_limit: usize,
    ) -> Reader {
        let trials = (0..self.tests.len())
            .map(|test| Trial { test, seen: 0.0, passed: 0.0, verdicts: None })
            .collect();
        Reader {
            groups,
            cursor,
            batch_rows,
            cache: self.cached.then_some(cache_limit),
            rows_left: self.limit.unwrap_or(usize::MAX),
            open: None,
            trials,
            translations: vec![None; self.codes.len()],
            scan: self,
        }
    }

    /// The least rank of a row group under each threshold that the scan tests, and that threshold.
    fn best_ranks(&self, group: &RowGroup) -> impl Iterator<Item = (u64, &TopNThreshold)> {
        self.tests.iter().filter_map(|test| {
            let threshold = test.threshold.as_deref()?;
            let column = (self.columns[test.columns[0]], test.schema.field(0).data_type());
            Some((best_rank(group, column, threshold.order).unwrap_or(0), threshold))
        })
    }

    /// The row groups that may have the best rows go first, so that a threshold soon rules out the rest.
    pub fn best_first(&self, groups: RowGroups) -> RowGroups {
        if self.tests.iter().all(|test| test.threshold.is_none()) {
            return groups;
        }
        let best = |group: &&RowGroup| self.best_ranks(group).next().map(|(rank, _)| rank);
        groups.iter().sorted_by_cached_key(best).cloned().collect()
    }

    fn excludes(&self, group: &RowGroup) -> bool {
        if self.best_ranks(group).any(|(rank, threshold)| rank > threshold.rank()) {
            return true;
        }
        self.tests.iter().filter(|test| test.keys.is_some() || !test.bounds.is_empty()).any(
            |test| {
                let range = group.file.ranges(self.columns[test.columns[0]]);
                let end = |ends: &ArrayRef| ScalarValue::try_from_array(ends, group.index).ok();
                range
                    .and_then(|(least, greatest)| end(least).zip(end(greatest)))
                    .is_some_and(|(least, greatest)| test.excludes(&least, &greatest))
            },
        )
    }
}

impl Reader {
    /// The rows that pass. Small results are joined, but never across row groups, so that a scan
    /// that keeps nothing still returns often enough to be cancelled.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None => {
                let groups = std::iter::from_fn(|| {
                    self.groups.get(self.cursor.fetch_add(1, Ordering::Relaxed))
                });
                let Some(group) = groups
                    .filter(|group| group.rows() > 0)
                    .find(|group| !self.scan.excludes(group))
                    .cloned()
                else {
                    return Ok(None);
                };
                self.trials.iter_mut().for_each(|trial| trial.verdicts = None);
                OpenGroup::new(group, self.scan.columns.len())
            }
        };
        let mut parts = Vec::new();
        let mut rows = 0;
        while rows < (self.batch_rows / 2).clamp(1, self.rows_left)
            && open.next_row < open.group.rows()
        {
            let part = self.sift(&mut open)?;
            rows += part.as_ref().map_or(0, RecordBatch::num_rows);
            parts.extend(part);
        }
        self.rows_left = self.rows_left.saturating_sub(rows);
        self.open = Some(open).filter(|open| open.next_row < open.group.rows());
        Ok(Some(if parts.len() == 1 {
            parts.remove(0)
        } else {
            concat_batches(&self.scan.schema, &parts)?
        }))
    }

    /// Tests the next rows of a row group.
    fn sift(&mut self, open: &mut OpenGroup) -> Result<Option<RecordBatch>> {
        let scan = &*self.scan;
        let group_rows = open.group.rows();
        let start = open.next_row;
        self.trials.retain(|trial| {
            scan.tests[trial.test].keys.is_none()
                || trial.seen < TRIAL_ROWS
                || trial.share() < USELESS_SHARE
        });
        self.trials.sort_by_key(|trial| {
            if scan.tests[trial.test].risky {
                (2, trial.test)
            } else {
                (1, (trial.share() * 1000.0) as usize)
            }
        });
        // The fewer rows pass, the more are read at a time.
        let share: f64 = self
            .trials
            .iter()
            .map(|trial| if trial.seen == 0.0 { 1.0 } else { trial.share() })
            .product();
        let chunk = if scan.tests.is_empty() {
            self.batch_rows.min(self.rows_left)
        } else {
            self.batch_rows * (1.0 / share).clamp(1.0, 4.0) as usize
        };
        let count = chunk.max(1).min(group_rows - start);
        open.next_row += count;
        let cache = self.cache;

        let left = open.group.left.as_ref().map(|left| left.slice(start, count));
        let mut kept = left.map(|left| left.set_indices_u32().collect_vec());
        if kept.as_ref().is_some_and(Vec::is_empty) {
            return Ok(None);
        }
        let mut loaded: Vec<Option<Decoded>> = vec![None; scan.columns.len()];
        let mut load = |column: usize,
                        loaded: &mut [Option<Decoded>],
                        kept: Option<&[u32]>|
         -> Result<Decoded> {
            if let Some(values) = &loaded[column] {
                return Ok(values.clone());
            }
            let wanted = Wanted { start, count, offsets: kept };
            let values = open.read((column, scan.columns[column]), wanted, cache);
            let values = values.map_err(|error| open.group.file.version.error(error.message()))?;
            Ok(loaded[column].insert(values).clone())
        };
        for at in 0..self.trials.len() {
            let test = &scan.tests[self.trials[at].test];
            let rows = kept.as_ref().map_or(count, Vec::len);
            if test.keys.as_ref().is_some_and(|keys| !keys.is_ready()) {
                continue;
            }
            let columns = test
                .columns
                .iter()
                .map(|&column| load(column, &mut loaded, kept.as_deref()))
                .try_collect()?;
            let trial = &mut self.trials[at];
            let passes = trial.run(test, columns, rows, group_rows * rows / count)?;
            let passed = passes.count_set_bits();
            trial.seen += rows as f64;
            trial.passed += passed as f64;
            if passed == 0 {
                return Ok(None);
            } else if passed == rows {
                continue;
            }
            let mut rows_kept = Vec::with_capacity(passed);
            match &kept {
                Some(kept) => passes.set_indices().for_each(|row| rows_kept.push(kept[row])),
                None => passes.set_indices_u32().for_each(|row| rows_kept.push(row)),
            }
            kept = Some(rows_kept);
            let keep = FilterBuilder::new(&BooleanArray::new(passes, None)).build();
            for (column, values) in loaded.iter_mut().enumerate() {
                let read_again = scan.output.contains(&column)
                    || self.trials[at + 1..]
                        .iter()
                        .any(|trial| scan.tests[trial.test].columns.contains(&column));
                *values = values
                    .as_ref()
                    .filter(|_| read_again)
                    .map(|values| values.filtered(&keep))
                    .transpose()?;
            }
        }
        let plain = scan.output.len() - scan.codes.len();
        let column = |(at, &column): (usize, &usize)| {
            let values = load(column, &mut loaded, kept.as_deref())?;
            match at.checked_sub(plain) {
                Some(coded) => scan.codes[coded].encode(values, &mut self.translations[coded]),
                None => values.into_array(),
            }
        };
        let columns = scan.output.iter().enumerate().map(column).try_collect()?;
        typed(&scan.schema, columns, kept.map_or(count, |kept| kept.len())).map(Some)
    }
}
