//! The rules of one query: which are on, and what they give for a node.

use std::cell::RefCell;

use weir_plan::runtime::{Binder, Carried, Matcher, RuleInfo, Stage};
use weir_plan::{Cx, Expr, Node, Rel};

use crate::Optimizer;
use crate::registry::{Matchers, Phase, Registered};
use crate::trace::{Step, Trace, listed};

pub(crate) struct ActiveRules<'a, 'c> {
    pub cx: &'c Cx<'a>,
    pub trace: Option<&'c RefCell<Trace<'a>>>,
    optimizer: &'c Optimizer,
    binders: Vec<Binder<'a, 'c>>,
}

impl Optimizer {
    pub(crate) fn active_rules<'a, 'c>(
        &'c self,
        cx: &'c Cx<'a>,
        trace: Option<&'c RefCell<Trace<'a>>>,
    ) -> ActiveRules<'a, 'c> {
        let is_forced =
            |rule| trace.is_some_and(|it| it.borrow().forced && it.borrow().is_focus(rule));
        let binder = |registered: &Registered| {
            let mut budgets = registered.budgets.clone();
            for &id in &registered.gated {
                let rule = &registered.set.rules[id];
                budgets[id] *=
                    u32::from(rule.when.is_none_or(|holds| holds(cx)) || is_forced(rule));
            }
            Binder::new(cx, budgets)
        };
        ActiveRules { cx, trace, optimizer: self, binders: self.sets.iter().map(binder).collect() }
    }
}

impl Matchers {
    pub fn has_scalar_rules(&self) -> bool {
        self.0.iter().any(|(_, matcher)| matches!(matcher, Matcher::Expr(_)))
    }
}

impl<'a> ActiveRules<'a, '_> {
    /// Writes in the trace, if there is one.
    #[inline]
    pub fn note(&self, write: impl FnOnce(&mut Trace<'a>)) {
        if let Some(trace) = self.trace {
            write(&mut trace.borrow_mut());
        }
    }

    /// A stage is about to run.
    pub fn begin(&self, stage: Stage) {
        self.note(|trace| {
            let Some(rule) = trace.focus.filter(|rule| rule.stage == stage) else { return };
            let disabled = self.optimizer.sets.iter().any(|registered| {
                let mut budgets = registered.set.rules.iter().zip(&registered.budgets);
                budgets.any(|(other, budget)| other.name == rule.name && *budget == 0)
            });
            if disabled {
                trace.off = Some("`disable_rules` names it.".to_owned());
            } else if rule.when.is_some_and(|holds| !holds(self.cx)) {
                let values = listed(&(rule.when_reads)(self.cx));
                trace.off = Some(format!("its `#[when]` is false, with{values}"));
            }
        });
    }

    fn first<T>(
        &mut self,
        matchers: &Matchers,
        context: Carried<'a>,
        run: impl Fn(Matcher, &mut Binder<'a, '_>) -> Option<T>,
    ) -> Option<(&'static RuleInfo, T)> {
        matchers.0.iter().find_map(|&(at, matcher)| {
            let binder = &mut self.binders[at];
            binder.context = context;
            let result = run(matcher, binder)?;
            Some((&self.optimizer.sets[at].set.rules[binder.fired], result))
        })
    }

    #[inline]
    fn tried(&self, stage: Stage, before: Node<'a>, result: Option<(&'static RuleInfo, Node<'a>)>) {
        self.note(|trace| {
            let step = result.map(|(rule, after)| Step { rule, before, after });
            trace.tried(stage, before, step);
            step.into_iter().for_each(|step| trace.fired(self.cx, step));
        });
    }

    pub fn any_on(&self, phase: &Phase) -> bool {
        phase.rules.iter().any(|&(at, id)| self.binders[at].enabled(id))
    }

    fn first_on_rel(
        &mut self,
        matchers: &Matchers,
        context: Carried<'a>,
        rel: Rel<'a>,
    ) -> Option<(&'static RuleInfo, Rel<'a>)> {
        self.first(matchers, context, |matcher, binder| {
            if let Matcher::Rel(run) = matcher { run(binder, rel) } else { None }
        })
    }

    /// The first rule that fires on a relation, and its result.
    pub fn on_rel(
        &mut self,
        phase: &Phase,
        context: Carried<'a>,
        rel: Rel<'a>,
    ) -> Option<(&'static RuleInfo, Rel<'a>)> {
        let result = self.first_on_rel(&phase.matchers, context, rel);
        let step = result.map(|(rule, after)| (rule, Node::Rel(after)));
        self.tried(Stage::Phase(phase.info.name), Node::Rel(rel), step);
        result
    }

    pub fn on_expr(
        &mut self,
        phase: &Phase,
        context: Carried<'a>,
        expr: Expr<'a>,
    ) -> Option<(&'static RuleInfo, Expr<'a>)> {
        let result = self.first(&phase.matchers, context, |matcher, binder| {
            if let Matcher::Expr(run) = matcher { run(binder, expr) } else { None }
        });
        let step = result.map(|(rule, after)| (rule, Node::Expr(after)));
        self.tried(Stage::Phase(phase.info.name), Node::Expr(expr), step);
        result
    }

    /// Adds to `found` all that the memo rules of a stage give for an expression.
    pub fn alternatives(&mut self, stage: Stage, rel: Rel<'a>, found: &mut Vec<Rel<'a>>) {
        let optimizer = self.optimizer;
        let matchers = if stage == Stage::Transform {
            &optimizer.transforms
        } else {
            &optimizer.implementations
        };
        self.first_on_rel(matchers, Carried::Nothing, rel);
        self.note(|trace| {
            let before = Node::Rel(rel);
            trace.tried(stage, before, None);
            for (binder, registered) in self.binders.iter().zip(&optimizer.sets) {
                for &(id, offer) in &binder.offers {
                    let rule = &registered.set.rules[id];
                    let after = Node::Rel(offer);
                    trace.fired(self.cx, Step { rule, before, after });
                }
            }
        });
        let offers = self.binders.iter_mut().flat_map(|binder| binder.offers.drain(..));
        found.extend(offers.map(|(_, offer)| offer));
    }
}
