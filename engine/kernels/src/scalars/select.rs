//! Takes each row from one of two columns. Arrow copies run by run, which is slow where they alternate.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray,
};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use datafusion::common::Result;

fn bits(mask: &BooleanBuffer, set: &BooleanBuffer, unset: &BooleanBuffer) -> BooleanBuffer {
    &(mask & set) | &(&!mask & unset)
}

fn nulls(mask: &BooleanBuffer, set: &ArrayRef, unset: &ArrayRef) -> Option<NullBuffer> {
    let valid = |column: &ArrayRef| match column.nulls() {
        Some(nulls) => nulls.inner().clone(),
        None => BooleanBuffer::new_set(mask.len()),
    };
    set.nulls().or(unset.nulls()).map(|_| bits(mask, &valid(set), &valid(unset)).into())
}

fn numbers<T: ArrowPrimitiveType>(
    mask: &BooleanBuffer,
    set: &ArrayRef,
    unset: &ArrayRef,
) -> ArrayRef {
    let chosen = set.as_primitive::<T>().values();
    let mut values = unset.as_primitive::<T>().values().to_vec();
    mask.set_indices().for_each(|row| values[row] = chosen[row]);
    let values = PrimitiveArray::<T>::new(values.into(), nulls(mask, set, unset));
    Arc::new(values.with_data_type(set.data_type().clone()))
}

pub(super) fn select(mask: &BooleanBuffer, set: &ArrayRef, unset: &ArrayRef) -> Result<ArrayRef> {
    Ok(match set.data_type() {
        DataType::Int32 => numbers::<Int32Type>(mask, set, unset),
        DataType::Int64 => numbers::<Int64Type>(mask, set, unset),
        DataType::Date32 => numbers::<Date32Type>(mask, set, unset),
        DataType::Float64 => numbers::<Float64Type>(mask, set, unset),
        DataType::Decimal128(..) => numbers::<Decimal128Type>(mask, set, unset),
        DataType::Boolean => {
            let values = bits(mask, set.as_boolean().values(), unset.as_boolean().values());
            Arc::new(BooleanArray::new(values, nulls(mask, set, unset)))
        }
        _ => zip(&BooleanArray::new(mask.clone(), None), set, unset)?,
    })
}
