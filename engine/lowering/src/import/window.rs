//! Window functions, and DISTINCT ON.

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::expr::NullTreatment;
use indexmap::IndexMap;
use itertools::Itertools;
use weir_kernels::builtin::Function;
use weir_plan::{Agg, Cols, Comparison, Filter, Key, Type, Value, Window};

use super::aggregate::{ignores_distinct, unaliased};
use super::frame::range_offsets;
use super::{Binding, Importer, Relation, Scope};

impl<'a> Importer<'a, '_> {
    fn partition(&mut self, input: &mut Relation<'a>, exprs: &[df::Expr]) -> Result<Cols<'a>> {
        let keys: Vec<_> = self
            .exprs(input, exprs)?
            .into_iter()
            .map(|key| self.one_zero(key).map(|key| self.own_column(input, key)))
            .try_collect()?;
        Ok(Cols::of(self.cx, &keys))
    }

    pub(super) fn window(&mut self, window: &df::Window) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&window.input)?;
        let mut groups = IndexMap::<(Cols, &[Key]), Vec<Agg>>::new();
        let mut results = Vec::new();
        for expr in &window.window_expr {
            let df::Expr::WindowFunction(call) = unaliased(expr) else {
                return not_impl_err!("`{expr}` is not a window function");
            };
            let params = &call.params;
            let partition = self.partition(&mut input, &params.partition_by)?;
            let order = self.window_order(&mut input, params)?;
            let name = match &call.fun {
                df::WindowFunctionDefinition::AggregateUDF(udf) => udf.built_in_name(),
                df::WindowFunctionDefinition::WindowUDF(udf)
                    if params.distinct || params.filter.is_some() =>
                {
                    return plan_err!(
                        "`{}` is not an aggregate, so it takes no DISTINCT or FILTER",
                        udf.name()
                    );
                }
                df::WindowFunctionDefinition::WindowUDF(_) => "",
            };
            if params.distinct && ignores_distinct(name) {
                return not_impl_err!("`{name}` takes no DISTINCT as a window function");
            }
            let (args, narrow) =
                self.aggregate_args(&mut input, name, &params.args, params.distinct)?;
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
            let col = cx.column(func.name(), func.0.result);
            let args = self.cast_all(&args, func.0.params)?;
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

    fn window_order(
        &mut self,
        input: &mut Relation<'a>,
        call: &df::expr::WindowFunctionParams,
    ) -> Result<&'a [Key]> {
        let offsets = range_offsets(&call.window_frame);
        let ([sort], [_, ..]) = (&call.order_by[..], &offsets[..]) else {
            return self.keys(input, &call.order_by);
        };
        let key = self.expr(input, &sort.expr)?;
        let col = self.key_column(input, self.range_key(key, &offsets)?)?;
        Ok(self.cx.list(&[Key { col, descending: !sort.asc, nulls_first: sort.nulls_first }]))
    }

    pub(super) fn row_number(&self) -> Agg<'a> {
        let func = weir_plan::resolve(self.cx, "row_number", &[]);
        let col = self.cx.column("row_number", func.0.result);
        Agg { col, func, args: &[], distinct: false, order: &[], filter: None }
    }

    /// The first row of each group, in the order given.
    pub(super) fn distinct_on(&mut self, on: &df::DistinctOn) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&on.input)?;
        let partition = self.partition(&mut input, &on.on_expr)?;
        input.order = self.keys(&mut input, on.sort_expr.as_deref().unwrap_or_default())?;
        let number = self.row_number();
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
