//! Weir's plan, and all that compiled rules need in order to run.
//!
//! The operators are declared in `operators/*.rules`. Nodes live in the arena of a [`Cx`] and are
//! interned there, so they are `Copy`, and equal exactly when they are the same node.
//!
//! ```
//! use weir_plan::sample::{SampleCatalog, SampleEvaluator};
//! use weir_plan::{Arena, Cx, Rel, Settings, parse};
//!
//! let arena = Arena::default();
//! let settings = Settings::default();
//! let catalog = SampleCatalog::default();
//! let cx = Cx::new(&arena, &SampleEvaluator, &settings);
//! let plan: Rel = parse(&cx, &catalog, "Limit 0 5 [] (Scan a [a.x])").unwrap();
//! assert_eq!(plan.rows(&cx), 5.0);
//! assert_eq!(plan.cols(), plan.inputs()[0].cols());
//! ```

mod bucketing;
mod catalog;
mod cols;
mod constants;
mod context;
mod derive;
mod design;
pub mod estimate;
pub mod examples;
mod facts;
mod function;
mod node;
mod notation;
mod overflow;
mod repeats;
pub mod runtime;
pub mod sample;
mod settings;
mod views;
mod walk;
mod watch;
pub mod wire;
mod words;

pub use bucketing::bucketings;
pub use catalog::{Catalog, ColumnStats, Point, Table, TableFacts};
pub use cols::{Col, Cols};
pub use constants::cast_constant;
pub use context::{Arena, Cx};
pub use design::{Design, Edge, ForeignKey, Merge, PartitionFacts};
pub use facts::compiled::{self, *};
pub use function::{Evaluator, Fails, Func, FuncInfo, INTERRUPTED};
pub use node::{Expr, Rel};
pub use notation::{Notation, NotationError, describe, outline, parse, print, summary};
pub use settings::{Setting, SettingError, Settings, nearest};
pub use walk::{Change, Leaf, Walk};
pub use watch::{Lenience, Node, Refusal, Tally, Watch};
pub use words::MOST_WORDS;

/// What the first generated module starts from.
#[doc(hidden)]
pub mod base {
    pub use crate::runtime as rt;
}
