//! Lanes side by side in machine words, each in as few bits as its range needs.

use super::lanes::Lane;

/// The least and greatest value.
pub(super) type Range = (i64, i64);

/// Where a lane is. It holds the distance from `low`.
#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    pub low: i64,
    pub bits: u32,
    pub word: usize,
    pub shift: u32,
}

impl Field {
    /// The fewest bits for a range, with the values to spare on both sides of it.
    pub fn around((low, high): Range) -> Self {
        let bits = 64 - high.abs_diff(low).leading_zeros();
        let most = Self { bits, ..Self::default() }.mask();
        let centred = i128::from(low) - i128::from((most - high.abs_diff(low)) / 2);
        let low = centred.clamp(i64::MIN.into(), i128::from(i64::MAX) - i128::from(most));
        Self { low: low as i64, bits, ..Self::default() }
    }

    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits).unwrap_or(0)
    }

    /// The values that it can hold.
    pub fn range(self) -> Range {
        (self.low, self.low.wrapping_add_unsigned(self.mask()))
    }

    pub fn read(self, words: &[u64]) -> i64 {
        self.low.wrapping_add_unsigned(words[self.word] >> self.shift & self.mask())
    }
}

pub(super) struct Packing {
    /// From the most significant, which is in the last word, to the least.
    pub fields: Vec<Field>,
    pub words: usize,
}

/// A batch of keys.
pub(super) struct Packed {
    /// Each word of every row.
    pub words: Vec<Vec<u64>>,
    /// Not zero for a row with a value that its field cannot hold.
    pub outside: Vec<u64>,
}

impl Packing {
    pub fn new(mut fields: Vec<Field>) -> Self {
        let mut word = 0;
        let mut shift = 0;
        for field in fields.iter_mut().rev().filter(|field| field.bits > 0) {
            if shift + field.bits > 64 {
                word += 1;
                shift = 0;
            }
            field.word = word;
            field.shift = shift;
            shift += field.bits;
        }
        Self { fields, words: word + 1 }
    }

    /// The number of different keys that it can hold, if that is not vast.
    pub fn capacity(&self) -> Option<usize> {
        let bits: u32 = self.fields.iter().map(|field| field.bits).sum();
        (bits < 32).then(|| 1 << bits)
    }

    pub fn pack(&self, lanes: &[Option<Lane>], rows: usize) -> Packed {
        let mut words = vec![vec![0; rows]; self.words];
        let mut outside = vec![0; rows];
        for (field, lane) in self.fields.iter().zip(lanes) {
            let Field { low, shift, .. } = *field;
            let beyond = !field.mask();
            let rows = words[field.word].iter_mut().zip(&mut outside);
            let put = |value: i64, (word, outside): (&mut u64, &mut u64)| {
                let distance = value.wrapping_sub(low) as u64;
                *word |= distance << shift;
                *outside |= distance & beyond;
            };
            match lane {
                Some(lane) => lane.zip(rows, put),
                None if low != 0 => rows.for_each(|row| put(0, row)),
                None => {}
            }
        }
        Packed { words, outside }
    }
}
