//! Sorts rows as integers: their keys and then their position, in one or two words. Wider keys are
//! compared as bytes.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;

use super::lanes::{Coder, Lane};
use super::packing::{Field, Packing};

/// The positions of the rows in order.
pub(crate) fn sorted_rows(keys: &[(ArrayRef, SortOptions)]) -> Result<Vec<u32>> {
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
fn integer(key: &ArrayRef) -> Result<ArrayRef> {
    if !key.data_type().is_floating() {
        return Ok(key.clone());
    }
    let ordered = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
    let doubles = cast(key, &DataType::Float64)?;
    let doubles = doubles.as_primitive::<Float64Type>();
    Ok(Arc::new(doubles.unary::<_, Int64Type>(|value| ordered(value.to_bits() as i64))))
}

/// None if the keys need more bits.
fn as_integers(keys: &[(ArrayRef, SortOptions)]) -> Result<Option<Vec<u32>>> {
    let rows = keys[0].0.len();
    let (mut lanes, mut reversed) = (Vec::new(), Vec::new());
    for (column, options) in keys {
        let [flags, None, values] = Coder::ordered(&integer(column)?)? else { return Ok(None) };
        lanes.extend([flags, values]);
        reversed.extend([options.nulls_first, options.descending]);
    }
    lanes.push(Some(Lane::Narrow((0..rows as i32).collect())));
    let field = |lane: &Option<Lane>| Field::around(lane.as_ref().map_or((0, 0), Lane::range));
    let packing = Packing::new(lanes.iter().map(field).collect());
    if packing.words > 2 {
        return Ok(None);
    }
    let mut flipped = [0; 2];
    for (field, _) in packing.fields.iter().zip(reversed).filter(|(_, reversed)| *reversed) {
        flipped[field.word] |= field.mask() << field.shift;
    }
    let (words, position) = (packing.pack(&lanes, rows).words, packing.fields[lanes.len() - 1]);
    drop(lanes);
    Ok(Some(match &words[..] {
        [low, high] => {
            let both = |(low, high): (&u64, &u64)| {
                u128::from(high ^ flipped[1]) << 64 | u128::from(low ^ flipped[0])
            };
            let mut keys: Vec<_> = low.iter().zip(high).map(both).collect();
            keys.sort_unstable();
            keys.iter().map(|key| position.read(&[*key as u64]) as u32).collect()
        }
        _ => {
            let mut keys: Vec<_> = words[0].iter().map(|word| word ^ flipped[0]).collect();
            keys.sort_unstable();
            keys.iter().map(|key| position.read(&[*key]) as u32).collect()
        }
    }))
}
