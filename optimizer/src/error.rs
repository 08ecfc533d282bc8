//! What can go wrong in planning.

use weir_plan::{NotationError, SettingError};

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A setting, or a rule named in `disable_rules`, is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// Text is not plan notation.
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
    /// No enabled rule gives a physical form of an operator.
    #[error("no enabled rule can run the operator `{0}` in this query")]
    NoPlan(&'static str),
    /// A join cannot run as its hint says.
    #[error("a join hint cannot be followed: {0}")]
    Hint(String),
    /// A rule asked for a function that does not exist for its arguments.
    #[error("{0}")]
    Function(String),
    /// The evaluator asked for planning to stop.
    #[error("{}", weir_plan::INTERRUPTED)]
    Interrupted,
    /// The final plan would not run correctly.
    #[error("the plan is invalid: `{operator}` {problem}")]
    Invalid {
        /// The operator at fault.
        operator: &'static str,
        /// What is wrong.
        problem: String,
    },
}

impl From<weir_rules_runtime::Error> for Error {
    fn from(error: weir_rules_runtime::Error) -> Self {
        use weir_rules_runtime::Error as Generic;
        match error {
            Generic::Setting(error) => Self::Setting(error),
            Generic::Notation(error) => Self::Notation(error),
            Generic::Registration(problem) => Self::Registration(problem),
            Generic::Looping { phase, rules } => Self::Looping { phase, rules },
            Generic::Unsound { rule, problem } => Self::Unsound { rule, problem },
            Generic::Function(problem) => Self::Function(problem),
            Generic::Interrupted => Self::Interrupted,
        }
    }
}
