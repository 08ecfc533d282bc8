//! What can go wrong in running rules.

use crate::{NotationError, SettingError};

/// Why rules gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, or the name of a rule, is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// Text is not notation.
    #[error(transparent)]
    Notation(#[from] NotationError),
    /// A rule set clashes with those registered before it.
    #[error("cannot register these rules: {0}")]
    Registration(String),
    /// The rules of a fixpoint phase undo each other.
    #[error("the phase `{phase}` never settles; these rules keep firing: {rules}")]
    Looping {
        /// The phase.
        phase: &'static str,
        /// The rules that fired last.
        rules: String,
    },
    /// A rule's result cannot stand where its input did.
    #[error("the rule `{rule}` is unsound: its result {problem}")]
    Unsound {
        /// The rule.
        rule: &'static str,
        /// What is wrong.
        problem: String,
    },
    /// An `extern fn` called [`Context::fail`](crate::Context::fail).
    #[error("{0}")]
    Function(String),
    /// The context asked for the rules to stop.
    #[error("rewriting was interrupted")]
    Interrupted,
}
