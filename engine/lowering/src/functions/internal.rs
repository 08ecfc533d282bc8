//! The functions that only rules call.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use weir_kernels::scalars::one_zero;

pub fn all() -> [ScalarUDF; 3] {
    let any_two = || Signature::any(2, Volatility::Immutable);
    let any_one = Signature::any(1, Volatility::Immutable);
    [OnlyRow(any_two()).into(), HashBucket(any_two()).into(), OneZero(any_one).into()]
}

/// `only_row(value, rows)`: the value of a scalar subquery that gave this many rows.
#[derive(Debug, PartialEq, Eq, Hash)]
struct OnlyRow(Signature);

impl ScalarUDFImpl for OnlyRow {
    fn name(&self) -> &str {
        "only_row"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rows = call.args[1].to_array(call.number_rows)?;
        if !rows.is_empty() && rows.as_primitive::<Int64Type>().iter().any(|rows| rows > Some(1)) {
            return exec_err!("a scalar subquery gave more than one row");
        }
        Ok(call.args.swap_remove(0))
    }
}

/// `hash_bucket(value, buckets)`: a number below `buckets` that is the same for equal values.
#[derive(Debug, PartialEq, Eq, Hash)]
struct HashBucket(Signature);

impl ScalarUDFImpl for HashBucket {
    fn name(&self) -> &str {
        "hash_bucket"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let buckets = call.args[1].to_array(call.number_rows)?;
        let mut hashes = vec![0; call.number_rows];
        create_hashes(
            [&call.args[0].to_array(call.number_rows)?],
            &RandomState::with_seed(1),
            &mut hashes,
        )?;
        let each = hashes.iter().zip(buckets.as_primitive::<Int64Type>().values());
        Ok(ColumnarValue::Array(Arc::new(Int64Array::from_iter_values(
            each.map(|(hash, count)| (hash % *count.max(&1) as u64) as i64),
        ))))
    }
}

/// `one_zero(value)`: a list, struct or dictionary with 0 in place of each -0.
#[derive(Debug, PartialEq, Eq, Hash)]
struct OneZero(Signature);

impl ScalarUDFImpl for OneZero {
    fn name(&self) -> &str {
        "one_zero"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(one_zero(call.args[0].to_array(call.number_rows)?).into())
    }
}
