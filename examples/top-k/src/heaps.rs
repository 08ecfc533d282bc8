//! A plain DataFusion operator: the first rows of each partition, with their rank as a last column.

use std::collections::{BinaryHeap, HashMap};
use std::fmt;
use std::sync::Arc;

use futures::{TryStreamExt, stream};
use weir::datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use weir::datafusion::arrow::compute::cast;
use weir::datafusion::arrow::datatypes::SchemaRef;
use weir::datafusion::arrow::row::{OwnedRow, RowConverter, SortField};
use weir::datafusion::common::tree_node::TreeNodeRecursion;
use weir::datafusion::error::Result;
use weir::datafusion::execution::memory_pool::MemoryConsumer;
use weir::datafusion::execution::{SendableRecordBatchStream, TaskContext};
use weir::datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef, PhysicalSortExpr};
use weir::datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use weir::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use weir::datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning,
    PlanProperties,
};

#[derive(Clone, Debug)]
pub struct HeapsExec {
    input: Arc<dyn ExecutionPlan>,
    partition: Vec<usize>,
    order: Vec<PhysicalSortExpr>,
    rows: usize,
    properties: Arc<PlanProperties>,
}

/// The sort key of a row, and the whole row. The heap has the last of them on top.
type Heap = BinaryHeap<(OwnedRow, OwnedRow)>;

impl HeapsExec {
    pub fn new(
        input: Arc<dyn ExecutionPlan>,
        partition: Vec<usize>,
        order: Vec<PhysicalSortExpr>,
        rows: usize,
        schema: SchemaRef,
    ) -> Self {
        let streams =
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let columns = EquivalenceProperties::new(schema);
        let properties =
            PlanProperties::new(columns, streams, EmissionType::Final, Boundedness::Bounded);
        Self { input, partition, order, rows, properties: Arc::new(properties) }
    }

    async fn first_rows(self, stream: usize, context: Arc<TaskContext>) -> Result<RecordBatch> {
        let schema = self.input.schema();
        let field = |at: usize| SortField::new(schema.field(at).data_type().clone());
        let sort_field = |key: &PhysicalSortExpr| {
            Ok(SortField::new_with_options(key.expr.data_type(&schema)?, key.options))
        };
        let partitions = RowConverter::new(self.partition.iter().copied().map(field).collect())?;
        let keys = RowConverter::new(self.order.iter().map(sort_field).collect::<Result<_>>()?)?;
        let wholes = RowConverter::new((0..schema.fields().len()).map(field).collect())?;

        let memory = MemoryConsumer::new("HeapsExec").register(context.memory_pool());
        let mut heaps = HashMap::<Vec<u8>, Heap>::new();
        let mut batches = self.input.execute(stream, context)?;
        while let Some(batch) = batches.try_next().await? {
            let key = |key: &PhysicalSortExpr| Ok(key.evaluate_to_sort_column(&batch)?.values);
            let keys =
                keys.convert_columns(&self.order.iter().map(key).collect::<Result<Vec<_>>>()?)?;
            let partitions =
                partitions.convert_columns(batch.project(&self.partition)?.columns())?;
            let wholes = wholes.convert_columns(batch.columns())?;
            for (at, (key, whole)) in keys.iter().zip(&wholes).enumerate() {
                let partition =
                    if self.partition.is_empty() { &[] } else { partitions.row(at).data() };
                let heap = heaps.entry(partition.to_vec()).or_default();
                if heap.len() < self.rows {
                    memory.try_grow(
                        key.data().len() + whole.data().len() + size_of::<[OwnedRow; 2]>(),
                    )?;
                    heap.push((key.owned(), whole.owned()));
                } else if let Some(mut last) = heap.peek_mut().filter(|last| key < last.0.row()) {
                    *last = (key.owned(), whole.owned());
                }
            }
        }

        let ranked = heaps.into_values().flat_map(|heap| (1..).zip(heap.into_sorted_vec()));
        let (ranks, kept): (Vec<i64>, Vec<_>) = ranked.unzip();
        let mut columns = wholes.convert_rows(kept.iter().map(|(_, whole)| whole.row()))?;
        let ranks: ArrayRef = Arc::new(Int64Array::from(ranks));
        columns.push(cast(&ranks, self.schema().field(columns.len()).data_type())?);
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

impl DisplayAs for HeapsExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "HeapsExec: rows={}", self.rows)
    }
}

impl ExecutionPlan for HeapsExec {
    fn name(&self) -> &str {
        "HeapsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut inputs: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.remove(0), ..Self::clone(&self) }))
    }

    fn execute(
        &self,
        stream: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = stream::once(self.clone().first_rows(stream, context));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
