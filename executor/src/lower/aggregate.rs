//! Aggregates and windows.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::{PhysicalExprRef, expressions};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};
use datafusion::physical_plan::{ExecutionPlanProperties, InputOrderMode};
use itertools::Itertools;
use weir_plan::{Agg, Cols, Func, HashAgg, Step, Window};

use super::{Lowered, Lowering};
use crate::functions::{Callable, Functions};
use crate::operators::Plan;

/// DataFusion's `count` counts rows by counting a constant.
fn or_constant(func: Func, args: Vec<PhysicalExprRef>) -> Vec<PhysicalExprRef> {
    if args.is_empty() && func.name() == "count" { vec![expressions::lit(true)] } else { args }
}

fn builder(
    functions: &Functions,
    func: Func,
    args: Vec<PhysicalExprRef>,
    schema: SchemaRef,
) -> Result<AggregateExprBuilder> {
    let Callable::Aggregate { udf, ignore_nulls } = functions.callable(func) else {
        return internal_err!("`{}` is not an aggregate", func.name());
    };
    Ok(AggregateExprBuilder::new(udf, or_constant(func, args))
        .schema(schema)
        .alias(func.name())
        .with_ignore_nulls(ignore_nulls))
}

/// The call over arguments that are never read, which is all that merging states needs.
pub(crate) fn placeholder_aggregate(
    functions: &Functions,
    func: Func,
    distinct: bool,
) -> Result<AggregateFunctionExpr> {
    let fields = func
        .0
        .params
        .iter()
        .map(|ty| Field::new("arg", functions.data_type(*ty), true))
        .collect_vec();
    let args = (0..fields.len())
        .map(|at| Arc::new(expressions::Column::new("arg", at)) as PhysicalExprRef)
        .collect();
    builder(functions, func, args, Arc::new(Schema::new(fields)))?.with_distinct(distinct).build()
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn aggregate(&mut self, aggregate: HashAgg<'a>, reads: Cols<'a>) -> Result<Lowered> {
        let HashAgg { step, keys, aggs, input } = aggregate;
        let merges = matches!(step, Step::Intermediate | Step::Final);
        let mut input = self.lower(input, reads)?;
        if merges {
            input = input.arranged(keys.iter().chain(
                aggs.iter().flat_map(|agg| agg.args).filter_map(|state| state.as_column()),
            ))?;
        }
        let (schema, scalars) = (input.plan.schema(), self.scalars(&input));
        let call = |agg: &Agg<'a>| match merges {
            true => placeholder_aggregate(self.functions, agg.func, agg.distinct),
            false => {
                let call =
                    builder(self.functions, agg.func, scalars.exprs(agg.args)?, schema.clone())?;
                call.with_distinct(agg.distinct).order_by(input.ordering(agg.order)?).build()
            }
        };
        let calls: Vec<_> = aggs.iter().map(|agg| call(agg).map(Arc::new)).try_collect()?;
        let filters = aggs
            .iter()
            .map(|agg| agg.filter.map(|filter| scalars.expr(filter)).transpose())
            .try_collect()?;
        let mut cols = keys.iter().collect_vec();
        let grouping = PhysicalGroupBy::new_single(
            cols.iter().flat_map(|key| input.positions(*key)).map(|at| input.at(at)).collect(),
        );
        for (agg, call) in aggs.iter().zip(&calls) {
            let width = if matches!(step, Step::Partial | Step::Intermediate) {
                call.state_fields()?.len()
            } else {
                1
            };
            cols.extend(std::iter::repeat_n(agg.col, width));
        }
        let mode = match (step, input.plan.output_partitioning().partition_count()) {
            (Step::Partial, _) => AggregateMode::Partial,
            (Step::Intermediate, _) => AggregateMode::PartialReduce,
            (Step::Final, 1) => AggregateMode::Final,
            (Step::Final, _) => AggregateMode::FinalPartitioned,
            (Step::Single, 1) => AggregateMode::Single,
            (Step::Single, _) => AggregateMode::SinglePartitioned,
        };
        Ok(Lowered {
            plan: Arc::new(AggregateExec::try_new(
                mode, grouping, calls, filters, input.plan, schema,
            )?),
            cols,
        })
    }

    pub(super) fn window(&mut self, window: Window<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let input = self.lower(window.input, needed)?;
        let partition: Vec<_> =
            window.partition.iter().map(|col| input.column(col)).try_collect()?;
        let (order, scalars) = (input.ordering(window.order)?, self.scalars(&input));
        let call = |call: &Agg<'a>| {
            let Callable::Window { function, frame, ignore_nulls } =
                self.functions.callable(call.func)
            else {
                return internal_err!("`{}` is not a window function", call.func.name());
            };
            let (name, args) =
                (call.func.name().to_owned(), or_constant(call.func, scalars.exprs(call.args)?));
            let filter = call.filter.map(|filter| scalars.expr(filter)).transpose()?;
            create_window_expr(
                &function,
                name,
                &args,
                &partition,
                &order,
                frame,
                input.plan.schema(),
                ignore_nulls,
                call.distinct,
                filter,
            )
        };
        let calls: Vec<_> = window.calls.iter().map(call).try_collect()?;
        let plan: Plan = match calls.iter().all(|call| call.uses_bounded_memory()) {
            true => Arc::new(BoundedWindowAggExec::try_new(
                calls,
                input.plan,
                InputOrderMode::Sorted,
                !partition.is_empty(),
            )?),
            false => Arc::new(WindowAggExec::try_new(calls, input.plan, !partition.is_empty())?),
        };
        Ok(Lowered {
            plan,
            cols: input.cols.into_iter().chain(window.calls.iter().map(|call| call.col)).collect(),
        })
    }
}
