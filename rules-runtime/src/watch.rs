//! What rules report while something watches them, and the guards that it has them ignore.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::{Guard, Values};

/// Only this many refusals of one guard keep their values.
const KEPT_FOR_EACH_GUARD: usize = 3;

/// A guard that failed.
pub struct Refusal {
    /// The guard.
    pub guard: &'static Guard,
    /// What it read.
    pub values: Values,
}

/// The work of one rule.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// How often its pattern matched.
    pub matched: u64,
    /// The time in its guards and result.
    pub time: Duration,
}

/// The guards that do not stop the watched rule.
#[derive(Clone, Copy, Default)]
pub struct Lenience {
    /// Every `prefer`.
    pub prefers: bool,
    /// One `require`.
    pub dropped: Option<&'static Guard>,
}

/// Off until it is started. Then it counts every rule, and keeps the refusals of one.
#[derive(Default)]
pub struct Watch {
    on: Cell<bool>,
    focus: Cell<&'static str>,
    running: Cell<Option<&'static str>>,
    /// What the rule in focus ignores.
    pub lenience: Cell<Lenience>,
    /// The guards that have failed in the rule in focus.
    pub refusals: RefCell<Vec<Refusal>>,
    /// What `extern` functions have to say of their decisions, for a trace.
    pub remarks: RefCell<Vec<String>>,
    /// Each rule whose pattern has matched.
    pub tallies: RefCell<IndexMap<&'static str, Tally>>,
}

impl Watch {
    /// Starts watching, with the rule of this key in focus.
    pub fn start(&self, focus: &'static str) {
        self.on.set(true);
        self.focus.set(focus);
    }

    /// Whether it has been started.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.on.get()
    }

    #[cold]
    pub(crate) fn enter(&self, rule: &'static str) -> Instant {
        self.running.set(Some(rule));
        Instant::now()
    }

    #[cold]
    pub(crate) fn leave(&self, start: Instant) {
        let mut tallies = self.tallies.borrow_mut();
        let tally = tallies.entry(self.running.take().unwrap_or_default()).or_default();
        tally.matched += 1;
        tally.time += start.elapsed();
    }

    /// Notes that a guard failed, and says whether the rule goes on all the same.
    #[cold]
    #[doc(hidden)]
    pub fn refuse(&self, guard: &'static Guard, values: &dyn Fn() -> Values) -> bool {
        if self.running.get() != Some(self.focus.get()) {
            return false;
        }
        let kept = self.refusals.borrow().iter().filter(|it| it.guard == guard).count();
        if kept < KEPT_FOR_EACH_GUARD {
            let values = values();
            self.refusals.borrow_mut().push(Refusal { guard, values });
        }
        let lenience = self.lenience.get();
        if guard.required { lenience.dropped == Some(guard) } else { lenience.prefers }
    }
}
