//! A fragment as `datafusion-distributed` sees it: one operator, whose inputs are network boundaries.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema};
use datafusion::common::{Result, exec_err};
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::StreamExt;
use weir_kernels::batch::{Batches, batch};
use weir_kernels::operator::{Operator, Plan, Run, operator_of, plan, unordered};

struct Fragment {
    rows: Plan,
    /// On the coordinator: what its exchange is called, and what is sent to the workers.
    outgoing: Option<(String, Vec<u8>)>,
}

/// `rows` reads the same `inputs`.
pub fn fragment(rows: Plan, inputs: Vec<Plan>, outgoing: Option<(String, Vec<u8>)>) -> Plan {
    let schema = rows.schema();
    let fields = schema
        .fields()
        .iter()
        .enumerate()
        .map(|(at, field)| Field::new(at.to_string(), field.data_type().clone(), true));
    let properties = unordered(
        Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        rows.output_partitioning().partition_count(),
    );
    plan(Fragment { rows, outgoing }, inputs, properties)
}

pub fn is_fragment(node: &Plan) -> bool {
    operator_of::<Fragment>(node).is_some()
}

pub fn label_of(node: &Plan) -> Option<&str> {
    Some(&operator_of::<Fragment>(node)?.outgoing.as_ref()?.0)
}

pub fn message_of(node: &Plan) -> Option<&[u8]> {
    Some(&operator_of::<Fragment>(node)?.outgoing.as_ref()?.1)
}

impl Operator for Fragment {
    fn name(&self) -> &'static str {
        "FragmentExec"
    }

    fn details(&self) -> String {
        self.outgoing.as_ref().map(|(label, _)| format!(": {label}")).unwrap_or_default()
    }

    fn run(&self, Run { schema, stream, context, .. }: Run) -> Result<Batches> {
        // The transport would take a panic for the end of the rows.
        let rows = AssertUnwindSafe(self.rows.execute(stream, context)?).catch_unwind();
        let renamed =
            move |rows: std::thread::Result<Result<datafusion::arrow::array::RecordBatch>>| {
                let rows =
                    rows.unwrap_or_else(|_| exec_err!("a worker stopped on a fault of its own"))?;
                batch(&schema, rows.columns().to_vec(), rows.num_rows())
            };
        Ok(rows.map(renamed).boxed())
    }
}
