//! The memory that nodes and lists live in.

use std::any::Any;

use bumpalo::Bump;

/// The memory of one plan and all its rewritten forms, freed at once.
#[derive(Default)]
pub struct Arena {
    bump: Bump,
    kept: std::cell::OnceCell<typed_arena::Arena<Box<dyn Any>>>,
}

impl Arena {
    /// Drops all that it holds, and keeps its memory for the next plan.
    pub fn reset(&mut self) {
        self.bump.reset();
        self.kept.take();
    }
    /// The allocator, for values that are filled in place.
    #[inline]
    pub fn bump(&self) -> &Bump {
        &self.bump
    }

    /// Moves a value into the arena.
    #[inline]
    pub fn store<T: Copy>(&self, value: T) -> &T {
        self.bump.alloc(value)
    }

    /// Moves a value that must be dropped into the arena.
    pub fn keep<T: Any>(&self, value: T) -> &T {
        let kept = self.kept.get_or_init(Default::default).alloc(Box::new(value));
        kept.downcast_ref().expect("it has just been boxed")
    }

    /// Copies a string into the arena.
    #[inline]
    pub fn text(&self, text: &str) -> &str {
        self.bump.alloc_str(text)
    }

    /// Copies a list into the arena.
    #[inline]
    pub fn list<T: Copy>(&self, items: &[T]) -> &[T] {
        self.bump.alloc_slice_copy(items)
    }

    /// Gathers a list in the arena.
    pub fn collect<T: Copy>(&self, items: impl IntoIterator<Item = T>) -> &[T] {
        let mut items = items.into_iter();
        let Some(first) = items.next() else { return &[] };
        let (least, most) = items.size_hint();
        let mut room = self.bump.alloc_slice_fill_copy(1 + most.unwrap_or(least.max(3)), first);
        let mut used = 1;
        for item in items {
            if used == room.len() {
                let larger = self.bump.alloc_slice_fill_copy(2 * used, first);
                larger[..used].copy_from_slice(room);
                room = larger;
            }
            room[used] = item;
            used += 1;
        }
        &room[..used]
    }

    /// Makes room for this many bytes at once, where growing would take several steps.
    pub fn reserve(&self, bytes: usize) {
        // The allocator takes back the room of its last allocation, and keeps the chunk.
        drop(bumpalo::collections::Vec::<u8>::with_capacity_in(bytes, &self.bump));
    }
}
