//! Windows.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};
use itertools::Itertools;
use weir_plan::{Agg, Cols, Window};

use super::aggregate::or_constant;
use super::{Lowered, Lowering};
use crate::functions::Callable;
use crate::operators::Plan;

impl<'a> Lowering<'a, '_> {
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
