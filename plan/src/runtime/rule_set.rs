//! A compiled rule set, as a plain value.

use std::ops::Range;

use super::{Binder, Carried};
use crate::{Cx, Expr, Node, Rel, Setting};

/// The rules of one crate.
pub struct RuleSet {
    /// Its rules. A rule's position is its id in a [`Binder`].
    pub rules: &'static [RuleInfo],
    /// The code that tries them.
    pub matchers: &'static [MatcherInfo],
    /// The phases that it declares.
    pub phases: &'static [PhaseInfo],
    /// The settings that it declares.
    pub settings: &'static [SettingInfo],
    /// Its guards, apart from those that bind.
    pub guards: &'static [Guard],
    /// The path and text of its files.
    pub sources: &'static [(&'static str, &'static str)],
    /// Where those paths start, in a debug build, so that examples can be refreshed.
    pub folder: &'static str,
}

impl RuleSet {
    /// No rules.
    pub const EMPTY: Self = Self {
        rules: &[],
        matchers: &[],
        phases: &[],
        settings: &[],
        guards: &[],
        sources: &[],
        folder: "",
    };
}

/// Where a rule runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// On the tree, in the phase of this name.
    Phase(&'static str),
    /// In the memo, giving logical alternatives.
    Transform,
    /// In the memo, giving physical alternatives.
    Implement,
}

/// One rule.
pub struct RuleInfo {
    /// Its name.
    pub name: &'static str,
    /// Where it runs.
    pub stage: Stage,
    /// Its file, from the crate's folder.
    pub file: &'static str,
    /// Its line.
    pub line: usize,
    /// Its `#[when]`.
    pub when: Option<for<'a> fn(&Cx<'a>) -> bool>,
    /// What its `#[when]` reads.
    pub when_reads: for<'a> fn(&Cx<'a>) -> Values,
    /// Where its pattern fails on a node, unless it matches.
    pub miss: for<'a> fn(Node<'a>) -> Option<Miss>,
    /// How often it may fire in one query.
    pub budget: u32,
    /// Its examples.
    pub examples: &'static [Example],
}

/// Names as a rule writes them, each with its value in plan notation.
pub type Values = Vec<(&'static str, String)>;

/// The furthest test of a pattern that a node fails.
#[derive(Clone, Copy, Default)]
pub struct Miss {
    /// The tests before it.
    pub passed: usize,
    /// What it wants, and of which part.
    pub wants: &'static str,
}

impl Miss {
    /// Notes that a test is about to be made.
    pub fn reach(&mut self, passed: usize, wants: &'static str) {
        if passed > self.passed || self.wants.is_empty() {
            *self = Self { passed, wants };
        }
    }
}

/// Tries the rules of one stage and sort on a node. Tree rules return the first result, and memo
/// rules offer all theirs to the binder.
#[derive(Clone, Copy)]
pub enum Matcher {
    /// For relations.
    Rel(for<'a> fn(&mut Binder<'a, '_>, Rel<'a>) -> Option<Rel<'a>>),
    /// For scalar expressions.
    Expr(for<'a> fn(&mut Binder<'a, '_>, Expr<'a>) -> Option<Expr<'a>>),
}

/// A matcher and its place.
pub struct MatcherInfo {
    /// Where it runs.
    pub stage: Stage,
    /// Whether it is tried before the rule sets that this one builds on.
    pub early: bool,
    /// The code.
    pub run: Matcher,
}

/// How a phase visits the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    /// Inputs first, again and again until no rule fires.
    Fixpoint,
    /// Each node once, then the inputs of its result.
    Down,
    /// Each node once, after its inputs.
    Up,
}

/// One phase.
pub struct PhaseInfo {
    /// Its name.
    pub name: &'static str,
    /// The phase that it follows, or `search`.
    pub after: Option<&'static str>,
    /// How it visits the tree.
    pub traversal: Traversal,
    /// The phase that it runs again, if it has no rules of its own.
    pub reruns: Option<&'static str>,
    /// Its `with` clause.
    pub context: Option<ContextInfo>,
}

/// The code of a `with` clause.
#[derive(Clone, Copy)]
pub struct ContextInfo {
    /// The value at the root.
    pub start: for<'a> fn(&Cx<'a>, Rel<'a>) -> Carried<'a>,
    /// The value for an input, from its parent's value, the parent, the input and its position.
    pub step: for<'a> fn(&Cx<'a>, Carried<'a>, Rel<'a>, Rel<'a>, i64) -> Carried<'a>,
}

/// A declared setting.
#[derive(Debug)]
pub struct SettingInfo {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub docs: &'static str,
    /// Its default, which also fixes its type.
    pub default: Setting,
    /// The only words that it takes, if there are any.
    pub choices: &'static [&'static str],
}

/// A `require` or `prefer`.
#[derive(Debug, PartialEq, Eq)]
pub struct Guard {
    /// Its name.
    pub name: &'static str,
    /// Whether it protects the answer.
    pub required: bool,
    /// Its file.
    pub file: &'static str,
    /// Its line.
    pub line: usize,
}

impl std::fmt::Display for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.required { "require" } else { "prefer" };
        write!(f, "{kind} {} ({}:{})", self.name, self.file, self.line)
    }
}

/// A test written under a rule.
pub struct Example {
    /// Its line.
    pub line: usize,
    /// The plan or expression given.
    pub before: &'static str,
    /// What must happen.
    pub outcome: Outcome,
}

/// What an example expects.
pub enum Outcome {
    /// The rule gives this.
    Gives {
        /// The result in plan notation.
        text: &'static str,
        /// Where the quoted text stands in the file.
        bytes: Range<usize>,
    },
    /// The guard of this name stops the rule, or one of its alternatives.
    Stops(&'static str),
}
