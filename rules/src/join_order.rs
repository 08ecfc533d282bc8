//! Finds a good order for a many-way join: dynamic programming over connected subgraphs, as in
//! DPhyp (Moerkotte and Neumann, 2008), or greedy once that has used up its budget.

mod rivals;

use foldhash::HashMap;
use weir_plan::estimate::{self, InputSet, JoinGraph, members};
use weir_plan::{Col, Cx, Expr, JoinKind};

use crate::compiled::{Member, Order, Ordering};

/// Costs of a row that is built into a hash table and of one that probes it, per row of output.
const BUILD: f64 = 2.0;
const PROBE: f64 = 0.3;

#[derive(Clone, Copy)]
struct Best {
    cost: f64,
    rows: f64,
    /// The probe side; the rest of the set is the build side.
    left: InputSet,
}

struct Search<'a, 'c> {
    cx: &'c Cx<'a>,
    graph: JoinGraph<'a, 'c>,
    neighbours: Vec<InputSet>,
    /// The inputs that are the right side of a left, semi or anti join.
    attached: InputSet,
    /// For each of those, the inputs that its condition reads: a hyperedge.
    requires: Vec<InputSet>,
    best: HashMap<InputSet, Best>,
    budget: i64,
}

pub(crate) fn best_order<'a>(
    cx: &Cx<'a>,
    inputs: &'a [Member<'a>],
    preds: &'a [Expr<'a>],
    budget: i64,
) -> Ordering<'a> {
    let inputs: Vec<_> = inputs
        .iter()
        .map(|it| estimate::Member { rel: it.rel, kind: it.kind, on: it.on })
        .collect();
    let mut search = Search::new(cx, &inputs, preds, budget);
    if !(search.exhaustive() && search.best.contains_key(&search.graph.all())) {
        search.greedy();
    }
    if cx.watch.is_on() {
        cx.watch.remarks.borrow_mut().extend(rivals::compared(&mut search, &inputs));
    }
    let classes = &search.graph.classes;
    let consumed = |pred: &Expr| {
        let owner = |col| {
            classes
                .iter()
                .enumerate()
                .find_map(|(at, (_, class))| Some((at, class.iter().find(|it| it.1 == col)?.0)))
        };
        pred.as_equality()
            .and_then(|(a, b)| owner(a).zip(owner(b)))
            .is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
    };
    Ordering {
        order: search.order(search.graph.all()),
        rest: cx.collect(preds.iter().copied().filter(|pred| !consumed(pred))),
    }
}

/// The non-empty subsets of a set, smallest number first.
fn subsets(set: InputSet) -> impl Iterator<Item = InputSet> {
    let next =
        move |subset: InputSet| Some(subset.wrapping_sub(set) & set).filter(|next| *next != 0);
    std::iter::successors(next(0), move |subset| next(*subset))
}

/// The inputs up to and including one.
fn up_to(input: usize) -> InputSet {
    InputSet::MAX >> (InputSet::BITS as usize - 1 - input)
}

impl<'a, 'c> Search<'a, 'c> {
    fn new(
        cx: &'c Cx<'a>,
        inputs: &[estimate::Member<'a>],
        preds: &[Expr<'a>],
        budget: i64,
    ) -> Self {
        let mut graph = JoinGraph::new(cx, inputs, preds);
        // A chain has about half as many connected sets, and denser graphs have more.
        let sets = inputs.len().pow(2);
        graph.reserve(sets);
        let reads =
            |on: &[Expr<'a>]| on.iter().fold(0, |all, pred| all | graph.reading(pred.cols()));
        let requires: Vec<_> =
            inputs.iter().enumerate().map(|(at, input)| reads(input.on) & !(1 << at)).collect();
        let edges = graph
            .classes
            .iter()
            .map(|(set, _)| *set)
            .chain(graph.filters.iter().map(|(set, _)| *set));
        let mut neighbours = vec![0; inputs.len()];
        for edge in edges.chain(requires.iter().enumerate().map(|(at, set)| set | 1 << at)) {
            members(edge).for_each(|input| neighbours[input] |= edge);
        }
        let attached = inputs
            .iter()
            .enumerate()
            .map(|(at, it)| InputSet::from(it.kind != JoinKind::Inner) << at)
            .sum();
        let leaf = |(at, input): (usize, &estimate::Member<'a>)| {
            (1 << at, Best { cost: 0.0, rows: input.rel.rows(cx), left: 0 })
        };
        let mut best = HashMap::with_capacity_and_hasher(sets, Default::default());
        best.extend(inputs.iter().enumerate().map(leaf));
        Self { cx, graph, neighbours, attached, requires, best, budget }
    }

    fn around(&self, set: InputSet, excluded: InputSet) -> InputSet {
        members(set).fold(0, |all, input| all | self.neighbours[input]) & !set & !excluded
    }

    fn is_attached(&self, set: InputSet) -> bool {
        set.is_power_of_two() && set & self.attached != 0
    }

    /// The join of two planned sets, if it is legal.
    fn join(&mut self, a: InputSet, b: InputSet) -> Option<Best> {
        let first = *self.best.get(&a)?;
        let second = *self.best.get(&b)?;
        let covers = |set: InputSet, input: InputSet| {
            self.requires[input.trailing_zeros() as usize] & !set == 0
        };
        let left = match (self.is_attached(a), self.is_attached(b)) {
            (false, false) => {
                if first.rows >= second.rows {
                    a
                } else {
                    b
                }
            }
            (false, true) if covers(a, b) => a,
            (true, false) if covers(b, a) => b,
            _ => return None,
        };
        let keyed = (a | b) & self.attached != 0 && (self.is_attached(a) || self.is_attached(b))
            || self.graph.classes.iter().any(|(set, _)| set & a != 0 && set & b != 0);
        let small = first.rows.min(second.rows);
        let large = first.rows.max(second.rows);
        let work =
            if keyed { BUILD * small + PROBE * large } else { PROBE * large * small.min(1e3) };
        let rows = self
            .best
            .get(&(a | b))
            .map(|known| known.rows)
            .unwrap_or_else(|| self.graph.rows(a | b).max(1.0));
        Some(Best { cost: first.cost + second.cost + work + rows, rows, left })
    }

    fn consider(&mut self, a: InputSet, b: InputSet) {
        if let Some(joined) = self.join(a, b) {
            self.best
                .entry(a | b)
                .and_modify(|best| {
                    if joined.cost < best.cost {
                        *best = joined
                    }
                })
                .or_insert(joined);
        }
    }

    /// Visits each pair of connected sets once, the parts before the whole. False if out of budget.
    fn exhaustive(&mut self) -> bool {
        (0..self.neighbours.len()).rev().all(|input| {
            self.complements(1 << input)
                && self.grow(1 << input, up_to(input), &mut Self::complements)
        })
    }

    fn grow(
        &mut self,
        set: InputSet,
        excluded: InputSet,
        visit: &mut dyn FnMut(&mut Self, InputSet) -> bool,
    ) -> bool {
        let around = self.around(set, excluded);
        subsets(around).all(|more| {
            self.budget -= 1;
            self.budget > 0 && visit(self, set | more)
        }) && subsets(around).all(|more| self.grow(set | more, excluded | around, visit))
    }

    fn complements(&mut self, set: InputSet) -> bool {
        let excluded = set | up_to(set.trailing_zeros() as usize);
        let around = if self.best.contains_key(&set) { self.around(set, excluded) } else { 0 };
        members(around).all(|input| {
            self.budget -= 1;
            self.consider(set, 1 << input);
            self.grow(1 << input, excluded | around & up_to(input), &mut |search, other| {
                search.consider(set, other);
                true
            })
        })
    }

    /// Joins the pair with the fewest rows until one is left, using cross joins only where it must.
    /// Connected parts that the exhaustive search finished keep their best plans.
    fn greedy(&mut self) {
        let mut parts: Vec<InputSet> = members(self.graph.all()).map(|input| 1 << input).collect();
        let mut candidates = Vec::new();
        for (at, &part) in parts.iter().enumerate() {
            self.propose(part, &parts[..at], false, &mut candidates);
        }
        while parts.len() > 1 {
            if candidates.is_empty() {
                (0..parts.len())
                    .for_each(|at| self.propose(parts[at], &parts[..at], true, &mut candidates));
            }
            let Some(&(_, a, b)) = candidates.iter().min_by(|x, y| x.0.total_cmp(&y.0)) else {
                return;
            };
            self.consider(a, b);
            parts.retain(|part| part & (a | b) == 0);
            candidates.retain(|(_, x, y)| (x | y) & (a | b) == 0);
            self.propose(a | b, &parts, false, &mut candidates);
            parts.push(a | b);
        }
    }

    fn propose(
        &mut self,
        part: InputSet,
        others: &[InputSet],
        cross: bool,
        found: &mut Vec<(f64, InputSet, InputSet)>,
    ) {
        let around = if cross { InputSet::MAX } else { self.around(part, 0) };
        for &other in others.iter().filter(|other| **other & around != 0) {
            found.extend(self.join(part, other).map(|joined| (joined.rows, part, other)));
        }
    }

    fn order(&self, set: InputSet) -> Order<'a> {
        let cx = self.cx;
        let left = self.best[&set].left;
        let right = set & !left;
        let position = |set: InputSet| i64::from(set.trailing_zeros());
        let within = |class: &[(usize, Col)], set: InputSet| -> Vec<Col> {
            class.iter().filter(|(input, _)| set >> input & 1 == 1).map(|(_, col)| *col).collect()
        };
        let classes = self
            .graph
            .classes
            .iter()
            .filter(|(inputs, _)| inputs & set != 0)
            .map(|(_, class)| class);
        if left == 0 {
            let chains = classes.map(|class| within(class, set));
            let equal = chains.flat_map(|cols| (1..cols.len()).map(move |at| (cols[0], cols[at])));
            Order::Input(position(set), cx.collect(equal))
        } else if self.is_attached(right) {
            Order::Attach(cx.store(self.order(left)), position(right))
        } else {
            let equal = classes.filter_map(|class| {
                within(class, left).first().copied().zip(within(class, right).first().copied())
            });
            Order::Pair(cx.store(self.order(left)), cx.store(self.order(right)), cx.collect(equal))
        }
    }
}

#[cfg(test)]
mod tests;
