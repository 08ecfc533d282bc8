//! Physical properties: where rows are and how they are ordered, and the operators that change that.

use weir_plan::{Col, Cols, Cx, Dist, Exchange, HashJoin, JoinKind, Key, Rel, RelOp, Sort, Step};

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Required<'a> {
    pub dist: Dist<'a>,
    /// The order within each stream.
    pub order: &'a [Key],
    /// The optional CTEs that are computed above, and so may be read.
    pub ctes: Cols<'a>,
}

/// The columns that are equal to one hashed column.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Hashed<'a> {
    /// In every row, NULLs included.
    strict: Cols<'a>,
    /// Except where they are NULL, as after padding.
    relaxed: Cols<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout<'a> {
    Single,
    Spread,
    Hashed(&'a [Hashed<'a>]),
    Broadcast,
    /// Sorted streams in one place.
    Gathered,
}

#[derive(Clone, Copy)]
pub(crate) struct Delivered<'a> {
    pub layout: Layout<'a>,
    pub order: &'a [Key],
}

#[derive(Clone, Copy)]
pub(crate) enum Enforcer<'a> {
    Exchange(Dist<'a>),
    Sort(Step, &'a [Key]),
}

fn one_stream(cx: &Cx) -> bool {
    cx.query.get().nodes * cx.query.get().streams == 1
}

impl<'a> Delivered<'a> {
    /// What an operator gives, from what its inputs give.
    pub fn by(cx: &Cx<'a>, op: &RelOp<'a>, inputs: &[Self]) -> Self {
        let unordered = |layout| Self { layout, order: &[] };
        let spread = if one_stream(cx) { Layout::Single } else { Layout::Spread };
        match *op {
            RelOp::TableScan(scan) => {
                unordered(if scan.parallel { spread } else { Layout::Single })
            }
            RelOp::CteScan(_) => unordered(spread),
            RelOp::Values(_) | RelOp::WorkTable(_) | RelOp::Recursive(_) => {
                unordered(Layout::Single)
            }
            RelOp::Union(_) => unordered(Layout::Spread),
            RelOp::Repeat(_) | RelOp::Unnest(_) => unordered(inputs[0].layout),
            RelOp::HashAgg(aggregate) => unordered(inputs[0].layout.narrowed(cx, aggregate.keys)),
            RelOp::Sort(sort) => Enforcer::Sort(sort.step, sort.keys).delivers(cx, inputs[0]),
            RelOp::Exchange(exchange) => Enforcer::Exchange(exchange.to).delivers(cx, inputs[0]),
            RelOp::HashJoin(join) => {
                unordered(joined(cx, join, inputs[0].layout, inputs[1].layout))
            }
            RelOp::NestedLoopJoin(_) => unordered(if inputs[0].layout == Layout::Single {
                Layout::Single
            } else {
                Layout::Spread
            }),
            _ => inputs[0],
        }
    }

    pub fn is_placed(self, cx: &Cx<'a>, dist: Dist<'a>) -> bool {
        let by_position =
            |hashed: &[Hashed<'a>], cols: &[Col], equal: fn(&Hashed<'a>) -> Cols<'a>| {
                hashed.len() == cols.len()
                    && hashed.iter().zip(cols).all(|(held, col)| equal(held).contains(*col))
            };
        match (dist, self.layout) {
            (Dist::Broadcast, layout) => layout == Layout::Broadcast,
            (Dist::OrderedGather, layout) => layout == Layout::Gathered,
            (_, Layout::Broadcast | Layout::Gathered) => false,
            (Dist::Any | Dist::Parent, _) | (Dist::Gather | Dist::Grouped(_), Layout::Single) => {
                true
            }
            (Dist::RoundRobin, layout) => layout != Layout::Single || one_stream(cx),
            (Dist::Hash(cols), Layout::Hashed(hashed)) => {
                by_position(hashed, cols, |held| held.strict)
            }
            (Dist::Paired(cols), Layout::Hashed(hashed)) => {
                by_position(hashed, cols, |held| held.relaxed)
            }
            (Dist::Grouped(keys), Layout::Hashed(hashed)) => {
                hashed.iter().all(|held| !held.strict.disjoint(keys))
            }
            _ => false,
        }
    }

    /// Whether each position of two hashed inputs holds the two sides of one of a join's keys.
    pub fn pairs_with(self, right: Self, keys: &[(Col, Col)], null_safe: bool) -> bool {
        let (Layout::Hashed(left), Layout::Hashed(right)) = (self.layout, right.layout) else {
            return false;
        };
        let holds = |held: &Hashed, col| {
            if null_safe { held.strict.contains(col) } else { held.relaxed.contains(col) }
        };
        left.len() == right.len()
            && left
                .iter()
                .zip(right)
                .all(|(l, r)| keys.iter().any(|&(a, b)| holds(l, a) && holds(r, b)))
    }

    /// The operators to put above, lowest first, to meet a requirement.
    pub fn enforcers(self, cx: &Cx<'a>, required: Required<'a>) -> [Option<Enforcer<'a>>; 2] {
        let sort =
            |step| (!required.order.is_empty()).then_some(Enforcer::Sort(step, required.order));
        if self.is_placed(cx, required.dist) {
            let step = if self.layout == Layout::Single { Step::Single } else { Step::Partial };
            return [sort(step).filter(|_| !self.order.starts_with(required.order)), None];
        }
        // An exchange interleaves streams, so any order that they had is lost.
        let exchange = |to| Some(Enforcer::Exchange(to));
        match required.dist {
            Dist::Gather => [sort(Step::Single), exchange(Dist::Gather)],
            Dist::Paired(cols) => [exchange(Dist::Hash(cols)), sort(Step::Partial)],
            Dist::Grouped(_) if one_stream(cx) => [exchange(Dist::Gather), sort(Step::Single)],
            Dist::Grouped(keys) => {
                [exchange(Dist::Hash(cx.collect(keys.iter()))), sort(Step::Partial)]
            }
            dist => [exchange(dist), sort(Step::Partial)],
        }
    }
}

impl<'a> Layout<'a> {
    /// The layout once only these columns are left.
    fn narrowed(self, cx: &Cx<'a>, cols: Cols<'a>) -> Self {
        self.changed(cx, |held| Hashed {
            strict: held.strict.intersect(cx, cols),
            relaxed: held.relaxed.intersect(cx, cols),
        })
    }

    fn changed(self, cx: &Cx<'a>, change: impl FnMut(&Hashed<'a>) -> Hashed<'a>) -> Self {
        let Layout::Hashed(hashed) = self else { return self };
        let hashed = cx.collect(hashed.iter().map(change));
        if hashed.iter().any(|held| held.relaxed.is_empty()) {
            Layout::Spread
        } else {
            Layout::Hashed(hashed)
        }
    }
}

fn joined<'a>(cx: &Cx<'a>, join: HashJoin<'a>, left: Layout<'a>, right: Layout<'a>) -> Layout<'a> {
    let keeps_left = weir_rules::compiled::left_driven(cx, join.kind);
    let driver =
        match (keeps_left || join.kind == JoinKind::Full && !join.broadcast, join.broadcast) {
            (true, _) => left,
            (false, false) => right,
            // Whichever stream finishes last reports the shared table's rows.
            (false, true) => return if left == Layout::Single { left } else { Layout::Spread },
        };
    let with_partners = |cols: Cols<'a>| {
        let pairs = join.keys.iter().filter(|(a, b)| cols.contains(*a) || cols.contains(*b));
        cols.union(cx, Cols::of(cx, cx.collect(pairs.flat_map(|&(a, b)| [a, b]))))
    };
    driver.changed(cx, |held| {
        let strict = match join.kind {
            JoinKind::Inner => with_partners(held.strict),
            JoinKind::Full => Cols::default(),
            _ => held.strict,
        };
        Hashed { strict, relaxed: with_partners(held.relaxed) }
    })
}

impl<'a> Enforcer<'a> {
    pub fn delivers(self, cx: &Cx<'a>, input: Delivered<'a>) -> Delivered<'a> {
        let (layout, order) = match self {
            Self::Sort(Step::Partial, keys) => (input.layout, keys),
            Self::Sort(_, keys) => (Layout::Single, keys),
            Self::Exchange(Dist::Gather) => {
                (Layout::Single, if input.layout == Layout::Single { input.order } else { &[] })
            }
            Self::Exchange(Dist::OrderedGather) => (Layout::Gathered, input.order),
            Self::Exchange(Dist::Broadcast) => (Layout::Broadcast, &[][..]),
            Self::Exchange(Dist::Hash(cols)) => {
                let alone = cols.iter().map(|col| Cols::of(cx, &[*col]));
                (
                    Layout::Hashed(
                        cx.collect(alone.map(|col| Hashed { strict: col, relaxed: col })),
                    ),
                    &[][..],
                )
            }
            Self::Exchange(_) => (Layout::Spread, &[][..]),
        };
        Delivered { layout, order }
    }

    pub fn over(self, cx: &Cx<'a>, input: Rel<'a>) -> Rel<'a> {
        match self {
            Self::Exchange(to) => cx.rel(Exchange { to, input }),
            Self::Sort(step, keys) => cx.rel(Sort { step, keys, limit: None, input }),
        }
    }
}
