//! A part of a plan between exchanges, on its way to a worker. It travels as Weir's own plan, and the
//! worker lowers it, so that operators are made in one place.

use std::sync::Arc;

use datafusion::common::{DataFusionError, Result, exec_datafusion_err, internal_err};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_expr::{Partitioning, PhysicalExprRef, expressions};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, DistributedTaskContext, NetworkBroadcastExec, NetworkCoalesceExec,
    NetworkShuffleExec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use weir_plan::{Arena, Cols, Cx, Dist, Query, Rel, RelOp, Settings, Table, wire};

use super::shipped::{Opened, Roots, Shipped};
use crate::functions::{Functions, Handles};
use crate::lower::Lowering;
use crate::operators::{self, Plan};
use crate::tables::Source;

/// What all the fragments of a query share.
pub(crate) struct Job<'c> {
    /// The name of the node for each task.
    pub nodes: Vec<String>,
    pub roots: &'c Roots,
    pub handles: Handles,
}

/// One of the runs of a fragment.
#[derive(Clone, Copy)]
pub(crate) struct Task {
    pub index: usize,
    pub count: usize,
}

impl Task {
    pub const ONLY: Self = Self { index: 0, count: 1 };
}

#[derive(Clone, Copy)]
pub(crate) struct Fragment<'a> {
    pub root: Rel<'a>,
    pub needed: Cols<'a>,
    /// Where its rows go, among this many tasks.
    pub to: Dist<'a>,
    pub readers: usize,
}

#[derive(Serialize, Deserialize)]
struct Message {
    numbers: Vec<i64>,
    texts: Vec<String>,
    tables: Vec<Shipped>,
    handles: Handles,
    nodes: Vec<String>,
    streams: i64,
    time_zone: Option<String>,
}

/// The columns of a table that a plan reads as codes.
fn coded<'a>(
    rel: Rel<'a>,
    table: Table<'a>,
    stand_ins: &HashMap<Rel<'a>, Rel<'a>>,
    found: &mut Vec<usize>,
) {
    if let RelOp::TableScan(scan) = rel.op()
        && scan.table == table
    {
        let is_coded = |col| scan.codes.iter().any(|def| def.expr.as_column() == Some(col));
        found.extend(
            scan.cols.iter().filter(|slot| is_coded(slot.col)).map(|slot| slot.index as usize),
        );
    }
    rel.inputs()
        .iter()
        .filter(|input| !stand_ins.contains_key(input))
        .for_each(|input| coded(*input, table, stand_ins, found));
}

impl<'a> Fragment<'a> {
    /// The message for the workers. `stand_ins` replace the exchanges at which it receives rows.
    pub fn encode(
        self,
        cx: &Cx<'a>,
        job: &Job,
        functions: &Functions,
        sources: &[Arc<Source>],
        stand_ins: HashMap<Rel<'a>, Rel<'a>>,
    ) -> Result<Vec<u8>> {
        let (numbers, texts, tables) = wire::encode(
            cx,
            ((self.root, self.needed), (self.to, self.readers as i64)),
            stand_ins.clone(),
        );
        let ship = |table: Table<'a>| {
            let mut columns = Vec::new();
            coded(self.root, table, &stand_ins, &mut columns);
            let source = sources
                .iter()
                .find(|source| source.table() == table)
                .ok_or_else(|| exec_datafusion_err!("a rule made up a table"))?;
            job.roots.ship(source, columns.into_iter())
        };
        let message = Message {
            numbers,
            texts,
            tables: tables.into_iter().map(ship).try_collect()?,
            handles: job.handles.clone(),
            nodes: job.nodes.clone(),
            streams: cx.query.get().streams,
            time_zone: functions.session.config_options().execution.time_zone.clone(),
        };
        Ok(serde_json::to_vec(&message).map_err(std::io::Error::from)?)
    }
}

/// The operator that receives the rows of a fragment that runs as this many tasks. `keys` are the
/// positions to hash, if it is a shuffle.
pub(crate) fn sent(
    fragment: Plan,
    tasks: usize,
    to: Dist,
    keys: &[usize],
    streams: usize,
) -> Result<Plan> {
    Ok(match to {
        Dist::Gather | Dist::OrderedGather => {
            Arc::new(NetworkCoalesceExec::try_new(fragment, tasks, 1)?)
        }
        Dist::Broadcast => Arc::new(NetworkBroadcastExec::try_new(
            Arc::new(BroadcastExec::new(fragment, 1)),
            tasks,
        )?),
        _ => {
            let schema = fragment.schema();
            let keys = keys.iter().map(|at| {
                Arc::new(expressions::Column::new(schema.field(*at).name(), *at)) as PhysicalExprRef
            });
            Arc::new(NetworkShuffleExec::try_new(
                Arc::new(RepartitionExec::try_new(
                    fragment,
                    Partitioning::Hash(keys.collect(), streams),
                )?),
                tasks,
            )?)
        }
    })
}

/// What a worker needs to lower fragments.
pub(super) struct Receiver {
    pub roots: Roots,
    pub state: SessionState,
    pub opened: Opened,
}

impl Receiver {
    fn lower(&self, bytes: &[u8], inputs: &[Plan], task: Task) -> Result<Plan> {
        let message: Message = serde_json::from_slice(bytes).map_err(std::io::Error::from)?;
        let zoned = message.time_zone.map(|zone| {
            let mut state = self.state.clone();
            state.config_mut().options_mut().execution.time_zone = Some(zone);
            state
        });
        let sources: Vec<_> = message
            .tables
            .into_iter()
            .map(|table| self.roots.receive(table, &self.opened).map(Arc::new))
            .try_collect()?;
        let functions =
            Functions::received(zoned.as_ref().unwrap_or(&self.state), &message.handles)?;
        let (arena, settings, tables) = (
            Arena::default(),
            Settings::default(),
            sources.iter().map(|source| source.table()).collect_vec(),
        );
        let cx = Cx::new(&arena, &functions, &settings);
        cx.query.set(Query::on(message.nodes.len() as i64, message.streams));
        let parts: Option<((_, _), (_, i64))> =
            wire::decode(&cx, &message.numbers, &message.texts, &tables);
        let ((root, needed), (to, readers)) =
            parts.ok_or_else(|| exec_datafusion_err!("a worker cannot read its plan"))?;
        let fragment = Fragment { root, needed, to, readers: readers as usize };
        let rows = Lowering::new(&cx, &functions, &sources)
            .on_worker(&message.nodes, task, inputs)
            .fragment(fragment)?;
        Ok(operators::fragment(rows, inputs.to_vec(), None))
    }
}

/// Only a worker decodes.
pub(super) struct Codec(pub Option<Arc<Receiver>>);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        context: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let (Some(receiver), Some(task)) =
            (&self.0, context.session_config().get_extension::<DistributedTaskContext>())
        else {
            return internal_err!("a fragment is not on a worker");
        };
        crate::on_deep_stack(|| {
            receiver.lower(bytes, inputs, Task { index: task.task_index, count: task.task_count })
        })
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let message = operators::message_of(&node).ok_or_else(|| {
            DataFusionError::Internal(format!("{} is not a fragment", node.name()))
        })?;
        bytes.extend_from_slice(message);
        Ok(())
    }
}

impl std::fmt::Debug for Codec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Codec")
    }
}
