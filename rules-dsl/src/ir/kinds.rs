//! Sets of operators.

use std::ops::{BitAnd, BitOr};

const WORDS: usize = 8;

/// A set of operators, one bit for each position in [`Program::operators`](super::Program::operators).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds([u64; WORDS]);

impl Kinds {
    /// No operator.
    pub const NONE: Self = Self([0; WORDS]);
    /// Any operator, even one that another crate declares.
    pub const ALL: Self = Self([u64::MAX; WORDS]);
    /// The most operators that a program may have. One bit is left to tell them all from `ALL`.
    pub const MOST: usize = WORDS * 64 - 1;

    pub fn one(index: usize) -> Self {
        let mut kinds = Self::NONE;
        kinds.0[index / 64] = 1 << (index % 64);
        kinds
    }

    pub fn has(self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 == 1
    }

    pub fn meets(self, other: Self) -> bool {
        self & other != Self::NONE
    }

    pub fn is_within(self, other: Self) -> bool {
        self & other == self
    }

    /// The set in one word, in which operators 64 apart share a bit.
    pub fn folded(self) -> u64 {
        self.0.into_iter().fold(0, BitOr::bitor)
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] & other.0[at]))
    }
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl FromIterator<Kinds> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kinds>>(sets: I) -> Self {
        sets.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}
