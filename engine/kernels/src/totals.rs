//! Integers and decimals as totals of 128 bits, and back.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, PrimitiveArray,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, DecimalType, Int64Type, UInt64Type};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

/// The type of a state: any 128 bits.
pub(crate) const WIDE: DataType = DataType::Decimal128(38, 0);

pub fn overflow(result: &DataType) -> DataFusionError {
    exec_datafusion_err!("SUM overflows {result}: cast its argument to a wider type")
}

/// Calls `visit` with the position and value of each row that is not NULL.
#[inline(always)]
pub fn each(values: &dyn Array, mut visit: impl FnMut(usize, i128)) {
    #[inline(always)]
    fn typed<T: ArrowPrimitiveType<Native: Into<i128>>>(
        values: &PrimitiveArray<T>,
        visit: &mut impl FnMut(usize, i128),
    ) {
        let all: &[T::Native] = values.values();
        match values.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => {
                for row in nulls.valid_indices() {
                    visit(row, all[row].into());
                }
            }
            None => {
                for (row, value) in all.iter().enumerate() {
                    visit(row, (*value).into());
                }
            }
        }
    }
    match values.data_type() {
        DataType::Int64 => typed(values.as_primitive::<Int64Type>(), &mut visit),
        DataType::UInt64 => typed(values.as_primitive::<UInt64Type>(), &mut visit),
        _ => typed(values.as_primitive::<Decimal128Type>(), &mut visit),
    }
}

/// No total is ever this, so it can stand for a group with no value yet.
pub const NONE: i128 = i128::MIN;

/// None if it overflows.
#[inline]
pub fn add(a: i128, b: i128) -> Option<i128> {
    match (a, b) {
        (NONE, only) | (only, NONE) => Some(only),
        _ => a.checked_add(b).filter(|sum| *sum != NONE),
    }
}

pub fn wide(sums: Vec<i128>) -> Decimal128Array {
    let nulls =
        sums.contains(&NONE).then(|| sums.iter().map(|sum| *sum != NONE).collect::<NullBuffer>());
    Decimal128Array::new(sums.into(), nulls).with_data_type(WIDE)
}

pub fn narrowed(sums: Decimal128Array, result: &DataType) -> Result<ArrayRef> {
    let fits = match result {
        DataType::Int64 => sums
            .try_unary::<_, Int64Type, _>(i64::try_from)
            .ok()
            .map(|sums| Arc::new(sums) as ArrayRef),
        DataType::UInt64 => sums
            .try_unary::<_, UInt64Type, _>(u64::try_from)
            .ok()
            .map(|sums| Arc::new(sums) as ArrayRef),
        _ => {
            let precision =
                if let DataType::Decimal128(precision, _) = result { *precision } else { 0 };
            let valid = sums.values().iter().all(|&sum| {
                sum == NONE || Decimal128Type::is_valid_decimal_precision(sum, precision)
            });
            valid.then(|| Arc::new(sums.with_data_type(result.clone())) as ArrayRef)
        }
    };
    fits.ok_or_else(|| overflow(result))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    Count,
    Sum,
    Min,
    Max,
}
