//! Window functions, and DISTINCT ON.

use datafusion::common::{Result, not_impl_err, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::WindowFrame;
use datafusion::logical_expr::expr::NullTreatment;
use indexmap::IndexMap;
use itertools::Itertools;
use weir_kernels::builtin::Function;
use weir_plan::{Agg, Cols, Expr, Key, Type};
use weir_sql::SortKey;
use weir_sql::build::Rows;

use super::aggregate::{AggregateCall, ignores_distinct, unaliased};
use super::frame::range_offsets;
use super::{Binding, Importer, Relation, Scope};

impl<'a> Importer<'a, '_> {
    fn partition(&mut self, input: &mut Relation<'a>, exprs: &[df::Expr]) -> Result<Cols<'a>> {
        let keys: Vec<_> = self
            .exprs(input, exprs)?
            .into_iter()
            .map(|key| self.one_zero(key).map(|key| input.own_column(self.cx, key, "key")))
            .try_collect()?;
        Ok(Cols::of(self.cx, &keys))
    }

    pub(super) fn window(&mut self, window: &df::Window) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&window.input)?;
        let mut groups = IndexMap::<(Cols, &[Key]), Vec<Agg>>::new();
        let mut results = Vec::new();
        for expr in &window.window_expr {
            let df::Expr::WindowFunction(function) = unaliased(expr) else {
                return not_impl_err!("`{expr}` is not a window function");
            };
            let params = &function.params;
            let partition = self.partition(&mut input, &params.partition_by)?;
            let sorts = self.sort_keys(&mut input, &params.order_by)?;
            let order = self.window_order(&mut input, &sorts, &params.window_frame)?;
            let call = AggregateCall {
                args: self.exprs(&mut input, &params.args)?,
                distinct: params.distinct,
                filter: params
                    .filter
                    .as_deref()
                    .map(|filter| self.test(&mut input, filter))
                    .transpose()?,
                ignore_nulls: params.null_treatment == Some(NullTreatment::IgnoreNulls),
            };
            let (call, narrow) =
                self.window_call(&function.fun, call, &params.window_frame, order)?;
            groups.entry((partition, order)).or_default().push(call);
            results
                .push(narrow.map_or(Ok(cx.read(call.col)), |ty| self.cast(cx.read(call.col), ty))?);
        }
        for ((partition, order), calls) in groups {
            input.window(cx, partition, order, &calls);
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

    /// The call, and the type to cast its result back to.
    pub(super) fn window_call(
        &self,
        function: &df::WindowFunctionDefinition,
        call: AggregateCall<'a>,
        frame: &WindowFrame,
        order: &[Key],
    ) -> Result<(Agg<'a>, Option<Type>)> {
        let AggregateCall { args, distinct, filter, ignore_nulls } = call;
        let name = match function {
            df::WindowFunctionDefinition::AggregateUDF(udf) => udf.built_in_name(),
            df::WindowFunctionDefinition::WindowUDF(udf) if distinct || filter.is_some() => {
                return plan_err!(
                    "`{}` is not an aggregate, so it takes no DISTINCT or FILTER",
                    udf.name()
                );
            }
            df::WindowFunctionDefinition::WindowUDF(_) => "",
        };
        if distinct && ignores_distinct(name) {
            return not_impl_err!("`{name}` takes no DISTINCT as a window function");
        }
        let (args, narrow) = self.aggregate_args(name, args, distinct)?;
        let types = args.iter().copied().map(Expr::ty).collect_vec();
        let func = self.functions.window(
            self.cx,
            function,
            &types,
            self.typed_frame(frame, order)?,
            ignore_nulls,
        )?;
        let col = self.cx.column(func.name(), func.0.result);
        Ok((
            Agg {
                col,
                func,
                args: self.cast_all(&args, func.0.params)?,
                distinct,
                order: &[],
                filter,
            },
            narrow,
        ))
    }

    pub(super) fn window_order(
        &self,
        input: &mut Rows<'a>,
        sorts: &[SortKey<'a>],
        frame: &WindowFrame,
    ) -> Result<&'a [Key]> {
        match (sorts, &range_offsets(frame)[..]) {
            ([sort], offsets @ [_, ..]) => self.key_columns(
                input,
                &[SortKey { expr: self.range_key(sort.expr, offsets)?, ..*sort }],
            ),
            _ => self.key_columns(input, sorts),
        }
    }

    /// The first row of each group, in the order given.
    pub(super) fn distinct_on(&mut self, on: &df::DistinctOn) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&on.input)?;
        let partition = self.partition(&mut input, &on.on_expr)?;
        input.order = self.keys(&mut input, on.sort_expr.as_deref().unwrap_or_default())?;
        input.first_of_each(cx, partition);
        self.project(input, &on.select_expr, &on.schema)
    }
}
