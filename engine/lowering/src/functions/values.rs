//! Between Arrow's types and values and the plan's.

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, internal_err};
use weir_plan::{Cx, Expr, Type, Value};

use super::Functions;

static KNOWN: [(DataType, Type); 16] = [
    (DataType::Int64, Type::Int(64)),
    (DataType::Int32, Type::Int(32)),
    (DataType::Utf8View, Type::Text(0)),
    (DataType::Utf8, Type::Text(1)),
    (DataType::Boolean, Type::Bool),
    (DataType::Date32, Type::Date),
    (DataType::Float64, Type::Float(64)),
    (DataType::Float32, Type::Float(32)),
    (DataType::Null, Type::Null),
    (DataType::Int16, Type::Int(16)),
    (DataType::Int8, Type::Int(8)),
    (DataType::UInt64, Type::UInt(64)),
    (DataType::UInt32, Type::UInt(32)),
    (DataType::UInt16, Type::UInt(16)),
    (DataType::UInt8, Type::UInt(8)),
    (DataType::LargeUtf8, Type::Text(2)),
];

impl Functions<'_> {
    pub fn ty(&self, data_type: &DataType) -> Type {
        let handle = || self.types.borrow_mut().insert_full(data_type.clone()).0 as i64;
        match data_type {
            DataType::Decimal128(precision, scale) => {
                Type::Decimal((*precision).into(), (*scale).into())
            }
            DataType::Timestamp(..) => Type::Timestamp(handle()),
            _ => KNOWN
                .iter()
                .find(|(known, _)| known == data_type)
                .map_or_else(|| Type::Other(handle()), |(_, ty)| *ty),
        }
    }

    pub fn data_type(&self, ty: Type) -> DataType {
        let known = match ty {
            Type::Decimal(precision, scale) => {
                Some(DataType::Decimal128(precision as u8, scale as i8))
            }
            Type::Timestamp(handle) | Type::Other(handle) => {
                self.types.borrow().get_index(handle as usize).cloned()
            }
            _ => {
                KNOWN.iter().find(|(_, known)| *known == ty).map(|(data_type, _)| data_type.clone())
            }
        };
        known.unwrap_or(DataType::Null)
    }

    pub fn literal<'a>(&self, cx: &Cx<'a>, scalar: &ScalarValue) -> Expr<'a> {
        use ScalarValue as S;
        let whole: Option<i128> = match *scalar {
            S::Int8(n) => n.map(Into::into),
            S::Int16(n) => n.map(Into::into),
            S::Int32(n) | S::Date32(n) => n.map(Into::into),
            S::Int64(n) | S::TimestampSecond(n, _) | S::TimestampMillisecond(n, _) => {
                n.map(Into::into)
            }
            S::TimestampMicrosecond(n, _) | S::TimestampNanosecond(n, _) => n.map(Into::into),
            S::UInt8(n) => n.map(Into::into),
            S::UInt16(n) => n.map(Into::into),
            S::UInt32(n) => n.map(Into::into),
            S::UInt64(n) => n.map(Into::into),
            S::Decimal128(n, ..) => n,
            _ => None,
        };
        let value = match (scalar, whole.and_then(|n| i64::try_from(n).ok())) {
            (_, Some(number)) => Value::Int(number),
            _ if scalar.is_null() => Value::Null,
            (S::Boolean(Some(truth)), _) => Value::Bool(*truth),
            (S::Float64(Some(number)), _) => Value::Float(number.to_bits() as i64),
            (S::Utf8(Some(text)) | S::Utf8View(Some(text)) | S::LargeUtf8(Some(text)), _) => {
                Value::Str(cx.text(text))
            }
            _ => Value::Other(self.values.borrow_mut().insert_full(scalar.clone()).0 as i64),
        };
        cx.literal(value, self.ty(&scalar.data_type()))
    }

    pub fn scalar(&self, value: Value, ty: Type) -> Result<ScalarValue> {
        use ScalarValue as S;
        let value = value.whole().map_or(value, Value::Int);
        Ok(match (value, self.data_type(ty)) {
            (Value::Null, data_type) => S::try_new_null(&data_type)?,
            (Value::Bool(truth), _) => S::Boolean(Some(truth)),
            (Value::Float(bits), _) => S::Float64(Some(f64::from_bits(bits as u64))),
            (Value::Str(text), DataType::Utf8) => S::Utf8(Some(text.to_owned())),
            (Value::Str(text), DataType::LargeUtf8) => S::LargeUtf8(Some(text.to_owned())),
            (Value::Str(text), _) => S::Utf8View(Some(text.to_owned())),
            (Value::Int(n), DataType::Int64) => S::Int64(Some(n)),
            (Value::Int(n), DataType::Decimal128(precision, scale)) => {
                S::Decimal128(Some(n.into()), precision, scale)
            }
            (Value::Int(n), DataType::Timestamp(unit, zone)) => match unit {
                TimeUnit::Second => S::TimestampSecond(Some(n), zone),
                TimeUnit::Millisecond => S::TimestampMillisecond(Some(n), zone),
                TimeUnit::Microsecond => S::TimestampMicrosecond(Some(n), zone),
                TimeUnit::Nanosecond => S::TimestampNanosecond(Some(n), zone),
            },
            (Value::Int(n) | Value::Unscaled(n) | Value::Days(n) | Value::Ticks(n), data_type) => {
                match (i32::try_from(n), &data_type) {
                    (Ok(n), DataType::Int32) => S::Int32(Some(n)),
                    (Ok(n), DataType::Date32) => S::Date32(Some(n)),
                    _ => S::Int64(Some(n)).cast_to(&data_type)?,
                }
            }
            (Value::Other(handle), _) => match self.values.borrow().get_index(handle as usize) {
                Some(scalar) => scalar.clone(),
                None => return internal_err!("a rule made up the value {handle}"),
            },
        })
    }
}
