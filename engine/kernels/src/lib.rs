//! Operators, accumulators and expressions over Arrow. They know nothing of plans, files or tables.
//!
//! It is a part of `weir-executor`, and has no stable interface of its own.

#![allow(missing_docs, reason = "only Weir's own crates use its items")]

pub mod accumulators;
pub mod batch;
pub mod bucket_hash;
pub mod builtin;
pub mod functions;
pub mod keys;
pub mod memory;
pub mod operator;
pub mod operators;
pub mod parallel;
pub mod runtime;
pub mod scalars;
pub mod stack;
pub mod totals;
