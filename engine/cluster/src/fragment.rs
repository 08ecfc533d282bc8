//! A part of a plan between exchanges, on its way to a worker. It travels as Weir's own plan, and the
//! worker lowers it, so that operators are made in one place.

use std::cell::OnceCell;
use std::sync::Arc;
use weir_lowering::added::Operators;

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
use weir_kernels::operator::Plan;
use weir_kernels::stack::on_deep_stack;
use weir_lowering::functions::Functions;
use weir_lowering::lower::{Fragment, Lowering, Outgoing, Task, Workers};
use weir_plan::{Arena, Cx, Dist, Query, Rel, RelOp, Settings, Table, wire};

use crate::boundary;
use crate::handles::Handles;
use crate::shipped::{Opened, Roots, Shipped};

/// What all the fragments of a query share.
pub struct Job<'c> {
    /// The name of the node for each task.
    nodes: Vec<String>,
    roots: &'c Roots,
    handles: OnceCell<Handles>,
}

impl<'c> Job<'c> {
    pub(crate) fn new(nodes: Vec<String>, roots: &'c Roots) -> Self {
        Self { nodes, roots, handles: OnceCell::new() }
    }

    /// The message for the workers.
    fn encode<'a>(&self, outgoing: &Outgoing<'a, '_>) -> Result<Vec<u8>> {
        let Outgoing { cx, functions, sources, fragment, stand_ins, .. } = outgoing;
        let Fragment { root, needed, to, readers } = *fragment;
        let (numbers, texts, tables) =
            wire::encode(cx, ((root, needed), (to, readers as i64)), stand_ins.clone());
        let ship = |table: Table<'a>| {
            let mut columns = Vec::new();
            coded(root, table, stand_ins, &mut columns);
            let source = sources
                .iter()
                .find(|source| source.table() == table)
                .ok_or_else(|| exec_datafusion_err!("a rule made up a table"))?;
            self.roots.ship(source, columns.into_iter())
        };
        let Some(handles) = self.handles.get().cloned() else {
            return internal_err!("a fragment was sent before its job was prepared");
        };
        let message = Message {
            numbers,
            texts,
            tables: tables.into_iter().map(ship).try_collect()?,
            handles,
            nodes: self.nodes.clone(),
            streams: cx.query.get().streams,
            time_zone: functions.session.config_options().execution.time_zone.clone(),
        };
        Ok(serde_json::to_vec(&message).map_err(std::io::Error::from)?)
    }
}

impl Workers for Job<'_> {
    fn nodes(&self) -> &[String] {
        &self.nodes
    }

    fn prepare(&self, functions: &Functions) -> Result<(), String> {
        Handles::of(functions).map(|handles| _ = self.handles.set(handles))
    }

    fn send(&self, outgoing: Outgoing) -> Result<Plan> {
        let message = self.encode(&outgoing)?;
        let Outgoing { cx, fragment, rows, inputs, label, tasks, keys, .. } = outgoing;
        let whole = boundary::fragment(rows, inputs, Some((label, message)));
        sent(whole, tasks, fragment.to, &keys, cx.query.get().streams as usize)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    numbers: Vec<i64>,
    texts: Vec<String>,
    tables: Vec<Shipped>,
    handles: Handles,
    nodes: Vec<String>,
    streams: i64,
    time_zone: Option<String>,
}

/// The columns of a table that a plan reads as codes.
pub fn coded<'a>(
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

/// The operator that receives the rows of a fragment that runs as this many tasks. `keys` are the
/// positions to hash, if it is a shuffle.
fn sent(fragment: Plan, tasks: usize, to: Dist, keys: &[usize], streams: usize) -> Result<Plan> {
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
pub(crate) struct Receiver {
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
        let functions = message.handles.functions(zoned.as_ref().unwrap_or(&self.state))?;
        let arena = Arena::default();
        let settings = Settings::default();
        let tables = sources.iter().map(|source| source.table()).collect_vec();
        let operators = Operators::of(&self.state);
        let mut cx = Cx::new(&arena, &functions, &settings);
        cx.operators = operators.infos();
        cx.query.set(Query::on(message.nodes.len() as i64, message.streams));
        let parts: Option<((_, _), (_, i64))> =
            wire::decode(&cx, &message.numbers, &message.texts, &tables);
        let cause =
            || cx.take_failure().unwrap_or("a field of an operator cannot be sent".to_owned());
        let ((root, needed), (to, readers)) = parts
            .ok_or_else(|| exec_datafusion_err!("a worker cannot read its plan: {}", cause()))?;
        let fragment = Fragment { root, needed, to, readers: readers as usize };
        let rows = Lowering::new(&cx, &functions, &sources)
            .on_worker(&message.nodes, task, inputs)
            .fragment(fragment)?;
        Ok(boundary::fragment(rows, inputs.to_vec(), None))
    }
}

/// Only a worker decodes.
pub(crate) struct Codec(pub Option<Arc<Receiver>>);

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
        on_deep_stack(|| {
            receiver.lower(bytes, inputs, Task { index: task.task_index, count: task.task_count })
        })
    }

    fn try_encode(
        &self,
        node: Plan,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let message = boundary::message_of(&node).ok_or_else(|| {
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
