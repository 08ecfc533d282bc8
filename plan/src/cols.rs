//! Column ids, and sets of them.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::Cx;

/// A column. Its id is unique in the query, and never a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Col(pub(crate) u32);

impl Col {
    /// The id, counted from zero in order of creation.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A set of columns: a bit set without the empty words at either end.
#[derive(Clone, Copy, Default, Eq)]
pub struct Cols<'a> {
    first: usize,
    words: &'a [u64],
}

/// Word by word: the C library is slow to compare empty slices, and most sets have one word or none.
impl PartialEq for Cols<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.first == other.first && self.words.iter().eq(other.words)
    }
}

impl Hash for Cols<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.first);
        self.words.iter().for_each(|word| state.write_u64(*word));
    }
}

impl<'a> Cols<'a> {
    /// The set of these columns.
    pub fn of(cx: &Cx<'a>, cols: &[Col]) -> Self {
        let (Some(low), Some(high)) = (cols.iter().min(), cols.iter().max()) else {
            return Self::default();
        };
        let first = low.index() / 64;
        let words = cx.arena.bump().alloc_slice_fill_copy(high.index() / 64 + 1 - first, 0);
        cols.iter().for_each(|col| words[col.index() / 64 - first] |= 1 << (col.0 % 64));
        Self { first, words }
    }

    /// The union of many sets, in time linear in their size.
    pub fn union_of(cx: &Cx<'a>, sets: impl Iterator<Item = Self> + Clone) -> Self {
        let sets = sets.filter(|set| !set.is_empty());
        let Some(first) = sets.clone().map(|set| set.first).min() else { return Self::default() };
        let end = sets.clone().map(Self::end).max().unwrap_or(first);
        let words = cx.arena.bump().alloc_slice_fill_copy(end - first, 0);
        for set in sets {
            words[set.first - first..]
                .iter_mut()
                .zip(set.words)
                .for_each(|(word, more)| *word |= more);
        }
        Self { first, words }
    }

    fn end(self) -> usize {
        self.first + self.words.len()
    }

    fn word(self, at: usize) -> u64 {
        self.words.get(at.wrapping_sub(self.first)).copied().unwrap_or(0)
    }

    fn masked(self, cx: &Cx<'a>, mask: impl Fn(usize) -> u64) -> Self {
        let word = |at: usize| self.word(at) & mask(at);
        let Some(first) = (self.first..self.end()).find(|&at| word(at) != 0) else {
            return Self::default();
        };
        let last = (first..self.end()).rfind(|&at| word(at) != 0).unwrap_or(first);
        Self {
            first,
            words: cx.arena.bump().alloc_slice_fill_with(last + 1 - first, |i| word(first + i)),
        }
    }

    /// The columns in either.
    pub fn union(self, cx: &Cx<'a>, other: Self) -> Self {
        match (other.subset(self), self.is_empty()) {
            (true, _) => self,
            (_, true) => other,
            // Most queries have fewer than 64 columns.
            _ if let ([a], [b]) = (self.words, other.words)
                && self.first == other.first =>
            {
                Self { words: cx.store([a | b]), ..self }
            }
            _ => Self::union_of(cx, [self, other].into_iter()),
        }
    }

    /// The columns in both.
    pub fn intersect(self, cx: &Cx<'a>, other: Self) -> Self {
        if self.subset(other) { self } else { self.masked(cx, |at| other.word(at)) }
    }

    /// The columns not in `other`.
    pub fn minus(self, cx: &Cx<'a>, other: Self) -> Self {
        if self.disjoint(other) { self } else { self.masked(cx, |at| !other.word(at)) }
    }

    /// These, and both columns of each pair that has one of these.
    pub fn with_partners(self, cx: &Cx<'a>, pairs: &[(Col, Col)]) -> Self {
        let touching = pairs.iter().filter(|(a, b)| self.contains(*a) || self.contains(*b));
        self.union(cx, Self::of(cx, cx.collect(touching.flat_map(|&(a, b)| [a, b]))))
    }

    /// Whether `other` has all of these.
    pub fn subset(self, other: Self) -> bool {
        (self.first..).zip(self.words).all(|(at, word)| word & !other.word(at) == 0)
    }

    /// Whether `other` has none of these.
    pub fn disjoint(self, other: Self) -> bool {
        (self.first.max(other.first)..self.end().min(other.end()))
            .all(|at| self.word(at) & other.word(at) == 0)
    }

    /// Whether the column is in the set.
    pub fn contains(self, col: Col) -> bool {
        self.word(col.index() / 64) >> (col.0 % 64) & 1 == 1
    }

    /// Whether the set has no column.
    pub fn is_empty(self) -> bool {
        self.words.is_empty()
    }

    /// The number of columns.
    pub fn len(self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The columns in id order.
    pub fn iter(self) -> impl Iterator<Item = Col> + Clone + 'a {
        self.words.iter().enumerate().flat_map(move |(i, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|rest| *rest != 0)
                .map(move |rest| Col((self.first + i) as u32 * 64 + rest.trailing_zeros()))
        })
    }
}

impl fmt::Debug for Cols<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Col::index)).finish()
    }
}
