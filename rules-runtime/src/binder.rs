//! What a matcher runs with, on trees and in a memo alike.

use std::borrow::Cow;

use better_any::{Tid, TidAble, TidExt};

use crate::{Algebra, Context, Host};

/// The state of one rule set while its matchers run.
pub struct Binder<'a, 'c, A: Algebra> {
    /// The plan's context.
    pub cx: &'c A::Cx<'a>,
    /// The value of the phase's `with` at this node.
    pub context: Carried<'a>,
    /// How many more times each rule may fire. A rule that is off has none.
    pub budgets: Cow<'c, [u32]>,
    /// The rule that fired last.
    pub fired: usize,
    /// What memo rules have given, each with its rule.
    pub offers: Vec<(usize, A::Node<'a>)>,
}

impl<'a, 'c, A: Algebra> Binder<'a, 'c, A> {
    /// A binder with a budget for each rule of a set.
    pub fn new(cx: &'c A::Cx<'a>, budgets: impl Into<Cow<'c, [u32]>>) -> Self {
        Self {
            cx,
            context: Carried::NOTHING,
            budgets: budgets.into(),
            fired: 0,
            offers: Vec::new(),
        }
    }

    /// Whether a rule may fire.
    #[inline]
    pub fn enabled(&self, rule: usize) -> bool {
        self.budgets[rule] > 0
    }

    /// Runs the body of a rule whose pattern has matched.
    #[inline(always)]
    pub fn attempt<T>(&mut self, rule: &'static str, body: impl FnOnce(&mut Self) -> T) -> T {
        let watch = &self.cx.context().watch;
        let start = watch.is_on().then(|| watch.enter(rule));
        let result = body(self);
        if let Some(start) = start {
            watch.leave(start);
        }
        result
    }

    /// Records that a rule fired.
    pub fn fire(&mut self, rule: usize) {
        // Most rules have no limit, and a large set's budgets are then never copied.
        if self.budgets[rule] != u32::MAX {
            self.budgets.to_mut()[rule] = self.budgets[rule].saturating_sub(1);
        }
        self.fired = rule;
    }

    /// Records an alternative.
    pub fn offer(&mut self, rule: usize, result: A::Node<'a>) {
        self.fire(rule);
        self.offers.push((rule, result));
    }
}

/// The value of a `with` or a property, of any type.
#[derive(Clone, Copy)]
pub struct Carried<'a>(Option<&'a dyn Tid<'a>>);

impl<'a> Carried<'a> {
    /// No value.
    pub const NOTHING: Self = Self(None);

    /// Wraps a value.
    #[inline]
    pub fn new<T: TidAble<'a> + Copy>(cx: &Context<'a>, value: T) -> Self {
        Self(Some(cx.store(value)))
    }

    /// The value, if there is one of this type.
    #[inline]
    pub fn get<T: TidAble<'a> + Copy>(self) -> Option<T> {
        self.0?.downcast_ref().copied()
    }
}
