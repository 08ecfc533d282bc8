//! Physical properties: where rows are and how they are ordered, and the operators that change that.

use weir_plan::{
    Bucketing, Col, Cols, Cx, Dist, Exchange, HashJoin, JoinKind, Key, Rel, RelOp, Scheme, Sort,
    Step,
};

/// A pattern for the operators that are only logical. A match names these rather than end in `_`,
/// so that a new operator is a compile error until its facts are stated.
macro_rules! only_logical {
    () => {
        RelOp::Scan(_)
            | RelOp::Join(_)
            | RelOp::Aggregate(_)
            | RelOp::GroupingSets(_)
            | RelOp::MatchCopies(_)
            | RelOp::Apply(_)
            | RelOp::Quantify(_)
            | RelOp::OneRow(_)
            | RelOp::PerRow(_)
            | RelOp::Either(_)
    };
}
pub(crate) use only_logical;

/// The physical properties that a parent asks of a plan.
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
    /// By the exchanges' hash, or in a table's buckets.
    Hashed(Option<Scheme<'a>>, &'a [Hashed<'a>]),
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
    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn by(cx: &Cx<'a>, op: &RelOp<'a>, inputs: &[Self]) -> Self {
        let unordered = |layout| Self { layout, order: &[] };
        let spread = if one_stream(cx) { Layout::Single } else { Layout::Spread };
        match *op {
            RelOp::TableScan(scan) => {
                let layout =
                    match scan.by.map(|by| Bucketing::of_scan(cx, scan.table, scan.cols, by)) {
                        Some(Some(it)) => Layout::hashed(cx, scan.by, it.cols.iter().copied()),
                        None if !scan.parallel => Layout::Single,
                        _ => spread,
                    };
                Self { layout, order: scan.order }
            }
            RelOp::Project(project) => {
                let aliases = cx.collect(
                    project.defs.iter().filter_map(|def| Some((def.col, def.expr.as_column()?))),
                );
                Self { layout: inputs[0].layout.with_equal(cx, aliases), ..inputs[0] }
            }
            // Codes are equal and ordered just as their strings are.
            RelOp::Decode(decode) => {
                let pairs = cx.collect(decode.codes.iter().map(|code| (code.code, code.text)));
                Self {
                    layout: inputs[0].layout.with_equal(cx, pairs),
                    order: weir_plan::runtime::any_rename(cx, inputs[0].order, pairs),
                }
            }
            RelOp::SortAgg(aggregate) => unordered(inputs[0].layout.narrowed(cx, aggregate.keys)),
            RelOp::HashJoin(HashJoin { local_shuffle: true, .. }) => unordered(Layout::Spread),
            RelOp::CteScan(_) | RelOp::Received(_) => unordered(spread),
            RelOp::Values(_) | RelOp::WorkTable(_) | RelOp::Recursive(_) => {
                unordered(Layout::Single)
            }
            RelOp::Union(union) => {
                unordered(if union.gathered { Layout::Single } else { Layout::Spread })
            }
            RelOp::Repeat(_) | RelOp::Unnest(_) | RelOp::PerBucket(_) => {
                unordered(inputs[0].layout)
            }
            RelOp::HashAgg(aggregate) => unordered(inputs[0].layout.narrowed(cx, aggregate.keys)),
            RelOp::Sort(sort) => Enforcer::Sort(sort.step, sort.keys).delivers(cx, inputs[0]),
            RelOp::Exchange(exchange) => Enforcer::Exchange(exchange.to).delivers(cx, inputs[0]),
            RelOp::HashJoin(_) | RelOp::MergeJoin(_) => {
                let layout = |join| joined(cx, join, inputs[0].layout, inputs[1].layout);
                unordered(op.as_keyed_join().map_or(Layout::Spread, layout))
            }
            RelOp::NestedLoopJoin(join) => {
                let kept = inputs[0].layout == Layout::Single
                    || weir_rules::compiled::left_driven(cx, join.kind);
                unordered(if kept { inputs[0].layout } else { Layout::Spread })
            }
            RelOp::Output(_)
            | RelOp::Filter(_)
            | RelOp::ProbeFilter(_)
            | RelOp::BuildFilter(_)
            | RelOp::Shortlist(_)
            | RelOp::Limit(_)
            | RelOp::Window(_)
            | RelOp::With(_)
            | RelOp::Chosen(_)
            | RelOp::Needs(_) => inputs[0],
            only_logical!() => unordered(spread),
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
            (Dist::Buckets(scheme, cols, strict), Layout::Hashed(by, hashed)) => {
                by == Some(scheme)
                    && by_position(
                        hashed,
                        cols,
                        if strict { |held| held.strict } else { |held| held.relaxed },
                    )
            }
            (Dist::Hash(cols), Layout::Hashed(None, hashed)) => {
                by_position(hashed, cols, |held| held.strict)
            }
            (Dist::Paired(cols), Layout::Hashed(None, hashed)) => {
                by_position(hashed, cols, |held| held.relaxed)
            }
            (Dist::Grouped(keys), Layout::Hashed(_, hashed)) => {
                hashed.iter().all(|held| !held.strict.disjoint(keys))
            }
            _ => false,
        }
    }

    /// Whether each position of two hashed inputs holds the two sides of one of a join's keys.
    pub fn pairs_with(self, right: Self, keys: &[(Col, Col)], null_safe: bool) -> bool {
        let (Layout::Hashed(by, left), Layout::Hashed(other, right)) = (self.layout, right.layout)
        else {
            return false;
        };
        let holds = |held: &Hashed, col| {
            if null_safe { held.strict.contains(col) } else { held.relaxed.contains(col) }
        };
        by == other
            && left.len() == right.len()
            && left
                .iter()
                .zip(right)
                .all(|(l, r)| keys.iter().any(|&(a, b)| holds(l, a) && holds(r, b)))
    }

    /// The operators to put above, lowest first, to meet a requirement. None puts rows in buckets
    /// that they must be in already.
    pub fn enforcers(
        self,
        cx: &Cx<'a>,
        required: Required<'a>,
    ) -> Option<[Option<Enforcer<'a>>; 2]> {
        let sort =
            |step| (!required.order.is_empty()).then_some(Enforcer::Sort(step, required.order));
        let sorted = self.order.starts_with(required.order);
        if self.is_placed(cx, required.dist) {
            let step = if self.layout == Layout::Single { Step::Single } else { Step::Partial };
            return Some([sort(step).filter(|_| !sorted), None]);
        }
        // An exchange interleaves streams, so any order that they had is lost.
        let exchange = |to| Some(Enforcer::Exchange(to));
        Some(match required.dist {
            Dist::Buckets(..) => return None,
            Dist::Gather if sorted && !required.order.is_empty() => {
                [exchange(Dist::OrderedGather), sort(Step::Final)]
            }
            Dist::Gather => [sort(Step::Single), exchange(Dist::Gather)],
            Dist::Paired(cols) => [exchange(Dist::Hash(cols)), sort(Step::Partial)],
            Dist::Grouped(_) if one_stream(cx) => [exchange(Dist::Gather), sort(Step::Single)],
            Dist::Grouped(keys) => {
                [exchange(Dist::Hash(cx.collect(keys.iter()))), sort(Step::Partial)]
            }
            dist => [exchange(dist), sort(Step::Partial)],
        })
    }
}

impl<'a> Layout<'a> {
    fn hashed(cx: &Cx<'a>, by: Option<Scheme<'a>>, keys: impl Iterator<Item = Cols<'a>>) -> Self {
        Self::Hashed(by, cx.collect(keys.map(|key| Hashed { strict: key, relaxed: key })))
    }

    fn with_equal(self, cx: &Cx<'a>, pairs: &[(Col, Col)]) -> Self {
        self.changed(cx, |held| Hashed {
            strict: held.strict.with_partners(cx, pairs),
            relaxed: held.relaxed.with_partners(cx, pairs),
        })
    }

    /// The layout once only these columns are left.
    fn narrowed(self, cx: &Cx<'a>, cols: Cols<'a>) -> Self {
        self.changed(cx, |held| Hashed {
            strict: held.strict.intersect(cx, cols),
            relaxed: held.relaxed.intersect(cx, cols),
        })
    }

    fn changed(self, cx: &Cx<'a>, change: impl FnMut(&Hashed<'a>) -> Hashed<'a>) -> Self {
        let Layout::Hashed(by, hashed) = self else { return self };
        let hashed = cx.collect(hashed.iter().map(change));
        if hashed.iter().any(|held| held.relaxed.is_empty()) {
            Layout::Spread
        } else {
            Layout::Hashed(by, hashed)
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
    let with_partners = |cols: Cols<'a>| cols.with_partners(cx, join.keys);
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
        let by_hash =
            |by, cols: &[Col]| Layout::hashed(cx, by, cols.iter().map(|col| Cols::of(cx, &[*col])));
        let (layout, order) = match self {
            Self::Sort(Step::Partial, keys) => (input.layout, keys),
            Self::Sort(_, keys) => (Layout::Single, keys),
            Self::Exchange(Dist::Gather) => {
                (Layout::Single, if input.layout == Layout::Single { input.order } else { &[] })
            }
            Self::Exchange(Dist::OrderedGather) => (Layout::Gathered, input.order),
            Self::Exchange(Dist::Broadcast | Dist::Everywhere) => (Layout::Broadcast, &[][..]),
            Self::Exchange(Dist::Hash(cols)) => (by_hash(None, cols), &[][..]),
            Self::Exchange(Dist::Routed(scheme, cols)) => (by_hash(Some(scheme), cols), &[][..]),
            Self::Exchange(Dist::PerNode) if input.layout == Layout::Single => {
                (Layout::Single, input.order)
            }
            Self::Exchange(_) => (Layout::Spread, &[][..]),
        };
        Delivered { layout, order }
    }

    pub fn over(self, cx: &Cx<'a>, input: Rel<'a>) -> Rel<'a> {
        match self {
            Self::Exchange(to) => cx.rel(Exchange { to, input }),
            Self::Sort(step, keys) => {
                cx.rel(Sort { step, keys, limit: None, input, packed: false })
            }
        }
    }
}
