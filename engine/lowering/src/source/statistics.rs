//! Distinct counts and histograms, from a sample that is drawn when a column is first asked about.

use std::sync::OnceLock;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Schema};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{ColumnStatistics, Result};
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;
use weir_formats::parquet;
use weir_formats::parquet::{ParquetTable, RowGroup};
use weir_formats::sample::{RUN_ROWS, Sample, sampled_rows};
use weir_plan::{ColumnStats, Point};

const HISTOGRAM_POINTS: usize = 256;
/// For a provider that reports nothing.
const GUESSED_ROWS: f64 = 100_000.0;

type Sampler = Box<dyn Fn(usize) -> Result<Sample> + Send + Sync>;

pub struct Statistics {
    pub rows: f64,
    pub is_guessed: bool,
    sampler: Option<Sampler>,
    /// Estimates that were kept as the rows were written. Empty for a table that has none.
    known: Vec<ColumnStats>,
    /// Each column's estimates, and the hash of each of its sampled values.
    columns: Vec<OnceLock<(ColumnStats, Vec<u64>)>>,
    combinations: Mutex<HashMap<Vec<usize>, f64>>,
}

impl Statistics {
    pub fn sampled(rows: f64, width: usize, sampler: Sampler) -> Self {
        Self {
            rows,
            is_guessed: false,
            sampler: Some(sampler),
            known: Vec::new(),
            columns: (0..width).map(|_| OnceLock::new()).collect(),
            combinations: Mutex::default(),
        }
    }

    pub(super) fn of_parquet(table: &ParquetTable) -> Self {
        let groups = table.groups.clone();
        let rows: usize = groups.iter().map(RowGroup::rows).sum();
        let sampler = move |column| parquet::sample(&groups, column);
        Self::sampled(rows as f64, table.schema.fields().len(), Box::new(sampler))
    }

    pub fn knowing(self, known: Vec<ColumnStats>) -> Self {
        Self { known, ..self }
    }

    pub(super) fn of_batches(schema: &Schema, batches: Vec<RecordBatch>) -> Self {
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let sampler = move |column: usize| {
            let mut wanted = sampled_rows(rows, 1).into_iter().peekable();
            let mut start = 0;
            let mut parts = Vec::new();
            for batch in &batches {
                let end = start + batch.num_rows() as u32;
                let within = UInt32Array::from_iter_values(
                    wanted.peeking_take_while(|row| *row < end).map(|row| row - start),
                );
                parts.push(take(batch.column(column), &within, None)?);
                start = end;
            }
            Ok(Sample { parts, drawn_from: rows as f64, ..Sample::default() })
        };
        Self::sampled(rows as f64, schema.fields().len(), Box::new(sampler))
    }

    /// From what a provider says of itself. Its rows are not read, which might be slow or have effects.
    pub(super) fn reported(reported: &datafusion::common::Statistics, width: usize) -> Self {
        let rows = reported.num_rows.get_value().map_or(GUESSED_ROWS, |rows| *rows as f64);
        let unknown = ColumnStatistics::new_unknown();
        let column = |at: usize| {
            let column = reported.column_statistics.get(at).unwrap_or(&unknown);
            let ends = [&column.min_value, &column.max_value]
                .into_iter()
                .filter_map(|end| end.get_value()?.to_array().ok())
                .collect_vec();
            let histogram = ends.iter().flat_map(points).collect_vec();
            let whole = ends.first().is_some_and(|end| is_discrete(end.data_type()));
            let distinct = column
                .distinct_count
                .get_value()
                .map(|count| *count as f64)
                .or(span(&histogram).filter(|_| whole));
            let null_share =
                column.null_count.get_value().map_or(0.0, |nulls| *nulls as f64 / rows.max(1.0));
            OnceLock::from((
                ColumnStats {
                    distinct: distinct.unwrap_or(rows / 10.0).clamp(1.0, rows.max(1.0)),
                    null_share,
                    histogram,
                },
                Vec::new(),
            ))
        };
        Self {
            rows,
            is_guessed: reported.num_rows.get_value().is_none(),
            sampler: None,
            known: Vec::new(),
            columns: (0..width).map(column).collect(),
            combinations: Mutex::default(),
        }
    }

    fn summary(&self, index: usize) -> &(ColumnStats, Vec<u64>) {
        // A file that cannot be read fails the scan, which says why.
        let sample =
            || self.sampler.as_ref().and_then(|sampler| sampler(index).ok()).unwrap_or_default();
        self.columns[index].get_or_init(|| summarize(&sample(), self.rows))
    }

    pub fn column(&self, index: usize) -> &ColumnStats {
        self.known.get(index).unwrap_or_else(|| &self.summary(index).0)
    }

    pub fn distinct(&self, indexes: &[usize]) -> f64 {
        let key = indexes.iter().copied().sorted().dedup().collect_vec();
        *self.combinations.lock().entry(key).or_insert_with_key(|key| {
            let columns = key.iter().map(|&index| self.summary(index)).collect_vec();
            let counts = || key.iter().map(|&index| self.column(index).distinct);
            let least = counts().fold(1.0, f64::max);
            let most = counts().product::<f64>().min(self.rows);
            let sampled = columns.iter().map(|(_, hashes)| hashes.len()).min().unwrap_or(0);
            let combined = (0..sampled).map(|row| {
                columns.iter().fold(0u64, |all, (_, hashes)| {
                    all.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ hashes[row]
                })
            });
            if sampled == 0 {
                most
            } else {
                Frequencies::of(combined).scaled_to(self.rows).min(most).max(least)
            }
        })
    }
}

/// What a sample shows. A run of equal neighbours is one sighting, since it was not drawn at random.
struct Frequencies {
    rows: f64,
    sightings: f64,
    distinct: f64,
    seen_once: f64,
}

impl Frequencies {
    fn of(hashes: impl Iterator<Item = u64>) -> Self {
        let mut counts = HashMap::<u64, u32>::with_capacity_and_hasher(1024, Default::default());
        let mut rows = 0;
        hashes
            .inspect(|_| rows += 1)
            .dedup()
            .for_each(|hash| *counts.entry(hash).or_default() += 1);
        let (sightings, seen_once) = counts
            .values()
            .fold((0, 0), |(all, once), &count| (all + count, once + u32::from(count == 1)));
        Self {
            rows: f64::from(rows),
            sightings: sightings.into(),
            distinct: counts.len() as f64,
            seen_once: seen_once.into(),
        }
    }

    /// The estimator Duj1 of Haas and Stokes (1998), for a table of this many rows.
    fn scaled_to(&self, rows: f64) -> f64 {
        let share = (self.rows / rows.max(1.0)).min(1.0);
        // A few very long runs show a column with few values, not a sample of many.
        let unseen = if self.sightings * (2 * RUN_ROWS) as f64 > self.rows {
            self.seen_once * (1.0 - share)
        } else {
            0.0
        };
        if self.sightings == 0.0 {
            1.0
        } else {
            self.sightings * self.distinct / (self.sightings - unseen)
        }
    }
}

fn is_discrete(data_type: &DataType) -> bool {
    data_type.is_integer() || matches!(data_type, DataType::Date32 | DataType::Decimal128(..))
}

/// The values that are not NULL, in the units in which a plan's literals hold them.
fn points(array: &ArrayRef) -> Vec<Point> {
    let numbers = |array: &ArrayRef| {
        let floats = cast(array, &DataType::Float64).ok()?;
        Some(
            floats
                .as_primitive::<Float64Type>()
                .iter()
                .flatten()
                .filter(|number| number.is_finite())
                .map(Point::Number)
                .collect(),
        )
    };
    let found = match array.data_type() {
        DataType::Decimal128(..) => Some(
            array
                .as_primitive::<Decimal128Type>()
                .iter()
                .flatten()
                .map(|units| Point::Number(units as f64))
                .collect(),
        ),
        DataType::Date32 | DataType::Timestamp(..) => {
            cast(array, &DataType::Int64).ok().as_ref().and_then(numbers)
        }
        other if other.is_numeric() => numbers(array),
        other if other.is_string() => cast(array, &DataType::Utf8View).ok().map(|text| {
            text.as_string_view()
                .iter()
                .flatten()
                .map(|text| Point::Text(text[..text.floor_char_boundary(64)].to_owned()))
                .collect()
        }),
        _ => None,
    };
    found.unwrap_or_default()
}

fn sorted(mut points: Vec<Point>) -> Vec<Point> {
    points.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    points
}

/// The number of whole numbers from the first point to the last.
fn span(sorted: &[Point]) -> Option<f64> {
    if let (Point::Number(low), Point::Number(high)) = (sorted.first()?, sorted.last()?) {
        Some(high - low + 1.0)
    } else {
        None
    }
}

fn summarize(sample: &Sample, rows: f64) -> (ColumnStats, Vec<u64>) {
    let mut hashes = Vec::new();
    let mut present = Vec::new();
    let mut spans = 0.0;
    let mut values = Vec::new();
    let step =
        (sample.parts.iter().map(|part| part.len()).sum::<usize>() / (4 * HISTOGRAM_POINTS)) | 1;
    for part in &sample.parts {
        let mut own = vec![0; part.len()];
        let hashed = create_hashes([part], &RandomState::with_seed(0), &mut own).is_ok();
        let nulls = part.logical_nulls();
        present.extend(
            (0..own.len())
                .filter(|&row| hashed && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
                .map(|row| own[row]),
        );
        hashes.append(&mut own);
        let some =
            take(part, &UInt32Array::from_iter_values((0..part.len() as u32).step_by(step)), None);
        let some = sorted(some.map(|some| points(&some)).unwrap_or_default());
        spans += span(&some).unwrap_or(0.0);
        values.extend(some);
    }
    let sampled_share = 1.0 - present.len() as f64 / hashes.len().max(1) as f64;
    let null_share = sample.null_count.map_or(sampled_share, |nulls| nulls as f64 / rows.max(1.0));
    let frequencies = Frequencies::of(present.into_iter());
    let filled = rows * (1.0 - null_share);
    let mut distinct = frequencies.scaled_to(filled);
    let extremes = sorted(sample.extremes.iter().flat_map(points).collect());
    if let Some(range) = span(&extremes) {
        // In a column that the files are sorted by, the row groups left out hold other values.
        let missed = (range / spans.max(1.0)).min(rows / sample.drawn_from.max(1.0));
        if missed > 1.5
            && extremes.windows(2).filter(|pair| pair[0] != pair[1]).count() * 4 > extremes.len()
        {
            distinct = distinct.max(frequencies.scaled_to(sample.drawn_from) * missed);
            values.clone_from(&extremes);
        }
        if sample.parts.first().is_some_and(|part| is_discrete(part.data_type())) {
            distinct = distinct.min(range);
        }
        values.extend(extremes.first().into_iter().chain(extremes.last()).cloned());
    }
    let values = sorted(values);
    let count = HISTOGRAM_POINTS;
    let histogram = if values.len() <= count {
        values
    } else {
        (0..count).map(|at| values[at * (values.len() - 1) / (count - 1)].clone()).collect()
    };
    (ColumnStats { distinct: distinct.min(filled).max(1.0), null_share, histogram }, hashes)
}

impl std::fmt::Debug for Statistics {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} rows", self.rows)
    }
}
