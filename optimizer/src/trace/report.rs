//! A trace as text that outlives the query.

use std::fmt::Write;
use std::time::Duration;

use foldhash::HashMap;
use similar::{ChangeTag, TextDiff};
use weir_plan::runtime::Stage;
use weir_plan::{Cx, Node, outline, print, summary};

use super::{Step, Trace, nodes};

/// One application of a rule.
#[derive(Clone, Debug)]
pub struct Application {
    /// The rule.
    pub rule: &'static str,
    /// Its phase, or `transform` or `implement`.
    pub stage: &'static str,
    /// The plan, each line starting with `-`, `+` or a space. Inputs that stay are cut to a line.
    pub diff: Vec<String>,
}

/// What one rule did in a query.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleCount {
    /// How often its pattern matched.
    pub matched: u64,
    /// How often it gave a result.
    pub fired: u64,
    /// The time in its guards and results.
    pub time: Duration,
}

/// All that a [`Trace`] saw.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Every application, in order.
    pub applications: Vec<Application>,
    /// Each rule whose pattern matched.
    pub counts: Vec<(&'static str, RuleCount)>,
    /// Each group of the memo, with its winner for each required property.
    pub memo: String,
}

pub(super) fn stage_name(stage: Stage) -> &'static str {
    match stage {
        Stage::Phase(name) => name,
        Stage::Transform => "transform",
        Stage::Implement => "implement",
    }
}

pub(super) fn diff<'a>(cx: &Cx<'a>, step: Step<'a>) -> Vec<String> {
    let (before, after) = match (step.before, step.after) {
        (Node::Rel(before), Node::Rel(after)) => (before, after),
        (Node::Expr(before), Node::Expr(after)) => {
            return vec![format!("- {}", print(cx, before)), format!("+ {}", print(cx, after))];
        }
        _ => return Vec::new(),
    };
    let old = nodes(before);
    let new = nodes(after);
    let changed = |rel| !(old.contains(&rel) && new.contains(&rel));
    let [before, after] = [before, after].map(|plan| outline(cx, plan, changed));
    // A node that only moves up or down is no change, so depth is left out of the comparison.
    let [old, new] = [&before, &after]
        .map(|lines| lines.iter().map(|line| line.trim_start()).collect::<Vec<_>>());
    let changes = TextDiff::from_slices(&old, &new);
    let line = |change: similar::Change<&str>| match (change.tag(), change.new_index()) {
        (ChangeTag::Equal, Some(at)) => format!("  {}", after[at]),
        (_, Some(at)) => format!("+ {}", after[at]),
        (_, None) => format!("- {}", before[change.old_index().unwrap_or(0)]),
    };
    changes.iter_all_changes().map(line).collect()
}

impl<'a> Trace<'a> {
    /// What happened, as text.
    pub fn report(&self, cx: &Cx<'a>) -> Report {
        let mut fired = HashMap::<_, u64>::default();
        self.steps.iter().for_each(|step| *fired.entry(step.rule.name).or_default() += 1);
        let application = |step: &Step<'a>| Application {
            rule: step.rule.name,
            stage: stage_name(step.rule.stage),
            diff: diff(cx, *step),
        };
        let tallies = cx.watch.tallies.borrow();
        let counts = tallies.iter().map(|(&name, tally)| {
            let fired = fired.get(name).copied().unwrap_or(0);
            (name, RuleCount { matched: tally.matched, fired, time: tally.time })
        });
        Report {
            applications: self.steps.iter().map(application).collect(),
            counts: counts.collect(),
            memo: self.memo(cx),
        }
    }

    fn memo(&self, cx: &Cx<'a>) -> String {
        let mut text = String::new();
        for goals in self.goals.chunk_by(|a, b| a.key.0 == b.key.0) {
            _ = writeln!(text, "group {}: {}", goals[0].key.0, summary(cx, goals[0].group));
            for goal in goals {
                let mark = if self.chosen.contains(&goal.key) { '*' } else { ' ' };
                let winner = goal.winner.map_or("no plan".to_owned(), |(op, price)| {
                    format!("{}, {price}", summary(cx, op))
                });
                _ = writeln!(text, "  {mark} {}: {winner}", goal.required);
            }
        }
        text
    }
}

impl std::fmt::Display for super::Price {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cost {:.0} + {:.0} for enforcers", self.total - self.enforcers, self.enforcers)
    }
}
