//! The functions that Weir adds to DataFusion's.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use datafusion_functions_json::udfs as json;
use foldhash::HashMap;
use weir_kernels::scalars::one_zero;

/// Those that only rules call, the kernels and the JSON functions, by their names.
pub fn all() -> &'static HashMap<String, Arc<ScalarUDF>> {
    static ALL: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
        let any = |count| Signature::any(count, Volatility::Immutable);
        let for_rules: [ScalarUDF; 3] =
            [OnlyRow(any(2)).into(), HashBucket(any(2)).into(), OneZero(any(1)).into()];
        let kernels = weir_kernels::functions::all().values().cloned();
        let all = for_rules.map(Arc::new).into_iter().chain(kernels).chain(json_functions());
        all.map(|udf| (udf.name().to_owned(), udf)).collect()
    });
    &ALL
}

/// Each takes JSON text, and then the keys and indexes of a path.
pub fn json_functions() -> [Arc<ScalarUDF>; 10] {
    [
        json::json_get_json_udf(),
        json::json_as_text_udf(),
        json::json_get_str_udf(),
        json::json_get_int_udf(),
        json::json_get_float_udf(),
        json::json_get_bool_udf(),
        json::json_get_array_udf(),
        json::json_contains_udf(),
        json::json_length_udf(),
        json::json_object_keys_udf(),
    ]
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
