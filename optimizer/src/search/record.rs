//! The memo as a trace keeps it.

use weir_plan::print;

use super::GoalId;
use super::memo::Memo;
use crate::trace::{GoalKey, GoalRecord, Price};

pub(super) fn key((group, goal): GoalId) -> GoalKey {
    (group.0, goal)
}

impl<'a> Memo<'a, '_> {
    /// In the order of their keys.
    pub fn goal_records(&self) -> Vec<GoalRecord<'a>> {
        let mut records = Vec::new();
        for (at, group) in self.groups.iter().enumerate() {
            for (position, goal) in group.goals.iter().enumerate() {
                let mut required = print(self.cx, goal.required.dist);
                if !goal.required.order.is_empty() {
                    required += &format!(" in order {}", print(self.cx, goal.required.order));
                }
                if !goal.required.ctes.is_empty() {
                    required += &format!(" with {}", print(self.cx, goal.required.ctes));
                }
                let winner = goal.best.map(|best| {
                    (best.op, Price { total: best.cost, enforcers: best.cost - best.bare })
                });
                records.push(GoalRecord {
                    key: (at, position),
                    group: group.first,
                    required,
                    winner,
                });
            }
        }
        records
    }
}
