//! The rows of grouping sets.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt};

use super::calls::values;
use crate::batch::{Batches, batch};
use crate::operator::{Operator, Plan, Run, plan, unordered};

/// Gives each batch once for each list of expressions.
struct Repeat(Arc<[Vec<PhysicalExprRef>]>);

pub fn repeat(sets: Vec<Vec<PhysicalExprRef>>, schema: SchemaRef, input: Plan) -> Plan {
    let properties = unordered(schema, input.output_partitioning().partition_count());
    plan(Repeat(sets.into()), vec![input], properties)
}

impl Operator for Repeat {
    fn name(&self) -> &'static str {
        "RepeatExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let sets = self.0.clone();
        let schema = run.schema.clone();
        let copies = move |input: RecordBatch| {
            let sets = sets.clone();
            let schema = schema.clone();
            let rows = input.num_rows();
            futures::stream::iter(
                (0..sets.len()).map(move |set| batch(&schema, values(&sets[set], &input)?, rows)),
            )
        };
        Ok(run.input()?.map_ok(copies).try_flatten().boxed())
    }
}
