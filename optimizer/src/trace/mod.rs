//! A record of one optimization: each rule that fired, and what the search weighed.

mod choices;
mod report;
mod why;

pub use choices::{Alternative, Choice};
use foldhash::{HashMap, HashSet};
pub use report::Report;
use weir_plan::runtime::{RuleInfo, Stage};
use weir_plan::{Algebra, Cx, Lenience, Node, Rel};
use weir_rules_runtime::{Log, Observer};

/// A rule that ignores its guards might never stop, so it does that only this often.
const LENIENT_FIRINGS: usize = 3;

/// One application of a rule.
pub type Step<'a> = weir_rules_runtime::Step<'a, Algebra>;

#[derive(Clone, Copy)]
pub(crate) struct Price {
    pub total: f64,
    /// The part for the exchanges and sorts directly above.
    pub enforcers: f64,
}

/// A group, and the position of one of its required properties.
pub(crate) type GoalKey = (usize, usize);

/// A physical expression, weighed for one goal.
pub(crate) struct Candidate<'a> {
    pub goal: GoalKey,
    pub op: Rel<'a>,
    /// Its price, or the goal that had no plan: an input's, or its own.
    pub outcome: Result<Price, GoalKey>,
}

pub(crate) struct GoalRecord<'a> {
    pub key: GoalKey,
    pub group: Rel<'a>,
    pub required: String,
    pub winner: Option<(Rel<'a>, Price)>,
}

/// Give one to [`Optimizer::trace`](crate::Optimizer::trace).
#[derive(Default)]
pub struct Trace<'a> {
    log: Log<'a, Algebra>,
    /// The rule in focus ignores its `#[when]`, and in the memo it has no rivals.
    pub(crate) forced: bool,
    lenience: Lenience,
    /// What it has offered as a transform, which the memo may have had already.
    pub(crate) offered: HashSet<Rel<'a>>,
    /// The expressions in the memo that come from it.
    pub(crate) own: HashSet<Rel<'a>>,
    pub(crate) candidates: Vec<Candidate<'a>>,
    pub(crate) goals: Vec<GoalRecord<'a>>,
    /// The goals that the final plan is made of.
    pub(crate) chosen: HashSet<GoalKey>,
    /// The topmost of them for each group.
    pub(crate) origins: HashMap<Rel<'a>, GoalKey>,
    /// The physical operators that come from it, as later rules rebuild them.
    pub(crate) marked: HashSet<Rel<'a>>,
    replaced_by: Option<Step<'a>>,
}

fn nodes(plan: Rel) -> indexmap::IndexSet<Rel> {
    plan.nodes().collect()
}

impl<'a> std::ops::Deref for Trace<'a> {
    type Target = Log<'a, Algebra>;

    fn deref(&self) -> &Self::Target {
        &self.log
    }
}

impl<'a> Trace<'a> {
    /// A trace that also finds out what becomes of one rule.
    pub fn of(rule: &'static RuleInfo) -> Self {
        Self { log: Log::of(rule), ..Self::default() }
    }

    /// A trace that has a rule fire wherever it may, to test it.
    pub fn forcing(rule: &'static RuleInfo, lenience: Lenience) -> Self {
        Self { forced: true, lenience, ..Self::of(rule) }
    }

    pub(crate) fn start(&self, cx: &Cx) {
        self.log.start(cx);
        cx.watch.lenience.set(self.lenience);
    }

    /// Whether the rule in focus has shaped the final plan.
    pub fn took_effect(&self) -> bool {
        let in_memo = self.focus.is_some_and(|rule| !matches!(rule.stage, Stage::Phase(_)));
        if in_memo { !self.marked.is_empty() } else { self.own_steps().next().is_some() }
    }
}

impl<'a> Observer<'a, Algebra> for Trace<'a> {
    fn log(&mut self) -> &mut Log<'a, Algebra> {
        &mut self.log
    }

    fn forces(&self, rule: &RuleInfo) -> bool {
        self.forced && self.is_focus(rule)
    }

    fn fired(&mut self, cx: &Cx<'a>, step: Step<'a>) {
        self.log.steps.push(step);
        let own = self.is_focus(step.rule);
        if own
            && self.forced
            && step.rule.stage != Stage::Implement
            && self.own_steps().count() >= LENIENT_FIRINGS
        {
            cx.watch.lenience.take();
        }
        let (Node::Rel(before), Node::Rel(after)) = (step.before, step.after) else { return };
        if !matches!(step.rule.stage, Stage::Phase(_)) {
            if step.rule.stage == Stage::Transform {
                self.offered.extend(own.then_some(after));
            } else if own || self.own.contains(&before) {
                self.own.insert(after);
            }
        } else if own || !self.marked.is_empty() {
            let old = nodes(before);
            let new = nodes(after);
            if own && after.op().is_physical() && !self.chosen.is_empty() {
                self.marked.extend(new.difference(&old));
            }
            let gone: Vec<_> = old.difference(&new).filter(|it| self.marked.contains(it)).collect();
            for gone in gone {
                match new.difference(&old).find(|it| it.op().name() == gone.op().name()) {
                    Some(successor) => _ = self.marked.insert(*successor),
                    None if !own => self.replaced_by = Some(step),
                    None => {}
                }
            }
        }
    }

    fn rebuilt(&mut self, old: Node<'a>, new: Node<'a>) {
        if let (Node::Rel(old), Node::Rel(new)) = (old, new)
            && self.marked.contains(&old)
        {
            self.marked.insert(new);
        }
    }
}
