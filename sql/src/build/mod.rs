//! Builds logical plans. The binder and the import of DataFusion's plans share it.

mod join;
mod rows;
mod shared;
mod subquery;
mod tree;

pub use self::join::JoinInputs;
pub use self::rows::{Rows, window_call};
pub use self::shared::Shared;
pub use self::tree::{renamed, replaced, union};
