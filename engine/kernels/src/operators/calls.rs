//! The calls of an aggregate, for all its groups at once.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::common::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use itertools::Itertools;

use crate::accumulators::groups_accumulator;

/// One call of an aggregate function.
#[derive(Clone)]
pub struct Call {
    pub function: Arc<AggregateFunctionExpr>,
    pub args: Vec<PhysicalExprRef>,
    pub filter: Option<PhysicalExprRef>,
    pub takes_state: bool,
    pub gives_state: bool,
}

pub(super) fn values(exprs: &[PhysicalExprRef], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
    exprs.iter().map(|expr| expr.evaluate(rows)?.into_array(rows.num_rows())).collect()
}

pub(super) struct Accumulators(Vec<(Call, Box<dyn GroupsAccumulator>)>);

impl Accumulators {
    pub fn new(calls: &[Call]) -> Result<Self> {
        let start = |call: &Call| Ok((call.clone(), groups_accumulator(&call.function)?));
        calls.iter().map(start).collect::<Result<_>>().map(Self)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, accumulator)| accumulator.size()).sum()
    }

    /// `groups` has each row's, of `total` so far.
    pub fn add(&mut self, rows: &RecordBatch, groups: &[usize], total: usize) -> Result<()> {
        self.0.iter_mut().try_for_each(|(call, accumulator)| {
            let args = values(&call.args, rows)?;
            let filter = values(call.filter.as_slice(), rows)?;
            let filter = filter.first().map(AsArray::as_boolean);
            if call.takes_state {
                accumulator.merge_batch(&args, groups, total)
            } else {
                accumulator.update_batch(&args, groups, filter, total)
            }
        })
    }

    /// Adds what [`states`](Self::states) gave.
    pub fn merge(&mut self, mut states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.0.iter_mut().try_for_each(|(call, accumulator)| {
            let own = states.split_off(..call.function.state_fields()?.len());
            accumulator.merge_batch(own.unwrap_or_default(), groups, total)
        })
    }

    pub fn states(&mut self) -> Result<Vec<ArrayRef>> {
        self.0.iter_mut().map(|(_, it)| it.state(EmitTo::All)).flatten_ok().collect()
    }

    /// Each call's result, or the parts of its state.
    pub fn results(&mut self, which: EmitTo) -> Result<Vec<ArrayRef>> {
        let result = |(call, accumulator): &mut (Call, Box<dyn GroupsAccumulator>)| {
            if call.gives_state {
                accumulator.state(which)
            } else {
                accumulator.evaluate(which).map(|values| vec![values])
            }
        };
        self.0.iter_mut().map(result).flatten_ok().collect()
    }
}
