//! `weir-rules-runtime`'s types, for Weir's plan.

use weir_rules_runtime as rt;
pub use weir_rules_runtime::{
    Carried, Example, Guard, Miss, Outcome, SettingInfo, Stage, Traversal, Values,
};

use crate::Algebra;

/// The rules of one crate.
pub type RuleSet = rt::RuleSet<Algebra>;
/// One rule.
pub type RuleInfo = rt::RuleInfo<Algebra>;
/// The state of one rule set while its matchers run.
pub type Binder<'a, 'c> = rt::Binder<'a, 'c, Algebra>;
/// Notation being written.
pub type Printer<'a, 'c> = rt::Printer<'a, 'c, Algebra>;
/// Notation being read.
pub type Reader<'a, 'c> = rt::Reader<'a, 'c, Algebra>;
