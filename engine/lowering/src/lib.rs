//! Between DataFusion and Weir's plan: functions, tables, import, and lowering to operators.
//!
//! It is a part of `weir-executor`, and has no stable interface of its own.

#![allow(missing_docs, reason = "only Weir's own crates use its items")]

pub mod added;
pub mod functions;
pub mod import;
pub mod interrupt;
pub mod lower;
pub mod placement;
pub mod source;
