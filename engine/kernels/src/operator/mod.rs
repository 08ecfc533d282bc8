//! What Weir's operators share: a small trait that becomes a DataFusion `ExecutionPlan`.

mod cooperative;
mod flow;
mod per_run;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, Partitioning, PhysicalExprRef,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{
    ExecutionPlanMetricsSet, MetricBuilder, MetricsSet, Time,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
use futures::TryStreamExt;

pub use self::cooperative::cooperative;
pub use self::flow::{Produced, coalesced, expanded, flattened, nothing, sliced, stepped};
pub use self::per_run::PerRun;
use crate::batch::Batches;

pub type Plan = Arc<dyn ExecutionPlan>;

/// One stream of one run of an operator.
pub struct Run<'r> {
    pub inputs: &'r [Plan],
    pub schema: SchemaRef,
    pub stream: usize,
    pub streams: usize,
    pub context: Arc<TaskContext>,
    pub busy: Time,
}

impl Run<'_> {
    pub fn input(&self) -> Result<SendableRecordBatchStream> {
        self.inputs[0].execute(self.stream, self.context.clone())
    }
}

/// What is particular to an operator.
pub trait Operator: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn run(&self, run: Run) -> Result<Batches>;

    fn details(&self) -> String {
        String::new()
    }

    /// Forgets the last run, before a recursion's next round.
    fn reset(&self) {}
}

struct Custom {
    operator: Arc<dyn Operator>,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
    metrics: ExecutionPlanMetricsSet,
}

pub fn operator_of<T: Operator>(node: &Plan) -> Option<&T> {
    (&*node.downcast_ref::<Custom>()?.operator as &dyn Any).downcast_ref()
}

pub fn plan(operator: impl Operator, inputs: Vec<Plan>, properties: Arc<PlanProperties>) -> Plan {
    Arc::new(Custom {
        operator: Arc::new(operator),
        inputs,
        properties,
        metrics: ExecutionPlanMetricsSet::new(),
    })
}

/// An operator that adds columns to its input's rows, and keeps their order.
pub(crate) fn extending(schema: SchemaRef, operator: impl Operator, input: Plan) -> Result<Plan> {
    let order = EquivalenceProperties::new(schema.clone())
        .extend(input.equivalence_properties().clone())?;
    let properties = unordered(schema, input.output_partitioning().partition_count());
    let properties = Arc::unwrap_or_clone(properties).with_eq_properties(order);
    Ok(plan(operator, vec![input], Arc::new(properties)))
}

/// Declares no order and no placement, which DataFusion would believe.
pub fn unordered(schema: SchemaRef, streams: usize) -> Arc<PlanProperties> {
    ordered(schema, streams, None)
}

pub fn ordered(
    schema: SchemaRef,
    streams: usize,
    order: Option<LexOrdering>,
) -> Arc<PlanProperties> {
    let equivalences = match order {
        Some(order) => EquivalenceProperties::new_with_orderings(schema, [order]),
        None => EquivalenceProperties::new(schema),
    };
    let partitioning = Partitioning::UnknownPartitioning(streams);
    Arc::new(PlanProperties::new(
        equivalences,
        partitioning,
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DisplayAs for Custom {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.operator.name(), self.operator.details())
    }
}

impl ExecutionPlan for Custom {
    fn name(&self) -> &str {
        self.operator.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan> {
        Ok(Arc::new(Self {
            operator: self.operator.clone(),
            inputs,
            properties: self.properties.clone(),
            metrics: ExecutionPlanMetricsSet::new(),
        }))
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        self.operator.reset();
        Ok(Arc::new(Self {
            operator: self.operator.clone(),
            inputs: self.inputs.clone(),
            properties: self.properties.clone(),
            metrics: ExecutionPlanMetricsSet::new(),
        }))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn execute(
        &self,
        stream: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = MetricBuilder::new(&self.metrics).output_rows(stream);
        let busy = MetricBuilder::new(&self.metrics).elapsed_compute(stream);
        let streams = self.properties.partitioning.partition_count();
        let batches = self.operator.run(Run {
            inputs: &self.inputs,
            schema: self.schema(),
            stream,
            streams,
            context,
            busy,
        })?;
        let counted =
            flow::until_error(batches).inspect_ok(move |batch| rows.add(batch.num_rows()));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), cooperative::yielding(counted))))
    }
}
