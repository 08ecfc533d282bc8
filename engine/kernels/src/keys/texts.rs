//! Numbers for the strings of one column. NULL is 0, and the others count from 1 as they are met.

use std::hash::BuildHasher;

use datafusion::arrow::array::{Array, StringViewArray, StringViewBuilder};
use foldhash::fast::RandomState;
use itertools::Itertools;

use super::FETCHED;
use super::slots::Slots;

/// A view holds a string of up to this many bytes itself.
const INLINE: u32 = 12;
/// The number of a string that was never met.
const UNKNOWN: i32 = -1;

pub(super) struct Texts {
    slots: Slots,
    hasher: RandomState,
    /// The view that each string came with, for its length and first bytes.
    views: Vec<u128>,
    strings: StringViewBuilder,
    long_bytes: usize,
}

/// The hashes of some rows of a batch.
#[derive(Default)]
struct Fetched {
    from: usize,
    hashes: Vec<u64>,
}

/// `number` for each row that has a string, unless the row before has the same view.
#[inline]
fn each(column: &StringViewArray, mut number: impl FnMut(usize, u128) -> i32) -> Vec<i32> {
    let mut last = None;
    let one = |(row, &view): (usize, &u128)| match last {
        _ if column.is_null(row) => 0,
        Some((known, number)) if known == view => number,
        _ => last.insert((view, number(row, view))).1,
    };
    column.views().iter().enumerate().map(one).collect()
}

impl Texts {
    pub fn new() -> Self {
        let (hasher, views, strings) = Default::default();
        Self { slots: Slots::with_capacity(0), hasher, views, strings, long_bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.slots.bytes() + self.views.capacity() * 2 * size_of::<u128>() + self.long_bytes
    }

    #[inline(always)]
    fn hash(&self, column: &StringViewArray, row: usize, view: u128) -> u64 {
        if view as u32 <= INLINE {
            self.hasher.hash_one(view)
        } else {
            self.hasher.hash_one(column.value(row))
        }
    }

    /// Hashes the next few rows, and loads what their searches will read, one step at a time for all,
    /// so that their waits overlap.
    fn fetch(&self, column: &StringViewArray, from: usize) -> Fetched {
        let views = &column.views()[from..column.len().min(from + FETCHED)];
        let hashes =
            views.iter().zip(from..).map(|(view, row)| self.hash(column, row, *view)).collect_vec();
        self.slots.fetch(&hashes);
        let mut short = Vec::new();
        let mut long = Vec::new();
        for (hash, view) in hashes.iter().zip(views) {
            let likely = self.slots.find(*hash, |_| true).ok().map(|at| at as usize);
            if *view as u32 <= INLINE { &mut short } else { &mut long }.extend(likely);
        }
        let texts = long.into_iter().map(|at| self.strings.get_value(at)).collect_vec();
        let ends = texts.iter().flat_map(|text| [text.first(), text.last()]).flatten();
        let seen = ends.copied().chain(short.iter().map(|at| self.views[*at] as u8));
        std::hint::black_box(seen.fold(0, |all, byte| all | byte));
        Fetched { from, hashes }
    }

    #[inline(always)]
    fn search(
        &self,
        column: &StringViewArray,
        (row, view): (usize, u128),
        fetched: &mut Fetched,
    ) -> (u64, Result<u32, usize>) {
        let hash = match fetched.hashes.get(row - fetched.from) {
            Some(hash) => *hash,
            None if self.slots.is_cached() => self.hash(column, row, view),
            None => {
                *fetched = self.fetch(column, row);
                fetched.hashes[0]
            }
        };
        if view as u32 <= INLINE {
            return (hash, self.slots.find(hash, |at| self.views[at] == view));
        }
        let text = column.value(row).as_bytes();
        (hash, self.slots.find(hash, |at| self.strings.get_value(at) == text))
    }

    pub fn add(&mut self, column: &StringViewArray) -> Vec<i32> {
        let mut fetched = Fetched::default();
        each(column, |row, view| {
            let (hash, found) = self.search(column, (row, view), &mut fetched);
            1 + found.unwrap_or_else(|slot| {
                self.views.push(view);
                self.strings.append_value(column.value(row));
                self.long_bytes += if view as u32 > INLINE { view as u32 as usize } else { 0 };
                self.slots.add(hash, slot)
            }) as i32
        })
    }

    pub fn find(&self, column: &StringViewArray) -> Vec<i32> {
        let mut fetched = Fetched::default();
        each(column, |row, view| {
            self.search(column, (row, view), &mut fetched).1.map_or(UNKNOWN, |at| at as i32 + 1)
        })
    }

    /// For each number, the place of its string among all in order. It sorts integers, each a few bytes of
    /// one string, and looks further only into those that tie.
    pub fn ranks(&self) -> Vec<i32> {
        const STEP: usize = 11;
        // Its bytes from `depth`, how many are left, and its position.
        let key = |at: u32, depth: usize| {
            let text = &self.strings.get_value(at as usize)[depth..];
            let mut key = [0; 16];
            let length = text.len().min(STEP);
            key[..length].copy_from_slice(&text[..length]);
            key[STEP] = length as u8;
            u128::from_be_bytes(key) | u128::from(at)
        };
        let mut keys = (0..self.views.len() as u128).collect_vec();
        let mut ties = vec![(&mut keys[..], 0)];
        while let Some((keys, depth)) = ties.pop() {
            keys.iter_mut().for_each(|old| *old = key(*old as u32, depth));
            keys.sort_unstable();
            let runs = keys.chunk_by_mut(|a, b| a >> 32 == b >> 32);
            ties.extend(runs.filter(|run| run.len() > 1).map(|run| (run, depth + STEP)));
        }
        let mut ranks = vec![0; keys.len() + 1];
        (0..).zip(keys).for_each(|(rank, key)| ranks[key as u32 as usize + 1] = rank);
        ranks
    }

    /// The strings, from number 1 on.
    pub fn into_strings(mut self) -> StringViewArray {
        self.strings.finish()
    }
}
