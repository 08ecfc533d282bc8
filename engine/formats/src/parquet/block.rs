//! One column of one row group, decoded so far that any of its rows is one step away.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, UInt32Array,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{DataType, Date32Type, Decimal128Type, Int32Type, Int64Type};
use datafusion::common::Result;
use weir_kernels::keys::Lane;

use super::column::Decoded;
use super::rle::pack;

/// Of `count` rows from `start`, those at some ascending offsets, or all.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'w> {
    pub start: usize,
    pub count: usize,
    pub offsets: Option<&'w [u32]>,
}

pub(super) enum Numbers {
    Bytes(Vec<u8>),
    Halves(Vec<u16>),
    Words(Vec<u32>),
}

pub(super) enum Block {
    /// A dictionary, and positions in it.
    Coded(ArrayRef, Numbers, Option<NullBuffer>),
    /// The least value, and the distances from it.
    Near(DataType, i64, Numbers, Option<NullBuffer>),
    Plain(ArrayRef),
}

impl Numbers {
    fn new(numbers: &[u32], most: u64) -> Self {
        match most {
            ..=0xff => Self::Bytes(numbers.iter().map(|number| *number as u8).collect()),
            0x100..=0xffff => Self::Halves(numbers.iter().map(|number| *number as u16).collect()),
            _ => Self::Words(numbers.to_vec()),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Bytes(numbers) => numbers.len(),
            Self::Halves(numbers) => numbers.len() * 2,
            Self::Words(numbers) => numbers.len() * 4,
        }
    }

    fn read<T: ArrowPrimitiveType>(
        &self,
        wanted: Wanted,
        nulls: &Option<NullBuffer>,
        convert: impl Fn(u32) -> T::Native,
    ) -> PrimitiveArray<T> {
        fn gather<N: Copy + Into<u32>, V>(
            all: &[N],
            it: Wanted,
            convert: impl Fn(u32) -> V,
        ) -> Vec<V> {
            let all = &all[it.start..it.start + it.count];
            match it.offsets {
                Some(offsets) => {
                    offsets.iter().map(|at| convert(all[*at as usize].into())).collect()
                }
                None => all.iter().map(|&number| convert(number.into())).collect(),
            }
        }
        let values = match self {
            Self::Bytes(numbers) => gather(numbers, wanted, convert),
            Self::Halves(numbers) => gather(numbers, wanted, convert),
            Self::Words(numbers) => gather(numbers, wanted, convert),
        };
        let nulls = nulls.as_ref().map(|nulls| match wanted.offsets {
            Some(offsets) => {
                let bits = nulls.validity();
                let first = nulls.offset() + wanted.start;
                let is_set = |bit: usize| bits[bit / 8] >> (bit % 8) & 1 == 1;
                pack(offsets, |at| is_set(first + at as usize)).into()
            }
            None => nulls.slice(wanted.start, wanted.count),
        });
        PrimitiveArray::new(values.into(), nulls.filter(|nulls| nulls.null_count() > 0))
    }
}

fn integers(values: &ArrayRef) -> Option<Lane> {
    let Some(decimals) = values.as_primitive_opt::<Decimal128Type>() else {
        return Lane::of(values);
    };
    let fits = decimals.values().iter().all(|value| i64::try_from(*value).is_ok());
    fits.then(|| Lane::Wide(decimals.values().iter().map(|value| *value as i64).collect()))
}

impl Block {
    pub fn new(column: Decoded) -> Self {
        match column {
            Decoded::Coded(dictionary, codes) => {
                let numbers = Numbers::new(codes.values(), dictionary.len() as u64 - 1);
                // Its strings would keep all the column's pages alive.
                let own = dictionary.as_string_view_opt().map(|words| Arc::new(words.gc()) as _);
                Self::Coded(own.unwrap_or(dictionary), numbers, codes.nulls().cloned())
            }
            Decoded::Plain(values) => match integers(&values).map(|lane| (lane.range(), lane)) {
                Some(((low, high), lane)) if high.abs_diff(low) <= u32::MAX.into() => {
                    let distances = lane.map(|value| (value - low) as u32);
                    let numbers = Numbers::new(&distances, high.abs_diff(low));
                    Self::Near(values.data_type().clone(), low, numbers, values.nulls().cloned())
                }
                _ => Self::Plain(values),
            },
        }
    }

    pub fn bytes(&self) -> usize {
        let flags = |nulls: &Option<NullBuffer>| nulls.as_ref().map_or(0, |it| it.len() / 8);
        match self {
            Self::Coded(dictionary, numbers, nulls) => {
                dictionary.get_array_memory_size() + numbers.bytes() + flags(nulls)
            }
            Self::Near(.., numbers, nulls) => numbers.bytes() + flags(nulls),
            Self::Plain(values) => values.get_array_memory_size(),
        }
    }

    pub fn read(&self, wanted: Wanted) -> Result<Decoded> {
        Ok(match self {
            Self::Coded(dictionary, numbers, nulls) => {
                Decoded::Coded(dictionary.clone(), numbers.read(wanted, nulls, |code| code))
            }
            &Self::Near(ref data_type, low, ref numbers, ref nulls) => {
                let wide = move |distance: u32| low + i64::from(distance);
                let narrow = move |distance: u32| (low as i32).wrapping_add(distance as i32);
                Decoded::Plain(match data_type {
                    DataType::Int32 => Arc::new(numbers.read::<Int32Type>(wanted, nulls, narrow)),
                    DataType::Date32 => Arc::new(numbers.read::<Date32Type>(wanted, nulls, narrow)),
                    DataType::Int64 => Arc::new(numbers.read::<Int64Type>(wanted, nulls, wide)),
                    _ => Arc::new(
                        numbers
                            .read::<Decimal128Type>(wanted, nulls, |it| wide(it).into())
                            .with_data_type(data_type.clone()),
                    ),
                })
            }
            Self::Plain(values) => {
                let values = values.slice(wanted.start, wanted.count);
                Decoded::Plain(match wanted.offsets {
                    Some(offsets) => take(&values, &UInt32Array::from(offsets.to_vec()), None)?,
                    None => values,
                })
            }
        })
    }
}
