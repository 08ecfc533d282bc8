//! An aggregate with ORDER BY. Each group sorts its own rows, so that several calls with different
//! orders can share one operator, and the input needs no order.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array, new_empty_array};
use datafusion::arrow::compute::{
    SortColumn, SortOptions, concat, lexsort_to_indices, take_arrays,
};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, Signature, Volatility,
};
use itertools::Itertools;

use super::ordered_groups::OrderedGroups;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Ordered {
    inner: Arc<AggregateUDF>,
    /// How each of the last arguments, the sort keys, is ordered.
    keys: Vec<SortOptions>,
    distinct: bool,
    result: DataType,
    signature: Signature,
}

impl Ordered {
    pub fn new(
        inner: Arc<AggregateUDF>,
        keys: Vec<SortOptions>,
        distinct: bool,
        result: DataType,
    ) -> Self {
        Self {
            inner,
            keys,
            distinct,
            result,
            signature: Signature::variadic_any(Volatility::Immutable),
        }
    }

    /// The call without its sort keys.
    fn inner_args<'a>(&self, args: AccumulatorArgs<'a>) -> AccumulatorArgs<'a> {
        let own = args.exprs.len() - self.keys.len();
        AccumulatorArgs { exprs: &args.exprs[..own], expr_fields: &args.expr_fields[..own], ..args }
    }
}

impl AggregateUDFImpl for Ordered {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = |field: &FieldRef| {
            Field::new_list(args.name, Field::new_list_field(field.data_type().clone(), true), true)
                .into()
        };
        Ok(args.input_fields.iter().map(list).collect())
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !self.distinct && self.inner.groups_accumulator_supported(self.inner_args(args))
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let types = args.expr_fields.iter().map(|field| field.data_type().clone()).collect();
        let inner = self.inner.create_groups_accumulator(self.inner_args(args))?;
        Ok(Box::new(OrderedGroups::new(inner, types, self.keys.clone())))
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let columns =
            args.expr_fields.iter().map(|field| vec![new_empty_array(field.data_type())]).collect();
        let inner = self.inner.accumulator(self.inner_args(args))?;
        Ok(Box::new(Buffer {
            inner,
            columns,
            keys: self.keys.clone(),
            distinct: self.distinct,
            bytes: 0,
        }))
    }
}

#[derive(Debug)]
struct Buffer {
    inner: Box<dyn Accumulator>,
    columns: Vec<Vec<ArrayRef>>,
    keys: Vec<SortOptions>,
    distinct: bool,
    bytes: usize,
}

impl Buffer {
    fn gathered(&self) -> Result<Vec<ArrayRef>> {
        self.columns
            .iter()
            .map(|parts| Ok(concat(&parts.iter().map(AsRef::as_ref).collect_vec())?))
            .collect()
    }
}

impl Accumulator for Buffer {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for (parts, part) in self.columns.iter_mut().zip(values) {
            self.bytes += part.len() * 16 + size_of::<ArrayRef>();
            parts.push(part.clone());
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        (0..states[0].len()).try_for_each(|row| {
            self.update_batch(
                &states.iter().map(|state| state.as_list::<i32>().value(row)).collect_vec(),
            )
        })
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(self
            .gathered()?
            .into_iter()
            .map(|column| SingleRowListArrayBuilder::new(column).build_list_scalar())
            .collect())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut args = self.gathered()?;
        let keys = args.split_off(args.len() - self.keys.len()).into_iter().zip(&self.keys);
        let keys = keys.map(|(values, options)| SortColumn { values, options: Some(*options) });
        let mut order = match &keys.collect_vec()[..] {
            [] => UInt32Array::from_iter_values(0..args[0].len() as u32),
            keys => lexsort_to_indices(keys, None)?,
        };
        if self.distinct {
            let rows = RowConverter::new(
                args.iter().map(|arg| SortField::new(arg.data_type().clone())).collect(),
            )?
            .convert_columns(&args)?;
            order = UInt32Array::from_iter_values(
                order.values().iter().copied().unique_by(|&row| rows.row(row as usize)),
            );
        }
        if !order.is_empty() {
            self.inner.update_batch(&take_arrays(&args, &order, None)?)?;
        }
        self.inner.evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.bytes
    }
}
