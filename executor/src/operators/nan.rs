//! Arrow orders and hashes floats by their bits, so a NaN with its sign set, as `0 / 0` gives on
//! some processors, would be a value of its own and the least of all. Every NaN that is read or
//! computed therefore becomes the one positive NaN.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Field, Float32Type, Float64Type};
use datafusion::common::ScalarValue;
use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

pub(crate) fn one_nan(array: ArrayRef) -> ArrayRef {
    macro_rules! unify {
        ($arrow:ty, $nan:expr) => {{
            let floats = array.as_primitive::<$arrow>();
            match floats.values().iter().fold(false, |any, value| any | value.is_nan()) {
                true => Arc::new(
                    floats.unary::<_, $arrow>(|value| if value.is_nan() { $nan } else { value }),
                ),
                false => array,
            }
        }};
    }
    match array.data_type() {
        DataType::Float64 => unify!(Float64Type, f64::NAN),
        DataType::Float32 => unify!(Float32Type, f32::NAN),
        _ => array,
    }
}

/// An expression of a float type, with [`one_nan`] applied to its result.
pub(crate) fn with_one_nan(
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
