//! Runs a plan whose fragments are on workers, and runs it again if one of them dies.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::metrics::MetricValue;
use datafusion_distributed::{
    BytesCounterMetric, DistributedExec, DistributedMetricsFormat, NetworkBoundaryExt, Stage,
    rewrite_distributed_plan_with_metrics,
};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use uuid::Uuid;
use weir_kernels::batch::Batches;
use weir_kernels::operator::{Operator, Plan, Run, operator_of, plan, unordered};

use crate::boundary::label_of;
use crate::coordinator::Cluster;

#[derive(Clone)]
struct Distributed {
    cluster: Arc<Cluster>,
    /// The workers that it was planned for.
    peers: Vec<usize>,
    head: Plan,
}

/// A plan with network boundaries, as an operator that any caller can run.
pub fn distributed(cluster: Arc<Cluster>, peers: Vec<usize>, head: Plan) -> Plan {
    let properties = unordered(head.schema(), 1);
    plan(Distributed { cluster, peers, head: head.clone() }, vec![head], properties)
}

impl Distributed {
    /// Each attempt is a new query to the workers.
    fn start(
        &self,
        context: &TaskContext,
        measured: bool,
    ) -> Result<(Plan, SendableRecordBatchStream)> {
        let query = Uuid::new_v4();
        let mut stages = 1..;
        let numbered = reset_plan_states(self.head.clone())?.transform_up(|node| {
            let Some((boundary, Stage::Local(mut stage))) =
                node.as_network_boundary().map(|it| (it, it.input_stage().clone()))
            else {
                return Ok(Transformed::no(node));
            };
            stage.query_id = query;
            stage.num = stages.next().unwrap_or_default();
            Ok(Transformed::yes(boundary.with_input_stage(Stage::Local(stage))? as Plan))
        })?;
        let config = self.cluster.configure(context.session_config(), &self.peers);
        let context =
            TaskContext::default().with_session_config(config).with_runtime(context.runtime_env());
        let root: Plan =
            Arc::new(DistributedExec::new(numbered.data).with_metrics_collection(measured));
        Ok((root.clone(), root.execute(0, Arc::new(context))?))
    }

    /// The workers that have died, of those that were alive.
    async fn losses(&self, before: &[usize]) -> Vec<usize> {
        self.cluster.probe().await;
        before.iter().copied().filter(|peer| !self.cluster.is_alive(*peer)).collect()
    }

    fn alive(&self) -> Vec<usize> {
        self.peers.iter().copied().filter(|peer| self.cluster.is_alive(*peer)).collect()
    }

    fn lost(&self, dead: &[usize], error: DataFusionError) -> DataFusionError {
        match dead {
            [] => error,
            _ => exec_datafusion_err!(
                "the worker {} died during the query; run it again",
                dead.iter().map(|peer| &self.cluster.peers[*peer].url).join(" and ")
            ),
        }
    }

    /// Until a row has been given, another attempt can stand in unseen.
    async fn rows(self, context: Arc<TaskContext>) -> Result<Batches> {
        for attempt in 1.. {
            let alive = self.alive();
            let mut rows = self
                .start(&context, false)?
                .1
                .try_filter(|rows| std::future::ready(rows.num_rows() > 0));
            match rows.try_next().await {
                Ok(None) => break,
                Ok(Some(first)) => {
                    let explained = move |error| {
                        let query = self.clone();
                        let alive = alive.clone();
                        async move { Err(query.lost(&query.losses(&alive).await, error)) }
                    };
                    return Ok(futures::stream::iter([Ok(first)])
                        .chain(rows.or_else(explained))
                        .boxed());
                }
                Err(error) => {
                    drop(rows);
                    let dead = self.losses(&alive).await;
                    if dead.is_empty() || dead.len() == alive.len() || attempt > self.peers.len() {
                        return Err(self.lost(&dead, error));
                    }
                }
            }
        }
        Ok(futures::stream::empty().boxed())
    }

    /// Runs it, and says what each exchange moved, the topmost first.
    async fn traffic(self, context: Arc<TaskContext>) -> Result<Vec<String>> {
        let (root, rows) = self.start(&context, true)?;
        rows.try_for_each(|_| std::future::ready(Ok(()))).await?;
        let reports = tokio::time::timeout(
            Duration::from_secs(10),
            rewrite_distributed_plan_with_metrics(root, DistributedMetricsFormat::Aggregated),
        );
        let measured = reports
            .await
            .map_err(|_| exec_datafusion_err!("a worker did not report what it had sent"))??;
        let mut lines = Vec::new();
        let mut total = 0;
        measured.apply(|node| {
            if let Some(boundary) = node.as_network_boundary() {
                let metrics = node.metrics().unwrap_or_default();
                let sent = |value: &MetricValue| match value {
                    MetricValue::Custom { name, value } if name == "bytes_transferred" => {
                        value.as_any().downcast_ref().map(BytesCounterMetric::value)
                    }
                    _ => None,
                };
                let bytes: usize = metrics.iter().filter_map(|metric| sent(metric.value())).sum();
                let fragment = std::iter::successors(node.children().first().copied(), |it| {
                    it.children().first().copied()
                })
                .find_map(label_of);
                let tasks = boundary.input_stage().task_count();
                let rows = metrics.output_rows().unwrap_or(0);
                lines.push(format!(
                    "{}: tasks={tasks}, rows={rows}, bytes={bytes}",
                    fragment.unwrap_or(node.name())
                ));
                total += bytes;
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        lines.push(format!("total bytes={total}"));
        Ok(lines)
    }
}

impl Operator for Distributed {
    fn name(&self) -> &'static str {
        "ClusterExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        Ok(futures::stream::once(self.clone().rows(run.context)).try_flatten().boxed())
    }
}

struct Analysis(Distributed, String);

/// For a plan that runs on workers, the rows of EXPLAIN ANALYZE: the plan as chosen, and its traffic.
pub fn analysis(query: &Plan, chosen: String, schema: SchemaRef) -> Option<Plan> {
    operator_of::<Distributed>(query)
        .map(|query| plan(Analysis(query.clone(), chosen), Vec::new(), unordered(schema, 1)))
}

impl Operator for Analysis {
    fn name(&self) -> &'static str {
        "ClusterAnalyzeExec"
    }

    fn run(&self, Run { schema, context, .. }: Run) -> Result<Batches> {
        let query = self.0.clone();
        let chosen = self.1.clone();
        let shown = async move {
            let texts = StringArray::from(vec![chosen, query.traffic(context).await?.join("\n")]);
            Ok(RecordBatch::try_new(
                schema,
                vec![
                    Arc::new(StringArray::from(vec!["physical_plan", "exchanges"])),
                    Arc::new(texts),
                ],
            )?)
        };
        Ok(futures::stream::once(shown).boxed())
    }
}
