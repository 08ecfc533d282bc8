//! Calls of aggregates, as DataFusion's operators take them.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::{PhysicalExprRef, expressions};
use itertools::Itertools;
use weir_kernels::accumulators::{in_total_order, with_places};
use weir_plan::Func;

use super::{Callable, Functions};

/// DataFusion's `count` counts rows by counting a constant.
pub fn or_constant(func: Func, args: Vec<PhysicalExprRef>) -> Vec<PhysicalExprRef> {
    if args.is_empty() && func.name() == "count" { vec![expressions::lit(true)] } else { args }
}

pub fn builder(
    functions: &Functions,
    func: Func,
    args: Vec<PhysicalExprRef>,
    schema: SchemaRef,
) -> Result<AggregateExprBuilder> {
    let (Callable::Aggregate { udf, ignore_nulls }
    | Callable::Window {
        function: WindowFunctionDefinition::AggregateUDF(udf),
        ignore_nulls,
        ..
    }) = functions.callable(func)
    else {
        return internal_err!("`{}` is not an aggregate", func.name());
    };
    let result = functions.data_type(func.0.result);
    let udf = with_places(in_total_order(udf, &result), &result);
    Ok(AggregateExprBuilder::new(udf, or_constant(func, args))
        .schema(schema)
        .alias(func.name())
        .with_ignore_nulls(ignore_nulls))
}

/// The call over arguments that are never read, which is all that merging states needs. `constants`
/// has those that are known, for a function that looks at them.
pub fn placeholder_aggregate(
    functions: &Functions,
    func: Func,
    distinct: bool,
    constants: &[Option<ScalarValue>],
) -> Result<AggregateFunctionExpr> {
    let fields = func
        .0
        .params
        .iter()
        .map(|ty| Field::new("arg", functions.data_type(*ty), true))
        .collect_vec();
    let args = (0..fields.len())
        .map(|at| match constants.get(at) {
            Some(Some(constant)) => expressions::lit(constant.clone()),
            _ => Arc::new(expressions::Column::new("arg", at)),
        })
        .collect();
    builder(functions, func, args, Arc::new(Schema::new(fields)))?.with_distinct(distinct).build()
}
