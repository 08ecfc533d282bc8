//! Runs one phase of tree rules.

use indexmap::IndexSet;

use crate::{
    ActiveRules, Algebra, AnyNode, Carried, Error, Host, Observer, Phase, RuleInfo, Stage,
    Traversal, deeper,
};

/// Firings that a phase may use: far more than rules that make progress need.
const BASE_FUEL: u64 = 50_000;
const FUEL_PER_NODE: u64 = 500;
/// The last firings before the fuel runs out show which rules loop.
const WITNESSES: u64 = 200;

struct Pass<'a, 'c, 'r, A: Algebra, O> {
    cx: &'c A::Cx<'a>,
    rules: &'r mut ActiveRules<'a, 'c, A, O>,
    phase: &'r Phase<A>,
    fuel: u64,
    /// The tree, until it has given its fuel. Few passes need any, so it is not weighed at first.
    unweighed: Option<A::Node<'a>>,
    looping: IndexSet<&'static str>,
    error: Option<Error>,
}

pub(crate) fn run<'a, A: Algebra, O: Observer<'a, A>>(
    rules: &mut ActiveRules<'a, '_, A, O>,
    phase: &Phase<A>,
    tree: A::Node<'a>,
) -> Result<A::Node<'a>, Error> {
    rules.begin(Stage::Phase(phase.info.name));
    if rules.cx.is_interrupted() {
        return Err(Error::Interrupted);
    } else if !rules.any_on(phase) {
        return Ok(tree);
    }
    let context = phase.info.start(&rules.binders[0], tree);
    let mut pass = Pass::new(rules, phase, tree);
    let result = match phase.info.traversal {
        Traversal::Fixpoint => pass.settle(tree),
        Traversal::Down | Traversal::Up => pass.visit(tree, context),
    };
    pass.error.map_or(Ok(result), Err)
}

/// The phase at the top node alone: one firing, or as many as there are in a `fixpoint` phase.
pub(crate) fn run_at_root<'a, A: Algebra, O: Observer<'a, A>>(
    rules: &mut ActiveRules<'a, '_, A, O>,
    phase: &Phase<A>,
    root: A::Node<'a>,
) -> Result<Option<A::Node<'a>>, Error> {
    let context = phase.info.start(&rules.binders[0], root);
    let mut pass = Pass::new(rules, phase, root);
    let mut result = pass.fire(root, context);
    while phase.info.traversal == Traversal::Fixpoint
        && let Some(next) = result.and_then(|node| pass.fire(node, context))
    {
        result = Some(next);
    }
    pass.error.map_or(Ok(result), Err)
}

impl<'a, 'c, 'r, A: Algebra, O: Observer<'a, A>> Pass<'a, 'c, 'r, A, O> {
    fn new(
        rules: &'r mut ActiveRules<'a, 'c, A, O>,
        phase: &'r Phase<A>,
        tree: A::Node<'a>,
    ) -> Self {
        let (looping, error) = Default::default();
        Self { cx: rules.cx, rules, phase, fuel: BASE_FUEL, unweighed: Some(tree), looping, error }
    }
    /// Accounts for a firing. False once the phase has failed.
    fn admit(&mut self, rule: &'static RuleInfo<A>, problem: Option<String>) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        if self.fuel < WITNESSES {
            match self.unweighed.take() {
                Some(tree) => self.fuel = FUEL_PER_NODE.saturating_mul(tree.weight(self.cx)),
                None => _ = self.looping.insert(rule.name),
            }
        }
        if self.cx.is_interrupted() {
            self.error = Some(Error::Interrupted);
        } else if let Some(problem) = problem {
            self.error.get_or_insert(Error::Unsound { rule: rule.name, problem });
        } else if self.fuel == 0 && self.error.is_none() {
            let rules = self.looping.iter().copied().collect::<Vec<_>>().join(", ");
            self.error = Some(Error::Looping { phase: self.phase.info.name, rules });
        }
        self.error.is_none()
    }

    #[inline]
    fn fire(&mut self, node: A::Node<'a>, context: Carried<'a>) -> Option<A::Node<'a>> {
        let (rule, result) = self.rules.fire(self.phase, context, node)?;
        result.succeed(node);
        self.admit(rule, result.flaw(self.cx, node)).then_some(result)
    }

    #[inline]
    fn reaches_parts(&self, node: A::Node<'a>) -> bool {
        A::IN_PARTS[node.kind()] & self.phase.kinds != 0
    }

    /// Whether no rule can fire anywhere in a tree. An observer wants to hear of near misses too.
    #[inline]
    fn can_skip(&self, tree: A::Node<'a>) -> bool {
        tree.all_bits() & self.phase.tops == 0
            && !self.reaches_parts(tree)
            && self.rules.observer.is_none()
    }

    #[inline]
    fn rebuilt(&self, old: A::Node<'a>, new: A::Node<'a>) {
        new.succeed(old);
        self.rules.note(|observer| observer.rebuilt(old, new));
    }

    fn is_open(&self, node: A::Node<'a>) -> bool {
        node.settled().get() & self.phase.bit == 0 && self.error.is_none() && !self.can_skip(node)
    }

    /// Most nodes have been settled before, so that test is made in the caller's frame.
    #[inline]
    fn settle(&mut self, node: A::Node<'a>) -> A::Node<'a> {
        if self.is_open(node) { deeper(|| self.settle_open(node)) } else { node }
    }

    fn settle_open(&mut self, mut node: A::Node<'a>) -> A::Node<'a> {
        let cx = self.cx;
        while self.is_open(node) {
            let before = node;
            node = node.map_inputs(cx, |input| self.settle(input));
            if self.reaches_parts(node) {
                node = node.map_parts(cx, |part| self.settle(part));
            }
            self.rebuilt(before, node);
            let Some(result) = self.fire(node, Carried::NOTHING) else { break };
            node = result;
        }
        node.settled().update(|bits| bits | self.phase.bit);
        node
    }

    fn visit(&mut self, original: A::Node<'a>, context: Carried<'a>) -> A::Node<'a> {
        if self.error.is_some() || self.can_skip(original) {
            return original;
        }
        let cx = self.cx;
        let info = self.phase.info;
        let down = info.traversal == Traversal::Down;
        let node = if down { self.fire(original, context).unwrap_or(original) } else { original };
        let mut parent = node;
        let mut position = 0;
        let mut result = node.map_inputs(cx, |input| {
            let below = info.step(&self.rules.binders[0], context, parent, input, position);
            let result = deeper(|| self.visit(input, below));
            // Of two inputs, the second sees what is left of the first.
            if down && info.context.is_some() && position == 0 && node.input_count(cx) == 2 {
                let mut first = Some(result);
                parent = node.map_inputs(cx, |other| first.take().unwrap_or(other));
            }
            position += 1;
            result
        });
        if self.reaches_parts(result) {
            result = result.map_parts(cx, |part| deeper(|| self.visit(part, context)));
        }
        self.rebuilt(node, result);
        if down { result } else { self.fire(result, context).unwrap_or(result) }
    }
}
