//! A compiled rule set, as a plain value.

use std::ops::Range;

use crate::{Algebra, Binder, Carried, Setting};

/// The rules of one crate.
pub struct RuleSet<A: Algebra> {
    /// Its rules. A rule's position is its id in a [`Binder`].
    pub rules: &'static [RuleInfo<A>],
    /// The code that tries them.
    pub matchers: &'static [MatcherInfo<A>],
    /// The phases that it declares.
    pub phases: &'static [PhaseInfo<A>],
    /// The operators that it adds to those of an earlier crate.
    pub operators: &'static [A::Added],
    /// The settings that it declares.
    pub settings: &'static [SettingInfo],
    /// Its guards, apart from those that bind.
    pub guards: &'static [Guard],
    /// The path and text of its files.
    pub sources: &'static [(&'static str, &'static str)],
    /// Where those paths start, in a debug build, so that examples can be refreshed.
    pub folder: &'static str,
}

impl<A: Algebra> RuleSet<A> {
    /// No rules.
    pub const EMPTY: Self = Self {
        rules: &[],
        matchers: &[],
        phases: &[],
        operators: &[],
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

impl Stage {
    /// The name of its phase, if it is one.
    pub fn phase(self) -> Option<&'static str> {
        if let Self::Phase(name) = self { Some(name) } else { None }
    }

    /// The name of its phase, or `transform` or `implement`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Phase(name) => name,
            Self::Transform => "transform",
            Self::Implement => "implement",
        }
    }
}

/// One rule.
pub struct RuleInfo<A: Algebra> {
    /// Its name.
    pub name: &'static str,
    /// Its name, with a number if a crate that it builds on has a rule of that name.
    pub key: &'static str,
    /// Where it runs.
    pub stage: Stage,
    /// Its file, from the crate's folder.
    pub file: &'static str,
    /// Its line.
    pub line: usize,
    /// Its `#[when]`.
    pub when: Option<fn(&Binder<A>) -> bool>,
    /// What its `#[when]` reads.
    pub when_reads: fn(&Binder<A>) -> Values,
    /// Where its pattern fails on a node, unless it matches.
    pub miss: for<'a> fn(&Binder<'a, '_, A>, A::Node<'a>) -> Option<Miss>,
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

/// Tries the rules of one stage on a node. Tree rules return the first result, and memo rules offer
/// all theirs to the binder.
pub type Matcher<A> = for<'a> fn(
    &mut Binder<'a, '_, A>,
    <A as Algebra>::Node<'a>,
) -> Option<<A as Algebra>::Node<'a>>;

/// A matcher and its place.
pub struct MatcherInfo<A: Algebra> {
    /// The kind of node that it is for.
    pub kind: usize,
    /// The [bit](crate::AnyNode::top_bit) of each operator that may be at the top of a match.
    pub tops: u64,
    /// Where it runs.
    pub stage: Stage,
    /// Whether it is tried before the rule sets that this one builds on.
    pub early: bool,
    /// The code.
    pub run: Matcher<A>,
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
pub struct PhaseInfo<A: Algebra> {
    /// Its name.
    pub name: &'static str,
    /// The phase that it follows, or `search`.
    pub after: Option<&'static str>,
    /// How it visits the tree.
    pub traversal: Traversal,
    /// The phase that it runs again, if it has no rules of its own.
    pub reruns: Option<&'static str>,
    /// Its `with` clause.
    pub context: Option<ContextInfo<A>>,
}

impl<A: Algebra> PhaseInfo<A> {
    /// The value of its `with` at the root.
    pub(crate) fn start<'a>(&self, binder: &Binder<'a, '_, A>, root: A::Node<'a>) -> Carried<'a> {
        self.context
            .as_ref()
            .and_then(|context| (context.start)(binder, root))
            .unwrap_or(Carried::NOTHING)
    }

    /// The value for an input. Between nodes of a kind that `with` is not about, it stays as it is.
    #[inline]
    pub(crate) fn step<'a>(
        &self,
        binder: &Binder<'a, '_, A>,
        above: Carried<'a>,
        parent: A::Node<'a>,
        input: A::Node<'a>,
        position: i64,
    ) -> Carried<'a> {
        let step =
            |context: &ContextInfo<A>| (context.step)(binder, above, [parent, input], position);
        self.context.as_ref().and_then(step).unwrap_or(above)
    }
}

/// The value for an input, from its parent's value, the parent and the input, and its position.
pub type ContextStep<A> = for<'a> fn(
    &Binder<'a, '_, A>,
    Carried<'a>,
    [<A as Algebra>::Node<'a>; 2],
    i64,
) -> Option<Carried<'a>>;

/// The code of a `with` clause. It gives nothing for nodes of another kind than the first.
pub struct ContextInfo<A: Algebra> {
    /// The value at the root.
    pub start: for<'a> fn(&Binder<'a, '_, A>, A::Node<'a>) -> Option<Carried<'a>>,
    /// The value for an input.
    pub step: ContextStep<A>,
}

/// A declared setting.
#[derive(Debug)]
pub struct SettingInfo {
    /// Its name.
    pub name: &'static str,
    /// Its name, with a number if a crate that it builds on has that name too.
    pub key: &'static str,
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
