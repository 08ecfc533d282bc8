//! Applies one rule, once, at the first node from the top where it fires.

use super::Observed;
use crate::{
    Algebra, AnyNode, Binder, Carried, Host, Miss, PhaseInfo, RuleInfo, RuleSet, Stage, print,
};

/// What a rule makes of a tree.
pub fn observe<'a, A: Algebra>(
    cx: &A::Cx<'a>,
    sets: &[&RuleSet<A>],
    rule: &RuleInfo<A>,
    tree: A::Node<'a>,
) -> Observed {
    let context = cx.context();
    context.watch.start(rule.key);
    let mut trial = Trial::new(cx, sets, rule).ok_or("the rule is in no set")?;
    let result = trial.run(tree);
    let offers: Vec<_> =
        trial.binder.offers.iter().map(|(_, offer)| print::<A>(cx, *offer)).collect();
    let result = if offers.is_empty() { print::<A>(cx, result) } else { offers.join(" | ") };
    if let Some(flaw) = trial.flaw {
        return Err(format!("its result {flaw}:\n  {result}"));
    }
    let refused: Vec<_> =
        context.watch.refusals.take().iter().map(|refusal| refusal.guard.name).collect();
    let has_matched = context.watch.tallies.borrow().contains_key(rule.key);
    if let Some((miss, node)) = trial.nearest.filter(|_| !has_matched) {
        let node = print::<A>(cx, node);
        return Err(format!("it did not match. The nearest failed on {}:\n  {node}", miss.wants));
    }
    context.take_failure().map_or(Ok((trial.fired.then_some(result), refused)), Err)
}

/// A tree after a tree rule has fired once, if it does.
pub fn apply_once<'a, A: Algebra>(
    cx: &A::Cx<'a>,
    sets: &[&RuleSet<A>],
    rule: &RuleInfo<A>,
    tree: A::Node<'a>,
) -> Option<A::Node<'a>> {
    Some(Trial::new(cx, sets, rule)?.run(tree)).filter(|result| *result != tree)
}

struct Trial<'a, 'c, A: Algebra> {
    binder: Binder<'a, 'c, A>,
    set: &'c RuleSet<A>,
    stage: Stage,
    phase: Option<&'static PhaseInfo<A>>,
    fired: bool,
    flaw: Option<String>,
    miss: for<'n> fn(&Binder<'n, '_, A>, A::Node<'n>) -> Option<Miss>,
    /// The node that passed most of the pattern, but not all.
    nearest: Option<(Miss, A::Node<'a>)>,
}

impl<'a, 'c, A: Algebra> Trial<'a, 'c, A> {
    fn new(cx: &'c A::Cx<'a>, sets: &[&'c RuleSet<A>], rule: &RuleInfo<A>) -> Option<Self> {
        let is_it = |other: &RuleInfo<A>| other.key == rule.key;
        let set = sets.iter().find(|set| set.rules.iter().any(is_it))?;
        let mut phases = sets.iter().flat_map(|set| set.phases);
        let phase = phases.find(|phase| rule.stage == Stage::Phase(phase.name));
        let budgets = set.rules.iter().map(|other| if is_it(other) { u32::MAX } else { 0 });
        let binder = Binder::new(cx, budgets.collect::<Vec<_>>());
        Some(Self {
            binder,
            set,
            stage: rule.stage,
            phase,
            fired: false,
            flaw: None,
            miss: rule.miss,
            nearest: None,
        })
    }

    fn run(&mut self, tree: A::Node<'a>) -> A::Node<'a> {
        self.visit(
            tree,
            self.phase.map_or(Carried::NOTHING, |phase| phase.start(&self.binder, tree)),
        )
    }

    fn visit(&mut self, node: A::Node<'a>, context: Carried<'a>) -> A::Node<'a> {
        if self.fired {
            return node;
        }
        let cx = self.binder.cx;
        self.binder.context = context;
        if let Some(miss) = (self.miss)(&self.binder, node).filter(|miss| !miss.wants.is_empty())
            && self.nearest.is_none_or(|(best, _)| best.passed < miss.passed)
        {
            self.nearest = Some((miss, node));
        }
        let mut matchers =
            self.set.matchers.iter().filter(|it| it.stage == self.stage && it.kind == node.kind());
        let result = matchers.find_map(|matcher| (matcher.run)(&mut self.binder, node));
        self.fired = result.is_some() || !self.binder.offers.is_empty();
        self.flaw = result.and_then(|result| result.flaw(cx, node));
        if result.is_some() || self.stage.phase().is_none() {
            return result.unwrap_or(node);
        }
        let mut positions = 0..;
        node.map_parts(cx, |part| self.visit(part, context)).map_inputs(cx, |input| {
            let position = positions.next().unwrap_or(0);
            let below = self
                .phase
                .map_or(context, |it| it.step(&self.binder, context, node, input, position));
            self.visit(input, below)
        })
    }
}
