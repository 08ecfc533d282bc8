//! Keeps the SUM columns of an AGGREGATE KEY table from overflowing when its runs are merged.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::Result;
use futures::TryStreamExt;
use itertools::Itertools;
use weir_formats::parquet::magnitude;
use weir_plan::Merge;

use crate::combine::SumOverflow;
use crate::run::Run;
use crate::table::Draft;
use crate::transaction::Transaction;

/// The bounds are added up as doubles, whose rounding is far within this share of a type's range.
const SAFE_SHARE: f64 = 0.999;

/// The greatest total that a type holds, either side of 0. None if no total overflows it.
fn capacity(data_type: &DataType) -> Option<f64> {
    let bits = 8 * data_type.primitive_width()? as i32;
    match *data_type {
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => {
            Some(10f64.powi(i32::from(precision) - i32::from(scale)))
        }
        _ if data_type.is_unsigned_integer() => Some(2f64.powi(bits)),
        _ if data_type.is_signed_integer() => Some(2f64.powi(bits - 1)),
        _ => None,
    }
}

impl Transaction {
    /// Whether footers leave it open that the total of some of a bucket's runs overflows.
    pub(super) fn may_overflow(&self, table: &Draft, runs: &[Run]) -> Result<bool> {
        let summed = table.definition.merges().into_iter().positions(|it| it == Some(Merge::Sum));
        for column in summed.filter(|_| runs.len() > 1) {
            let Some(capacity) = capacity(table.schema.field(column).data_type()) else { continue };
            let mut total = 0.0;
            for run in runs {
                total += magnitude(&self.open(run)?, column).unwrap_or(f64::INFINITY);
            }
            if total > capacity * SAFE_SHARE {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether some key's total overflows already, as formats 1 and 2 allowed.
    pub async fn overflows(&self, table: &Draft) -> Result<bool> {
        for partition in &table.partitions {
            let by_bucket = partition.runs.iter().cloned().into_group_map_by(|run| run.bucket);
            for runs in by_bucket.into_values() {
                if !self.may_overflow(table, &runs)? {
                    continue;
                }
                match self.merged_rows(table, &runs)?.try_for_each(async |_| Ok(())).await {
                    Err(error) if SumOverflow::caused(&error) => return Ok(true),
                    other => other?,
                }
            }
        }
        Ok(false)
    }
}
