//! A log as text: every application, or why one rule did not fire.

use std::fmt;
use std::time::Duration;

use foldhash::HashMap;

use crate::{Algebra, AnyNode, Context, Host, Log, RuleInfo, Step};

/// The characters of a value that an explanation shows.
const LONGEST_VALUE: usize = 160;

/// One application of a rule.
#[derive(Clone, Debug)]
pub struct Application {
    /// The rule.
    pub rule: &'static str,
    /// Its phase, or `transform` or `implement`.
    pub stage: &'static str,
    /// The tree, each line starting with `-`, `+` or a space.
    pub diff: Vec<String>,
}

/// What one rule did in a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleCount {
    /// How often its pattern matched.
    pub matched: u64,
    /// How often it gave a result.
    pub fired: u64,
    /// The time in its guards and results.
    pub time: Duration,
}

/// All that a [`Log`] saw.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Every application, in order.
    pub applications: Vec<Application>,
    /// Each rule whose pattern matched.
    pub counts: Vec<(&'static str, RuleCount)>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all = self.applications.iter();
        all.try_for_each(|it| {
            writeln!(f, "{} ({}){}", it.rule, it.stage, indented(it.diff.clone()))
        })
    }
}

/// Lines to put under a sentence.
pub fn indented(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("\n    {line}")).collect()
}

pub(crate) fn listed(values: &[(&str, String)]) -> String {
    indented(values.iter().map(|(name, value)| match value.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{name} = {} ...", &value[..end]),
        None => format!("{name} = {value}"),
    }))
}

impl<'a, A: Algebra> Step<'a, A> {
    /// What it changed.
    pub fn diff(self, cx: &A::Cx<'a>) -> Vec<String> {
        self.after.diff(cx, self.before)
    }
}

impl<'a, A: Algebra> Log<'a, A> {
    /// What happened, as text.
    pub fn report(&self, cx: &A::Cx<'a>) -> Report {
        let mut fired = HashMap::<_, u64>::default();
        self.steps.iter().for_each(|step| *fired.entry(step.rule.key).or_default() += 1);
        let application = |step: &Step<'a, A>| Application {
            rule: step.rule.key,
            stage: step.rule.stage.name(),
            diff: step.diff(cx),
        };
        let tallies = cx.context().watch.tallies.borrow();
        let counts = tallies.iter().map(|(&key, tally)| {
            let fired = fired.get(key).copied().unwrap_or(0);
            (key, RuleCount { matched: tally.matched, fired, time: tally.time })
        });
        Report {
            applications: self.steps.iter().map(application).collect(),
            counts: counts.collect(),
        }
    }

    /// What became of the rule in focus. If it fired, `undone` may say why that came to nothing.
    pub fn why(&self, cx: &A::Cx<'a>, undone: impl FnOnce() -> Option<String>) -> String {
        let Some(rule) = self.focus else { return String::new() };
        let matched = cx.context().watch.tallies.borrow().contains_key(rule.key);
        let answer = match (&self.off, self.own_steps().next()) {
            (Some(cause), _) => format!("is not registered: {cause}"),
            (None, None) if !matched => self.unmatched(cx, rule),
            (None, None) => rejected(cx.context()),
            (None, Some(first)) => undone().unwrap_or_else(|| {
                let count = self.own_steps().count();
                format!(
                    "was applied. Results given: {count}. The first:{}",
                    indented(first.diff(cx))
                )
            }),
        };
        format!("{} ({}:{}) {answer}", rule.name, rule.file, rule.line)
    }

    fn unmatched(&self, cx: &A::Cx<'a>, rule: &RuleInfo<A>) -> String {
        match (self.forestalled_by, self.nearest) {
            (Some(step), _) => format!(
                "had no match: {} fired first on what it would have matched.{}",
                step.rule.name,
                indented(step.before.shown(cx))
            ),
            (None, Some((miss, node))) if miss.passed > 0 => {
                format!(
                    "had no match. The nearest failed on {}:{}",
                    miss.wants,
                    indented(node.shown(cx))
                )
            }
            (None, nearest) => format!(
                "had no match: nothing that it was tried on in `{}` is {}.",
                rule.stage.name(),
                nearest.map_or("of its sort", |(miss, _)| miss.wants)
            ),
        }
    }
}

fn rejected(cx: &Context) -> String {
    let refusals = cx.watch.refusals.borrow();
    let mut text = if refusals.is_empty() {
        "matched, but gave back what it was given.".to_owned()
    } else {
        "was rejected by a guard.".to_owned()
    };
    for refusal in refusals.iter() {
        let entry = format!("\n  {}{}", refusal.guard, listed(&refusal.values));
        if !text.contains(&entry) {
            text += &entry;
        }
    }
    text
}
