//! What the search weighed where it chose each operator of the final plan.

use weir_plan::estimate::join_shape;
use weir_plan::{Cx, Node, Rel, summary};

use super::{Candidate, Trace};

/// The search's choice for one operator of the final plan.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The operator that won. A post-rule may since have replaced it.
    pub operator: &'static str,
    /// The cost of the operator with all that is below it, before the post-rules.
    pub cost: f64,
    /// What its parent required of it.
    pub required: String,
    /// The alternatives that lost, the cheapest first.
    pub losers: Vec<Alternative>,
}

/// A physical operator that lost.
#[derive(Clone, Debug)]
pub struct Alternative {
    /// The operator. For a join it ends with the tables on each side, and so shows their order.
    pub text: String,
    /// The rule that offered it.
    pub rule: &'static str,
    /// Its cost, as [`Choice::cost`]. None if its inputs could not give what it requires.
    pub cost: Option<f64>,
}

impl<'a> Trace<'a> {
    /// The choice that an operator of the final plan comes from, if the search made it.
    pub fn choice(&self, cx: &Cx<'a>, rel: Rel<'a>) -> Option<Choice> {
        let goal = self.goal(*self.origins.get(&rel.estimated_as())?);
        let (winner, price) = goal.winner?;
        let alternative = |it: &Candidate<'a>| {
            let order = it.op.op().as_join().map(|_| format!(" on {}", join_shape(it.op)));
            let maker = self.steps.iter().find(|step| step.after == Node::Rel(it.op));
            Alternative {
                text: summary(cx, it.op) + &order.unwrap_or_default(),
                rule: maker.map_or("", |step| step.rule.name),
                cost: it.outcome.ok().map(|price| price.total),
            }
        };
        let rivals = self.candidates.iter().filter(|it| it.goal == goal.key && it.op != winner);
        let mut losers: Vec<_> = rivals.map(alternative).collect();
        losers.sort_by(|a, b| a.cost.unwrap_or(f64::MAX).total_cmp(&b.cost.unwrap_or(f64::MAX)));
        Some(Choice {
            operator: winner.op().name(),
            cost: price.total,
            required: goal.required.clone(),
            losers,
        })
    }
}
