//! The types that columns have in a table, and in its files.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, ArrayRef, make_array};
use datafusion::arrow::datatypes::{DataType, FieldRef, IntervalUnit};
use datafusion::common::Result;

/// The type of a column that is made for values of a query.
pub(crate) fn column_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => column_type(values),
        text if text.is_string() => DataType::Utf8View,
        other => other.clone(),
    }
}

/// Parquet has no interval with nanoseconds, so such a value is kept as its 16 bytes.
pub(super) fn file_type(data_type: &DataType) -> DataType {
    let field = |field: &FieldRef| {
        Arc::new(field.as_ref().clone().with_data_type(file_type(field.data_type())))
    };
    match data_type {
        DataType::Interval(IntervalUnit::MonthDayNano) => DataType::FixedSizeBinary(16),
        DataType::List(item) => DataType::List(field(item)),
        DataType::LargeList(item) => DataType::LargeList(field(item)),
        DataType::FixedSizeList(item, length) => DataType::FixedSizeList(field(item), *length),
        DataType::Map(entries, sorted) => DataType::Map(field(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

/// The same bytes as another type: a column's own as its file's, or back.
pub(crate) fn reinterpreted(array: ArrayRef, to: &DataType) -> Result<ArrayRef> {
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
