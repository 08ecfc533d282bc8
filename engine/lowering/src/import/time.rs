//! Timestamps of different units that meet. DataFusion makes them all nanoseconds, which end in 2262.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::Operator;
use weir_kernels::batch::nanoseconds_in;
use weir_plan::{Cast, Expr, ExprOp, Type, Value};

use super::Importer;

impl<'a> Importer<'a, '_> {
    /// For a type of timestamps, its zone if it has one.
    pub(super) fn zone(&self, ty: Type) -> Option<Option<Arc<str>>> {
        let DataType::Timestamp(_, zone) = self.functions.data_type(ty) else { return None };
        Some(zone)
    }

    pub(super) fn is_in_nanoseconds(&self, ty: Type) -> bool {
        matches!(ty, Type::Timestamp(_))
            && matches!(self.functions.data_type(ty), DataType::Timestamp(TimeUnit::Nanosecond, _))
    }

    pub(super) fn with_unit(&self, timestamp: Type, unit: TimeUnit) -> Type {
        self.functions.ty(&DataType::Timestamp(unit, self.zone(timestamp).flatten()))
    }

    /// The operands with microseconds in place of the nanoseconds that `types` asks for, if a coarser
    /// column is among them and no finer one.
    pub(super) fn in_microseconds(
        &self,
        operands: &[Expr<'a>],
        types: &[Type],
    ) -> Result<Option<Vec<Expr<'a>>>> {
        let pairs = || operands.iter().copied().zip(types.iter().copied());
        let columns = || {
            pairs().filter(|(operand, ty)| {
                matches!(operand.ty(), Type::Timestamp(_))
                    && !operand.cols().is_empty()
                    && self.is_in_nanoseconds(*ty)
            })
        };
        if columns().next().is_none()
            || columns().any(|(column, _)| self.is_in_nanoseconds(column.ty()))
        {
            return Ok(None);
        }
        let coarser = |(operand, ty)| {
            if self.is_in_nanoseconds(ty) {
                self.cast(operand, self.with_unit(ty, TimeUnit::Microsecond))
            } else {
                Ok(operand)
            }
        };
        pairs().map(coarser).collect::<Result<_>>().map(Some)
    }

    /// A timestamp that is compared, and the constant that it is compared with, in the former's own
    /// type if that loses nothing. A scan can then use its ranges.
    pub(super) fn in_own_type(
        &self,
        time: Expr<'a>,
        constant: Expr<'a>,
    ) -> Option<(Expr<'a>, Expr<'a>)> {
        let ExprOp::Cast(Cast { arg, lenient: false, .. }) = *time.op() else { return None };
        if self.zone(arg.ty())? != self.zone(time.ty())? || !constant.cols().is_empty() {
            return None;
        }
        let value = |expr, ty| {
            weir_plan::Evaluator::evaluate(self.functions, self.cx, self.cast(expr, ty).ok()?)
        };
        let own = value(constant, arg.ty()).filter(|_| !constant.volatile())?;
        (value(own, time.ty())? == value(constant, time.ty())?).then_some((arg, own))
    }

    /// A timestamp as the nanoseconds since 1970, in a type that holds those of any timestamp.
    pub(super) fn nanoseconds(&self, time: Expr<'a>, zone: Option<Arc<str>>) -> Result<Expr<'a>> {
        let DataType::Timestamp(unit, _) = self.functions.data_type(time.ty()) else {
            return internal_err!("only a timestamp has ticks");
        };
        let zoned = self.cast(time, self.functions.ty(&DataType::Timestamp(unit, zone)))?;
        let ticks = self.cast(self.cast(zoned, Type::Int(64))?, Type::Decimal(19, 0))?;
        let length = self.cx.literal(Value::Int(nanoseconds_in(unit)), Type::Decimal(10, 0));
        self.binary(Operator::Multiply, ticks, length)
    }
}
