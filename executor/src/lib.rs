//! Runs SQL with Weir's plans. DataFusion's operators compute them, and none of its optimizer rules run.
//!
//! [`install`] Weir in a `SessionContext` that you already have, or use a `Session`, which needs the
//! feature `storage`. Workers need the feature `cluster`. Both are on by default.

mod binding;
#[cfg(feature = "storage")]
mod commands;
mod grammar;
#[cfg(feature = "storage")]
mod materialized;
#[cfg(feature = "storage")]
mod namespace;
mod planner;
mod plugin;
#[cfg(feature = "storage")]
mod prepared;
#[cfg(feature = "storage")]
mod session;
#[cfg(feature = "storage")]
mod settings;
mod statements;
mod stock;
#[cfg(feature = "storage")]
mod stored;
mod traced;
#[cfg(feature = "storage")]
mod workbench;

pub use datafusion;
// What the command, the verifier and the benchmarks need. It may change in any version.
#[doc(hidden)]
#[cfg(feature = "cluster")]
pub use weir_cluster::{Connector, version};
#[cfg(feature = "cluster")]
pub use weir_cluster::{Credentials, Member, Worker, WorkerOptions};
pub use weir_kernels::stack::STACK_BYTES;
pub use weir_lowering::added::{Operator, Operators, Reference, Row};
#[doc(hidden)]
pub use weir_lowering::import::in_sql_terms;
#[cfg(feature = "storage")]
pub use weir_lowering::interrupt::Interrupter;
pub use weir_lowering::lower::{Lowered, Site};
pub use weir_optimizer as optimizer;
pub use weir_sql::{
    MAX_EXPRESSION_DEPTH, MAX_PARENTHESES, MAX_PLAN_DEPTH, MAX_SET_OPERATIONS, MAX_STATEMENT_BYTES,
};

pub use self::plugin::{extension_node, install, install_with, sql};
#[cfg(feature = "storage")]
pub use self::session::{Prepared, Progress, Session, SessionOptions};
#[doc(hidden)]
pub use self::traced::{Inquiry, Traced, TracedOperator};
#[doc(hidden)]
#[cfg(feature = "storage")]
pub use self::workbench::{Bench, Rows, Workbench};
