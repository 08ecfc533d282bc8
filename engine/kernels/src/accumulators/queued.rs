//! An aggregate over a sliding frame that never subtracts.
//!
//! DataFusion takes a row out of a float total by subtracting it, so a NaN or a huge value spoils
//! every later frame. Here the rows are a queue of two stacks, whose states are only ever merged.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_plan::udaf::AggregateFunctionExpr;
use itertools::Itertools;

use crate::builtin::Function;

#[derive(Debug, PartialEq, Eq, Hash)]
struct Queued(Arc<AggregateUDF>);

/// The function in a form for frames that rows leave.
pub fn for_sliding(udf: Arc<AggregateUDF>, result: &DataType) -> Arc<AggregateUDF> {
    // These have a state of a few numbers. DataFusion's `bit_xor` gives 0 once only NULLs are left.
    let is_queued = match udf.built_in_name() {
        "sum" | "avg" => result.is_floating(),
        name => ["var", "stddev", "covar", "corr", "regr_", "bit_", "bool_"]
            .iter()
            .any(|it| name.starts_with(it)),
    };
    if is_queued { Arc::new(Queued(udf).into()) } else { udf }
}

impl AggregateUDFImpl for Queued {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        if self.name() == "regr_count" {
            ScalarValue::new_zero(data_type)
        } else {
            self.0.default_value(data_type)
        }
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        if args.is_distinct {
            return self.0.create_sliding_accumulator(args);
        }
        let call = AggregateExprBuilder::new(self.0.clone(), args.exprs.to_vec());
        let call = call.schema(Arc::new(args.schema.clone())).alias(args.name).build()?;
        Ok(Box::new(Queue {
            newer: call.create_accumulator()?,
            call,
            older: Vec::new(),
            newer_rows: Vec::new(),
        }))
    }
}

#[derive(Debug)]
struct Queue {
    call: AggregateFunctionExpr,
    /// For each older row, the oldest last: the state of it and the older rows after it.
    older: Vec<Vec<ArrayRef>>,
    newer_rows: Vec<Vec<ArrayRef>>,
    newer: Box<dyn Accumulator>,
}

fn state_of(accumulator: &mut dyn Accumulator) -> Result<Vec<ArrayRef>> {
    accumulator.state()?.iter().map(ScalarValue::to_array).collect()
}

impl Queue {
    /// Makes the newer rows the older ones.
    fn turn_over(&mut self) -> Result<()> {
        let mut suffix = self.call.create_accumulator()?;
        for columns in self.newer_rows.drain(..).rev() {
            for row in (0..columns[0].len()).rev() {
                suffix.update_batch(
                    &columns.iter().map(|column| column.slice(row, 1)).collect_vec(),
                )?;
                self.older.push(state_of(&mut *suffix)?);
            }
        }
        self.newer = self.call.create_accumulator()?;
        Ok(())
    }
}

impl Accumulator for Queue {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.newer_rows.push(values.to_vec());
        self.newer.update_batch(values)
    }

    /// Rows leave in the order in which they came.
    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() {
            if self.older.is_empty() {
                self.turn_over()?;
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Some(older) = self.older.last() else { return self.newer.evaluate() };
        let mut both = self.call.create_accumulator()?;
        both.merge_batch(older)?;
        both.merge_batch(&state_of(&mut *self.newer)?)?;
        both.evaluate()
    }

    fn size(&self) -> usize {
        let arrays = self.older.iter().chain(&self.newer_rows).map(Vec::len).sum::<usize>();
        size_of_val(self) + arrays * size_of::<datafusion::arrow::array::Float64Array>()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        internal_err!("a sliding frame has no state to give")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        internal_err!("a sliding frame takes no state")
    }
}
