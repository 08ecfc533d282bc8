//! Finds where the keys of sorted rows change, from one batch to the next too.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::partition;
use datafusion::common::{Result, ScalarValue};
use itertools::Itertools;

/// It has the key of the last row, by value: a string would keep its batch's buffers alive.
#[derive(Default)]
pub struct Boundaries(pub Option<Vec<ScalarValue>>);

impl Boundaries {
    /// For each of the next rows, whether its key is not that of the row before.
    pub fn starts(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<bool>> {
        let key = |row| keys.iter().map(|key| ScalarValue::try_from_array(key, row)).try_collect();
        let mut starts = vec![false; rows];
        if !keys.is_empty() {
            partition(keys)?.ranges().iter().for_each(|range| starts[range.start] = true);
        }
        starts[0] = self.0.replace(key(rows - 1)?) != Some(key(0)?);
        Ok(starts)
    }
}
