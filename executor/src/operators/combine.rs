//! Makes one row of the rows of an AGGREGATE KEY table that have equal keys.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, PrimitiveArray, RecordBatch,
    UInt32Array, downcast_primitive_array, make_comparator,
};
use datafusion::arrow::compute::{SortOptions, concat_batches, partition, take};
use datafusion::arrow::datatypes::{DataType, Decimal128Type};
use datafusion::common::{Result, exec_datafusion_err, internal_err};
use itertools::Itertools;
use weir_plan::Merge;

use super::flow::stepped;
use super::{Batches, batch, one_nan};
use crate::store::Definition;

#[derive(Clone)]
pub(crate) struct Combiner {
    /// The positions of the key's columns, in its order.
    pub key: Vec<usize>,
    merges: Vec<Option<Merge>>,
}

fn sums<T: ArrowPrimitiveType>(
    values: &PrimitiveArray<T>,
    groups: &[Range<usize>],
) -> Option<ArrayRef> {
    let sum = |rows: &Range<usize>| {
        let mut present =
            rows.clone().filter(|row| values.is_valid(*row)).map(|row| values.value(row));
        present
            .next()
            .map(|first| present.try_fold(first, |sum, value| sum.add_checked(value)))
            .transpose()
    };
    let sums: PrimitiveArray<T> = groups.iter().map(sum).try_collect().ok()?;
    Some(Arc::new(sums.with_data_type(values.data_type().clone())))
}

fn merged(
    values: &ArrayRef,
    name: &str,
    merge: Option<Merge>,
    groups: &[Range<usize>],
) -> Result<ArrayRef> {
    let wanted = match merge {
        Some(Merge::Sum) => {
            let values = values.as_ref();
            let total = downcast_primitive_array!(values => sums(values, groups), other => return internal_err!("{other} has no sum"));
            let fits = |total: &ArrayRef| match (
                total.data_type(),
                total.as_any().downcast_ref::<PrimitiveArray<Decimal128Type>>(),
            ) {
                (DataType::Decimal128(precision, _), Some(decimals)) => {
                    decimals.validate_decimal_precision(*precision).is_ok()
                }
                _ => true,
            };
            return total.filter(fits).map(one_nan).ok_or_else(|| {
                exec_datafusion_err!("the SUM column `{name}` overflows {}", values.data_type())
            });
        }
        Some(Merge::Min) => Ordering::Less,
        Some(Merge::Max) => Ordering::Greater,
        Some(Merge::Replace) | None => {
            return Ok(take(
                values,
                &UInt32Array::from_iter_values(groups.iter().map(|rows| rows.end as u32 - 1)),
                None,
            )?);
        }
    };
    let compare =
        make_comparator(values, values, SortOptions::new(false, wanted == Ordering::Greater))?;
    let best = |rows: &Range<usize>| {
        rows.clone()
            .fold(rows.start, |best, row| if compare(row, best) == wanted { row } else { best })
            as u32
    };
    Ok(take(values, &UInt32Array::from_iter_values(groups.iter().map(best)), None)?)
}

impl Combiner {
    /// For rows with these columns of a table, which include its key. None unless its rows merge.
    pub fn of(definition: &Definition, columns: &[usize]) -> Option<Self> {
        let key = definition
            .key
            .iter()
            .filter_map(|key| columns.iter().position(|column| column == key))
            .collect();
        definition.aggregate.then(|| Self {
            key,
            merges: columns.iter().map(|at| definition.columns[*at].merge()).collect(),
        })
    }

    /// The rows must be sorted by key, and then from old to new.
    pub fn combine(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let groups =
            partition(&self.key.iter().map(|at| rows.column(*at).clone()).collect_vec())?.ranges();
        if groups.len() == rows.num_rows() {
            return Ok(rows.clone());
        }
        let column = |(at, merge): (usize, &Option<Merge>)| {
            merged(rows.column(at), rows.schema_ref().field(at).name(), *merge, &groups)
        };
        batch(
            rows.schema_ref(),
            self.merges.iter().enumerate().map(column).try_collect()?,
            groups.len(),
        )
    }

    /// The last row of a batch waits for the next, which may have more of its key.
    pub(super) fn over(self, sorted: Batches) -> Batches {
        let mut waiting: Option<RecordBatch> = None;
        stepped(sorted, move |next| {
            let Some(next) = next else { return Ok(waiting.take()) };
            let all =
                self.combine(&concat_batches(next.schema_ref(), waiting.iter().chain([&next]))?)?;
            let last = all.num_rows() - 1;
            // A string would otherwise keep the buffers of every batch before it.
            let alone = |column: &ArrayRef| {
                datafusion::common::ScalarValue::try_from_array(column, last)?.to_array()
            };
            waiting =
                Some(batch(all.schema_ref(), all.columns().iter().map(alone).try_collect()?, 1)?);
            Ok(Some(all.slice(0, last)))
        })
    }
}
