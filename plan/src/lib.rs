//! Weir's plan: its operators, declared in `operators/`, and the functions in `library/`.
//!
//! Nodes live in the arena of a [`Cx`] and are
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

mod added;
mod bucketing;
mod catalog;
mod cols;
mod constants;
mod context;
mod dates;
mod derive;
mod design;
pub mod estimate;
pub mod examples;
mod facts;
mod frames;
mod function;
#[doc(hidden)]
pub mod host;
mod node;
mod nodes;
mod notation;
mod overflow;
mod repeats;
pub mod runtime;
pub mod sample;

mod views;
mod walk;

pub mod wire;
mod words;

pub use added::{Added, Declared, OperatorInfo};
pub use catalog::{Catalog, ColumnStats, Point, TableFacts};
pub use constants::cast_constant;
pub use context::Cx;
pub use design::{Design, Edge, ForeignKey, Merge, PartitionFacts};
pub use estimate::Estimator;
pub use facts::compiled::{self, __Node as Node, *};
pub use function::{Evaluator, Fails, FuncInfo, INTERRUPTED};
pub use nodes::{any_rename, rel_rename};
pub use notation::{describe, outline, parse, print, summary};
pub use walk::Leaf;
pub use weir_rules_runtime::{
    Arena, Lenience, Notation, NotationError, Refusal, Setting, SettingError, Settings, Tally,
    Walk, Watch, nearest,
};
pub use words::MOST_WORDS;
