//! A record of one run: each rule that fired, and how near one came.

use crate::{Algebra, Binder, Context, Miss, RuleInfo, Stage};

/// One application of a rule.
pub struct Step<'a, A: Algebra> {
    /// The rule.
    pub rule: &'static RuleInfo<A>,
    /// What it matched.
    pub before: A::Node<'a>,
    /// What it gave.
    pub after: A::Node<'a>,
}

impl<A: Algebra> Clone for Step<'_, A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Algebra> Copy for Step<'_, A> {}

/// What is told of all that rules do.
pub trait Observer<'a, A: Algebra> {
    /// The record that it keeps.
    fn log(&mut self) -> &mut Log<'a, A>;

    /// A rule has given a result.
    fn fired(&mut self, _cx: &A::Cx<'a>, step: Step<'a, A>) {
        self.log().steps.push(step);
    }

    /// A node has been given new inputs or parts.
    fn rebuilt(&mut self, _old: A::Node<'a>, _new: A::Node<'a>) {}

    /// Whether a rule is on whatever its `#[when]` says.
    fn forces(&self, _rule: &RuleInfo<A>) -> bool {
        false
    }
}

/// Every application, and what became of the rule in focus.
pub struct Log<'a, A: Algebra> {
    /// The rule that [`why`](Self::why) is about.
    pub focus: Option<&'static RuleInfo<A>>,
    /// Every application, in order.
    pub steps: Vec<Step<'a, A>>,
    /// Why the rule in focus is off.
    pub(crate) off: Option<String>,
    pub(crate) nearest: Option<(Miss, A::Node<'a>)>,
    /// A rule that fired first, on a node that it matches.
    pub(crate) forestalled_by: Option<Step<'a, A>>,
}

impl<A: Algebra> Default for Log<'_, A> {
    fn default() -> Self {
        Self { focus: None, steps: Vec::new(), off: None, nearest: None, forestalled_by: None }
    }
}

impl<'a, A: Algebra> Observer<'a, A> for Log<'a, A> {
    fn log(&mut self) -> &mut Self {
        self
    }
}

impl<'a, A: Algebra> Log<'a, A> {
    /// A log that also finds out what becomes of one rule.
    pub fn of(rule: &'static RuleInfo<A>) -> Self {
        Self { focus: Some(rule), ..Self::default() }
    }

    /// Has the rules that run in a context report their guards and times.
    pub fn start(&self, cx: &Context) {
        cx.watch.start(self.focus.map_or("", |rule| rule.key));
    }

    /// Whether this is the rule in focus.
    pub fn is_focus(&self, rule: &RuleInfo<A>) -> bool {
        self.focus.is_some_and(|focus| focus.key == rule.key)
    }

    /// The applications of the rule in focus.
    pub fn own_steps(&self) -> impl Iterator<Item = &Step<'a, A>> {
        self.steps.iter().filter(|step| self.is_focus(step.rule))
    }

    /// The most tests of its pattern that a node has passed, if none has passed them all.
    pub fn progress(&self) -> usize {
        self.nearest.map_or(0, |(miss, _)| miss.passed)
    }

    /// The rules of a stage have been tried on a node.
    pub(crate) fn tried(
        &mut self,
        binder: &Binder<'a, '_, A>,
        stage: Stage,
        node: A::Node<'a>,
        fired: Option<Step<'a, A>>,
    ) {
        let Some(rule) = self.focus.filter(|rule| rule.stage == stage) else { return };
        match (rule.miss)(binder, node) {
            None => self.forestalled_by = self.forestalled_by.or(fired),
            Some(miss) if miss.wants.is_empty() => {}
            Some(miss) if self.nearest.is_some_and(|(best, _)| best.passed >= miss.passed) => {}
            Some(miss) => self.nearest = Some((miss, node)),
        }
    }
}
