//! Arrow orders and hashes floats by their bits, so a NaN with its sign set, as `0 / 0` gives on
//! some processors, would be a value of its own and the least of all. Every NaN that is read or
//! computed therefore becomes the one positive NaN.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, make_array};
use datafusion::arrow::datatypes::{DataType, Field, Float16Type, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::common::utils::normalize_float_zero;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

use super::function;

pub fn has_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => has_floats(values),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _)
        | DataType::RunEndEncoded(_, item) => has_floats(item.data_type()),
        DataType::Struct(parts) => parts.iter().any(|part| has_floats(part.data_type())),
        flat => flat.is_floating(),
    }
}

pub fn one_nan(array: ArrayRef) -> ArrayRef {
    macro_rules! unify {
        ($arrow:ty, $nan:expr) => {{
            let floats = array.as_primitive::<$arrow>();
            if floats.values().iter().fold(false, |any, value| any | value.is_nan()) {
                Arc::new(floats.unary::<_, $arrow>(|it| if it.is_nan() { $nan } else { it }))
            } else {
                array
            }
        }};
    }
    match array.data_type() {
        DataType::Float64 => unify!(Float64Type, f64::NAN),
        DataType::Float32 => unify!(Float32Type, f32::NAN),
        DataType::Float16 => unify!(Float16Type, <Float16Type as ArrowPrimitiveType>::Native::NAN),
        nested if has_floats(nested) => with_parts_changed(array, one_nan),
        _ => array,
    }
}

/// The values with 0 in place of -0, at any depth.
pub fn one_zero(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        flat if flat.is_floating() => normalize_float_zero(&array),
        nested if has_floats(nested) => with_parts_changed(array, one_zero),
        _ => array,
    }
}

fn with_parts_changed(nested: ArrayRef, change: fn(ArrayRef) -> ArrayRef) -> ArrayRef {
    let data = nested.to_data();
    let parts = data.child_data().iter().map(|part| change(make_array(part.clone())).to_data());
    let rebuilt = data.clone().into_builder().child_data(parts.collect()).build();
    rebuilt.map_or(nested, make_array)
}

/// An expression of a float type, with [`one_nan`] applied to its result.
pub fn with_one_nan(
    expr: PhysicalExprRef,
    data_type: DataType,
    options: Arc<ConfigOptions>,
) -> PhysicalExprRef {
    let unify = |args: &[ColumnarValue]| {
        Ok(match &args[0] {
            ColumnarValue::Array(array) => ColumnarValue::Array(one_nan(array.clone())),
            ColumnarValue::Scalar(value) => {
                ColumnarValue::Scalar(ScalarValue::try_from_array(&one_nan(value.to_array()?), 0)?)
            }
        })
    };
    let udf = create_udf(
        "one_nan",
        vec![data_type.clone()],
        data_type.clone(),
        Volatility::Immutable,
        Arc::new(unify),
    );
    Arc::new(ScalarFunctionExpr::new(
        "one_nan",
        Arc::new(udf),
        vec![expr],
        Field::new("one_nan", data_type, true).into(),
        options,
    ))
}

/// A float expression with 0 in place of -0, for an operator that would compare their bits.
pub fn with_one_zero(expr: PhysicalExprRef, data_type: DataType) -> PhysicalExprRef {
    function("one_zero", vec![expr], data_type, |args| {
        Ok(one_zero(ColumnarValue::values_to_arrays(args)?.swap_remove(0)))
    })
}
