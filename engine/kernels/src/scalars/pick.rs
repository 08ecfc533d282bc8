//! Looks values up by their dictionary codes.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::Int32Type;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExprRef;

use super::function;

/// The item at each position, or the last for NULL.
pub fn pick(index: PhysicalExprRef, items: ArrayRef) -> PhysicalExprRef {
    let last = items.len() - 1;
    function("pick", vec![index], items.data_type().clone(), move |index| {
        let codes = ColumnarValue::values_to_arrays(index)?.remove(0);
        Ok(if codes.null_count() > 0 && items.is_valid(last) {
            take(
                &items,
                &Int32Array::from_iter_values(
                    codes
                        .as_primitive::<Int32Type>()
                        .iter()
                        .map(|code| code.unwrap_or(last as i32)),
                ),
                None,
            )?
        } else {
            take(&items.slice(0, last.max(1)), &codes, None)?
        })
    })
}
