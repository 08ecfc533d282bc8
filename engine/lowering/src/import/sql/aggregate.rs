//! Calls of aggregates and window functions.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DECIMAL256_MAX_PRECISION, DataType};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use datafusion::logical_expr::{
    AggregateUDF, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
    WindowUDF,
};
use itertools::Itertools;
use weir_kernels::accumulators::for_sliding;
use weir_kernels::builtin::{Function, named};
use weir_kernels::functions::{Excluded, Reframed, Shift, average_type};
use weir_plan::{Agg, Expr, ExprOp, Func, FuncInfo, Key, Type, Value};
use weir_sql::build::Rows;
use weir_sql::{
    Call, Exclusion, Frame, FrameBound, FrameUnits, Kind, Modifiers, Over, Resolved, SortKey,
};

use super::engine::SqlEngine;
use super::scalar::in_order;
use crate::functions::{Callable, placeholder_aggregate};
use crate::import::aggregate::{AggregateCall, ignores_distinct};

fn lookup<'f, F: Function>(
    registered: &'f std::collections::HashMap<String, Arc<F>>,
    call: Call,
) -> Option<&'f Arc<F>> {
    if call.built_in { named(registered, call.name) } else { registered.get(call.name) }
}

fn operands<'a>(args: Vec<Expr<'a>>, modifiers: &Modifiers<'a>) -> AggregateCall<'a> {
    AggregateCall {
        args,
        distinct: modifiers.distinct,
        filter: modifiers.filter,
        ignore_nulls: modifiers.ignore_nulls == Some(true),
    }
}

impl<'a> SqlEngine<'a, '_> {
    pub fn aggregate_call(
        &self,
        rows: &mut Rows<'a>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
    ) -> Result<Resolved<'a>> {
        let session = self.functions.session;
        let aggregate = lookup(session.aggregate_functions(), call);
        if let Some(udf) = aggregate.filter(|udf| !udf.is_built_in()) {
            self.note_call(udf.call(Vec::new()));
        }
        let exact;
        let mut call = call;
        if let ("percentile_cont", &[value, share], []) = (call.name, call.args, call.labels)
            && !call.is_stock
            && aggregate.is_some_and(|udf| udf.is_built_in())
        {
            exact = [value, self.safe_from_truncation(share)?];
            call.args = &exact;
        }
        let missing = || plan_datafusion_err!("there is no aggregate `{}`", call.name);
        let Some(over) = &modifiers.over else {
            let is_stock = call.is_stock;
            let (call, cast_to) =
                self.grouped_call(rows, aggregate.ok_or_else(missing)?, call, modifiers)?;
            let is_count =
                !is_stock && matches!(call.func.name(), "approx_distinct" | "regr_count");
            return Ok(Resolved {
                call,
                cast_to: cast_to.or(is_count.then_some(Type::Int(64))),
                order: &[],
            });
        };
        let frame = self.frame(over)?;
        let order = self.stock().window_order(
            rows,
            &self.sort_keys(&over.order, over.frame.is_some_and(Frame::measures_values))?,
            &frame,
        )?;
        // `first_value` and its like are both, and only the aggregates take these.
        let needs_aggregate =
            !modifiers.order.is_empty() || modifiers.filter.is_some() || over.exclusion.is_some();
        let (call, cast_to) = match (lookup(session.window_functions(), call), aggregate) {
            (Some(udf), aggregate) if !needs_aggregate || aggregate.is_none() => {
                self.window_function(udf, call, modifiers, &frame, order)?
            }
            (_, aggregate) => self.framed_aggregate(
                rows,
                aggregate.ok_or_else(missing)?,
                call,
                modifiers,
                (&frame, order),
            )?,
        };
        Ok(Resolved { call, cast_to, order })
    }

    /// DataFusion's `percentile_cont` cuts its weight off after six places. A share such as 0.9 is a
    /// little less as a double, which loses a millionth, so it is raised by a few units in its last place.
    fn safe_from_truncation(&self, share: Expr<'a>) -> Result<Expr<'a>> {
        /// More than the rounding errors of the share and its product. It moves no weight below 10^9 rows.
        const RAISE: f64 = 1.0 + 4.0 * f64::EPSILON;
        /// A multiple of its inverse has at most six places, and is exact as a double.
        const EXACT_PARTS: f64 = 64.0;
        let double = self.folded(self.cast_to(share, &DataType::Float64)?);
        Ok(match self.functions.constant(self.cx, double) {
            Ok(ScalarValue::Float64(Some(share))) if (share * EXACT_PARTS).fract() != 0.0 => {
                self.functions.literal(self.cx, &(share * RAISE).into())
            }
            _ => share,
        })
    }

    /// Intervals sort by their length, unless a frame measures offsets from them.
    fn sort_keys(&self, keys: &[SortKey<'a>], keeps_values: bool) -> Result<Vec<SortKey<'a>>> {
        keys.iter()
            .map(|key| {
                Ok(SortKey {
                    expr: if keeps_values { key.expr } else { self.by_length(key.expr)? },
                    ..*key
                })
            })
            .collect()
    }

    fn grouped_call(
        &self,
        rows: &mut Rows<'a>,
        udf: &Arc<AggregateUDF>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
    ) -> Result<(Agg<'a>, Option<Type>)> {
        let name = call.name;
        let is_ordered_set = udf.supports_within_group_clause();
        if call.args.is_empty()
            && udf.name() != "count"
            && !udf.signature().type_signature.supports_zero_argument()
        {
            return plan_err!("`{name}` needs an argument");
        } else if modifiers.ignore_nulls.is_some() && !udf.supports_null_handling_clause() {
            return plan_err!("`{name}` takes no IGNORE NULLS or RESPECT NULLS");
        } else if modifiers.within_group && !is_ordered_set {
            return plan_err!("`{name}` takes no WITHIN GROUP");
        }
        let mut args = in_order(call, udf.signature())?;
        // With ORDER BY among its arguments, an ordered-set aggregate takes the key as its value too.
        if let ([key], true, false) = (&modifiers.order[..], is_ordered_set, modifiers.within_group)
        {
            args.splice(..usize::from(args.len() > 1), [key.expr]);
        }
        let order = self.sort_keys(&modifiers.order, modifiers.distinct || is_ordered_set)?;
        let resolved =
            self.stock().resolved_aggregate(rows, udf, operands(args, modifiers), &order)?;
        Ok(self.with_places(resolved, call))
    }

    /// The same call with another type of result, which lowering then gives it.
    fn retyped(&self, call: Agg<'a>, result: Type) -> Agg<'a> {
        let func = Func(self.cx.store(FuncInfo { result, ..*call.func.0 }));
        Agg { col: self.cx.column(func.name(), result), func, ..call }
    }

    /// An average of decimals has the places of a quotient. DataFusion's has only four more than its values.
    fn with_places(
        &self,
        (call, cast_to): (Agg<'a>, Option<Type>),
        written: Call,
    ) -> (Agg<'a>, Option<Type>) {
        let ("avg", &[value], false) = (call.func.name(), written.args, written.is_stock) else {
            return (call, cast_to);
        };
        let DataType::Decimal128(precision, scale) = self.functions.data_type(value.ty()) else {
            return (call, cast_to);
        };
        let result = self.functions.ty(&average_type(precision, scale));
        match (result, cast_to) {
            // It is computed in 256 bits.
            (Type::Decimal(_, places), Some(_)) => {
                let wide = self
                    .functions
                    .ty(&DataType::Decimal256(DECIMAL256_MAX_PRECISION, places as i8));
                (self.retyped(call, wide), Some(result))
            }
            _ => (self.retyped(call, result), None),
        }
    }

    fn window_function(
        &self,
        udf: &Arc<WindowUDF>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
        frame: &WindowFrame,
        order: &[Key],
    ) -> Result<(Agg<'a>, Option<Type>)> {
        let cx = self.cx;
        if !modifiers.order.is_empty() {
            return plan_err!("`{}` takes no ORDER BY among its arguments", call.name);
        } else if call.args.is_empty() && !udf.signature().type_signature.supports_zero_argument() {
            return plan_err!("`{}` needs an argument", call.name);
        } else if !udf.is_built_in() {
            self.note_call(udf.call(Vec::new()));
        }
        let mut args = in_order(call, udf.signature())?;
        // All but the first are constants to DataFusion, as is the only one of `ntile`.
        let first_constant = usize::from(udf.built_in_name() != "ntile");
        args.iter_mut().skip(first_constant).for_each(|arg| *arg = self.folded(*arg));
        let mut function = udf.clone();
        if let ("lag" | "lead", &[value, offset, ref default @ ..]) =
            (udf.built_in_name(), &args[..])
            && default.len() <= 1
            && !call.is_stock
        {
            let is_constant = |arg: &Expr| matches!(arg.op(), ExprOp::Literal(_));
            let default = default.first().copied().unwrap_or(cx.literal(Value::Null, Type::Null));
            let is_usual = matches!(offset.op(), ExprOp::Literal(literal) if literal.value != Value::Null)
                && is_constant(&default);
            let values = self.unified(&[value, default])?;
            if is_usual && self.kind_of(default) != Kind::Null {
                args = vec![values[0], offset, self.folded(values[1])];
            } else if !is_usual {
                if modifiers.ignore_nulls == Some(true) {
                    return plan_err!(
                        "with IGNORE NULLS, the offset and the default of `{}` must be constants",
                        call.name
                    );
                }
                args = vec![values[0], self.cast_to(offset, &DataType::Int64)?, values[1]];
                function = Arc::new(Shift { forward: udf.name() == "lead" }.into());
            }
        }
        let is_stock = call.is_stock;
        let (call, cast_to) =
            self.stock().window_call(&function.into(), operands(args, modifiers), frame, order)?;
        if is_stock
            || !matches!(udf.built_in_name(), "row_number" | "rank" | "dense_rank" | "ntile")
        {
            return Ok((call, cast_to));
        }
        Ok((self.retyped(call, Type::Int(64)), None))
    }

    fn framed_aggregate(
        &self,
        rows: &mut Rows<'a>,
        udf: &Arc<AggregateUDF>,
        call: Call<'a, '_>,
        modifiers: &Modifiers<'a>,
        (frame, order): (&WindowFrame, &[Key]),
    ) -> Result<(Agg<'a>, Option<Type>)> {
        let cx = self.cx;
        let exclusion = modifiers.over.as_ref().and_then(|over| over.exclusion);
        let (mut grouped, cast_to) = self.grouped_call(rows, udf, call, modifiers)?;
        let ignores_clause = modifiers.distinct && ignores_distinct(udf.built_in_name());
        let is_plain = exclusion.is_none()
            && !ignores_clause
            && grouped.order.is_empty()
            && grouped.args.len() <= call.args.len();
        if is_plain {
            let function = WindowFunctionDefinition::AggregateUDF(udf.clone());
            let windowed = self.stock().window_call(
                &function,
                operands(in_order(call, udf.signature())?, modifiers),
                frame,
                order,
            )?;
            if frame.is_ever_expanding() || self.can_slide(grouped) {
                return Ok(self.with_places(windowed, call));
            }
        }
        if !grouped.order.is_empty() && !udf.supports_within_group_clause() {
            grouped = self.stock().with_own_order(grouped);
        } else if grouped.order.iter().any(|key| key.descending) {
            return plan_err!(
                "as a window function, `{}` takes only an ascending order",
                call.name
            );
        }
        let excluded = Excluded {
            own: matches!(exclusion, Some(Exclusion::CurrentRow | Exclusion::Group)),
            peers: matches!(exclusion, Some(Exclusion::Group | Exclusion::Ties)),
        };
        let yes = cx.literal(Value::Bool(true), Type::Bool);
        let function =
            WindowUDF::from(Reframed { call: Arc::new(self.standalone(grouped)?), excluded });
        // `count()` counts a constant.
        let values = if grouped.args.is_empty() { &[yes] } else { grouped.args };
        let args = values.iter().copied().chain([grouped.filter.unwrap_or(yes)]).collect();
        let call = AggregateCall { args, distinct: false, filter: None, ignore_nulls: false };
        Ok((self.stock().window_call(&Arc::new(function).into(), call, frame, order)?.0, cast_to))
    }

    /// A call as DataFusion's operators take it. Only its constant arguments are ever read from it.
    fn standalone(
        &self,
        call: Agg<'a>,
    ) -> Result<datafusion::physical_plan::udaf::AggregateFunctionExpr> {
        let constant = |arg: &Expr<'a>| {
            matches!(arg.op(), ExprOp::Literal(_))
                .then(|| self.functions.constant(self.cx, *arg).ok())
                .flatten()
        };
        placeholder_aggregate(
            self.functions,
            call.func,
            call.distinct,
            &call.args.iter().map(constant).collect_vec(),
        )
    }

    /// Whether rows can leave the accumulator of a call.
    fn can_slide(&self, call: Agg<'a>) -> bool {
        let Callable::Aggregate { udf, .. } = self.functions.callable(call.func) else {
            return false;
        };
        let is_queued = !call.distinct
            && !Arc::ptr_eq(
                &for_sliding(udf.clone(), &self.functions.data_type(call.func.0.result)),
                &udf,
            );
        is_queued
            || self.standalone(call).is_ok_and(|call| call.create_sliding_accumulator().is_ok())
    }

    fn frame(&self, over: &Over<'a>) -> Result<WindowFrame> {
        let Some(Frame { units, start, end }) = over.frame else {
            return Ok(WindowFrame::new((!over.order.is_empty()).then_some(false)));
        };
        let offset = |offset: Option<Expr<'a>>| {
            let Some(offset) = offset else { return Ok(ScalarValue::Null) };
            let value = self.functions.constant(self.cx, offset)?;
            let is_negative =
                ScalarValue::new_zero(&value.data_type()).is_ok_and(|zero| value < zero);
            match self.kind_of(offset) {
                _ if value.is_null() || is_negative => {
                    plan_err!("the offset of a frame cannot be NULL or negative")
                }
                Kind::Integer | Kind::Decimal | Kind::Float => value.cast_to(&DataType::Utf8),
                _ => Ok(value),
            }
        };
        let bound = |bound| match bound {
            FrameBound::Preceding(by) => offset(by).map(WindowFrameBound::Preceding),
            FrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
            FrameBound::Following(by) => offset(by).map(WindowFrameBound::Following),
        };

        let units = match (units, over.order.len()) {
            (FrameUnits::Rows, _) => WindowFrameUnits::Rows,
            (FrameUnits::Range, 0 | 2..) if over.frame.is_some_and(Frame::measures_values) => {
                return plan_err!("RANGE with an offset needs exactly one ORDER BY key");
            }
            // Without an order all rows are peers.
            (FrameUnits::Range, 0) => return Ok(WindowFrame::new(None)),
            (FrameUnits::Range, _) => WindowFrameUnits::Range,
            (FrameUnits::Groups, 0) => return plan_err!("GROUPS needs an ORDER BY"),
            (FrameUnits::Groups, _) => WindowFrameUnits::Groups,
        };
        Ok(WindowFrame::new_bounds(units, bound(start)?, bound(end)?))
    }
}
