//! The Cascades search: tasks on one explicit stack, over a memo of equivalent expressions.

mod cost;
mod memo;
mod record;
mod requirements;

use std::time::Instant;

use cost::Costs;
pub use cost::{CostModel, Weighed};
use memo::{Goal, GroupId, Memo, Winner};
use weir_plan::runtime::Stage;
use weir_plan::{Cols, Cx, Dist, Rel, RelOp, Size, search_limits};

use crate::properties::{Required, delivered};
use crate::trace::{Candidate, Price};
use crate::{ActiveRules, Error, Optimized, deeper};

/// About what the stack holds for each operator of a plan of TPC-H or TPC-DS.
const TASKS_PER_NODE: usize = 4;
/// Up to this size, the search takes its room at once. A plan that shares inputs can count far more nodes than it has.
const PRESIZED_NODES: u32 = 256;

/// A group and the position of one of its goals.
type GoalId = (GroupId, usize);

enum Task<'a> {
    /// Finds the cheapest plan for a goal that costs less than the bound.
    OptimizeGroup(GoalId, f64),
    ExploreGroup(GroupId),
    /// Explores an expression's inputs, so that nested patterns see all their members.
    OptimizeExpression(GroupId, Rel<'a>),
    ApplyTransforms(GroupId, Rel<'a>),
    ApplyImplementations(GroupId),
    EnforceAndCost(Costing<'a>),
    /// All of a goal's candidates have been costed.
    Conclude(GoalId),
}

/// A physical expression part of the way through having its inputs optimized.
struct Costing<'a> {
    goal: GoalId,
    op: Rel<'a>,
    inputs: &'a [GoalId],
    position: usize,
    cost: f64,
    /// Whether the input at `position` has been asked for a plan already.
    asked: bool,
}

struct Search<'a, 'c, 'r> {
    cx: &'c Cx<'a>,
    rules: &'r mut ActiveRules<'a, 'c>,
    memo: Memo<'a, 'c>,
    model: Costs<'a, 'c>,
    tasks: Vec<Task<'a>>,
    /// These two are empty between tasks, and only keep their room.
    offers: Vec<Rel<'a>>,
    sizes: Vec<Size>,

    deadline: Option<Instant>,
    size_limit: usize,
    cut_short: bool,
    /// False while a trace wants the whole cost of every loser.
    prunes: bool,
    /// What scrambles the costs, unless it is 0.
    seed: u64,
}

pub(crate) fn run<'a, 'c>(
    rules: &mut ActiveRules<'a, 'c>,
    model: Option<&'c dyn CostModel>,
    plan: Rel<'a>,
    deadline: Option<Instant>,
) -> Result<Optimized<'a>, Error> {
    let cx = rules.cx;
    let prunes = rules.observer.is_none();
    [Stage::Transform, Stage::Implement].into_iter().for_each(|stage| rules.begin(stage));
    let mut memo = Memo::new(cx, plan.size().min(PRESIZED_NODES) as usize);
    let group = memo.insert(plan);
    let root =
        (group, memo.goal(group, Required { dist: Dist::Any, order: &[], ctes: Cols::default() }));
    let mut tasks = Vec::with_capacity(TASKS_PER_NODE * plan.size().min(PRESIZED_NODES) as usize);
    tasks.push(Task::OptimizeGroup(root, f64::INFINITY));
    let limits = search_limits(cx);
    let model = Costs::new(cx, model);
    let mut search = Search {
        cx,
        rules,
        memo,
        model,
        tasks,
        offers: Vec::new(),
        sizes: Vec::new(),
        deadline,
        size_limit: limits.expressions as usize,
        cut_short: false,
        prunes,
        seed: limits.seed as u64,
    };
    while let Some(task) = search.tasks.pop() {
        if cx.evaluator.is_interrupted() {
            return Err(Error::Interrupted);
        }
        search.perform(task);
    }
    search.rules.note(|trace| trace.goals = search.memo.goal_records());
    match search.memo[root].best {
        Some(winner) => Ok(Optimized {
            plan: search.extract(root),
            cost: winner.cost,
            cut_short: search.cut_short,
        }),
        None => Err(match crate::explain::unmet_hint(cx, plan) {
            Some(problem) => Error::Hint(problem),
            None => Error::NoPlan(search.memo.unimplemented().unwrap_or(plan).op().name()),
        }),
    }
}

impl<'a> Search<'a, '_, '_> {
    fn perform(&mut self, task: Task<'a>) {
        if let Task::OptimizeExpression(..) | Task::ApplyTransforms(..) = task {
            self.cut_short |= self.memo.size() > self.size_limit
                || self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
            // What is left only implements and costs what the memo has.
            if self.cut_short {
                return;
            }
        }
        match task {
            Task::OptimizeGroup(goal, bound) => self.optimize_group(goal, bound),
            Task::ExploreGroup(group) => {
                if !std::mem::replace(&mut self.memo[group].explored, true) {
                    self.tasks.extend(
                        self.memo[group]
                            .logical
                            .iter()
                            .map(|rel| Task::OptimizeExpression(group, *rel)),
                    );
                }
            }
            Task::OptimizeExpression(group, rel) => {
                self.tasks.push(Task::ApplyTransforms(group, rel));
                let inputs = rel.inputs().iter();
                self.tasks.extend(inputs.map(|input| Task::ExploreGroup(self.memo.insert(*input))));
            }
            Task::ApplyTransforms(group, rel) => self.transform(group, rel),
            Task::ApplyImplementations(group) => {
                self.implement(group);
                // Some operators run only once they are transformed, so that much goes on past the limits.
                if self.offers.is_empty() && self.cut_short {
                    self.transform(group, self.memo[group].first);
                    self.implement(group);
                }
                let physical = &mut self.offers;
                self.rules.note(|trace| {
                    if trace.forced && physical.iter().any(|op| trace.own.contains(op)) {
                        physical.retain(|op| trace.own.contains(op));
                    }
                });
                self.memo[group].physical = Some(self.cx.collect(self.offers.drain(..)));
            }
            Task::EnforceAndCost(costing) => self.enforce_and_cost(costing),
            Task::Conclude(goal) => {
                let goal = &mut self.memo[goal];
                goal.open = false;
                goal.lower_bound = goal.upper_bound;
            }
        }
    }

    fn transform(&mut self, group: GroupId, rel: Rel<'a>) {
        self.gather(Stage::Transform, rel);
        for offer in self.offers.drain(..) {
            let added = self.memo.add(group, offer);
            self.tasks.extend(added.map(|rel| Task::OptimizeExpression(group, rel)));
            self.rules.note(|trace| {
                if trace.offered.contains(&offer) {
                    trace.own.extend(added);
                }
            });
        }
    }

    /// Puts a group's physical expressions in `offers`.
    fn implement(&mut self, group: GroupId) {
        for rel in self.memo[group].logical {
            self.gather(Stage::Implement, *rel);
        }
    }

    /// Adds to `offers` all that the rules of a stage give for an expression.
    fn gather(&mut self, stage: Stage, rel: Rel<'a>) {
        self.rules
            .alternatives(stage, rel.into(), |offer| self.offers.extend(Rel::try_from(offer)));
    }

    fn optimize_group(&mut self, id: GoalId, bound: f64) {
        let Goal { required, best, lower_bound, open, .. } = self.memo[id];
        if best.is_some() || lower_bound >= bound || open {
            return;
        }
        let Some(physical) = self.memo[id.0].physical else {
            return self.tasks.extend([
                Task::OptimizeGroup(id, bound),
                Task::ApplyImplementations(id.0),
                Task::ExploreGroup(id.0),
            ]);
        };
        self.memo[id].open = true;
        self.memo[id].upper_bound = bound;
        self.tasks.push(Task::Conclude(id));
        for &op in physical.iter().rev() {
            for list in requirements::of_inputs(self.cx, self.memo[id.0].first, op, required) {
                let inputs = self.cx.collect(list.iter().map(|&(input, required)| {
                    let group = self.memo.insert(input);
                    self.memo.note_reader(id.0, op, group);
                    (group, self.memo.goal(group, required))
                }));
                self.sizes.extend(inputs.iter().map(|input| self.memo.size_of(input.0)));
                let cost = self.model.operator(op, self.memo.size_of(id.0), &self.sizes);
                self.sizes.clear();
                let cost = self.scrambled(cost, id);
                self.tasks.push(Task::EnforceAndCost(Costing {
                    goal: id,
                    op,
                    inputs,
                    position: 0,
                    cost,
                    asked: false,
                }));
            }
        }
    }

    fn enforce_and_cost(&mut self, mut costing: Costing<'a>) {
        let best = self.memo[costing.goal].upper_bound;
        let bound = if self.prunes { best } else { f64::INFINITY };
        while let Some(&input) =
            costing.inputs.get(costing.position).filter(|_| costing.cost < bound)
        {
            let Some(winner) = self.memo[input].best.filter(|_| !self.memo[input].open) else {
                if !costing.asked {
                    let left = bound - costing.cost;
                    self.tasks.extend([
                        Task::EnforceAndCost(Costing { asked: true, ..costing }),
                        Task::OptimizeGroup(input, left),
                    ]);
                } else {
                    self.weighed(costing.goal, costing.op, Err(input));
                }
                return;
            };
            costing = Costing {
                position: costing.position + 1,
                cost: costing.cost + winner.cost,
                asked: false,
                ..costing
            };
        }
        if costing.cost >= bound {
            return;
        }
        let Costing { goal, op, inputs, mut cost, .. } = costing;
        cost *= self.model.subtree_factor(op);
        let winners = inputs.iter().filter_map(|input| self.memo[*input].best.as_ref());
        let mut delivered = delivered(self.cx, op, winners.map(|winner| winner.delivered));
        let Some(enforcers) = self.memo[goal].required.enforcers(self.cx, delivered) else {
            return self.weighed(goal, op, Err(goal));
        };
        let bare = cost;
        for enforcer in enforcers.into_iter().flatten() {
            cost += self.model.enforcer(enforcer, self.memo.size_of(goal.0), delivered);
            delivered = enforcer.delivers(self.cx, delivered);
        }
        let price = Price { total: cost, enforcers: cost - bare };
        self.weighed(goal, op, Ok(price));
        if cost < best {
            let goal = &mut self.memo[goal];
            goal.best = Some(Winner { op, inputs, enforcers, delivered, cost, bare });
            goal.upper_bound = cost;
        }
    }

    /// A cost, or under a seed one that is random, and so large that enforcers hardly count.
    fn scrambled(&self, cost: f64, goal: GoalId) -> f64 {
        if self.seed == 0 {
            return cost;
        }
        let hash = foldhash::quality::FixedState::with_seed(self.seed);
        let draw = std::hash::BuildHasher::hash_one(&hash, (record::key(goal), self.tasks.len()));
        1e9 * 2f64.powi((draw % 16) as i32)
    }

    fn weighed(&self, goal: GoalId, op: Rel<'a>, outcome: Result<Price, GoalId>) {
        let goal = record::key(goal);
        let outcome = outcome.map_err(record::key);
        self.rules.note(|trace| trace.candidates.push(Candidate { goal, op, outcome }));
    }

    /// Follows a goal to its winner, and that to the goals recorded for its inputs.
    fn extract(&self, goal: GoalId) -> Rel<'a> {
        let cx = self.cx;
        let logical = self.memo[goal.0].first;
        let winner = self.memo[goal].best.expect("the inputs of a winner have winners");
        let mut inputs = winner.inputs.iter().map(|input| deeper(|| self.extract(*input)));
        let plan = match winner.op.op() {
            RelOp::Needs(_) => inputs.next().unwrap_or(winner.op),
            _ => winner.op.map_inputs(cx, |needs| inputs.next().unwrap_or(needs)),
        };
        plan.estimate_as(logical);
        self.rules.note(|trace| {
            trace.chosen.insert(record::key(goal));
            trace.origins.insert(logical, record::key(goal));
            if trace.own.contains(&winner.op) {
                trace.marked.insert(plan);
            }
        });
        winner.enforcers.into_iter().flatten().fold(plan, |input, enforcer| {
            let enforced = enforcer.over(cx, input);
            enforced.estimate_as(logical);
            enforced
        })
    }
}
