//! Parses, checks and formats Weir's `.rules` files. The macro and the tools share it, so they
//! give the same messages.

// These two are for Weir's code generator and tools alone.
#[doc(hidden)]
pub mod ast;

mod check;
mod diagnostic;
mod format;
#[doc(hidden)]
pub mod ir;
mod parse;
mod source;

pub use check::check;
pub use diagnostic::{Code, Diagnostic};
pub use format::format;
pub use parse::{ITEM_WORDS, MAX_FILE_BYTES, MAX_NESTING, parse};
pub use source::{Source, Span};

/// Runs `work` with room to recurse to the nesting limit, whatever thread calls.
pub fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(32 << 20, 64 << 20, work)
}
