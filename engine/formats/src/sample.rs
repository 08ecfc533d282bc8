//! Which rows of a table are read for its statistics.

use datafusion::arrow::array::ArrayRef;

const SAMPLE_ROWS: usize = 16_384;

/// Neighbouring rows are taken together, to see whether equal values cluster.
pub const RUN_ROWS: usize = 64;

/// Some values of a column. Every column of a table is sampled at the same rows.
#[derive(Default)]
pub struct Sample {
    pub parts: Vec<ArrayRef>,
    /// The rows of the row groups that were sampled.
    pub drawn_from: f64,
    /// The least and greatest value of every row group, where the files say.
    pub extremes: Vec<ArrayRef>,
    pub null_count: Option<u64>,
}

/// The rows to sample of `rows`, for one of `parts` equal shares of the sample.
pub fn sampled_rows(rows: usize, parts: usize) -> Vec<u32> {
    let runs = (SAMPLE_ROWS / parts / RUN_ROWS).max(1);
    if rows <= runs * RUN_ROWS {
        return (0..rows as u32).collect();
    }
    // Evenly spaced runs would keep step with a column that cycles.
    let stride = rows / runs;
    let jitter = |run: usize| (run as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) as usize >> 33;
    (0..runs)
        .map(|run| run * stride + jitter(run) % (stride - RUN_ROWS + 1))
        .flat_map(|start| start as u32..(start + RUN_ROWS) as u32)
        .collect()
}
