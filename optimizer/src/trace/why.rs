//! Why a rule did not shape a plan: the first point on its way at which it stopped.

use weir_plan::{Cx, Node, Rel, summary};
use weir_rules_runtime::indented;

use super::{Candidate, GoalKey, GoalRecord, Price, Trace};

impl<'a> Trace<'a> {
    /// What became of the rule in focus. `plan` is the final plan, if there is one.
    pub fn why(&self, cx: &Cx<'a>, plan: Option<Rel<'a>>) -> String {
        self.log.why(cx, || {
            if !self.took_effect() {
                return Some(self.lost(cx));
            }
            let survives =
                plan.is_some_and(|plan| plan.nodes().any(|rel| self.marked.contains(&rel)));
            let step = self.replaced_by.filter(|_| !survives)?;
            Some(format!(
                "was replaced by the post-rule {}:{}",
                step.rule.name,
                indented(step.diff(cx))
            ))
        })
    }

    pub(super) fn goal(&self, key: GoalKey) -> &GoalRecord<'a> {
        &self.goals[self.goals.partition_point(|goal| goal.key < key)]
    }

    fn lost(&self, cx: &Cx<'a>) -> String {
        let own = || self.candidates.iter().filter(|it| self.own.contains(&it.op));
        let priced =
            own().filter_map(|it| Some((it, it.outcome.ok()?, self.goal(it.goal).winner?)));
        // A loss within the final plan says most, and then the narrowest one.
        let rank = |(it, price, (_, best)): &(&Candidate, Price, (Rel, Price))| {
            (!self.chosen.contains(&it.goal), (price.total / best.total.max(1.0)).to_bits())
        };
        if let Some((it, price, (winner, best))) = priced.min_by_key(rank) {
            let required = &self.goal(it.goal).required;
            let ours = summary(cx, it.op);
            if self.own.contains(&winner) {
                return format!(
                    "lost on cost further up: it wins where {required} is required, but the operator that requires that lost.\n    {ours}, {price}"
                );
            }
            let maker = self.steps.iter().find(|step| step.after == Node::Rel(winner));
            return format!(
                "lost on cost, by {:.0}, to {} where {required} is required:{}",
                price.total - best.total,
                maker.map_or("another plan", |step| step.rule.name),
                indented([
                    format!("its own:    {ours}, {price}"),
                    format!("the winner: {}, {best}", summary(cx, winner))
                ])
            );
        }
        match own().find_map(|it| Some((it, self.goal(it.outcome.err()?)))) {
            Some((it, unmet)) => format!(
                "gave `{}`, but no child could give the required property: {} has no plan of `{}`.",
                summary(cx, it.op),
                unmet.required,
                summary(cx, unmet.group)
            ),
            None => "gave only what the memo had already, or what no plan needed.".to_owned(),
        }
    }
}
