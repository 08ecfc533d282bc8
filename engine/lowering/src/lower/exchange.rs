//! Exchanges: within a task, or between the tasks of two fragments.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::physical_expr::{Partitioning, PhysicalExprRef, expressions};
use datafusion::physical_plan::repartition::RepartitionExec;
use foldhash::HashMap;
use itertools::Itertools;
use weir_formats::parquet::{RowGroup, RowGroups};
use weir_kernels::operator::Plan;
use weir_kernels::operators::projected;
use weir_kernels::scalars::{bucket_token, turn_token};
use weir_optimizer::Placements;
use weir_plan::{Col, Cols, Dist, Exchange, Received, Rel, RelOp, Scheme, Sort, Step};

use super::cluster::{Fragment, Outgoing, Task, Workers};
use super::lowered::Lowered;
use super::{Lowering, gathered};
use crate::placement;

/// Where the plan being lowered runs.
pub(super) struct Site<'a, 'c> {
    pub task: Task,
    /// The name of each task's node.
    nodes: &'c [String],
    /// On a coordinator, unless the plan is within one task.
    cutting: Option<(&'c dyn Workers, &'c Placements<'a>)>,
    /// The operators that receive rows from other fragments, in the order of lowering.
    pub inputs: VecDeque<Plan>,
    stand_ins: HashMap<Rel<'a>, Rel<'a>>,
}

impl Default for Site<'_, '_> {
    fn default() -> Self {
        Self {
            task: Task::ONLY,
            nodes: &[],
            cutting: None,
            inputs: VecDeque::new(),
            stand_ins: HashMap::default(),
        }
    }
}

impl Site<'_, '_> {
    /// Whether the plan may be part of a larger one that runs on several nodes.
    pub fn is_cutting(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// This task's share of a table's row groups, taken in turn with the other tasks.
    pub fn share(&self, groups: impl Iterator<Item = RowGroup>) -> RowGroups {
        groups.skip(self.task.index).step_by(self.task.count).collect()
    }
}

impl<'a, 'c> Lowering<'a, 'c> {
    pub fn on_coordinator(mut self, job: &'c dyn Workers, placements: &'c Placements<'a>) -> Self {
        self.site.nodes = job.nodes();
        self.site.cutting = Some((job, placements));
        self
    }

    pub fn on_worker(mut self, nodes: &'c [String], task: Task, inputs: &[Plan]) -> Self {
        self.site =
            Site { task, nodes, inputs: inputs.iter().cloned().collect(), ..Site::default() };
        self
    }

    /// Whether any rows come from a worker.
    pub fn is_distributed(&self) -> bool {
        !self.site.inputs.is_empty()
    }

    /// Lowers a part of the plan that runs whole in each task that has it.
    pub(super) fn within_task<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.site);
        let lowered = lower(self);
        self.site = outer;
        lowered
    }

    /// The stream that holds each bucket, counted over this many tasks.
    pub(super) fn homes(&self, scheme: Scheme, tasks: usize) -> Vec<usize> {
        let nodes = if tasks > 1 { self.site.nodes } else { &[] };
        placement::homes(
            scheme.name,
            scheme.buckets as usize,
            scheme.replicas.unwrap_or(1) as usize,
            nodes,
            self.streams,
        )
    }

    /// What to hash for each row to reach its stream, among those of this many tasks.
    fn keys(&self, to: Dist<'a>, input: &Lowered, tasks: usize) -> Result<Vec<PhysicalExprRef>> {
        let columns = |cols: &[Col]| cols.iter().map(|col| input.column(*col)).try_collect();
        match to {
            Dist::Hash(cols) => columns(cols),
            Dist::Routed(scheme, cols) => Ok(vec![bucket_token(
                columns(cols)?,
                &self.homes(scheme, tasks),
                tasks * self.streams,
            )?]),
            Dist::RoundRobin => Ok(vec![turn_token(tasks * self.streams)?]),
            other => internal_err!("no exchange gives {other:?}"),
        }
    }

    pub(super) fn exchange(
        &mut self,
        rel: Rel<'a>,
        Exchange { to, input }: Exchange<'a>,
        needed: Cols<'a>,
    ) -> Result<Lowered> {
        let received = match (input.op(), self.site.cutting) {
            (RelOp::Received(received), _) => {
                let plan = self
                    .site
                    .inputs
                    .pop_front()
                    .ok_or_else(|| internal_datafusion_err!("a fragment lacks an input"))?;
                Some(Lowered { plan, cols: received.cols.to_vec() })
            }
            (_, Some((job, placements))) if !matches!(to, Dist::PerNode | Dist::Everywhere) => {
                let tasks = if placements.is_single(input) { 1 } else { job.nodes().len() };
                let stays = placements.is_single(input) && self.site.task.count == 1;
                (!stays).then(|| self.cut(rel, needed, tasks, (job, placements))).transpose()?
            }
            _ => None,
        };
        let (input, placed) = match (received, to) {
            (Some(received), _) => (received, true),
            (None, Dist::Everywhere) => {
                (self.within_task(|alone| alone.narrow(input, needed))?, false)
            }
            (None, _) => (self.narrow(input, needed)?, false),
        };
        let partitioning = match to {
            Dist::Gather | Dist::PerNode | Dist::Broadcast | Dist::Everywhere => {
                return input.with(|input| Ok(gathered(input)));
            }
            _ if placed || to == Dist::OrderedGather => return Ok(input),
            Dist::RoundRobin => Partitioning::RoundRobinBatch(self.streams),
            _ => Partitioning::Hash(self.keys(to, &input, 1)?, self.streams),
        };
        input.with(|input| Ok(Arc::new(RepartitionExec::try_new(input, partitioning)?)))
    }

    /// Makes the input of an exchange a fragment for the workers, and gives what receives its rows.
    fn cut(
        &mut self,
        rel: Rel<'a>,
        needed: Cols<'a>,
        tasks: usize,
        (job, placements): (&'c dyn Workers, &'c Placements<'a>),
    ) -> Result<Lowered> {
        let (cx, RelOp::Exchange(Exchange { to, input })) = (self.cx, *rel.op()) else {
            return internal_err!("a plan is cut at an exchange");
        };
        // A task's streams share one connection, where a merge that waits for one would be stuck behind
        // the rows of another. So each task merges its own first.
        let root = match to {
            Dist::OrderedGather => cx.rel(Sort {
                step: Step::Final,
                keys: placements.order(input),
                limit: None,
                packed: false,
                input,
            }),
            _ => input,
        };
        let fragment = Fragment { root, needed, to, readers: self.site.task.count };
        let mut below =
            Lowering::new(cx, self.functions, self.sources).on_coordinator(job, placements);
        below.site.task.count = tasks;
        // A single worker has no one to exchange with.
        below.site.cutting.take_if(|_| job.nodes().len() == 1);
        let (rows, keys) = below.outgoing(fragment)?;

        let label = format!(
            "Exchange to={} from fragment {}",
            weir_plan::print(cx, to),
            placements.fragment(input)
        );
        let plan = job.send(Outgoing {
            cx,
            functions: self.functions,
            sources: self.sources,
            fragment,
            stand_ins: below.site.stand_ins,
            rows: rows.plan,
            inputs: below.site.inputs.into(),
            label,
            tasks,
            keys,
        })?;
        self.site.inputs.push_back(plan.clone());
        self.site.stand_ins.insert(
            rel,
            cx.rel(Exchange { to, input: cx.rel(Received { cols: cx.list(&rows.cols) }) }),
        );
        Ok(Lowered { plan, cols: rows.cols })
    }

    /// The rows that a fragment sends, and the positions of those of their columns that are hashed.
    fn outgoing(
        &mut self,
        Fragment { root, needed, to, readers }: Fragment<'a>,
    ) -> Result<(Lowered, Vec<usize>)> {
        let rows = self.narrow(root, needed)?;
        let (extra, keys) = match to {
            Dist::Hash(cols) => {
                (None, cols.iter().flat_map(|col| rows.positions(*col).take(1)).collect())
            }
            Dist::Routed(..) | Dist::RoundRobin => {
                (self.keys(to, &rows, readers)?.pop(), vec![rows.cols.len()])
            }
            // A batch with no column would lose its rows on the way.
            _ => (rows.cols.is_empty().then(|| expressions::lit(true)), Vec::new()),
        };
        let columns = (0..rows.cols.len())
            .map(|at| rows.at(at))
            .chain(extra.clone().map(|extra| (extra, "token".to_owned())));
        let plan = projected(columns, rows.plan.clone())?;
        let cols = rows
            .cols
            .into_iter()
            .chain(extra.map(|_| self.cx.column("token", weir_plan::Type::Token)))
            .collect();
        Ok((Lowered { plan: if keys.is_empty() { gathered(plan) } else { plan }, cols }, keys))
    }

    pub fn fragment(mut self, fragment: Fragment<'a>) -> Result<Plan> {
        self.outgoing(fragment).map(|(rows, _)| rows.plan)
    }
}
