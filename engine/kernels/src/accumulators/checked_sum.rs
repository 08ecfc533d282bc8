//! SUM of integers and decimals. Totals are held in 128 bits, and one that does not fit the result's
//! type is an error.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array};
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, DecimalType, Field, FieldRef};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature,
};
use foldhash::HashMap;

use crate::batch::true_rows;
use crate::totals::{NONE, WIDE, each, narrowed, overflow, wide};

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct CheckedSum(Sum);

impl CheckedSum {
    pub fn takes(data_type: &DataType) -> bool {
        matches!(data_type, DataType::Int64 | DataType::UInt64 | DataType::Decimal128(..))
    }
}

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        "sum"
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let state = if args.is_distinct { DataType::new_list(WIDE, true) } else { WIDE };
        Ok(vec![Field::new(args.name, state, true).into()])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Total {
            result: args.return_type().clone(),
            sum: 0,
            count: 0,
            seen: args.is_distinct.then(HashMap::default),
        }))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.is_distinct
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Totals { result: args.return_type().clone(), sums: Vec::new(), seen: None }))
    }
}

fn passing(values: &ArrayRef, filter: Option<&BooleanArray>) -> Result<ArrayRef> {
    let Some(filter) = filter else { return Ok(values.clone()) };
    Ok(nullif(values, &BooleanArray::new(!&true_rows(filter), None))?)
}

#[derive(Debug)]
struct Total {
    result: DataType,
    sum: i128,
    count: i64,
    /// For DISTINCT, how often each value is in the frame.
    seen: Option<HashMap<i128, i64>>,
}

impl Total {
    fn add(&mut self, values: &dyn Array, sign: i64) -> Result<()> {
        let mut sum = self.sum;
        let mut count = self.count;
        let mut wrapped = false;
        let mut take = |value: i128| {
            let (next, carry) =
                if sign > 0 { sum.overflowing_add(value) } else { sum.overflowing_sub(value) };
            sum = next;
            count += sign;
            wrapped |= carry;
        };
        match &mut self.seen {
            None => each(values, |_, value| take(value)),
            Some(seen) => each(values, |_, value| {
                let copies = seen.entry(value).or_default();
                *copies += sign;
                if *copies == sign.max(0) {
                    take(value);
                }
            }),
        }
        self.sum = sum;
        self.count = count;
        if wrapped || sum == NONE { Err(overflow(&self.result)) } else { Ok(()) }
    }

    fn total(&self) -> Decimal128Array {
        wide(vec![if self.count == 0 { NONE } else { self.sum }])
    }
}

impl Accumulator for Total {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], 1)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], -1)
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        match states[0].as_list_opt::<i32>() {
            Some(lists) => lists.iter().flatten().try_for_each(|values| self.add(&values, 1)),
            None => self.add(&states[0], 1),
        }
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![match &self.seen {
            Some(seen) => {
                SingleRowListArrayBuilder::new(Arc::new(wide(seen.keys().copied().collect())))
                    .build_list_scalar()
            }
            None => ScalarValue::try_from_array(&self.total(), 0)?,
        }])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        // A window asks for every row, so the common results are made without an array.
        match (&self.result, i64::try_from(self.sum).ok().filter(|_| self.count > 0)) {
            (DataType::Int64, Some(sum)) => Ok(sum.into()),
            (&DataType::Decimal128(precision, scale), Some(_))
                if Decimal128Type::is_valid_decimal_precision(self.sum, precision) =>
            {
                Ok(ScalarValue::Decimal128(Some(self.sum), precision, scale))
            }
            _ => ScalarValue::try_from_array(&narrowed(self.total(), &self.result)?, 0),
        }
    }

    fn size(&self) -> usize {
        size_of_val(self)
            + self.seen.as_ref().map_or(0, |seen| seen.capacity() * size_of::<(i128, i64)>())
    }
}

struct Totals {
    result: DataType,
    sums: Vec<i128>,
    /// Which groups have had a value. None while all have.
    seen: Option<Vec<bool>>,
}

impl Totals {
    fn take(&mut self, emit: EmitTo) -> Result<Decimal128Array> {
        let mut sums = emit.take_needed(&mut self.sums);
        if sums.contains(&NONE) {
            return Err(overflow(&self.result));
        }
        let seen = self.seen.as_mut().map(|seen| emit.take_needed(seen)).unwrap_or_default();
        sums.iter_mut().zip(seen).filter(|(_, seen)| !seen).for_each(|(sum, _)| *sum = NONE);
        Ok(wide(sums))
    }
}

impl GroupsAccumulator for Totals {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        let values = passing(&values[0], filter)?;
        if values.null_count() > 0 && self.seen.is_none() {
            self.seen = Some(vec![true; self.sums.len()]);
        }
        self.sums.resize(count, 0);
        let sums = &mut self.sums[..];
        let groups = &groups[..values.len()];
        let mut wrapped = false;
        let mut add = |group: usize, value| {
            let (sum, carry) = sums[group].overflowing_add(value);
            sums[group] = sum;
            if carry {
                wrapped = true;
            }
        };
        match &mut self.seen {
            None => each(&values, |row, value| add(groups[row], value)),
            Some(seen) => {
                seen.resize(count, false);
                let seen = &mut seen[..];
                each(&values, |row, value| {
                    seen[groups[row]] = true;
                    add(groups[row], value);
                });
            }
        }
        if wrapped { Err(overflow(&self.result)) } else { Ok(()) }
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut sums = vec![NONE; values[0].len()];
        each(&passing(&values[0], filter)?, |row, value| sums[row] = value);
        Ok(vec![Arc::new(wide(sums))])
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![Arc::new(self.take(emit)?)])
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        narrowed(self.take(emit)?, &self.result)
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<i128>()
    }
}
