//! The operators and expressions that DataFusion lacks.

mod awaited;
mod boundaries;
mod calendar;
mod calls;
mod combine;
mod cooperative;
mod decimal;
mod flow;
mod fragment;
mod hash_aggregate;
mod hash_join;
mod key_filter;
mod keys;
mod lazy;
mod like;
mod memory;
mod nan;
mod paced;
mod per_run;
mod pick;
mod recursion;
mod relabel;
mod repeat;
mod route;
mod scan;
mod select;
mod shared;
mod shortlist;
mod sliding;
mod sort;
mod sorted_aggregate;
mod spill;
mod tablets;
mod window;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, LazyLock};

pub(crate) use awaited::{AsyncCall, awaited};
pub(crate) use calendar::date_part;
pub(crate) use calls::Call;
pub(crate) use combine::{Combiner, SumOverflow};
pub(crate) use cooperative::cooperative;
use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Field, SchemaRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, ScalarValue};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_expr::{
    EquivalenceProperties, LexOrdering, Partitioning, PhysicalExprRef, ScalarFunctionExpr,
};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::metrics::{
    ExecutionPlanMetricsSet, MetricBuilder, MetricsSet, Time,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
};
pub(crate) use decimal::decimal_arithmetic;
pub(crate) use fragment::{fragment, is_fragment, label_of, message_of};
use futures::TryStreamExt;
use futures::stream::BoxStream;
pub(crate) use hash_aggregate::hash_aggregate;
pub(crate) use hash_join::{Inequality, Join, hash_join};
pub(crate) use key_filter::KeyFilter;
pub(crate) use keys::{Lane, ranks, sorted_rows};
pub(crate) use lazy::{Lazy, LazyKind};
pub(crate) use like::like_in_pieces;
pub(crate) use memory::to_hold;
pub(crate) use nan::{has_floats, one_nan, one_zero, with_one_nan, with_one_zero};
pub(crate) use paced::paced;
pub(crate) use pick::pick;
pub(crate) use recursion::WorkRows;
pub(crate) use relabel::relabeled;
pub(crate) use repeat::repeat;
pub(crate) use route::{bucket_token, turn_token};
pub(crate) use scan::{PendingScan, parquet_scan};
pub(crate) use shared::{SharedRows, replay};
pub(crate) use shortlist::{Cutoff, Shortlist, shortlist};
pub(crate) use sliding::{Sliding, SlidingCall, sliding};
pub(crate) use sort::sort;
pub(crate) use sorted_aggregate::{Grouping, sorted_aggregate};
pub(crate) use tablets::{STORED_ORDER, Tablet, TabletReader, in_turn, tablet_scan};
pub(crate) use window::{Window, WindowCall, window};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// A batch that keeps its row count even with no columns.
pub(crate) fn batch(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options =
        RecordBatchOptions::new().with_row_count(Some(rows)).with_match_field_names(false);
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// The rows where a test is true, and so neither false nor NULL.
pub(crate) fn true_rows(truths: &BooleanArray) -> BooleanBuffer {
    truths.nulls().map_or_else(|| truths.values().clone(), |nulls| truths.values() & nulls.inner())
}

/// An expression that a closure computes.
pub(crate) fn function(
    name: &str,
    args: Vec<PhysicalExprRef>,
    result: DataType,
    compute: impl Fn(&[ColumnarValue]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> PhysicalExprRef {
    let field = Field::new(name, result.clone(), true).into();
    let whole = move |args: &[ColumnarValue]| match compute(args)? {
        one if args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_))) => {
            ScalarValue::try_from_array(&one, 0).map(ColumnarValue::Scalar)
        }
        values => Ok(ColumnarValue::Array(values)),
    };
    let udf =
        Arc::new(create_udf(name, Vec::new(), result, Volatility::Immutable, Arc::new(whole)));
    Arc::new(ScalarFunctionExpr::new(name, udf, args, field, CONFIG.clone()))
}

static CONFIG: LazyLock<Arc<ConfigOptions>> = LazyLock::new(Arc::default);

/// One stream of one run of an operator.
pub(crate) struct Run<'r> {
    pub inputs: &'r [Plan],
    pub schema: SchemaRef,
    stream: usize,
    streams: usize,
    pub context: Arc<TaskContext>,
    busy: Time,
}

impl Run<'_> {
    pub fn input(&self) -> Result<SendableRecordBatchStream> {
        self.inputs[0].execute(self.stream, self.context.clone())
    }
}

/// What is particular to an operator.
pub(crate) trait Operator: Any + Send + Sync {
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

pub(crate) fn operator_of<T: Operator>(node: &Plan) -> Option<&T> {
    (&*node.downcast_ref::<Custom>()?.operator as &dyn Any).downcast_ref()
}

pub(crate) fn plan(
    operator: impl Operator,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
) -> Plan {
    Arc::new(Custom {
        operator: Arc::new(operator),
        inputs,
        properties,
        metrics: ExecutionPlanMetricsSet::new(),
    })
}

/// An operator that adds columns to its input's rows, and keeps their order.
fn extending(schema: SchemaRef, operator: impl Operator, input: Plan) -> Result<Plan> {
    let order = EquivalenceProperties::new(schema.clone())
        .extend(input.equivalence_properties().clone())?;
    let properties = unordered(schema, input.output_partitioning().partition_count());
    let properties = Arc::unwrap_or_clone(properties).with_eq_properties(order);
    Ok(plan(operator, vec![input], Arc::new(properties)))
}

/// Declares no order and no placement, which DataFusion would believe.
pub(crate) fn unordered(schema: SchemaRef, streams: usize) -> Arc<PlanProperties> {
    ordered(schema, streams, None)
}

fn ordered(schema: SchemaRef, streams: usize, order: Option<LexOrdering>) -> Arc<PlanProperties> {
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
        let (rows, busy) = (
            MetricBuilder::new(&self.metrics).output_rows(stream),
            MetricBuilder::new(&self.metrics).elapsed_compute(stream),
        );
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
