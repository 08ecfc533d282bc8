//! A trace as text that outlives the query.

use std::fmt::Write;
use weir_plan::{Cx, summary};
use weir_rules_runtime::{Application, RuleCount};

use super::Trace;

/// All that a [`Trace`] saw.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Every application, in order.
    pub applications: Vec<Application>,
    /// Each rule whose pattern matched.
    pub counts: Vec<(&'static str, RuleCount)>,
    /// Each group of the memo, with its winner for each required property.
    pub memo: String,
    /// What `extern` functions said of their decisions, such as the join orders that lost.
    pub remarks: String,
}

impl<'a> Trace<'a> {
    /// What happened, as text.
    pub fn report(&self, cx: &Cx<'a>) -> Report {
        let weir_rules_runtime::Report { applications, counts } = self.log.report(cx);
        let remarks = cx.watch.remarks.borrow().join("\n\n");
        Report { applications, counts, memo: self.memo(cx), remarks }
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
