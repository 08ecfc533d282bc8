//! The rules of one run: which are on, and what they give for a node.

use std::cell::RefCell;

use crate::registry::{Matchers, Registered};
use crate::report::listed;
use crate::{
    Algebra, AnyNode, Binder, Carried, Error, Observer, Phase, Rewriter, RuleInfo, Stage, Step,
};

/// The rules of a [`Rewriter`], each with what is left of its budget.
pub struct ActiveRules<'a, 'c, A: Algebra, O> {
    /// The plan's context.
    pub cx: &'c A::Cx<'a>,
    /// What is told of all that happens.
    pub observer: Option<&'c RefCell<O>>,
    rewriter: &'c Rewriter<A>,
    pub(crate) binders: Vec<Binder<'a, 'c, A>>,
}

impl<A: Algebra> Rewriter<A> {
    /// The rules that are on, and whose `#[when]` holds now.
    pub fn active_rules<'a, 'c, O: Observer<'a, A>>(
        &'c self,
        cx: &'c A::Cx<'a>,
        observer: Option<&'c RefCell<O>>,
    ) -> ActiveRules<'a, 'c, A, O> {
        let is_forced = |rule| observer.is_some_and(|it| it.borrow().forces(rule));
        let binder = |registered: &'c Registered<A>| {
            let mut binder = Binder::new(cx, &registered.budgets);
            for &id in &registered.gated {
                let rule = &registered.set.rules[id];
                if !(rule.when.is_none_or(|holds| holds(&binder)) || is_forced(rule)) {
                    binder.budgets.to_mut()[id] = 0;
                }
            }
            binder
        };
        ActiveRules {
            cx,
            observer,
            rewriter: self,
            binders: self.sets.iter().map(binder).collect(),
        }
    }
}

impl<'a, A: Algebra, O: Observer<'a, A>> ActiveRules<'a, '_, A, O> {
    /// Tells the observer, if there is one.
    #[inline]
    pub fn note(&self, write: impl FnOnce(&mut O)) {
        if let Some(observer) = self.observer {
            write(&mut observer.borrow_mut());
        }
    }

    /// A stage is about to run.
    pub fn begin(&self, stage: Stage) {
        self.note(|observer| {
            let log = observer.log();
            let Some(rule) = log.focus.filter(|rule| rule.stage == stage) else { return };
            let is_disabled = self.rewriter.sets.iter().any(|registered| {
                let mut budgets = registered.set.rules.iter().zip(&registered.budgets);
                budgets.any(|(other, budget)| other.key == rule.key && *budget == 0)
            });
            let binder = &self.binders[0];
            if is_disabled {
                log.off = Some("`disable_rules` names it.".to_owned());
            } else if rule.when.is_some_and(|holds| !holds(binder)) {
                let values = listed(&(rule.when_reads)(binder));
                log.off = Some(format!("its `#[when]` is false, with{values}"));
            }
        });
    }

    /// Runs some phases in turn.
    pub fn run_phases(
        &mut self,
        phases: &[Phase<A>],
        tree: A::Node<'a>,
    ) -> Result<A::Node<'a>, Error> {
        phases.iter().try_fold(tree, |tree, phase| crate::rewrite::run(self, phase, tree))
    }

    #[inline]
    fn first(
        &mut self,
        matchers: &Matchers<A>,
        context: Carried<'a>,
        node: A::Node<'a>,
    ) -> Option<(&'static RuleInfo<A>, A::Node<'a>)> {
        matchers[node.kind()].iter().find_map(|&(at, matcher)| {
            let binder = &mut self.binders[at];
            binder.context = context;
            let result = matcher(binder, node)?;
            Some((&self.rewriter.sets[at].set.rules[binder.fired], result))
        })
    }

    pub(crate) fn any_on(&self, phase: &Phase<A>) -> bool {
        phase.rules.iter().any(|&(at, id)| self.binders[at].enabled(id))
    }

    /// The first rule of a phase that fires on a node, and its result.
    #[inline]
    pub(crate) fn fire(
        &mut self,
        phase: &Phase<A>,
        context: Carried<'a>,
        before: A::Node<'a>,
    ) -> Option<(&'static RuleInfo<A>, A::Node<'a>)> {
        let result = self.first(&phase.matchers, context, before);
        self.note(|observer| {
            let step = result.map(|(rule, after)| Step { rule, before, after });
            observer.log().tried(&self.binders[0], Stage::Phase(phase.info.name), before, step);
            step.into_iter().for_each(|step| observer.fired(self.cx, step));
        });
        result
    }

    /// Shows `found` all that the memo rules of a stage give for an expression.
    pub fn alternatives(
        &mut self,
        stage: Stage,
        before: A::Node<'a>,
        found: impl FnMut(A::Node<'a>),
    ) {
        let rewriter = self.rewriter;
        let matchers = if stage == Stage::Transform {
            &rewriter.transforms
        } else {
            &rewriter.implementations
        };
        self.first(matchers, Carried::NOTHING, before);
        self.note(|observer| {
            observer.log().tried(&self.binders[0], stage, before, None);
            for (binder, registered) in self.binders.iter().zip(&rewriter.sets) {
                for &(id, after) in &binder.offers {
                    observer
                        .fired(self.cx, Step { rule: &registered.set.rules[id], before, after });
                }
            }
        });
        let offers = self.binders.iter_mut().flat_map(|binder| binder.offers.drain(..));
        offers.map(|(_, offer)| offer).for_each(found);
    }
}
