//! Sorts rows as integers: their keys and then their position, in one or two words.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;

use super::lanes::{Coder, Lane};
use super::packing::{Field, Packing};

/// The positions of the rows in order. None if the keys need more bits.
pub(crate) fn sorted_rows(keys: &[(ArrayRef, SortOptions)]) -> Result<Option<Vec<u32>>> {
    let rows = keys[0].0.len();
    let (mut lanes, mut reversed) = (Vec::new(), Vec::new());
    for (column, options) in keys {
        let [flags, None, values] = Coder::ordered(column)? else { return Ok(None) };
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
