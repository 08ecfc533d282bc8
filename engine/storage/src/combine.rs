//! Makes one row of the rows of an AGGREGATE KEY table that have equal keys.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, PrimitiveArray, RecordBatch,
    UInt32Array, downcast_primitive_array, make_comparator,
};
use datafusion::arrow::compute::{SortOptions, concat_batches, partition, take};
use datafusion::arrow::datatypes::{
    DataType, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType, FieldRef,
};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::{DataFusionError, Result, internal_err};
use itertools::Itertools;
use weir_kernels::batch::{Batches, batch};
use weir_kernels::operator::stepped;
use weir_kernels::scalars::one_nan;
use weir_plan::Merge;

use crate::definition::Definition;

#[derive(Clone)]
pub struct Combiner {
    /// The positions of the key's columns, in its order.
    pub key: Vec<usize>,
    merges: Vec<Option<Merge>>,
}

/// The total of a SUM column that its type cannot hold.
#[derive(Debug)]
pub struct SumOverflow {
    column: FieldRef,
    key: String,
}

impl SumOverflow {
    pub fn caused(error: &DataFusionError) -> bool {
        matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<Self>())
    }
}

impl std::fmt::Display for SumOverflow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { column, key } = self;
        write!(
            f,
            "the SUM column `{}` overflows {} for the key {key}",
            column.name(),
            column.data_type()
        )
    }
}

impl std::error::Error for SumOverflow {}

/// The total of each group, or the first group whose total does not fit.
fn sums<T: ArrowPrimitiveType>(
    values: &PrimitiveArray<T>,
    groups: &[Range<usize>],
) -> Result<ArrayRef, usize> {
    let sum = |(group, rows): (usize, &Range<usize>)| {
        // A total that wraps around as often one way as the other is right.
        let mut wraps = 0i64;
        let add = |sum: T::Native, value: T::Native| {
            if sum.add_checked(value).is_err() {
                wraps += if value.is_lt(T::Native::ZERO) { -1 } else { 1 };
            }
            sum.add_wrapping(value)
        };
        let present = rows.clone().filter(|row| values.is_valid(*row));
        let total = present.map(|row| values.value(row)).reduce(add);
        if wraps == 0 { Ok(total) } else { Err(group) }
    };
    let sums: PrimitiveArray<T> = groups.iter().enumerate().map(sum).try_collect()?;
    Ok(Arc::new(sums.with_data_type(values.data_type().clone())))
}

/// The first decimal with more digits than its type allows.
fn first_too_long(totals: &ArrayRef) -> Option<usize> {
    fn first<T: DecimalType>(totals: &ArrayRef, precision: u8) -> Option<usize> {
        let fits = |total| T::is_valid_decimal_precision(total, precision);
        totals.as_primitive::<T>().iter().position(|total| !total.is_none_or(fits))
    }
    match *totals.data_type() {
        DataType::Decimal32(precision, _) => first::<Decimal32Type>(totals, precision),
        DataType::Decimal64(precision, _) => first::<Decimal64Type>(totals, precision),
        DataType::Decimal128(precision, _) => first::<Decimal128Type>(totals, precision),
        DataType::Decimal256(precision, _) => first::<Decimal256Type>(totals, precision),
        _ => None,
    }
}

/// `overflow` gives the error for a group.
fn merged(
    values: &ArrayRef,
    merge: Option<Merge>,
    groups: &[Range<usize>],
    overflow: impl Fn(usize) -> DataFusionError,
) -> Result<ArrayRef> {
    let wanted = match merge {
        Some(Merge::Sum) => {
            let values = values.as_ref();
            let totals = downcast_primitive_array!(
                values => sums(values, groups).map_err(&overflow)?,
                other => return internal_err!("{other} has no sum"),
            );
            return first_too_long(&totals).map_or(Ok(one_nan(totals)), |at| Err(overflow(at)));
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
            let overflow = |group: usize| {
                let value =
                    |at: &usize| array_value_to_string(rows.column(*at), groups[group].start);
                let key = self.key.iter().flat_map(value).map(|it| format!("`{it}`")).join(", ");
                let column = rows.schema_ref().fields()[at].clone();
                DataFusionError::External(Box::new(SumOverflow { column, key }))
            };
            merged(rows.column(at), *merge, &groups, overflow)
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
