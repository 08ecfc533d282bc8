//! Windows.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::WindowFunctionDefinition;
use datafusion::physical_expr::{PhysicalExprRef, expressions};
use datafusion::physical_plan::InputOrderMode;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec, create_window_expr};
use itertools::{Either, Itertools};
use weir_kernels::accumulators::{Frame, Framed, for_sliding, with_places};
use weir_kernels::operator::Plan;
use weir_kernels::operators;
use weir_kernels::operators::projected;
use weir_kernels::operators::{Call, SlidingCall, WindowCall};
use weir_plan::{Agg, Col, Cols, Type, Window};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::{Callable, WindowKind, builder, or_constant};

impl<'a> Lowering<'a, '_> {
    /// How one call runs: in one pass, or else over a frame of nearby rows.
    fn batched_call(
        &self,
        call: &Agg<'a>,
        input: &Lowered,
    ) -> Result<Either<WindowCall, SlidingCall>> {
        let mut args = or_constant(call.func, self.scalars(input).exprs(call.args)?);
        let constant =
            |at: usize| call.args.get(at).map(|arg| self.functions.constant(self.cx, *arg));
        Ok(match self.functions.window_kind(call.func) {
            Some(WindowKind::Ranking(ranking)) => Either::Left(WindowCall::Ranking(ranking)),
            Some(WindowKind::Running { fold, peers }) => {
                Either::Left(WindowCall::Running { fold, peers, arg: args.remove(0) })
            }
            Some(WindowKind::Whole) => {
                let function =
                    builder(self.functions, call.func, args.clone(), input.plan.schema());
                Either::Left(WindowCall::Whole(Call {
                    function: Arc::new(function?.build()?),
                    args,
                    filter: None,
                    takes_state: false,
                    gives_state: false,
                }))
            }
            Some(WindowKind::Sliding(function, frame)) => {
                Either::Right(SlidingCall { function, frame, arg: args.remove(0) })
            }
            Some(WindowKind::Shift(direction)) => {
                let rows = constant(1).map_or(Ok(1), |rows| i64::try_from(rows?))?;
                let by = (rows as isize).saturating_mul(direction).max(-isize::MAX);
                let result = self.functions.data_type(call.func.0.result);
                let default = constant(2).map(|value| value?.cast_to(&result)).transpose()?;
                Either::Right(SlidingCall {
                    function: Framed::First(default.filter(|value| !value.is_null())),
                    frame: Frame { first: by, last: by },
                    arg: args.remove(0),
                })
            }
            None => return internal_err!("`{}` cannot run on batches", call.func.name()),
        })
    }

    fn batched(
        &self,
        window: Window<'a>,
        partition: Vec<PhysicalExprRef>,
        order: Vec<PhysicalExprRef>,
        mut rows: Lowered,
    ) -> Result<Lowered> {
        let mut plain = Vec::new();
        let mut sliding = Vec::new();
        for call in window.calls {
            match self.batched_call(call, &rows)? {
                Either::Left(lowered) => plain.push((call.col, lowered)),
                Either::Right(lowered) => sliding.push((call.col, lowered)),
            }
        }
        let extended = |rows: &Lowered, added: Vec<Col>| {
            self.extended(rows, &(0..rows.cols.len()).collect_vec(), &added)
        };
        if !plain.is_empty() {
            let (added, calls) = plain.into_iter().unzip();
            let (schema, cols) = extended(&rows, added);
            let window = operators::Window { partition: partition.clone(), order, calls, schema };
            rows = Lowered { plan: operators::window(window, rows.plan)?, cols };
        }
        if !sliding.is_empty() {
            let (added, calls) = sliding.into_iter().unzip();
            let (schema, cols) = extended(&rows, added);
            let window = operators::Sliding { partition, calls, schema };
            rows = Lowered { plan: operators::sliding(window, rows.plan)?, cols };
        }
        Ok(rows)
    }

    pub(super) fn window(&mut self, window: Window<'a>, needed: Cols<'a>) -> Result<Lowered> {
        let input = self.lower(window.input, needed)?;
        let partition: Vec<_> =
            window.partition.iter().map(|col| input.column(col)).try_collect()?;
        let order = input.ordering(window.order)?;
        let scalars = self.scalars(&input);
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
            let name = call.func.name().to_owned();
            let args = or_constant(call.func, scalars.exprs(call.args)?);
            let filter = call.filter.map(|filter| scalars.expr(filter)).transpose()?;
            let function = match function {
                WindowFunctionDefinition::AggregateUDF(udf) => {
                    let result = self.functions.data_type(call.func.0.result);
                    let udf =
                        if frame.is_ever_expanding() { udf } else { for_sliding(udf, &result) };
                    with_places(udf, &result).into()
                }
                other => other,
            };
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
        let plan: Plan = if calls.iter().all(|call| call.uses_bounded_memory()) {
            Arc::new(BoundedWindowAggExec::try_new(
                calls,
                input.plan,
                InputOrderMode::Sorted,
                !partition.is_empty(),
            )?)
        } else {
            Arc::new(WindowAggExec::try_new(calls, input.plan, !partition.is_empty())?)
        };
        let cols = input.cols.into_iter().chain(window.calls.iter().map(|call| call.col));
        self.with_signed_ranks(Lowered { plan, cols: cols.collect() })
    }

    /// DataFusion's ranks are unsigned, whatever the plan has them as.
    fn with_signed_ranks(&self, rows: Lowered) -> Result<Lowered> {
        let schema = rows.plan.schema();
        let is_rank = |at: &usize| {
            self.cx.column_type(rows.cols[*at]) == Type::Int(64)
                && *schema.field(*at).data_type() == DataType::UInt64
        };
        if !(0..rows.cols.len()).any(|at| is_rank(&at)) {
            return Ok(rows);
        }
        let column = |at: usize| {
            let name = schema.field(at).name();
            let value: PhysicalExprRef = Arc::new(expressions::Column::new(name, at));
            Ok((
                if is_rank(&at) {
                    expressions::cast(value, &schema, DataType::Int64)?
                } else {
                    value
                },
                name.clone(),
            ))
        };
        let columns = (0..rows.cols.len()).map(column).collect::<Result<Vec<_>>>()?;
        Ok(Lowered { plan: projected(columns, rows.plan)?, cols: rows.cols })
    }
}
