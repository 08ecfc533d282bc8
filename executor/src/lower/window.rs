//! Windows.

use std::sync::Arc;

use datafusion::common::{Result, internal_err};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};
use itertools::Itertools;
use weir_plan::{Agg, Cols, Window};

use super::aggregate::{builder, or_constant};
use super::{Lowered, Lowering};
use crate::functions::{Callable, WindowKind};
use crate::operators::{self, Call, Plan, WindowCall};

impl<'a> Lowering<'a, '_> {
    fn batched(
        &self,
        window: Window<'a>,
        partition: Vec<PhysicalExprRef>,
        order: Vec<PhysicalExprRef>,
        input: Lowered,
    ) -> Result<Lowered> {
        let call = |call: &Agg<'a>| {
            let mut args = or_constant(call.func, self.scalars(&input).exprs(call.args)?);
            Ok(match self.functions.window_kind(call.func) {
                Some(WindowKind::Ranking(ranking)) => WindowCall::Ranking(ranking),
                Some(WindowKind::Running { fold, peers }) => {
                    WindowCall::Running { fold, peers, arg: args.remove(0) }
                }
                Some(WindowKind::Whole) => {
                    let function =
                        builder(self.functions, call.func, args.clone(), input.plan.schema());
                    let function = Arc::new(function?.build()?);
                    WindowCall::Whole(Call {
                        function,
                        args,
                        filter: None,
                        takes_state: false,
                        gives_state: false,
                    })
                }
                None => return internal_err!("`{}` cannot run on batches", call.func.name()),
            })
        };
        let calls = window.calls.iter().map(call).try_collect()?;
        let added = window.calls.iter().map(|call| call.col).collect_vec();
        let (schema, cols) = self.extended(&input, &(0..input.cols.len()).collect_vec(), &added);
        let window = operators::Window { partition, order, calls, schema };
        Ok(Lowered { plan: operators::window(window, input.plan)?, cols })
    }

    pub(super) fn window(&mut self, window: Window<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let input = self.lower(window.input, needed)?;
        let partition: Vec<_> =
            window.partition.iter().map(|col| input.column(col)).try_collect()?;
        let (order, scalars) = (input.ordering(window.order)?, self.scalars(&input));
        if window.batched {
            let order = order.into_iter().map(|key| key.expr).collect();
            return self.batched(window, partition, order, input);
        }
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
