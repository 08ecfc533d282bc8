//! The names of types.

use sqlparser::ast::{ArrayElemTypeDef, DataType, ExactNumberInfo, StructField, TimezoneInfo};
use weir_plan::Type;

use super::literal::USUAL_DIGITS;
use crate::engine::{Engine, SqlType};
use crate::error::{Result, unsupported};
use crate::parse::Options;
use crate::refuse;

/// The precision and scale of a DECIMAL that is written without them, as in DataFusion.
const PLAIN_DECIMAL: (u64, i64) = (38, 10);

pub(super) fn bind(written: &DataType, engine: &dyn Engine, options: &Options) -> Result<Type> {
    use DataType as T;
    let inner = |written: &DataType| bind(written, engine, options);
    let timestamp = |digits: Option<u64>, zoned| SqlType::Timestamp {
        digits: digits.unwrap_or(USUAL_DIGITS),
        zoned,
    };
    let ty = match written {
        T::Bool | T::Boolean => return Ok(Type::Bool),
        T::TinyInt(_) => return Ok(Type::Int(8)),
        T::SmallInt(_) | T::Int2(_) | T::Int16 => return Ok(Type::Int(16)),
        T::Int(_) | T::Integer(_) | T::Int4(_) | T::Int32 => return Ok(Type::Int(32)),
        T::BigInt(_) | T::Int8(_) | T::Int64 | T::Signed => return Ok(Type::Int(64)),
        T::TinyIntUnsigned(_) | T::UTinyInt => return Ok(Type::UInt(8)),
        T::SmallIntUnsigned(_) | T::Int2Unsigned(_) | T::USmallInt => return Ok(Type::UInt(16)),
        T::IntUnsigned(_) | T::IntegerUnsigned(_) | T::Int4Unsigned(_) => {
            return Ok(Type::UInt(32));
        }
        T::BigIntUnsigned(_) | T::Int8Unsigned(_) | T::UBigInt => return Ok(Type::UInt(64)),
        T::Float(ExactNumberInfo::Precision(bits)) if *bits > u64::from(f32::MANTISSA_DIGITS) => {
            return Ok(Type::Float(64));
        }
        T::Float(_) | T::Real | T::Float4 | T::Float32 => return Ok(Type::Float(32)),
        T::Double(ExactNumberInfo::None) | T::DoublePrecision | T::Float8 | T::Float64 => {
            return Ok(Type::Float(64));
        }
        T::Date => return Ok(Type::Date),
        T::HugeInt => SqlType::Decimal { precision: 38, scale: 0 },
        T::Numeric(size) | T::Decimal(size) | T::Dec(size) => {
            let (precision, scale) = match *size {
                ExactNumberInfo::None => PLAIN_DECIMAL,
                ExactNumberInfo::Precision(precision) => (precision, 0),
                ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
            };
            SqlType::Decimal { precision, scale }
        }
        T::Text
        | T::String(_)
        | T::Varchar(_)
        | T::Nvarchar(_)
        | T::CharacterVarying(_)
        | T::CharVarying(_)
        | T::Char(_)
        | T::Character(_)
        | T::JSON
        | T::JSONB
        | T::Uuid => SqlType::Text,
        T::Bytea | T::Blob(_) | T::Varbinary(_) => SqlType::Binary,
        T::Time(None, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => SqlType::Time,
        T::Timestamp(digits, zone) => {
            timestamp(*digits, matches!(zone, TimezoneInfo::WithTimeZone | TimezoneInfo::Tz))
        }
        T::Datetime(digits) => timestamp(*digits, false),
        T::Interval { fields: None, precision: None } => SqlType::Interval,
        T::Array(ArrayElemTypeDef::AngleBracket(item)) => {
            SqlType::List { item: inner(item)?, length: None }
        }
        T::Array(
            ArrayElemTypeDef::SquareBracket(item, length)
            | ArrayElemTypeDef::Qualified(item, length),
        ) => SqlType::List { item: inner(item)?, length: *length },
        T::Map(key, value, _) => SqlType::Map { key: inner(key)?, value: inner(value)? },
        T::Struct(fields, _) => {
            let field = |(at, StructField { field_name, field_type, options: settings }): (
                usize,
                &StructField,
            )| {
                unsupported([(settings.is_some(), "OPTIONS of a field")])?;
                let name = field_name
                    .as_ref()
                    .map_or_else(|| format!("c{at}"), |name| options.name(name).into_owned());
                Ok((name, inner(field_type)?))
            };
            SqlType::Struct(fields.iter().enumerate().map(field).collect::<Result<_>>()?)
        }
        T::Custom(name, modifiers)
            if modifiers.is_empty() && name.to_string().eq_ignore_ascii_case("uinteger") =>
        {
            return Ok(Type::UInt(32));
        }
        other => return refuse!("the type {other} is not supported"),
    };
    engine.ty(ty)
}
