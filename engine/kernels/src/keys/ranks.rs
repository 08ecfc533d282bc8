//! Values as numbers that sort as they do, but may tie where they differ.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, UInt64Type};
use datafusion::common::Result;

use super::lanes::Lane;
use super::order::ordered_bits;

fn unsigned(value: i64) -> u64 {
    (value ^ i64::MIN) as u64
}

fn first_bytes(text: &[u8]) -> u64 {
    let mut bytes = [0; 8];
    let length = text.len().min(8);
    bytes[..length].copy_from_slice(&text[..length]);
    u64::from_be_bytes(bytes)
}

/// A row of a lower rank comes strictly before one of a higher. The column is of numbers, times or text.
pub fn ranks(column: &ArrayRef, order: SortOptions) -> Result<Vec<u64>> {
    let mut ranks: Vec<u64> = match column.data_type() {
        _ if let Some(lane) = Lane::of(column) => lane.map(unsigned),
        DataType::UInt64 => column.as_primitive::<UInt64Type>().values().to_vec(),
        DataType::Decimal128(..) => {
            let rank = |value: &i128| (*value).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
            column
                .as_primitive::<Decimal128Type>()
                .values()
                .iter()
                .map(rank)
                .map(unsigned)
                .collect()
        }
        it if it.is_floating() => {
            let doubles = cast(column, &DataType::Float64)?;
            // Adding zero makes -0 the same as 0.
            let rank = |value: &f64| unsigned(ordered_bits(value + 0.0));
            doubles.as_primitive::<Float64Type>().values().iter().map(rank).collect()
        }
        it if it.is_string() => {
            let texts = cast(column, &DataType::Utf8View)?;
            let rank = |text: Option<&str>| first_bytes(text.unwrap_or_default().as_bytes());
            texts.as_string_view().iter().map(rank).collect()
        }
        _ => return ranks(&cast(column, &DataType::Int64)?, order),
    };
    if order.descending {
        ranks.iter_mut().for_each(|rank| *rank = !*rank);
    }
    if let Some(nulls) = column.nulls() {
        let rank = if order.nulls_first { 0 } else { u64::MAX };
        (!nulls.inner()).set_indices().for_each(|row| ranks[row] = rank);
    }
    Ok(ranks)
}
