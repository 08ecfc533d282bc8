//! Calls asynchronous functions, which no expression can.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::async_scalar_function::AsyncFuncExpr;
use datafusion::physical_expr_common::utils::scatter;
use futures::{StreamExt, TryStreamExt};

use crate::batch::{Batches, batch, true_rows};
use crate::operator::{Operator, Plan, Run, extending};
use crate::scalars::one_nan;

#[derive(Clone)]
pub struct AsyncCall {
    pub function: Arc<AsyncFuncExpr>,
    /// The function sees only the rows for which this holds. The others get NULL.
    pub guard: Option<PhysicalExprRef>,
}

/// Adds the last column of `schema` to the input's rows.
pub fn awaited(call: AsyncCall, schema: SchemaRef, input: Plan) -> Result<Plan> {
    extending(schema, call, input)
}

impl AsyncCall {
    async fn values(&self, rows: &RecordBatch, options: Arc<ConfigOptions>) -> Result<ArrayRef> {
        let reached = match &self.guard {
            Some(guard) => {
                true_rows(guard.evaluate(rows)?.into_array(rows.num_rows())?.as_boolean())
            }
            None => BooleanBuffer::new_set(rows.num_rows()),
        };
        let reached = BooleanArray::new(reached, None);
        let asked = filter_record_batch(rows, &reached)?;
        if asked.num_rows() == 0 {
            return Ok(new_null_array(
                &self.function.func.data_type(rows.schema_ref())?,
                rows.num_rows(),
            ));
        }
        let values = self.function.invoke_with_args(&asked, options).await?;
        scatter(&reached, &one_nan(values.into_array(asked.num_rows())?))
    }
}

impl Operator for AsyncCall {
    fn name(&self) -> &'static str {
        "AwaitExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let call = self.clone();
        let schema = run.schema.clone();
        let options = run.context.session_config().options().clone();
        let extend = move |rows: RecordBatch| {
            let call = call.clone();
            let schema = schema.clone();
            let options = options.clone();
            async move {
                let added = call.values(&rows, options).await?;
                batch(&schema, [rows.columns(), &[added]].concat(), rows.num_rows())
            }
        };
        Ok(run.input()?.and_then(extend).boxed())
    }
}
