//! MIN and MAX of floats by groups. DataFusion's start from the greatest finite number, and let the
//! order of the rows decide where there is a NaN.

use std::sync::Arc;

use datafusion::arrow::array::{ArrowNativeTypeOp, ArrowPrimitiveType};
use datafusion::arrow::datatypes::{DataType, Float16Type, Float32Type, Float64Type};
use datafusion::common::Result;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature,
};
use datafusion_functions_aggregate_common::aggregate::groups_accumulator::prim_op::PrimitiveGroupsAccumulator;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extreme(Arc<AggregateUDF>);

/// The function, with NaN greater than every number if it is MIN or MAX of floats.
pub fn in_total_order(udf: Arc<AggregateUDF>, result: &DataType) -> Arc<AggregateUDF> {
    let extreme = udf.inner().is::<Min>() || udf.inner().is::<Max>();
    if extreme && result.is_floating() { Arc::new(Extreme(udf).into()) } else { udf }
}

fn extremes<T: ArrowPrimitiveType + Send>(greatest: bool) -> Box<dyn GroupsAccumulator> {
    let keep = move |best: &mut T::Native, value: T::Native| {
        if value.is_gt(*best) == greatest {
            *best = value;
        }
    };
    let start = if greatest { T::Native::MIN_TOTAL_ORDER } else { T::Native::MAX_TOTAL_ORDER };
    Box::new(
        PrimitiveGroupsAccumulator::<T, _>::new(&T::DATA_TYPE, keep).with_starting_value(start),
    )
}

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let greatest = self.0.inner().is::<Max>();
        Ok(match args.return_type() {
            DataType::Float16 => extremes::<Float16Type>(greatest),
            DataType::Float32 => extremes::<Float32Type>(greatest),
            _ => extremes::<Float64Type>(greatest),
        })
    }
}
