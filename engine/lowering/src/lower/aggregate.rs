//! Aggregates.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{FieldRef, Schema};
use datafusion::common::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use itertools::Itertools;
use weir_kernels::accumulators::Staged;
use weir_kernels::operator::Plan;
use weir_kernels::operators;
use weir_kernels::operators::projected;
use weir_kernels::operators::{Call, Grouping};
use weir_plan::{Agg, Col, Cols, HashAgg, Step, Type};

use super::Lowering;
use super::lowered::Lowered;
use crate::functions::{builder, or_constant, placeholder_aggregate};

/// The fields of a call's result or state.
pub fn fields(call: &Call) -> Result<Vec<FieldRef>> {
    if call.gives_state { call.function.state_fields() } else { Ok(vec![call.function.field()]) }
}

/// The column at each position of an aggregate's output.
fn columns(keys: Cols, aggs: &[Agg], calls: &[Call]) -> Result<Vec<Col>> {
    let mut cols = keys.iter().collect_vec();
    for (agg, call) in aggs.iter().zip(calls) {
        cols.extend(fields(call)?.iter().map(|_| agg.col));
    }
    Ok(cols)
}

fn state_read(agg: &Agg) -> Option<Col> {
    agg.args.first().filter(|arg| arg.ty() == Type::State)?.as_column()
}

impl<'a> Lowering<'a, '_> {
    /// `partial` says that every call gives its state.
    fn calls(&self, aggs: &[Agg<'a>], partial: bool, input: &Lowered) -> Result<Vec<Call>> {
        let scalars = self.scalars(input);
        let call = |agg: &Agg<'a>| {
            let (function, args) = match state_read(agg) {
                Some(state) => (
                    placeholder_aggregate(self.functions, agg.func, agg.distinct, &[])?,
                    input.positions(state).map(|at| input.at(at).0).collect(),
                ),
                None => {
                    let args = or_constant(agg.func, scalars.exprs(agg.args)?);
                    let call =
                        builder(self.functions, agg.func, args.clone(), input.plan.schema())?;
                    let function = call
                        .with_distinct(agg.distinct)
                        .order_by(input.ordering(agg.order)?)
                        .build()?;
                    let args = args
                        .into_iter()
                        .chain(function.order_bys().iter().map(|key| key.expr.clone()))
                        .collect();
                    (function, args)
                }
            };
            Ok(Call {
                function: Arc::new(function),
                args,
                filter: agg.filter.map(|filter| scalars.expr(filter)).transpose()?,
                takes_state: state_read(agg).is_some(),
                gives_state: partial || self.cx.column_type(agg.col) == Type::State,
            })
        };
        aggs.iter().map(call).collect()
    }

    pub(super) fn grouped(
        &self,
        operator: impl FnOnce(Grouping, Plan) -> Plan,
        keys: Cols<'a>,
        aggs: &[Agg<'a>],
        partial: bool,
        input: Lowered,
    ) -> Result<Lowered> {
        let calls = self.calls(aggs, partial, &input)?;
        let results: Vec<_> = calls.iter().map(fields).flatten_ok().try_collect()?;
        let schema = Schema::new(
            keys.iter().map(|key| Arc::new(self.field(key))).chain(results).collect_vec(),
        );
        let cols = columns(keys, aggs, &calls)?;
        let keys = keys.iter().map(|key| input.column(key)).try_collect()?;
        Ok(Lowered {
            plan: operator(Grouping { keys, calls, schema: Arc::new(schema) }, input.plan),
            cols,
        })
    }

    pub(super) fn aggregate(&mut self, aggregate: HashAgg<'a>, reads: Cols<'a>) -> Result<Lowered> {
        let HashAgg { step, keys, aggs, packed, .. } = aggregate;
        // DataFusion cannot make a row without columns.
        if keys.is_empty() && aggs.is_empty() {
            return self.lower(self.cx.rel(weir_plan::Values { cols: &[], rows: &[&[]] }), reads);
        }
        let mut input = self.lower(aggregate.input, reads)?;
        let partial = matches!(step, Step::Partial | Step::Intermediate);
        if packed {
            let operator = |grouping, input| operators::hash_aggregate(grouping, partial, input);
            return self.grouped(operator, keys, aggs, partial, input);
        }
        let packs = |agg: &Agg| !partial && self.cx.column_type(agg.col) == Type::State;
        let merges = matches!(step, Step::Intermediate | Step::Final)
            && aggs.iter().all(|agg| state_read(agg).is_some() && !packs(agg));
        if merges {
            input = input.arranged(keys.iter().chain(aggs.iter().filter_map(state_read)))?;
        }
        let calls = self.calls(aggs, partial, &input)?;
        let schema = input.plan.schema();
        let function = |(agg, call): (&Agg, &Call)| {
            if merges || !call.takes_state && !packs(agg) {
                return Ok(call.function.clone());
            }
            let staged =
                Arc::new(Staged::new(call.function.clone(), call.takes_state, packs(agg))?.into());
            AggregateExprBuilder::new(staged, call.args.clone())
                .schema(schema.clone())
                .alias(agg.func.name())
                .build()
                .map(Arc::new)
        };
        let grouping = PhysicalGroupBy::new_single(
            keys.iter().flat_map(|key| input.positions(key)).map(|at| input.at(at)).collect(),
        );
        let mode = match (partial, merges, input.plan.output_partitioning().partition_count()) {
            (true, false, _) => AggregateMode::Partial,
            (true, true, _) => AggregateMode::PartialReduce,
            (false, true, 1) => AggregateMode::Final,
            (false, true, _) => AggregateMode::FinalPartitioned,
            (false, false, 1) => AggregateMode::Single,
            (false, false, _) => AggregateMode::SinglePartitioned,
        };
        let functions = aggs.iter().zip(&calls).map(function).try_collect()?;
        let filters = calls.iter().map(|call| call.filter.clone()).collect();
        let plan = Arc::new(AggregateExec::try_new(
            mode, grouping, functions, filters, input.plan, schema,
        )?);
        let grouped = Lowered { plan, cols: columns(keys, aggs, &calls)? };
        if aggs.iter().any(packs) {
            self.unpacked(grouped, keys.len(), &calls)
        } else {
            Ok(grouped)
        }
    }

    /// Takes apart the states that were given as structs.
    fn unpacked(&self, packed: Lowered, keys: usize, calls: &[Call]) -> Result<Lowered> {
        let mut exprs = (0..keys).map(|at| packed.at(at)).collect_vec();
        for (at, call) in (keys..).zip(calls) {
            let (whole, name) = packed.at(at);
            for (part, field) in fields(call)?.iter().enumerate() {
                let read = move |state: &[ColumnarValue]| {
                    Ok(ColumnarValue::values_to_arrays(state)?[0].as_struct().column(part).clone())
                };
                let expr = if call.gives_state {
                    weir_kernels::scalars::function(
                        "part",
                        vec![whole.clone()],
                        field.data_type().clone(),
                        read,
                    )
                } else {
                    whole.clone()
                };
                exprs.push((expr, name.clone()));
            }
        }
        packed.with(|input| projected(exprs, input))
    }
}
