//! Gives rows the nullability and metadata that the binder promised for them.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::StreamExt;

use crate::batch::{Batches, batch};
use crate::operator::{Operator, Plan, Run, ordered, plan};

struct Relabeled;

/// The schema has the input's types.
pub fn relabeled(input: Plan, schema: SchemaRef) -> Plan {
    let streams = input.output_partitioning().partition_count();
    let properties = ordered(schema, streams, input.output_ordering().cloned());
    plan(Relabeled, vec![input], properties)
}

impl Operator for Relabeled {
    fn name(&self) -> &'static str {
        "RelabelExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let input = run.input()?;
        let schema = run.schema;
        let relabel =
            move |rows: RecordBatch| batch(&schema, rows.columns().to_vec(), rows.num_rows());
        Ok(input.map(move |rows| rows.and_then(&relabel)).boxed())
    }
}
