//! Aggregates and grouping sets.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, not_impl_err, plan_datafusion_err, plan_err};
use datafusion::functions_aggregate::array_agg::ArrayAgg;
use datafusion::logical_expr as df;
use datafusion::logical_expr::GroupingSet;
use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment};
use itertools::Itertools;
use weir_kernels::builtin::Function;
use weir_plan::{
    Agg, Aggregate, Case, Col, Cols, Comparison, Def, Expr, ExprOp, Grouping, GroupingSets, Step,
    Type, Value, When,
};
use weir_sql::SortKey;
use weir_sql::build::Rows;

use super::{Block, Importer, Relation, Scope};

/// A cube has a set for each subset of its keys.
const MAX_CUBE_KEYS: usize = 12;
/// A decimal with more digits could overflow the 128 bits in which DataFusion's AVG adds up.
const SAFE_AVERAGE_DIGITS: i64 = 28;

/// What a call of an aggregate or window function has besides its function and its order.
pub(super) struct AggregateCall<'a> {
    pub args: Vec<Expr<'a>>,
    pub distinct: bool,
    pub filter: Option<Expr<'a>>,
    pub ignore_nulls: bool,
}

pub(super) fn unaliased(expr: &df::Expr) -> &df::Expr {
    if let df::Expr::Alias(alias) = expr { unaliased(&alias.expr) } else { expr }
}

fn sets_of(grouping: &GroupingSet) -> Result<Vec<Vec<&df::Expr>>> {
    Ok(match grouping {
        GroupingSet::Rollup(keys) => {
            (0..=keys.len()).rev().map(|count| keys[..count].iter().collect()).collect()
        }
        GroupingSet::Cube(keys) if keys.len() > MAX_CUBE_KEYS => {
            return plan_err!("CUBE has more than the limit of {MAX_CUBE_KEYS} keys");
        }
        GroupingSet::Cube(keys) => keys.iter().powerset().collect(),
        GroupingSet::GroupingSets(sets) => sets.iter().map(|set| set.iter().collect()).collect(),
    })
}

/// Whether a built-in aggregate takes every row, in some or all plans, even if it is told DISTINCT.
pub(super) fn ignores_distinct(name: &str) -> bool {
    ["bit_xor", "corr", "covar", "regr_"].iter().any(|start| name.starts_with(start))
}

impl<'a> Importer<'a, '_> {
    pub(super) fn aggregate(&mut self, aggregate: &df::Aggregate) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut input = self.relation(&aggregate.input)?;
        let written = df::utils::grouping_set_to_exprlist(&aggregate.group_expr)?;
        let sets = if let [df::Expr::GroupingSet(grouping)] = &aggregate.group_expr[..] {
            Some(sets_of(grouping)?)
        } else {
            None
        };
        let mut keys = Vec::new();
        for (key, field) in written.iter().zip(aggregate.schema.fields()) {
            let expr = self.expr(&mut input, key).map(|key| self.one_zero_within(key))?;
            keys.push(match sets {
                Some(_) => Def {
                    col: cx.column(field.name(), expr.ty()),
                    expr: cx.read(input.own_column(self.cx, expr, "key")),
                },
                None => Def { col: input.own_column(self.cx, expr, "key"), expr },
            });
        }
        let id = cx.column("set", Type::Int(64));
        let key_of = |expr: &df::Expr| {
            written.iter().position(|key| unaliased(key) == unaliased(expr)).map(|at| keys[at].col)
        };
        let set = |(set, id): (&Vec<&df::Expr>, i64)| Grouping {
            id,
            keys: Cols::of(cx, cx.collect(set.iter().filter_map(|key| key_of(key)))),
        };
        let all = Cols::of(cx, cx.collect(keys.iter().map(|key| key.col)));
        let groupings = sets.as_ref().map_or(cx.list(&[Grouping { id: 0, keys: all }]), |sets| {
            cx.collect(sets.iter().zip(0..).map(set))
        });

        let mut aggs = Vec::new();
        let mut results = Vec::new();
        for call in &aggregate.aggr_expr {
            let df::Expr::AggregateFunction(function) = unaliased(call) else {
                return not_impl_err!("`{call}` is not an aggregate");
            };
            results.push(if function.func.built_in_name() == "grouping" {
                let args: Option<Vec<_>> = function.params.args.iter().map(key_of).collect();
                self.grouping(
                    &args.ok_or_else(|| {
                        plan_datafusion_err!("the arguments of GROUPING must be grouping keys")
                    })?,
                    id,
                    groupings,
                )?
            } else {
                self.aggregate_call(&mut input, function, &mut aggs)?
            });
        }
        let aggs = cx.list(&aggs);
        let hidden = Some(input.scope.clone().into());
        let input = input.plan(cx);
        let rel = match sets {
            Some(_) => {
                cx.rel(GroupingSets { keys: cx.list(&keys), id, sets: groupings, aggs, input })
            }
            // All its aggregates belong to an enclosing query.
            None if aggs.is_empty() && keys.is_empty() && !results.is_empty() => input,
            None => cx.rel(Aggregate { by: None, step: Step::Single, keys: all, aggs, input }),
        };
        let mut grouped = Relation::new(rel, Scope::new(&aggregate.schema, None::<Col>));
        let results: Vec<_> =
            results.into_iter().map(|result| grouped.column(cx, result, "expr")).collect();
        grouped.scope = Scope::new(
            &aggregate.schema,
            keys.iter().map(|key| key.col).chain(sets.map(|_| id)).chain(results),
        );
        Ok(Relation {
            scope: Scope { hidden, ..grouped.scope },
            block: (rel != input).then_some(Block::Grouped(rel)),
            ..grouped
        })
    }

    /// `GROUPING(args)`: a bit for each argument that the row's set leaves out.
    fn grouping(&self, args: &[Col], id: Col, sets: &[Grouping<'a>]) -> Result<Expr<'a>> {
        let cx = self.cx;
        if args.len() >= 32 {
            return plan_err!("GROUPING takes at most 31 arguments");
        }
        let bits = |set: &Grouping| {
            args.iter().fold(0, |bits, arg| bits << 1 | i64::from(!set.keys.contains(*arg)))
        };
        let number = |n, width| cx.literal(Value::Int(n), Type::Int(width));
        let when = |set: &Grouping| {
            Ok(When {
                test: self.compare(Comparison::Eq, cx.read(id), number(set.id, 64))?,
                then: number(bits(set), 32),
            })
        };
        let whens =
            sets.iter().filter(|set| bits(set) != 0).map(when).collect::<Result<Vec<_>>>()?;
        Ok(if whens.is_empty() {
            number(0, 32)
        } else {
            cx.expr(Case { whens: cx.list(&whens), otherwise: number(0, 32) })
        })
    }

    /// The arguments of a function, which has a `name` if it is built in, and the type to cast its result back to.
    pub(super) fn aggregate_args(
        &self,
        name: &str,
        args: Vec<Expr<'a>>,
        distinct: bool,
    ) -> Result<(Vec<Expr<'a>>, Option<Type>)> {
        Ok(match (name, args.iter().map(|arg| (*arg.op(), arg.ty())).collect_vec().as_slice()) {
            // The binder writes `count(*)` as `count(1)`.
            ("count", [(ExprOp::Literal(literal), _)])
                if !distinct && literal.value == Value::Int(1) =>
            {
                (Vec::new(), None)
            }
            ("avg", &[(_, Type::Decimal(precision, scale))]) if precision > SAFE_AVERAGE_DIGITS => {
                let wide =
                    self.functions.ty(&DataType::Decimal256(precision as u8 + 20, scale as i8));
                (vec![self.cast(args[0], wide)?], Some(Type::Decimal(38, (scale + 4).min(38))))
            }
            _ if distinct => (args.into_iter().map(|arg| self.one_zero(arg)).try_collect()?, None),
            _ => (args, None),
        })
    }

    /// The call, and the type to cast its result back to.
    pub(super) fn resolved_aggregate(
        &self,
        input: &mut Rows<'a>,
        udf: &Arc<df::AggregateUDF>,
        call: AggregateCall<'a>,
        sorts: &[SortKey<'a>],
    ) -> Result<(Agg<'a>, Option<Type>)> {
        let cx = self.cx;
        let AggregateCall { args, distinct, filter, ignore_nulls } = call;
        let sensitivity = udf.order_sensitivity();
        let is_ordered = !sensitivity.is_insensitive() || udf.supports_within_group_clause();
        let sorts = if is_ordered { sorts } else { &[] };
        if distinct && !sorts.iter().all(|key| args.contains(&key.expr)) {
            return plan_err!("in an aggregate with DISTINCT, ORDER BY takes only its arguments");
        }
        let (args, narrow) = self.aggregate_args(udf.built_in_name(), args, distinct)?;
        let func = self.functions.aggregate(
            cx,
            udf,
            &args.iter().map(|arg| arg.ty()).collect_vec(),
            ignore_nulls,
        )?;
        let order = self.key_columns(input, sorts)?;
        let col = cx.column(func.name(), func.0.result);
        let agg =
            Agg { col, func, args: self.cast_all(&args, func.0.params)?, distinct, order, filter };
        let needs_order = !order.is_empty()
            && (!sensitivity.is_beneficial() || udf.inner().is::<ArrayAgg>())
            && !udf.supports_within_group_clause();
        let needs_wrapping =
            needs_order || distinct && order.is_empty() && ignores_distinct(udf.built_in_name());
        Ok((if needs_wrapping { self.with_own_order(agg) } else { agg }, narrow))
    }

    /// The call with a function that sorts and deduplicates each group itself.
    pub(super) fn with_own_order(&self, agg: Agg<'a>) -> Agg<'a> {
        let cx = self.cx;
        let keys = agg.order.iter().map(|key| {
            (cx.column_type(key.col), SortOptions::new(key.descending, key.nulls_first))
        });
        let func = self.functions.with_own_order(cx, agg.func, &keys.collect_vec(), agg.distinct);
        let args = cx
            .collect(agg.args.iter().copied().chain(agg.order.iter().map(|key| cx.read(key.col))));
        Agg { func, args, distinct: false, order: &[], ..agg }
    }

    fn aggregate_call(
        &mut self,
        input: &mut Relation<'a>,
        call: &AggregateFunction,
        aggs: &mut Vec<Agg<'a>>,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let params = &call.params;
        let mut filter =
            params.filter.as_deref().map(|filter| self.test(input, filter)).transpose()?;
        if !params.order_by.is_empty() {
            filter = filter.map(|filter| input.once(self.cx, filter));
        }
        // What is computed ahead of the call, as its sort keys are, sees only the rows that it does.
        let depth = input.guards.len();
        input.guards.extend(filter.filter(|filter| !filter.volatile()));
        let operands = AggregateCall {
            args: self.exprs(input, &params.args)?,
            distinct: params.distinct,
            filter,
            ignore_nulls: params.null_treatment == Some(NullTreatment::IgnoreNulls),
        };
        let sorts = self.sort_keys(input, &params.order_by)?;
        let (agg, narrow) = self.resolved_aggregate(input, &call.func, operands, &sorts)?;
        input.guards.truncate(depth);
        let read = weir_plan::any_reads(cx, agg);
        let is_outer = !read.is_empty()
            && read
                .iter()
                .all(|col| self.outer.iter().any(|outer| outer.has(col)) && !input.scope.has(col));
        let aggs = if is_outer { &mut self.lifted } else { aggs };
        let same = aggs.iter().find(|other| Agg { col: agg.col, ..**other } == agg).copied();
        let result = cx.read(same.unwrap_or_else(|| *aggs.push_mut(agg)).col);
        narrow.map_or(Ok(result), |ty| self.cast(result, ty))
    }
}
