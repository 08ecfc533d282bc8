//! Window functions, and DISTINCT ON.

use datafusion::arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::{Result, ScalarValue, not_impl_err, plan_err};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{self as df, WindowFrame, WindowFrameBound, WindowFrameUnits};
use indexmap::IndexMap;
use itertools::Itertools;
use weir_plan::{Agg, Cols, Comparison, Filter, Key, Type, Value, Window};

use super::aggregate::unaliased;
use super::{Binding, Importer, Relation, Scope};

impl<'a> Importer<'a, '_> {
    fn partition(&mut self, input: &mut Relation<'a>, exprs: &[df::Expr]) -> Result<Cols<'a>> {
        let keys = self
            .exprs(input, exprs)?
            .into_iter()
            .filter(|key| !key.cols().is_empty() || key.volatile());
        let keys: Vec<_> = keys
            .map(|key| self.one_zero(key).map(|key| self.own_column(input, key)))
            .try_collect()?;
        Ok(Cols::of(self.cx, &keys))
    }

    pub(super) fn window(&mut self, window: &df::Window) -> Result<Relation<'a>> {
        let (cx, mut input) = (self.cx, self.relation(&window.input)?);
        let (mut groups, mut results) = (IndexMap::<(Cols, &[Key]), Vec<Agg>>::new(), Vec::new());
        for expr in &window.window_expr {
            let df::Expr::WindowFunction(call) = unaliased(expr) else {
                return not_impl_err!("`{expr}` is not a window function");
            };
            let params = &call.params;
            let (partition, order) = (
                self.partition(&mut input, &params.partition_by)?,
                self.keys(&mut input, &params.order_by)?,
            );
            let (args, narrow) =
                self.aggregate_args(&mut input, call.fun.name(), &params.args, params.distinct)?;
            let frame = self.typed_frame(&params.window_frame, order)?;
            let ignore_nulls = params.null_treatment == Some(NullTreatment::IgnoreNulls);
            let func = self.functions.window(
                cx,
                &call.fun,
                &args.iter().map(|arg| arg.ty()).collect_vec(),
                frame,
                ignore_nulls,
            )?;
            let filter =
                params.filter.as_deref().map(|filter| self.test(&mut input, filter)).transpose()?;
            let (col, args) =
                (cx.column(func.name(), func.0.result), self.cast_all(&args, func.0.params)?);
            groups.entry((partition, order)).or_default().push(Agg {
                col,
                func,
                args,
                distinct: params.distinct,
                order: &[],
                filter,
            });
            results.push(narrow.map_or(Ok(cx.read(col)), |ty| self.cast(cx.read(col), ty))?);
        }
        for ((partition, order), calls) in groups {
            input.rel = cx.rel(Window {
                partition,
                order,
                calls: cx.list(&calls),
                input: input.plan(cx),
                batched: false,
            });
        }
        let results = results
            .into_iter()
            .map(|result| Binding::from(input.column(cx, result, "expr")))
            .collect_vec();
        Ok(Relation {
            scope: Scope::new(&window.schema, input.scope.bindings.iter().copied().chain(results)),
            ..input
        })
    }

    /// The frame with its offsets in the type that its units count in.
    fn typed_frame(&self, frame: &WindowFrame, order: &[Key]) -> Result<WindowFrame> {
        let target = match (
            frame.units,
            order.first().map(|key| self.functions.data_type(self.cx.column_type(key.col))),
        ) {
            (WindowFrameUnits::Range, Some(key)) if key.is_temporal() => {
                DataType::Interval(IntervalUnit::MonthDayNano)
            }
            (WindowFrameUnits::Range, Some(DataType::Dictionary(_, key))) => *key,
            (WindowFrameUnits::Range, Some(key)) => key,
            _ => DataType::UInt64,
        };
        let typed = |offset: &ScalarValue| match offset {
            _ if offset.is_null() => ScalarValue::try_new_null(&target),
            // An offset beyond the key's type reaches every row.
            _ => offset.cast_to(&target).or_else(|error| match offset.cast_to(&DataType::UInt64) {
                Ok(_) if target.is_integer() => ScalarValue::try_new_null(&target),
                _ => plan_err!("the frame's offset {offset} does not suit its ORDER BY: {error}"),
            }),
        };
        let bound = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(offset) => typed(offset).map(WindowFrameBound::Preceding),
            WindowFrameBound::Following(offset) => typed(offset).map(WindowFrameBound::Following),
            WindowFrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
        };
        Ok(WindowFrame::new_bounds(
            frame.units,
            bound(&frame.start_bound)?,
            bound(&frame.end_bound)?,
        ))
    }

    /// The first row of each group, in the order given.
    pub(super) fn distinct_on(&mut self, on: &df::DistinctOn) -> Result<Relation<'a>> {
        let (cx, mut input) = (self.cx, self.relation(&on.input)?);
        let partition = self.partition(&mut input, &on.on_expr)?;
        input.order = self.keys(&mut input, on.sort_expr.as_deref().unwrap_or_default())?;
        let func = weir_plan::resolve(cx, "row_number", &[]);
        let number = Agg {
            col: cx.column("row_number", func.0.result),
            func,
            args: &[],
            distinct: false,
            order: &[],
            filter: None,
        };
        let numbered = cx.rel(Window {
            partition,
            order: input.order,
            calls: cx.list(&[number]),
            input: input.plan(cx),
            batched: false,
        });
        let first = self.compare(
            Comparison::Eq,
            cx.read(number.col),
            cx.literal(Value::Int(1), Type::UInt(64)),
        )?;
        input.rel = cx.rel(Filter { preds: cx.list(&[first]), input: numbered });
        self.project(input, &on.select_expr, &on.schema)
    }
}
