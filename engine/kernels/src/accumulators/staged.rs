//! An aggregate that takes or gives states where its operator works on rows and results. DataFusion has
//! one mode for all the calls of an operator, and the stages of a DISTINCT mix them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, StructArray};
use datafusion::arrow::datatypes::{DataType, FieldRef, Fields};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::physical_expr::GroupsAccumulatorAdapter;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;

pub fn groups_accumulator(call: &Arc<AggregateFunctionExpr>) -> Result<Box<dyn GroupsAccumulator>> {
    if call.groups_accumulator_supported() {
        return call.create_groups_accumulator();
    }
    let call = call.clone();
    Ok(Box::new(GroupsAccumulatorAdapter::new(move || call.create_accumulator())))
}

#[derive(Debug, PartialEq)]
pub struct Staged {
    inner: Arc<AggregateFunctionExpr>,
    ends: Ends,
    signature: Signature,
}

#[derive(Clone, Debug, PartialEq)]
struct Ends {
    takes_state: bool,
    /// Its result is its state, as a struct of these.
    packs: Option<Fields>,
}

impl Staged {
    pub fn new(inner: Arc<AggregateFunctionExpr>, takes_state: bool, packs: bool) -> Result<Self> {
        let nullable = |field: FieldRef| field.as_ref().clone().with_nullable(true);
        let packs = packs
            .then(|| inner.state_fields())
            .transpose()?
            .map(|fields| fields.into_iter().map(nullable).collect());
        Ok(Self {
            inner,
            ends: Ends { takes_state, packs },
            signature: Signature::variadic_any(Volatility::Immutable),
        })
    }
}

impl Eq for Staged {}

impl Hash for Staged {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.inner.name().hash(state);
    }
}

impl AggregateUDFImpl for Staged {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self
            .ends
            .packs
            .clone()
            .map_or_else(|| self.inner.field().data_type().clone(), DataType::Struct))
    }

    fn state_fields(&self, _: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.inner.state_fields()
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Wrapped(self.inner.create_accumulator()?, self.ends.clone())))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Wrapped(groups_accumulator(&self.inner)?, self.ends.clone())))
    }
}

#[derive(Debug)]
struct Wrapped<A>(A, Ends);

impl Accumulator for Wrapped<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        if self.1.takes_state { self.0.merge_batch(values) } else { self.0.update_batch(values) }
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let Some(fields) = &self.1.packs else { return self.0.evaluate() };
        let parts = self.0.state()?.iter().map(ScalarValue::to_array).collect::<Result<_>>()?;
        Ok(ScalarValue::Struct(Arc::new(StructArray::try_new(fields.clone(), parts, None)?)))
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.merge_batch(states)
    }
}

impl GroupsAccumulator for Wrapped<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        if self.1.takes_state {
            self.0.merge_batch(values, groups, total)
        } else {
            self.0.update_batch(values, groups, filter, total)
        }
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let Some(fields) = &self.1.packs else { return self.0.evaluate(emit) };
        Ok(Arc::new(StructArray::try_new(fields.clone(), self.0.state(emit)?, None)?))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        self.0.state(emit)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.0.merge_batch(states, groups, total)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        if self.1.takes_state {
            Ok(values.to_vec())
        } else {
            self.0.convert_to_state(values, filter)
        }
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}
