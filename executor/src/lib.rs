//! Runs SQL with Weir's plans. DataFusion parses and binds, and its operators compute; none of its
//! optimizer rules run.
//!
//! Use a [`Session`], or [`install`] Weir in a `SessionContext` that you already have.

mod cluster;
mod commands;
mod functions;
mod import;
mod lower;
mod materialized;
mod operators;
mod planner;
mod plugin;
mod runtime;
mod scratch;
mod session;
mod settings;
mod sink;
mod store;
mod syntax;
mod tables;
mod traced;
mod workbench;

pub use cluster::{Connector, Credentials, Member, Worker, WorkerOptions, version};
pub use datafusion;
pub use import::MAX_PLAN_DEPTH;
pub use plugin::{install, install_with, sql};
pub use session::{Prepared, Progress, Session, SessionOptions};
pub use syntax::{MAX_EXPRESSION_DEPTH, MAX_PARENTHESES, MAX_SET_OPERATIONS, MAX_STATEMENT_BYTES};
pub use traced::{Inquiry, Operator, Traced};
pub use weir_optimizer as optimizer;
pub use workbench::{Bench, Rows, Workbench};

/// The stack that the deepest statement allowed may need. On a thread with less, planning makes its own.
pub const STACK_BYTES: usize = 512 << 20;

/// Runs `work` with room to recurse to the nesting limits, whatever thread calls.
fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

async fn with_deep_stack<T>(work: impl Future<Output = T>) -> T {
    let mut work = Box::pin(work);
    std::future::poll_fn(|task| on_deep_stack(|| work.as_mut().poll(task))).await
}
