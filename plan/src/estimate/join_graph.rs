//! Estimates for every subset of a many-way join, whatever order it is joined in.

use foldhash::HashMap;

use super::lineage::{Lineage, combinations, find, of_expr};
use super::{lineage, selectivity};
use crate::{Col, Cols, Compare, Comparison, Cx, Expr, ExprOp, JoinKind, MOST_ROWS, Rel};

/// Some members of a join, one bit each.
pub type InputSet = u128;

/// The positions in a set.
pub fn members(set: InputSet) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// An input of a many-way join. Unless it is `Inner`, it is the right side of a join of that kind.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    /// The input.
    pub rel: Rel<'a>,
    /// How it is joined.
    pub kind: JoinKind,
    /// Its own condition, unless it is `Inner`.
    pub on: &'a [Expr<'a>],
}

/// Up to 128 inputs and the predicates between them.
pub struct JoinGraph<'a, 'c> {
    cx: &'c Cx<'a>,
    rels: &'a [Rel<'a>],
    /// What each input multiplies the rows by, before predicates.
    factors: &'a [f64],
    /// Columns that are all equal, each with its input, and the set of those inputs.
    pub classes: Vec<(InputSet, &'a [(usize, Col)])>,
    /// The other predicates: the inputs that each reads, and its selectivity.
    pub filters: Vec<(InputSet, f64)>,

    spreads: HashMap<(usize, usize), f64>,
    known: HashMap<InputSet, f64>,
}

impl<'a, 'c> JoinGraph<'a, 'c> {
    /// `preds` hold over the whole join.
    pub fn new(cx: &'c Cx<'a>, inputs: &[Member<'a>], preds: &[Expr<'a>]) -> Self {
        let rels = cx.collect(inputs.iter().map(|input| input.rel));
        let factor = |input: &Member<'a>| match input.kind {
            JoinKind::Inner => input.rel.rows(cx),
            kind => growth(cx, kind, input.on, rels, input.rel),
        };
        let factors = cx.collect(inputs.iter().map(factor));
        let classes = Vec::with_capacity(preds.len());
        let filters = Vec::new();
        let mut graph = Self {
            cx,
            rels,
            factors,
            classes,
            filters,
            spreads: HashMap::with_capacity_and_hasher(inputs.len(), Default::default()),
            known: HashMap::default(),
        };
        let owner = |col| {
            inputs
                .iter()
                .position(|input| input.kind == JoinKind::Inner && input.rel.cols().contains(col))
        };
        for &pred in preds {
            match pred.as_equality().and_then(|(a, b)| Some([(owner(a)?, a), (owner(b)?, b)])) {
                Some(pair) if pair[0].0 != pair[1].0 => graph.equate(pair),
                _ => {
                    graph.filters.push((graph.reading(pred.cols()), selectivity(cx, rels, &[pred])))
                }
            }
        }
        graph
    }

    fn equate(&mut self, pair: [(usize, Col); 2]) {
        let touched =
            self.classes.extract_if(.., |(_, class)| pair.iter().any(|it| class.contains(it)));
        let known =
            touched.flat_map(|(_, class)| class.iter().copied()).filter(|it| !pair.contains(it));
        let merged =
            self.cx.arena.bump().alloc_slice_copy(self.cx.collect(pair.into_iter().chain(known)));
        merged.sort_unstable();
        self.classes.push((merged.iter().fold(0, |set, (input, _)| set | 1 << input), merged));
    }

    /// All the inputs.
    pub fn all(&self) -> InputSet {
        InputSet::MAX >> (InputSet::BITS as usize - self.rels.len())
    }

    /// The inputs that give any of these columns.
    pub fn reading(&self, cols: Cols<'a>) -> InputSet {
        self.rels
            .iter()
            .enumerate()
            .map(|(at, rel)| InputSet::from(!cols.disjoint(rel.cols())) << at)
            .sum()
    }

    /// Makes room to remember the rows of this many sets.
    pub fn reserve(&mut self, sets: usize) {
        self.known.reserve(sets);
    }

    /// The rows that joining these inputs gives.
    pub fn rows(&mut self, set: InputSet) -> f64 {
        if let Some(rows) = self.known.get(&set) {
            return *rows;
        }
        let rows = self.grown(set, Self::rows);
        self.known.insert(set, rows);
        rows
    }

    /// The same for a graph that is asked only once, and so need not remember.
    pub(super) fn rows_once(&mut self, set: InputSet) -> f64 {
        self.grown(set, Self::rows_once)
    }

    /// The rows of a set, from those that `rows_of` gives for all but one of its inputs.
    fn grown(&mut self, set: InputSet, rows_of: impl FnOnce(&mut Self, InputSet) -> f64) -> f64 {
        // Always adding the smallest input last makes the estimate a function of the set alone.
        let Some(last) = members(set).min_by(|&a, &b| self.factors[a].total_cmp(&self.factors[b]))
        else {
            return 1.0;
        };
        let rest = set & !(1 << last);
        let completed =
            self.filters.iter().filter(|(reads, _)| reads >> last & 1 == 1 && reads & !set == 0);
        let share: f64 = completed.map(|(_, share)| share).product();
        (rows_of(self, rest) * self.factors[last] * share / self.spread(last, rest))
            .min(MOST_ROWS(self.cx))
    }

    /// One over the selectivity of the equalities between an input and others. Those that it has
    /// with one partner form a composite key, whose columns are not independent.
    fn spread(&mut self, input: usize, others: InputSet) -> f64 {
        let touches = |set: InputSet| set >> input & 1 == 1 && set & others != 0;
        let partners = self
            .classes
            .iter()
            .filter(|(set, _)| touches(*set))
            .fold(0, |all, (set, _)| all | set & others);
        let shared = |partner: usize| {
            self.classes.iter().filter(|(set, _)| touches(*set) && set >> partner & 1 == 1).count()
        };
        let rank = |&a: &usize, &b: &usize| {
            shared(a).cmp(&shared(b)).then(self.factors[b].total_cmp(&self.factors[a]))
        };
        let Some(partner) = members(partners).max_by(rank) else { return 1.0 };
        let mut spread = self.pair_spread(input, partner);
        for (set, class) in
            self.classes.iter().filter(|(set, _)| touches(*set) && set >> partner & 1 == 0)
        {
            let column = |at: usize| {
                class
                    .iter()
                    .find(|(owner, _)| *owner == at)
                    .map(|(_, col)| lineage(self.cx, self.rels[at], *col))
            };
            let spreads = members(set & others)
                .filter_map(|other| Some(column(input)?.spread(column(other)?)));
            spread *= spreads.fold(f64::MAX, f64::min);
        }
        spread
    }

    fn pair_spread(&mut self, a: usize, b: usize) -> f64 {
        *self.spreads.entry((a, b)).or_insert_with(|| {
            let both = 1 << a | 1 << b;
            let shared = self.classes.iter().filter(|(set, _)| set & both == both);
            let mut pairs = shared.filter_map(|(_, class)| {
                let column =
                    |at: usize| class.iter().find(|(owner, _)| *owner == at).map(|(_, col)| *col);
                let (x, y) = column(a).zip(column(b))?;
                Some((lineage(self.cx, self.rels[a], x), lineage(self.cx, self.rels[b], y)))
            });
            let (left, right): (Vec<_>, Vec<_>) = match [pairs.next(), pairs.next()] {
                [Some((x, y)), None] => return x.spread(y),
                first => first.into_iter().flatten().chain(pairs).unzip(),
            };
            key_spread(&left, &right, [a, b].map(|at| self.rels[at].rows(self.cx)))
        })
    }
}

/// [`Lineage::spread`] for keys of several columns, over relations of these sizes.
fn key_spread<'a>(left: &[Lineage<'a>], right: &[Lineage<'a>], rows: [f64; 2]) -> f64 {
    if let ([a], [b]) = (left, right) {
        return a.spread(*b);
    }
    let distinct = |key, rows: f64| combinations(key, |column| column.distinct).min(rows);
    // Columns from several tables rarely take all their combinations.
    let domain = |key: &[Lineage], rows: f64| {
        let widest = key
            .iter()
            .map(|column| column.source.map_or(column.domain, |source| source.table.rows()))
            .fold(rows, f64::max);
        combinations(key, |column| column.domain).min(widest)
    };
    distinct(left, rows[0])
        .max(distinct(right, rows[1]))
        .max(domain(left, rows[0]).min(domain(right, rows[1])))
}

/// What a left, semi, anti or mark join to `right` multiplies the rows of its left side by.
pub(super) fn growth<'a>(
    cx: &Cx<'a>,
    kind: JoinKind,
    on: &[Expr<'a>],
    left: &[Rel<'a>],
    right: Rel<'a>,
) -> f64 {
    let mut probed = Vec::new();
    let mut built = Vec::new();
    let mut rest = Vec::new();
    let within = |expr: Expr<'a>, other: Expr<'a>| {
        expr.cols().subset(right.cols()) && other.cols().disjoint(right.cols())
    };
    for &pred in on {
        let key = match *pred.op() {
            ExprOp::Compare(Compare { op: Comparison::Eq | Comparison::Same, a, b }) => {
                [(a, b), (b, a)].into_iter().find(|&(a, b)| within(b, a))
            }
            _ => None,
        };
        match key {
            Some((a, b)) => {
                probed.push(of_expr(cx, left, a));
                built.push(
                    b.as_column()
                        .map_or_else(|| of_expr(cx, &[right], b), |col| find(cx, &[right], col)),
                );
            }
            None => rest.push(pred),
        }
    }
    let rows = right.rows(cx);
    let left_rows = left.iter().map(|rel| rel.rows(cx)).fold(1.0, f64::max);
    let spread =
        if built.is_empty() { 1.0 } else { key_spread(&probed, &built, [left_rows, rows]) };
    let share = selectivity(cx, &[left, &[right]].concat(), &rest);
    let matched =
        (combinations(&built, |column| column.present).min(rows) / spread).min(1.0) * share.sqrt();
    match kind {
        JoinKind::Semi => matched,
        JoinKind::Anti => (1.0 - matched).max(0.1),
        JoinKind::Left => (rows / spread * share + 1.0 - matched).max(1.0),
        _ => 1.0,
    }
}
