//! A hash join on packed keys. If its build side outgrows memory, both sides go to disk in parts.

mod build;
mod probe;
mod ranges;

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryFutureExt};

use self::build::{Built, Table};
pub use self::ranges::Inequality;
use crate::batch::Batches;
use crate::memory::Spill;
use crate::operator::{
    Operator, PerRun, Plan, Produced, Run, coalesced, expanded, flattened, nothing, plan, unordered,
};

/// Which rows a join gives. Here the left side is the one that probes, and the right the one built.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    Mark,
    RightSemi,
    RightAnti,
    RightMark,
}

/// In `filter` and `output`, as in DataFusion, the left side is the one built, and no side is the mark.
pub struct Join {
    pub kind: JoinKind,
    pub build_keys: Vec<usize>,
    pub probe_keys: Vec<usize>,
    pub null_safe: bool,
    pub filter: Option<JoinFilter>,
    /// Some of what `filter` tests. With these, there need be no keys.
    pub inequalities: Vec<Inequality>,
    pub output: Vec<ColumnIndex>,
    pub schema: SchemaRef,
    /// All streams probe one table.
    pub broadcast: bool,
    /// Its build side uses the runtime filter of a join above, so it does not start ahead of time.
    pub waits: bool,
}

type Building = Shared<BoxFuture<'static, Result<Arc<Built>, Arc<DataFusionError>>>>;

struct HashJoin {
    join: Arc<Join>,
    shared: PerRun<Building>,
}

pub fn hash_join(join: Join, probe: Plan, build: Plan) -> Plan {
    let properties = unordered(join.schema.clone(), probe.output_partitioning().partition_count());
    plan(
        HashJoin { join: Arc::new(join), shared: PerRun::default() },
        vec![probe, build],
        properties,
    )
}

fn keys(rows: &RecordBatch, positions: &[usize]) -> Vec<ArrayRef> {
    positions.iter().map(|at| rows.column(*at).clone()).collect()
}

impl Join {
    /// What making the table may take for each row.
    fn index_bytes(&self) -> usize {
        48 + 24 * self.inequalities.len()
    }

    /// Whether the result depends on which build rows were matched.
    fn tracks_build(&self) -> bool {
        use JoinKind::*;
        matches!(self.kind, Right | Full | RightSemi | RightAnti | RightMark)
    }

    fn keeps_unmatched_probes(&self) -> bool {
        use JoinKind::*;
        matches!(self.kind, Left | Full | Anti | Mark)
    }
}

impl HashJoin {
    fn start(&self, run: &Run) -> Result<Building> {
        let join = self.join.clone();
        let input = run.inputs[1].clone();
        let context = run.context.clone();
        let busy = run.busy.clone();
        let (stream, readers) = if join.broadcast { (0, run.streams) } else { (run.stream, 1) };
        let ahead = join.broadcast && readers > 1 && !join.waits;
        let started = ahead.then(|| input.execute(stream, context.clone())).transpose()?;
        let build = async move {
            let rows = started.map_or_else(|| input.execute(stream, context.clone()), Ok)?;
            Built::collect(&join, rows, readers, &context, &busy).await.map(Arc::new)
        };
        let build = if ahead {
            SpawnedTask::spawn(build)
                .join_unwind()
                .map(|ended| ended.map_err(|error| DataFusionError::ExecutionJoin(error.into()))?)
                .boxed()
        } else {
            build.boxed()
        };
        Ok(build.map_err(Arc::new).boxed().shared())
    }
}

/// One stream's way through its probe side.
struct Probing {
    join: Arc<Join>,
    built: Arc<Built>,
    context: Arc<TaskContext>,
    spill: Option<Spill>,
}

impl Probing {
    fn batch_size(&self) -> usize {
        self.context.session_config().batch_size()
    }

    fn add(&mut self, rows: RecordBatch) -> Result<Produced> {
        if let Some(table) = &self.built.table {
            return probe::matches(&self.join, table, rows, self.batch_size());
        }
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(
                self.join.probe_keys.clone(),
                self.join.null_safe,
                0,
                &self.context,
            )?),
        };
        spill.push(&rows).map(|()| nothing())
    }

    /// Joins the parts that are on disk. The last stream to end then gives the build rows that are due.
    fn finish(&mut self) -> Result<Produced> {
        let parts = self.spill.take().map(Spill::finish).transpose()?.unwrap_or_default();
        let join = self.join.clone();
        let built = self.built.clone();
        let size = self.batch_size();
        let context = self.context.clone();
        let joined = parts.into_iter().enumerate().filter(|(_, part)| part.rows > 0).map(
            move |(at, part)| -> Result<Produced> {
                let table = Table::load(&join, &built, at, &context)?;
                let join = join.clone();
                Ok(Box::new(part.read().flat_map(move |rows| {
                    flattened(rows.and_then(|rows| probe::matches(&join, &table, rows, size)))
                })))
            },
        );
        let join = self.join.clone();
        let built = self.built.clone();
        let rest = std::iter::once_with(move || {
            if built.leave() && join.tracks_build() {
                probe::build_rows(join, built, size)
            } else {
                Ok(nothing())
            }
        });
        Ok(Box::new(joined.chain(rest).flat_map(flattened)))
    }
}

impl Operator for HashJoin {
    fn name(&self) -> &'static str {
        "PackedJoinExec"
    }

    fn details(&self) -> String {
        format!(": {:?}, broadcast={}", self.join.kind, self.join.broadcast)
    }

    fn reset(&self) {
        self.shared.reset();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let building = if self.join.broadcast {
            self.shared.join(&run, || self.start(&run))?
        } else {
            self.start(&run)?
        };
        let join = self.join.clone();
        let input = run.input()?;
        let Run { context, busy, .. } = run;
        let probed = move |built: Arc<Built>| {
            if built.is_empty() && !join.keeps_unmatched_probes() {
                return futures::stream::empty().boxed();
            }
            let probing = Probing { join, built, context, spill: None };
            let size = probing.batch_size();
            let mut probing = Some(probing);
            let step = move |rows| match (rows, &mut probing) {
                (Some(rows), Some(probing)) => probing.add(rows),
                _ => probing.take().map_or_else(|| Ok(nothing()), |mut it| it.finish()),
            };
            coalesced(expanded(input, busy, step), size)
        };
        Ok(building.map_err(DataFusionError::Shared).map_ok(probed).try_flatten_stream().boxed())
    }
}
