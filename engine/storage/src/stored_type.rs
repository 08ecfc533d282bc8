//! The types that columns have in a table, and in its files.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef, IntervalUnit};

/// The type of a column that is made for values of a query.
pub fn column_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => column_type(values),
        text if text.is_string() => DataType::Utf8View,
        other => other.clone(),
    }
}

/// Parquet has no interval with nanoseconds, so such a value is kept as its 16 bytes.
pub(crate) fn file_type(data_type: &DataType) -> DataType {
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
