//! Decimal `+`, `-` and `*` in 64 bits where the values fit, which Arrow always does in checked 128.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, Decimal128Array, RecordBatch};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Operator};
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use datafusion::physical_expr_common::datum::apply;

#[derive(Debug, PartialEq, Eq, Hash)]
struct DecimalArithmetic {
    op: Operator,
    args: Vec<PhysicalExprRef>,
    /// What brings each operand of a sum to the result's scale.
    factors: [i64; 2],
    result: DataType,
}

/// The fast form of an operation on these types, or else the operation as it is.
pub fn decimal_arithmetic(
    general: BinaryExpr,
    params: &[DataType],
    result: DataType,
) -> PhysicalExprRef {
    let (
        &[DataType::Decimal128(_, a), DataType::Decimal128(_, b)],
        &DataType::Decimal128(_, scale),
    ) = (params, &result)
    else {
        return Arc::new(general);
    };
    let factor = |from: i8| {
        u32::try_from(i16::from(scale) - i16::from(from))
            .ok()
            .filter(|digits| *digits <= 15)
            .map(|digits| 10i64.pow(digits))
    };
    let factors = match general.op() {
        Operator::Plus | Operator::Minus => factor(a).zip(factor(b)),
        Operator::Multiply => (Some(scale) == a.checked_add(b)).then_some((1, 1)),
        _ => None,
    };
    let Some(factors) = factors else { return Arc::new(general) };
    let args = vec![general.left().clone(), general.right().clone()];
    Arc::new(DecimalArithmetic { op: *general.op(), args, factors: factors.into(), result })
}

/// The results, unless an operand needs more than 64 bits.
#[inline]
fn combine(
    pairs: impl Iterator<Item = (i128, i128)>,
    op: impl Fn(i128, i128) -> i128,
) -> Option<Vec<i128>> {
    let mut fits = true;
    let results = pairs.map(|(a, b)| {
        let x = i128::from(a as i64);
        let y = i128::from(b as i64);
        fits &= (x == a) & (y == b);
        op(x, y)
    });
    Some(results.collect()).filter(|_| fits)
}

fn narrow(
    a: &ColumnarValue,
    b: &ColumnarValue,
    op: impl Fn(i128, i128) -> i128,
) -> Option<(Vec<i128>, Option<NullBuffer>)> {
    use ColumnarValue::{Array as Many, Scalar as One};
    fn values(array: &dyn Array) -> impl Iterator<Item = i128> + '_ {
        array.as_primitive::<Decimal128Type>().values().iter().copied()
    }
    Some(match (a, b) {
        (Many(a), Many(b)) => {
            (combine(values(a).zip(values(b)), op)?, NullBuffer::union(a.nulls(), b.nulls()))
        }
        (Many(a), &One(ScalarValue::Decimal128(Some(b), ..))) => {
            (combine(values(a).map(|a| (a, b)), op)?, a.nulls().cloned())
        }
        (&One(ScalarValue::Decimal128(Some(a), ..)), Many(b)) => {
            (combine(values(b).map(|b| (a, b)), op)?, b.nulls().cloned())
        }
        _ => return None,
    })
}

impl fmt::Display for DecimalArithmetic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({} {} {})", self.args[0], self.op, self.args[1])
    }
}

impl PhysicalExpr for DecimalArithmetic {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(self.result.clone())
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let a = self.args[0].evaluate(batch)?;
        let b = self.args[1].evaluate(batch)?;
        let [left, right] = self.factors.map(i128::from);
        let right = if self.op == Operator::Minus { -right } else { right };
        let fast = match self.op {
            Operator::Multiply => narrow(&a, &b, |a, b| a * b),
            _ => narrow(&a, &b, |a, b| a * i128::from(left as i64) + b * i128::from(right as i64)),
        };
        match (fast, self.op) {
            (Some((values, nulls)), _) => Ok(ColumnarValue::Array(Arc::new(
                Decimal128Array::new(values.into(), nulls).with_data_type(self.result.clone()),
            ))),
            (None, Operator::Plus) => apply(&a, &b, numeric::add),
            (None, Operator::Minus) => apply(&a, &b, numeric::sub),
            (None, _) => apply(&a, &b, numeric::mul),
        }
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        self.args.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, args: Vec<PhysicalExprRef>) -> Result<PhysicalExprRef> {
        Ok(Arc::new(Self { args, result: self.result.clone(), ..*self }))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
