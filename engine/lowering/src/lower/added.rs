//! Operators that Weir does not know: those of other crates, and DataFusion's extension nodes.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{
    self as df, LogicalPlan, LogicalPlanBuilder, TableType, UserDefinedLogicalNode,
};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::TryStreamExt;
use weir_kernels::operator::Plan;
use weir_kernels::operators::{PendingScan, plain_projection};
use weir_plan::{Added, Col, Cols, Cx, Expr, Extension, Rel};

use super::{Lowered, Lowering, gathered};
use crate::added::Operators;
use crate::functions::Callable;

/// The place in a plan where an operator of your own is being turned into DataFusion's.
pub struct Site<'a, 'c, 'l> {
    lowering: &'l mut Lowering<'a, 'c>,
    below: Cols<'a>,
}

impl<'a> Site<'a, '_, '_> {
    /// The context, which has the names and types of columns.
    pub fn cx(&self) -> &Cx<'a> {
        self.lowering.cx
    }

    /// One of the operator's inputs. It has the columns that the operator's fields or the operators
    /// above read. Take each input once.
    pub fn input(&mut self, input: Rel<'a>) -> Result<Lowered> {
        self.lowering.narrow(input, self.below)
    }

    /// An expression over the rows of an input.
    pub fn expr(&self, expr: Expr<'a>, input: &Lowered) -> Result<PhysicalExprRef> {
        self.lowering.scalars(input).expr(expr)
    }

    /// The schema of rows with these columns.
    pub fn schema(&self, cols: &[Col]) -> SchemaRef {
        self.lowering.schema(cols)
    }

    /// The number of streams on this node.
    pub fn streams(&self) -> usize {
        self.lowering.streams
    }
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn added(
        &mut self,
        rel: Rel<'a>,
        node: Added<'a>,
        needed: Cols<'a>,
    ) -> Result<Lowered> {
        let cx = self.cx;
        let mut site = Site { below: needed.union(cx, rel.uses()), lowering: self };
        let rows =
            Operators::of(site.lowering.functions.session).find(node)?.execute(node, &mut site)?;

        // The operators above believe what they are told, so a slip here would be a wrong answer.
        let name = node.name();
        let schema = rows.plan.schema();
        let wanted = needed.intersect(cx, rel.cols());
        if schema.fields().len() != rows.cols.len() {
            return plan_err!(
                "`{name}` names {} columns, and gives {}",
                rows.cols.len(),
                schema.fields().len()
            );
        } else if let Some(col) = wanted.iter().find(|col| !rows.cols.contains(col)) {
            return plan_err!(
                "`{name}` does not give `{}`, which is among its `columns`",
                cx.column_name(col)
            );
        }
        for (col, field) in rows.cols.iter().zip(schema.fields()) {
            let declared = self.field(*col);
            if declared.data_type() != field.data_type() {
                let (column, wanted, given) =
                    (declared.name(), declared.data_type(), field.data_type());
                return plan_err!("`{name}` gives `{column}` as {given}, not as {wanted}");
            }
        }
        Ok(rows)
    }

    pub(super) fn extension(&mut self, extension: Extension<'a>) -> Result<Lowered> {
        let Callable::Extension(node) = self.functions.callable(extension.func) else {
            return internal_err!("`{}` is not an extension node", extension.func.name());
        };
        let Some(planner) = self.functions.session.config().get_extension() else {
            return plan_err!("the session has no planner of its own for `{}`", node.name());
        };
        let mut inputs = Vec::new();
        for (branch, cols) in extension.branches.iter().zip(extension.sources) {
            let rows = self.lower(*branch, Cols::of(self.cx, cols))?;
            let columns =
                cols.iter().enumerate().map(|(at, col)| Ok((rows.column(*col)?, format!("c{at}"))));
            inputs.push(gathered(plain_projection(
                columns.collect::<Result<Vec<_>>>()?,
                rows.plan.clone(),
            )?));
        }
        let all = (0..extension.cols.len()).collect();
        let pending = Arc::new(PendingScan::new(
            Arc::new(Foreign { node, inputs, planner }),
            all,
            Vec::new(),
            None,
        ));
        let plan = pending.operator(self.schema(extension.cols), 1);
        self.pending.push(pending);
        Ok(Lowered { plan, cols: extension.cols.to_vec() })
    }
}

/// A session as it was before Weir became its planner.
#[derive(Debug)]
pub struct OwnPlanner(pub SessionState);

/// An extension node over Weir's operators, as a table that the session's own planner gives.
#[derive(Debug)]
struct Foreign {
    node: Arc<dyn UserDefinedLogicalNode>,
    inputs: Vec<Plan>,
    planner: Arc<OwnPlanner>,
}

/// Weir's operators as a leaf, in which DataFusion's optimizer changes nothing.
#[derive(Debug)]
struct Sealed(Plan, SchemaRef);

impl PartitionStream for Sealed {
    fn schema(&self) -> &SchemaRef {
        &self.1
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows =
            futures::stream::once(std::future::ready(execute_stream(self.0.clone(), context)));
        Box::pin(RecordBatchStreamAdapter::new(self.1.clone(), rows.try_flatten()))
    }
}

/// A plan with the rows of `rows`, and the names and types of `original`.
fn stand_in(original: &LogicalPlan, rows: &Plan) -> Result<LogicalPlan> {
    let table = StreamingTable::try_new(
        rows.schema(),
        vec![Arc::new(Sealed(rows.clone(), rows.schema()))],
    )?;
    let columns = original.schema().iter().enumerate().map(|(at, (table, field))| {
        df::cast(df::col(format!("c{at}")), field.data_type().clone())
            .alias_qualified(table.cloned(), field.name())
    });
    LogicalPlanBuilder::scan("input", provider_as_source(Arc::new(table)), None)?
        .project(columns)?
        .build()
}

#[async_trait]
impl TableProvider for Foreign {
    fn schema(&self) -> SchemaRef {
        self.node.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[df::Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        let inputs =
            self.node.inputs().into_iter().zip(&self.inputs).map(|(old, new)| stand_in(old, new));
        let node = self
            .node
            .with_exprs_and_inputs(self.node.expressions(), inputs.collect::<Result<_>>()?)?;
        let mut state = self.planner.0.clone();
        // Dealing the inputs out would lose their order.
        state.config_mut().options_mut().execution.target_partitions = 1;
        state.create_physical_plan(&LogicalPlan::Extension(df::Extension { node })).await
    }
}
