//! A hash table of the numbers 0, 1, 2 and so on, whose keys are held elsewhere.
//!
//! A slot has the upper half of a hash beside its number. So the table grows without its keys, and
//! a batch can fetch all its slots from memory at once, which `hashbrown` offers no way to do.

const UPPER: u64 = !0 << 32;
/// Fewer slots than this stay in the processor's cache.
const CACHED: usize = 1 << 15;

pub(super) struct Slots {
    /// Zero where empty. The lower half is the number plus one.
    slots: Vec<u64>,
    shift: u32,
    len: usize,
}

impl Slots {
    pub fn with_capacity(keys: usize) -> Self {
        let size = (keys * 2).next_power_of_two().max(64);
        Self { slots: vec![0; size], shift: 64 - size.ilog2(), len: 0 }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    pub fn is_cached(&self) -> bool {
        self.slots.len() <= CACHED
    }

    /// Loads that wait for nothing overlap, unlike those of a search.
    pub fn fetch(&self, hashes: &[u64]) {
        if !self.is_cached() {
            let slots = hashes.iter().map(|hash| self.slots[(hash >> self.shift) as usize]);
            std::hint::black_box(slots.fold(0, |all, slot| all | slot));
        }
    }

    /// The number for which `is_it` holds, or else the empty slot where it would be.
    #[inline(always)]
    pub fn find(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Result<u32, usize> {
        let mut at = (hash >> self.shift) as usize;
        loop {
            match self.slots[at] {
                0 => return Err(at),
                slot if (slot ^ hash) & UPPER == 0 && is_it(slot as u32 as usize - 1) => {
                    return Ok(slot as u32 - 1);
                }
                _ => at = (at + 1) & (self.slots.len() - 1),
            }
        }
    }

    /// Puts the next number in the empty slot that a search ended at.
    #[inline]
    pub fn add(&mut self, hash: u64, at: usize) -> u32 {
        self.len += 1;
        self.slots[at] = hash & UPPER | self.len as u64;
        if self.len * 2 > self.slots.len() {
            self.grow();
        }
        self.len as u32 - 1
    }

    #[cold]
    fn grow(&mut self) {
        let mut larger = Self { len: self.len, ..Self::with_capacity(self.len) };
        for &slot in self.slots.iter().filter(|slot| **slot != 0) {
            if let Err(at) = larger.find(slot, |_| false) {
                larger.slots[at] = slot;
            }
        }
        *self = larger;
    }
}
