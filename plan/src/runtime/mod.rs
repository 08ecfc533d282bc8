//! What generated code calls, and what the optimizer runs it through.

mod binder;
#[allow(missing_docs, reason = "the language reference describes these")]
mod collections;
#[allow(missing_docs, reason = "the language reference describes these")]
mod nodes;
mod rule_set;

pub use binder::{Binder, Carried};
pub use collections::*;
pub use nodes::*;
pub use rule_set::*;
pub use weir_rules_macros::compile;

pub use crate::notation::{Notation, Parsed, Printer, Reader};
pub use crate::wire::{Decoder, Encoder, Wire};
pub use crate::{Change, Col, Cols, Cx, Expr, Leaf, Node, Rel, Setting, Walk, print};
