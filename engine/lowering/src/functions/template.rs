//! Any DataFusion expression as an opaque function, for forms that no rule looks into, such as lambdas.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility, ident,
};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyContext};
use datafusion::physical_expr::PhysicalExpr;

#[derive(Debug, Eq)]
pub struct Template {
    name: String,
    signature: Signature,
    schema: SchemaRef,
    body: Arc<dyn PhysicalExpr>,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema && self.body.eq(&other.body)
    }
}

impl std::hash::Hash for Template {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.body.hash(state);
    }
}

impl Template {
    /// How the body names an argument.
    pub fn argument(position: usize) -> Expr {
        ident(format!("${position}"))
    }

    pub fn new(
        session: &dyn Session,
        name: &str,
        body: Expr,
        params: Vec<DataType>,
    ) -> Result<Self> {
        let fields = params
            .iter()
            .enumerate()
            .map(|(at, data_type)| Field::new(format!("${at}"), data_type.clone(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let volatility =
            if body.is_volatile() { Volatility::Volatile } else { Volatility::Immutable };
        let named = Arc::new(DFSchema::try_from(schema.clone())?);
        // A lambda's body is never imported, so functions that exist only as rewrites are resolved here.
        let context =
            SimplifyContext::builder().with_schema(named.clone()).with_current_time().build();
        let simplifier = ExprSimplifier::new(context);
        let body = session
            .create_physical_expr(simplifier.simplify(simplifier.coerce(body, &named)?)?, &named)?;
        Ok(Self::of_lowered(name, schema, body, volatility))
    }

    /// A function of the columns of `schema`.
    pub fn of_lowered(
        name: &str,
        schema: SchemaRef,
        body: Arc<dyn PhysicalExpr>,
        volatility: Volatility,
    ) -> Self {
        let signature = match schema.fields().len() {
            0 => Signature::nullary(volatility),
            count => Signature::any(count, volatility),
        };
        Self { name: name.to_owned(), signature, schema, body }
    }
}

impl ScalarUDFImpl for Template {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        self.body.data_type(&self.schema)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let columns =
            call.args.iter().map(|arg| arg.to_array(call.number_rows)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(call.number_rows));
        self.body.evaluate(&RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &options,
        )?)
    }
}
