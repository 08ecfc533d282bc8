//! DataFusion's average of decimals, with as many places as the plan asks for.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::functions_aggregate::average::Avg;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature,
};

/// Its accumulators take their scale from the type of the result.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Average {
    stock: Arc<AggregateUDF>,
    result: DataType,
}

/// The function, with this type of result if it is an average of decimals.
pub fn with_places(udf: Arc<AggregateUDF>, result: &DataType) -> Arc<AggregateUDF> {
    if result.is_decimal() && udf.inner().is::<Avg>() {
        return Arc::new(Average { stock: udf, result: result.clone() }.into());
    }
    udf
}

impl AggregateUDFImpl for Average {
    fn name(&self) -> &str {
        self.stock.name()
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.stock.state_fields(args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.stock.accumulator(args)
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.stock.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        self.stock.create_groups_accumulator(args)
    }
}
