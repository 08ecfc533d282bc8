//! Runs plans on several nodes. Weir cuts a plan at its exchanges, and `datafusion-distributed` sends
//! each fragment to the workers and moves the rows between them.
//!
//! It is a part of `weir-executor`, and has no stable interface of its own.

#![allow(missing_docs, reason = "only Weir's own crates use its items")]

mod access;
mod boundary;
mod coordinator;
mod fragment;
mod handles;
mod run;
mod secret;
mod shipped;
mod worker;

pub use self::access::{Connector, Credentials, version};
pub use self::coordinator::{Cluster, Member};
pub use self::run::{analysis, distributed};
pub use self::shipped::Roots;
pub use self::worker::{Worker, WorkerOptions};
