//! Computes columns from the rows of an input.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::Result;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::projection::ProjectionExec;
use futures::StreamExt;
use itertools::Itertools;

use crate::batch::{Batches, batch};
use crate::operator::{Operator, Plan, Run, ordered, plan};

struct Project(Arc<[PhysicalExprRef]>);

/// Each expression as a column of its name.
///
/// DataFusion's projection works out which orders survive it, which takes a twentieth of planning
/// TPC-H. So it is used only for an input that has some.
pub fn projected(
    columns: impl IntoIterator<Item = (PhysicalExprRef, String)>,
    input: Plan,
) -> Result<Plan> {
    let known = input.equivalence_properties();
    if !known.oeq_class().is_empty() || !known.constants().is_empty() {
        return Ok(Arc::new(ProjectionExec::try_new(columns, input)?));
    }
    plain_projection(columns, input)
}

/// The same for the top of a plan. Of an order it declares only the first keys, as far as they are among its columns.
pub fn plain_projection(
    columns: impl IntoIterator<Item = (PhysicalExprRef, String)>,
    input: Plan,
) -> Result<Plan> {
    if input.boundedness().is_unbounded() {
        return Ok(Arc::new(ProjectionExec::try_new(columns, input)?));
    }
    let known = input.equivalence_properties();
    let mut exprs = Vec::new();
    let mut fields = Vec::<FieldRef>::new();
    for (expr, name) in columns {
        let mut field = expr.return_field(known.schema())?;
        if *field.name() != name {
            Arc::make_mut(&mut field).set_name(name);
        }
        exprs.push(expr);
        fields.push(field);
    }
    let given = |key: &PhysicalSortExpr| {
        let at = exprs.iter().position(|expr| expr.eq(&key.expr))?;
        Some(PhysicalSortExpr::new(Arc::new(Column::new(fields[at].name(), at)), key.options))
    };
    let order =
        input.output_ordering().and_then(|keys| LexOrdering::new(keys.iter().map_while(given)));
    let schema = Arc::new(Schema::new_with_metadata(fields, known.schema().metadata().clone()));
    let properties = ordered(schema, input.output_partitioning().partition_count(), order);
    Ok(plan(Project(exprs.into()), vec![input], properties))
}

impl Operator for Project {
    fn name(&self) -> &'static str {
        "ProjectExec"
    }

    fn details(&self) -> String {
        format!(": expr=[{}]", self.0.iter().join(", "))
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let input = run.input()?;
        let Run { schema, busy, .. } = run;
        let exprs = self.0.clone();
        let project = move |rows: RecordBatch| {
            let _timer = busy.timer();
            let column =
                |expr: &PhysicalExprRef| expr.evaluate(&rows)?.into_array_of_size(rows.num_rows());
            batch(&schema, exprs.iter().map(column).try_collect()?, rows.num_rows())
        };
        Ok(input.map(move |rows| rows.and_then(&project)).boxed())
    }
}
