//! The command with a function and a table too.

use std::sync::Arc;

use weir::datafusion::arrow::array::{AsArray, Float64Array, RecordBatch};
use weir::datafusion::arrow::datatypes::{DataType, Float64Type};
use weir::datafusion::datasource::MemTable;
use weir::datafusion::error::Result;
use weir::datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};

weir::rules!("rules");

fn fahrenheit(args: &[ColumnarValue]) -> Result<ColumnarValue> {
    let celsius = &ColumnarValue::values_to_arrays(args)?[0];
    let converted: Float64Array = celsius.as_primitive::<Float64Type>().unary(|it| it * 1.8 + 32.0);
    Ok(ColumnarValue::Array(Arc::new(converted)))
}

fn main() -> Result<()> {
    let function = create_udf(
        "fahrenheit",
        vec![DataType::Float64],
        DataType::Float64,
        Volatility::Immutable,
        Arc::new(fahrenheit),
    );
    let rows = RecordBatch::try_from_iter([(
        "celsius",
        Arc::new(Float64Array::from(vec![0.0, 100.0])) as _,
    )])?;
    let table = Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?);

    weir::Program::default().rules(&RULES).function(function).table("readings", table).main()
}
