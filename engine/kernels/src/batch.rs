//! Small helpers for Arrow's batches and arrays.

use datafusion::arrow::array::{
    Array, ArrayData, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, make_array,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use datafusion::common::Result;
use futures::stream::BoxStream;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A batch that keeps its row count even with no columns.
pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options =
        RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// The rows where a test is true, and so neither false nor NULL.
pub fn true_rows(truths: &BooleanArray) -> BooleanBuffer {
    truths.nulls().map_or_else(|| truths.values().clone(), |nulls| truths.values() & nulls.inner())
}

/// The same bytes as another type: a column's own as its file's, or back.
pub fn reinterpreted(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
    fn retyped(data: &ArrayData, to: &DataType) -> Result<ArrayData> {
        let parts = match to {
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::FixedSizeList(item, _)
            | DataType::Map(item, _) => std::slice::from_ref(item),
            DataType::Struct(fields) => fields,
            _ => &[],
        };
        let children = data
            .child_data()
            .iter()
            .zip(parts)
            .map(|(child, field)| retyped(child, field.data_type()));
        let builder = data.clone().into_builder().data_type(to.clone()).align_buffers(true);
        Ok(builder.child_data(children.collect::<Result<_>>()?).build()?)
    }
    if array.data_type() == to { Ok(array) } else { retyped(&array.to_data(), to).map(make_array) }
}

/// The type, unless it is a narrower decimal. DataFusion takes one of those for an integer where it
/// meets one, and lets its totals wrap around.
pub fn in_128_bits(data_type: &DataType) -> DataType {
    match *data_type {
        DataType::Decimal32(digits, scale) | DataType::Decimal64(digits, scale) => {
            DataType::Decimal128(digits, scale)
        }
        _ => data_type.clone(),
    }
}

pub fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}
