//! Sorts rows as integers: their keys and then their position, in up to four words. Wider keys are
//! compared as bytes.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use itertools::Itertools;

use super::lanes::{Coder, Lane};
use super::packing::{Field, Packing};

/// The positions of the rows in order.
pub fn sorted_rows(keys: &[(ArrayRef, SortOptions)]) -> Result<Vec<u32>> {
    if let Some(positions) = as_integers(keys)? {
        return Ok(positions);
    }
    let field = |(key, options): &(ArrayRef, _)| {
        SortField::new_with_options(key.data_type().clone(), *options)
    };
    let columns: Vec<_> = keys.iter().map(|(key, _)| key.clone()).collect();
    let rows = RowConverter::new(keys.iter().map(field).collect())?.convert_columns(&columns)?;
    let mut numbered: Vec<_> = rows.iter().zip(0..).collect();
    numbered.sort_unstable();
    Ok(numbered.into_iter().map(|(_, position)| position).collect())
}

/// A double as an integer that sorts as it does.
pub(super) fn ordered_bits(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ (bits >> 63 & i64::MAX)
}

fn has_lanes(data_type: &DataType) -> bool {
    use DataType::*;
    let number = data_type.is_integer() || data_type.is_floating();
    number
        || data_type.is_string()
        || matches!(data_type, Boolean | Decimal128(..) | Date32 | Timestamp(..))
}

fn integer(key: &ArrayRef) -> Result<ArrayRef> {
    if !key.data_type().is_floating() {
        return Ok(key.clone());
    }
    let doubles = cast(key, &DataType::Float64)?;
    let doubles = doubles.as_primitive::<Float64Type>();
    Ok(Arc::new(doubles.unary::<_, Int64Type>(ordered_bits)))
}

/// None if the keys need more bits.
fn as_integers(keys: &[(ArrayRef, SortOptions)]) -> Result<Option<Vec<u32>>> {
    let rows = keys[0].0.len();
    let mut lanes = Vec::new();
    let mut reversed = Vec::new();
    for (column, options) in keys {
        if !has_lanes(column.data_type()) {
            return Ok(None);
        }
        let [flags, None, values] = Coder::ordered(&integer(column)?)? else { return Ok(None) };
        lanes.extend([flags, values]);
        reversed.extend([options.nulls_first, options.descending]);
    }
    lanes.push(Some(Lane::Narrow((0..rows as i32).collect())));
    let field = |lane: &Option<Lane>| Field::around(lane.as_ref().map_or((0, 0), Lane::range));
    let packing = Packing::new(lanes.iter().map(field).collect());
    if packing.words > 4 {
        return Ok(None);
    }
    let mut flipped = [0; 4];
    for (field, _) in packing.fields.iter().zip(reversed).filter(|(_, reversed)| *reversed) {
        flipped[field.word] |= field.mask() << field.shift;
    }
    let words = packing.pack(&lanes, rows).words;
    let position = packing.fields[lanes.len() - 1];
    drop(lanes);
    let word = |at: usize, row: usize| words.get(at).map_or(0, |words| words[row] ^ flipped[at]);
    let pair = |at, row| u128::from(word(at + 1, row)) << 64 | u128::from(word(at, row));
    let position = |lowest: u64| position.read(&[lowest]) as u32;
    Ok(Some(match words.len() {
        1 => in_order(rows, |row| word(0, row)).map(position).collect(),
        2 => in_order(rows, |row| pair(0, row)).map(|key| position(key as u64)).collect(),
        _ => {
            let keys = in_order(rows, |row| (pair(2, row), pair(0, row)));
            keys.map(|key| position(key.1 as u64)).collect()
        }
    }))
}

fn in_order<K: Ord>(rows: usize, key: impl Fn(usize) -> K) -> impl Iterator<Item = K> {
    (0..rows).map(key).sorted_unstable()
}
