//! Numbers the different keys of rows. A key of any integers, dates, decimals and strings is packed
//! into a few words. Where its range is dense, that is a position in an array; otherwise it is hashed.

mod boundaries;
mod lanes;
mod order;
mod packing;
mod ranks;
mod slots;
mod texts;

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, resources_err};
use foldhash::fast::RandomState;
use itertools::Itertools;

pub use self::boundaries::Boundaries;
use self::lanes::Coder;
pub use self::lanes::Lane;
pub use self::order::sorted_rows;
use self::packing::{Field, Packed, Packing, Range};
pub use self::ranks::ranks;
use self::slots::Slots;

/// The number of a key that was never added.
pub const ABSENT: u32 = u32::MAX;
/// The most keys of one index, and so the most rows of one hash table or sort.
pub const MOST_KEYS: usize = 1 << 30;
/// An array may have this many places for each key, or `SMALL` in all.
const SPARSEST: usize = 32;
const SMALL: usize = 1 << 16;
/// Once this many rows have been added, clearing `LARGE` places costs less than hashing did.
const MANY_ROWS: usize = 1 << 15;
const LARGE: usize = 1 << 20;
/// The rows whose slots are fetched together.
const FETCHED: usize = 512;

enum Lookup {
    /// Each place has its key's number plus one.
    Array(Vec<u32>),
    Hashed(Slots),
}

pub struct KeyIndex {
    coders: Vec<Coder>,
    packing: Packing,
    /// The words of each key, in the order of their numbers.
    keys: Vec<u64>,
    lookup: Lookup,
    hasher: RandomState,
    /// The rows of the batches so far.
    rows: usize,
}

fn spanning((a, b): Range, (c, d): Range) -> Range {
    (a.min(c), b.max(d))
}

impl Packed {
    fn hashes(&self, hasher: &RandomState) -> Vec<u64> {
        let mut hashes = vec![0; self.outside.len()];
        for words in &self.words {
            hashes
                .iter_mut()
                .zip(words)
                .for_each(|(hash, word)| *hash = hasher.hash_one((*hash, word)));
        }
        hashes
    }

    #[inline(always)]
    fn is(&self, row: usize, keys: &[u64], number: usize) -> bool {
        let key = &keys[number * self.words.len()..];
        self.words.iter().zip(key).all(|(words, word)| words[row] == *word)
    }
}

impl KeyIndex {
    pub fn new<'t>(types: impl Iterator<Item = &'t DataType>) -> Self {
        let coders = types.map(Coder::new).collect_vec();
        Self {
            packing: Packing::new(vec![Field::default(); coders.len() * 3]),
            coders,
            keys: Vec::new(),
            lookup: Lookup::Array(vec![0]),
            hasher: RandomState::default(),
            rows: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len() / self.packing.words
    }

    pub fn bytes(&self) -> usize {
        let lookup = match &self.lookup {
            Lookup::Array(places) => size_of_val(&places[..]),
            Lookup::Hashed(slots) => slots.bytes(),
        };
        lookup + self.keys.capacity() * 8 + self.coders.iter().map(Coder::bytes).sum::<usize>()
    }

    /// The number of each row's key. A new one gets the next. NULL is a value like any other, and
    /// with no columns all rows have one key.
    pub fn add(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        if rows == 0 {
            return Ok(Vec::new());
        } else if self.len() + rows > MOST_KEYS {
            return resources_err!("one stream has more than the limit of {MOST_KEYS} keys");
        }
        let lanes = self.coders.iter_mut().zip(columns).map(|(coder, column)| coder.add(column));
        let lanes: Vec<_> = lanes.flatten_ok().try_collect()?;
        let packed = (self.len() > 0 && !self.has_grown_dense(rows))
            .then(|| self.packing.pack(&lanes, rows))
            .filter(|packed| packed.outside.iter().fold(0, |any, row| any | row) == 0);
        let packed = packed.unwrap_or_else(|| {
            self.repack(&lanes, rows);
            self.packing.pack(&lanes, rows)
        });
        self.rows += rows;
        Ok(self.insert(&packed))
    }

    fn array_size(&self, keys: usize) -> Option<usize> {
        let always = if self.rows < MANY_ROWS { SMALL } else { LARGE };
        self.packing.capacity().filter(|size| *size <= always.max(keys * SPARSEST))
    }

    /// The margin keeps a new packing, which may be a little wider, dense too.
    fn has_grown_dense(&self, rows: usize) -> bool {
        matches!(self.lookup, Lookup::Hashed(_))
            && self.array_size((self.len() + rows) / 2).is_some()
    }

    /// One lane of the keys so far.
    fn unpacked(&self, field: Field) -> Vec<i64> {
        self.keys.chunks_exact(self.packing.words).map(|key| field.read(key)).collect()
    }

    /// Makes room in the fields for these rows too.
    fn repack(&mut self, lanes: &[Option<Lane>], rows: usize) {
        let count = self.len();
        let mut fields = Vec::new();
        let mut old = Vec::new();
        for (&field, lane) in self.packing.fields.iter().zip(lanes) {
            let known = (field.range() != (0, 0)).then(|| Lane::Wide(self.unpacked(field).into()));
            let new = lane.as_ref().map_or((0, 0), Lane::range);
            let tight = spanning(new, known.as_ref().map_or(field.range(), Lane::range));
            let (low, high) = field.range();
            // Room is left on the side that grew, so that keys that keep growing are seldom moved.
            let room = |grew: bool| if grew { tight.1.abs_diff(tight.0) / 2 } else { 0 };
            fields.push(match (new.0 < low, new.1 > high) {
                _ if count == 0 => Field::around(new),
                (false, false) => Field { word: 0, shift: 0, ..field },
                (down, up) => Field::around((
                    tight.0.saturating_sub_unsigned(room(down)),
                    tight.1.saturating_add_unsigned(room(up)),
                )),
            });
            old.push(known);
        }
        self.packing = Packing::new(fields);
        self.keys.clear();
        self.lookup = match self.array_size(count + rows) {
            Some(size) => Lookup::Array(vec![0; size]),
            None => Lookup::Hashed(Slots::with_capacity(count + rows)),
        };
        self.insert(&self.packing.pack(&old, count));
    }

    fn insert(&mut self, packed: &Packed) -> Vec<u32> {
        let keys = &mut self.keys;
        match &mut self.lookup {
            Lookup::Array(places) => {
                let number = |&word: &u64| {
                    let place = &mut places[word as usize];
                    if *place == 0 {
                        keys.push(word);
                        *place = keys.len() as u32;
                    }
                    *place - 1
                };
                packed.words[0].iter().map(number).collect()
            }
            Lookup::Hashed(slots) => {
                let hashes = packed.hashes(&self.hasher);
                let number = |(row, &hash): (usize, &u64)| {
                    if row % FETCHED == 0 {
                        slots.fetch(&hashes[row..hashes.len().min(row + FETCHED)]);
                    }
                    slots.find(hash, |number| packed.is(row, keys, number)).unwrap_or_else(|slot| {
                        packed.words.iter().for_each(|words| keys.push(words[row]));
                        slots.add(hash, slot)
                    })
                };
                hashes.iter().enumerate().map(number).collect()
            }
        }
    }

    /// The number of each row's key, or [`ABSENT`]. A key with a NULL is absent unless `null_safe`.
    pub fn find(&self, columns: &[ArrayRef], rows: usize, null_safe: bool) -> Result<Vec<u32>> {
        let lanes = self.coders.iter().zip(columns).map(|(coder, it)| coder.find(it, null_safe));
        let lanes: Vec<_> = lanes.flatten_ok().try_collect()?;
        let mut numbers = self.search(&lanes, rows);
        for nulls in columns.iter().filter(|_| !null_safe).filter_map(|column| column.nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = ABSENT);
        }
        Ok(numbers)
    }

    fn search(&self, lanes: &[Option<Lane>], rows: usize) -> Vec<u32> {
        let at = |places: &[u32], word: u64| {
            places.get(word as usize).map_or(ABSENT, |place| place.wrapping_sub(1))
        };
        // One integer is the usual key of a join, and needs no packing.
        if let (Lookup::Array(places), [None, None, Some(lane)], [flags, upper, field]) =
            (&self.lookup, lanes, &self.packing.fields[..])
            && flags.low == 0
            && upper.range() == (0, 0)
        {
            let places = &places[..=field.mask() as usize];
            let low = field.low;
            return lane.map(|value| at(places, value.wrapping_sub(low) as u64));
        }
        let packed = self.packing.pack(lanes, rows);
        match &self.lookup {
            Lookup::Array(places) => {
                let rows = packed.words[0].iter().zip(&packed.outside);
                rows.map(|(word, outside)| if *outside == 0 { at(places, *word) } else { ABSENT })
                    .collect()
            }
            Lookup::Hashed(slots) => {
                let hashes = packed.hashes(&self.hasher);
                let number = |(row, (&hash, &outside)): (usize, (&u64, &u64))| {
                    if row % FETCHED == 0 {
                        slots.fetch(&hashes[row..rows.min(row + FETCHED)]);
                    }
                    let is_it = |number| packed.is(row, &self.keys, number);
                    if outside == 0 { slots.find(hash, is_it).unwrap_or(ABSENT) } else { ABSENT }
                };
                hashes.iter().zip(&packed.outside).enumerate().map(number).collect()
            }
        }
    }

    /// The keys, in the order of their numbers.
    pub fn into_columns(mut self) -> Result<Vec<ArrayRef>> {
        self.lookup = Lookup::Array(Vec::new());
        let coders = std::mem::take(&mut self.coders);
        let unless_zero =
            |field: Field| if field.range() == (0, 0) { Vec::new() } else { self.unpacked(field) };
        let column = |(coder, &[flags, upper, lower]): (Coder, &[Field; 3])| {
            coder.into_column([unless_zero(flags), unless_zero(upper), self.unpacked(lower)])
        };
        coders.into_iter().zip(self.packing.fields.as_chunks().0).map(column).collect()
    }
}
