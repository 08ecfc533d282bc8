//! Runs compiled rules on any plan type. It knows nothing of SQL.
//!
//! [`rules!`] compiles `.rules` files that declare their own nodes, and a [`Rewriter`] runs their
//! phases. Nodes are [`Tree`]s in an [`Arena`]: made from notation, by hand, or as views of Rust
//! values that a [`Describe`] explains.

mod active;
mod algebra;
mod arena;
mod binder;
mod context;
mod error;
pub mod examples;
#[allow(clippy::needless_lifetimes, reason = "the macro `short` gives every function one")]
mod library;
mod log;
mod notation;
mod registry;
mod report;
mod rewrite;
mod rewriter;
mod rule_set;
mod settings;
mod tree;
mod walk;
mod watch;

pub use active::ActiveRules;
pub use algebra::{Algebra, AnyNode, Host};
pub use arena::Arena;
pub use binder::{Binder, Carried};
pub use context::Context;
pub use error::Error;
#[doc(hidden)]
pub use library::compiled;
pub use log::{Log, Observer, Step};
pub use notation::{
    Fields, Notation, NotationError, Parsed, Printer, Reader, Record, Role, parse, print,
};
pub use registry::{Phase, Rewriter};
pub use report::{Application, Report, RuleCount, indented};
pub use rule_set::*;
pub use settings::{FromSetting, Setting, SettingError, Settings, nearest};
pub use tree::{Describe, Nested, Operators, Tree};
pub use walk::Walk;
pub use watch::{Lenience, Refusal, Tally, Watch};
#[doc(hidden)]
pub use {
    better_any::{Tid, TidAble, TidExt, tid},
    weir_rules_macros::compile,
};

/// The path and text of the files that declare the language's own library.
pub const LIBRARY: &[(&str, &str)] = compiled::__SOURCES;

/// What the first generated module starts from.
#[doc(hidden)]
pub mod base {
    pub use crate as rt;
    pub use crate::Context as __Cx;
}

/// Gives a recursion over a deep tree the stack that it needs.
#[inline]
pub fn deeper<T>(work: impl FnOnce() -> T) -> T {
    /// More than the frames between two calls take, in a debug build too.
    const LEAST_ROOM: usize = 1 << 20;
    const NEW_ROOM: usize = 32 << 20;
    stacker::maybe_grow(LEAST_ROOM, NEW_ROOM, work)
}

/// Calls a macro with the parts of each size of tuple that rules can have.
#[doc(hidden)]
#[macro_export]
macro_rules! each_tuple {
    ($apply:ident) => {
        $apply! {
            (P 0, Q 1) (P 0, Q 1, R 2) (P 0, Q 1, R 2, S 3) (P 0, Q 1, R 2, S 3, T 4)
            (P 0, Q 1, R 2, S 3, T 4, U 5)
        }
    };
}
