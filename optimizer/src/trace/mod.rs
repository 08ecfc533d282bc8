//! A record of one optimization: each rule that fired, and what the search weighed.

mod report;
mod why;

use foldhash::HashSet;
pub use report::{Application, Report, RuleCount};
use weir_plan::runtime::{Miss, RuleInfo, Stage};
use weir_plan::{Cx, Lenience, Node, Rel};
pub(crate) use why::listed;

/// A rule that ignores its guards might never stop, so it does that only this often.
const LENIENT_FIRINGS: usize = 3;

/// One application of a rule.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The rule.
    pub rule: &'static RuleInfo,
    /// What it matched.
    pub before: Node<'a>,
    /// What it gave.
    pub after: Node<'a>,
}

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
    pub(crate) focus: Option<&'static RuleInfo>,
    /// The rule in focus ignores its `#[when]`, and in the memo it has no rivals.
    pub(crate) forced: bool,
    lenience: Lenience,
    /// Every application, in order.
    pub steps: Vec<Step<'a>>,
    /// Why the rule in focus is off.
    pub(crate) off: Option<String>,
    nearest: Option<(Miss, Node<'a>)>,
    /// A rule that fired first, on a node that it matches.
    forestalled_by: Option<Step<'a>>,
    /// What it has offered as a transform, which the memo may have had already.
    pub(crate) offered: HashSet<Rel<'a>>,
    /// The expressions in the memo that come from it.
    pub(crate) own: HashSet<Rel<'a>>,
    pub(crate) candidates: Vec<Candidate<'a>>,
    pub(crate) goals: Vec<GoalRecord<'a>>,
    /// The goals that the final plan is made of.
    pub(crate) chosen: HashSet<GoalKey>,
    /// The physical operators that come from it, as later rules rebuild them.
    pub(crate) marked: HashSet<Rel<'a>>,
    replaced_by: Option<Step<'a>>,
}

fn nodes(plan: Rel) -> indexmap::IndexSet<Rel> {
    plan.nodes().collect()
}

impl<'a> Trace<'a> {
    /// A trace that also finds out what becomes of one rule.
    pub fn of(rule: &'static RuleInfo) -> Self {
        Self { focus: Some(rule), ..Self::default() }
    }

    /// A trace that has a rule fire wherever it may, to test it.
    pub fn forcing(rule: &'static RuleInfo, lenience: Lenience) -> Self {
        Self { forced: true, lenience, ..Self::of(rule) }
    }

    pub(crate) fn start(&self, cx: &Cx) {
        cx.watch.start(self.focus.map_or("", |rule| rule.name));
        cx.watch.lenience.set(self.lenience);
    }

    pub(crate) fn is_focus(&self, rule: &RuleInfo) -> bool {
        self.focus.is_some_and(|focus| focus.name == rule.name)
    }

    /// The applications of the rule in focus.
    pub fn own_steps(&self) -> impl Iterator<Item = &Step<'a>> {
        self.steps.iter().filter(|step| self.is_focus(step.rule))
    }

    /// Whether the rule in focus has shaped the final plan.
    pub fn took_effect(&self) -> bool {
        let in_memo = self.focus.is_some_and(|rule| !matches!(rule.stage, Stage::Phase(_)));
        if in_memo { !self.marked.is_empty() } else { self.own_steps().next().is_some() }
    }

    /// The most tests of its pattern that a node has passed, if none has passed them all.
    pub fn progress(&self) -> usize {
        self.nearest.map_or(0, |(miss, _)| miss.passed)
    }

    /// The rules of a stage have been tried on a node.
    pub(crate) fn tried(&mut self, stage: Stage, node: Node<'a>, fired: Option<Step<'a>>) {
        let Some(rule) = self.focus.filter(|rule| rule.stage == stage) else { return };
        match (rule.miss)(node) {
            None => self.forestalled_by = self.forestalled_by.or(fired),
            Some(miss) if miss.wants.is_empty() => {}
            Some(miss) if self.nearest.is_some_and(|(best, _)| best.passed >= miss.passed) => {}
            Some(miss) => self.nearest = Some((miss, node)),
        }
    }

    pub(crate) fn fired(&mut self, cx: &Cx, step: Step<'a>) {
        self.steps.push(step);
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

    /// A node has been given new inputs or expressions.
    pub(crate) fn rebuilt(&mut self, old: Rel<'a>, new: Rel<'a>) {
        if self.marked.contains(&old) {
            self.marked.insert(new);
        }
    }
}
