//! Why a rule did not shape a plan: the first point on its way at which it stopped.

use weir_plan::runtime::RuleInfo;
use weir_plan::{Cx, Node, Rel, outline, print, summary};

use super::report::{diff, stage_name};
use super::{Candidate, GoalKey, GoalRecord, Price, Trace};

const LONGEST_VALUE: usize = 160;

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("\n    {line}")).collect()
}

fn shown<'a>(cx: &Cx<'a>, node: Node<'a>) -> String {
    indented(match node {
        Node::Rel(top) => outline(cx, top, |rel| rel == top || top.inputs().contains(&rel)),
        Node::Expr(expr) => vec![print(cx, expr)],
    })
}

pub(crate) fn listed(values: &[(&str, String)]) -> String {
    indented(values.iter().map(|(name, value)| match value.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{name} = {} ...", &value[..end]),
        None => format!("{name} = {value}"),
    }))
}

impl<'a> Trace<'a> {
    /// What became of the rule in focus. `plan` is the final plan, if there is one.
    pub fn why(&self, cx: &Cx<'a>, plan: Option<Rel<'a>>) -> String {
        let Some(rule) = self.focus else { return String::new() };
        let matched = cx.watch.tallies.borrow().contains_key(rule.name);
        let answer = match (&self.off, self.own_steps().next()) {
            (Some(cause), _) => format!("is not registered: {cause}"),
            (None, None) if !matched => self.unmatched(cx, rule),
            (None, None) => rejected(cx),
            _ if !self.took_effect() => self.lost(cx),
            (None, Some(first)) => {
                let survives =
                    plan.is_some_and(|plan| plan.nodes().any(|rel| self.marked.contains(&rel)));
                match self.replaced_by.filter(|_| !survives) {
                    Some(step) => format!(
                        "was replaced by the post-rule {}:{}",
                        step.rule.name,
                        indented(diff(cx, step))
                    ),
                    None => format!(
                        "was applied. Results given: {}. The first:{}",
                        self.own_steps().count(),
                        indented(diff(cx, *first))
                    ),
                }
            }
        };
        format!("{} ({}:{}) {answer}", rule.name, rule.file, rule.line)
    }

    fn unmatched(&self, cx: &Cx<'a>, rule: &RuleInfo) -> String {
        match (self.forestalled_by, self.nearest) {
            (Some(step), _) => format!(
                "had no match: {} fired first on what it would have matched.{}",
                step.rule.name,
                shown(cx, step.before)
            ),
            (None, Some((miss, node))) if miss.passed > 0 => {
                format!("had no match. The nearest failed on {}:{}", miss.wants, shown(cx, node))
            }
            (None, nearest) => format!(
                "had no match: nothing that it was tried on in `{}` is {}.",
                stage_name(rule.stage),
                nearest.map_or("of its sort", |(miss, _)| miss.wants)
            ),
        }
    }

    fn goal(&self, key: GoalKey) -> &GoalRecord<'a> {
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

fn rejected(cx: &Cx) -> String {
    let refusals = cx.watch.refusals.borrow();
    let mut text = if refusals.is_empty() {
        "matched, but gave back what it was given.".to_owned()
    } else {
        "was rejected by a guard.".to_owned()
    };
    for refusal in refusals.iter() {
        let guard = refusal.guard;
        let values = listed(&refusal.values);
        let entry = format!("\n  {guard}{values}");
        if !text.contains(&entry) {
            text += &entry;
        }
    }
    text
}
