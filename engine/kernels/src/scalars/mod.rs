//! Scalar expressions that DataFusion lacks, or computes slowly.

mod calendar;
mod decimal;
mod lazy;
mod like;
mod nan;
mod pick;
mod route;
mod select;

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{PhysicalExprRef, ScalarFunctionExpr};

pub use self::calendar::{date_part, date_trunc};
pub use self::decimal::decimal_arithmetic;
pub use self::lazy::{Lazy, LazyKind};
pub use self::like::like_in_pieces;
pub use self::nan::{has_floats, one_nan, one_zero, with_one_nan, with_one_zero};
pub use self::pick::pick;
pub use self::route::{bucket_token, turn_token};

/// An expression that a closure computes.
pub fn function(
    name: &str,
    args: Vec<PhysicalExprRef>,
    result: DataType,
    compute: impl Fn(&[ColumnarValue]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> PhysicalExprRef {
    let field = Field::new(name, result.clone(), true).into();
    let whole = move |args: &[ColumnarValue]| match compute(args)? {
        one if args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_))) => {
            ScalarValue::try_from_array(&one, 0).map(ColumnarValue::Scalar)
        }
        values => Ok(ColumnarValue::Array(values)),
    };
    let udf =
        Arc::new(create_udf(name, Vec::new(), result, Volatility::Immutable, Arc::new(whole)));
    Arc::new(ScalarFunctionExpr::new(name, udf, args, field, CONFIG.clone()))
}

static CONFIG: LazyLock<Arc<ConfigOptions>> = LazyLock::new(Arc::default);
