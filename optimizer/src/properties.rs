//! What a parent requires of a plan, and the operators that the search adds to meet it.

use weir_plan::{
    Cols, Cx, Delivered, Dist, Exchange, Key, Layout, Rel, Sort, Step, all_streams, delivers,
    exchanged, is_placed, sorted_by,
};

/// The physical properties that a parent asks of a plan.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Required<'a> {
    pub dist: Dist<'a>,
    /// The order within each stream.
    pub order: &'a [Key],
    /// The optional CTEs that are computed above, and so may be read.
    pub ctes: Cols<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Enforcer<'a> {
    Exchange(Dist<'a>),
    Sort(Step, &'a [Key]),
}

/// What an operator gives, from what its inputs give.
pub(crate) fn delivered<'a>(
    cx: &Cx<'a>,
    op: Rel<'a>,
    inputs: impl IntoIterator<Item = Delivered<'a>>,
) -> Delivered<'a> {
    let mut inputs = inputs.into_iter();
    let mut next = || inputs.next().unwrap_or(Delivered { layout: Layout::Scattered, order: &[] });
    delivers(cx, op, next(), next())
}

impl<'a> Required<'a> {
    /// The operators to put above a plan, lowest first, to meet the requirement. None puts rows in
    /// buckets that they must be in already.
    pub fn enforcers(self, cx: &Cx<'a>, given: Delivered<'a>) -> Option<[Option<Enforcer<'a>>; 2]> {
        let sort = |step| (!self.order.is_empty()).then_some(Enforcer::Sort(step, self.order));
        let sorted = given.order.starts_with(self.order);
        if is_placed(cx, given.layout, self.dist) {
            let step = if matches!(given.layout, Layout::OneStream) {
                Step::Single
            } else {
                Step::Partial
            };
            return Some([sort(step).filter(|_| !sorted), None]);
        }
        // An exchange interleaves streams, so any order that they had is lost.
        let exchange = |to| Some(Enforcer::Exchange(to));
        Some(match self.dist {
            Dist::Buckets(..) => return None,
            Dist::Gather if sorted && !self.order.is_empty() => {
                [exchange(Dist::OrderedGather), sort(Step::Final)]
            }
            Dist::Gather => [sort(Step::Single), exchange(Dist::Gather)],
            Dist::Paired(cols) => [exchange(Dist::Hash(cols)), sort(Step::Partial)],
            Dist::Grouped(keys) if all_streams(cx) == 1 || keys.is_empty() => {
                [exchange(Dist::Gather), sort(Step::Single)]
            }
            Dist::Grouped(keys) => {
                [exchange(Dist::Hash(cx.collect(keys.iter()))), sort(Step::Partial)]
            }
            dist => [exchange(dist), sort(Step::Partial)],
        })
    }
}

impl<'a> Enforcer<'a> {
    pub fn delivers(self, cx: &Cx<'a>, input: Delivered<'a>) -> Delivered<'a> {
        match self {
            Self::Exchange(to) => exchanged(cx, to, input),
            Self::Sort(step, keys) => sorted_by(cx, step, keys, input),
        }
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
