//! Sends rows to chosen streams, through DataFusion's own repartitioning.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::{DataType, UInt32Type};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExprRef, expressions};
use datafusion::physical_plan::repartition::BatchPartitioner;

use super::function;
use crate::bucket_hash::bucket_of_rows;

/// For each of `slots` outputs, a number that a hash repartition sends there. They are found by
/// trying, so nothing depends on what that hash is.
fn tokens(slots: usize) -> Result<Vec<u32>> {
    const TRIED: u32 = 256;
    let key = vec![Arc::new(expressions::Column::new("token", 0)) as PhysicalExprRef];
    let mut partitioner = BatchPartitioner::new_hash_partitioner(key, slots, Default::default())?;
    let mut found = vec![None; slots];
    for start in (0..u32::MAX - TRIED).step_by(TRIED as usize) {
        let numbers = Arc::new(UInt32Array::from_iter_values(start..start + TRIED)) as ArrayRef;
        partitioner.partition(
            RecordBatch::try_from_iter([("token", numbers)])?,
            |slot, rows| {
                found[slot] = rows.column(0).as_primitive::<UInt32Type>().values().first().copied();
                Ok(())
            },
        )?;
        if found.iter().all(Option::is_some) {
            break;
        }
    }
    Ok(found.into_iter().flatten().collect())
}

/// What to hash, over `slots` outputs, so that a row goes to the one that `homes` gives for its bucket.
pub fn bucket_token(
    key: Vec<PhysicalExprRef>,
    homes: &[usize],
    slots: usize,
) -> Result<PhysicalExprRef> {
    let tokens = tokens(slots)?;
    let by_bucket: Vec<_> = homes.iter().map(|slot| tokens[*slot]).collect();
    Ok(function("bucket", key, DataType::UInt32, move |key| {
        let buckets = bucket_of_rows(&ColumnarValue::values_to_arrays(key)?, by_bucket.len())?;
        Ok(Arc::new(UInt32Array::from_iter_values(buckets.map(|bucket| by_bucket[bucket]))))
    }))
}

/// What to hash, over `slots` outputs, so that each batch goes whole to the next of them.
pub fn turn_token(slots: usize) -> Result<PhysicalExprRef> {
    let tokens = tokens(slots)?;
    let turns = AtomicUsize::new(0);
    Ok(function("turn", Vec::new(), DataType::UInt32, move |_| {
        Ok(Arc::new(UInt32Array::from(vec![tokens[turns.fetch_add(1, Ordering::Relaxed) % slots]])))
    }))
}
