//! What a matcher runs with, on trees and in the memo alike.

use crate::{Cols, Cx, Expr, Rel};

/// The state of one rule set while its matchers run.
pub struct Binder<'a, 'c> {
    /// The query's context.
    pub cx: &'c Cx<'a>,
    /// The value of the phase's `with` at this node.
    pub context: Carried<'a>,
    /// How many more times each rule may fire. A rule that is off has none.
    pub budgets: Vec<u32>,
    /// The rule that fired last.
    pub fired: usize,
    /// What memo rules have given, each with its rule.
    pub offers: Vec<(usize, Rel<'a>)>,
}

impl<'a, 'c> Binder<'a, 'c> {
    /// A binder with a budget for each rule of a set.
    pub fn new(cx: &'c Cx<'a>, budgets: Vec<u32>) -> Self {
        Self { cx, context: Carried::Nothing, budgets, fired: 0, offers: Vec::new() }
    }

    /// Whether a rule may fire.
    #[inline]
    pub fn enabled(&self, rule: usize) -> bool {
        self.budgets[rule] > 0
    }

    /// Runs the body of a rule whose pattern has matched.
    #[inline(always)]
    pub fn attempt<T>(&mut self, rule: &'static str, body: impl FnOnce(&mut Self) -> T) -> T {
        let watch = &self.cx.watch;
        let start = watch.is_on().then(|| watch.enter(rule));
        let result = body(self);
        if let Some(start) = start {
            watch.leave(start);
        }
        result
    }

    /// Records that a rule fired.
    pub fn fire(&mut self, rule: usize) {
        self.budgets[rule] = self.budgets[rule].saturating_sub(1);
        self.fired = rule;
    }

    /// Records an alternative.
    pub fn offer(&mut self, rule: usize, result: Rel<'a>) {
        self.fire(rule);
        self.offers.push((rule, result));
    }
}

macro_rules! carried {
    ($($variant:ident($ty:ty),)*) => {
        /// The value of a context or a property, of any type that those may have.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs, reason = "one variant for each type")]
        pub enum Carried<'a> {
            Nothing,
            $($variant($ty),)*
        }

        $(impl<'a> Carry<'a> for $ty {
            fn pack(self) -> Carried<'a> {
                Carried::$variant(self)
            }

            fn unpack(carried: Carried<'a>) -> Self {
                if let Carried::$variant(value) = carried { value } else { unreachable!("the checker knew its type") }
            }
        })*
    };
}

carried! {
    Bool(bool),
    Int(i64),
    Float(f64),
    Cols(Cols<'a>),
    Sets(&'a [Cols<'a>]),
    Exprs(&'a [Expr<'a>]),
}

pub trait Carry<'a>: Copy {
    fn pack(self) -> Carried<'a>;
    fn unpack(carried: Carried<'a>) -> Self;
}

impl<'a> Carried<'a> {
    /// Wraps a value.
    pub fn new<T: Carry<'a>>(value: T) -> Self {
        value.pack()
    }

    /// The value, as the type that it was wrapped with.
    pub fn get<T: Carry<'a>>(self) -> T {
        T::unpack(self)
    }
}
