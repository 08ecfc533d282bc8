//! Arrow's types as SQL knows them.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Field, FieldRef, Fields, TimeUnit,
};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, plan_datafusion_err, plan_err};
use itertools::Itertools;
use regex::{Captures, Regex};
use weir_kernels::functions::INTERVAL;
use weir_sql::{Kind, SqlType};

use crate::functions::Functions;

/// The zone of a session that has set none.
pub(super) const UTC: &str = "+00:00";

pub(super) fn session_zone(options: &ConfigOptions) -> Arc<str> {
    options.execution.time_zone.as_deref().unwrap_or(UTC).into()
}

pub(super) fn arrow_type(written: SqlType, functions: &Functions) -> Result<DataType> {
    let options = functions.session.config_options();
    let field = |name: &str, ty| Field::new(name, functions.data_type(ty), true);
    Ok(match written {
        SqlType::Text if options.sql_parser.map_string_types_to_utf8view => DataType::Utf8View,
        SqlType::Text => DataType::Utf8,
        SqlType::Binary => DataType::Binary,
        SqlType::Time => DataType::Time64(TimeUnit::Nanosecond),
        SqlType::Interval => INTERVAL,
        SqlType::Decimal { precision, scale } => match (u8::try_from(precision), scale as i8) {
            _ if scale.unsigned_abs() > precision => {
                return plan_err!("a DECIMAL cannot have more digits after its point than in all");
            }
            (Ok(precision @ 1..=DECIMAL128_MAX_PRECISION), scale) => {
                DataType::Decimal128(precision, scale)
            }
            (Ok(precision @ 1..=DECIMAL256_MAX_PRECISION), scale) => {
                DataType::Decimal256(precision, scale)
            }
            _ => {
                return plan_err!(
                    "a DECIMAL has from 1 to {DECIMAL256_MAX_PRECISION} digits, not {precision}"
                );
            }
        },
        SqlType::Timestamp { digits, zoned } => {
            let unit = match digits {
                0 => TimeUnit::Second,
                3 => TimeUnit::Millisecond,
                6 => TimeUnit::Microsecond,
                9 => TimeUnit::Nanosecond,
                _ => {
                    return plan_err!(
                        "a TIMESTAMP has 0, 3, 6 or 9 digits of a second, not {digits}"
                    );
                }
            };
            DataType::Timestamp(unit, zoned.then(|| session_zone(options)))
        }
        SqlType::List { item, length: None } => DataType::new_list(functions.data_type(item), true),
        SqlType::List { item, length: Some(length) } => {
            let length = length
                .try_into()
                .map_err(|_| plan_datafusion_err!("a list cannot have {length} items"))?;
            DataType::new_fixed_size_list(functions.data_type(item), length, true)
        }
        SqlType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|(name, ty)| field(name, *ty)).collect())
        }
        SqlType::Map { key, value } => {
            let entry =
                Fields::from(vec![field("key", key).with_nullable(false), field("value", value)]);
            DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
        }
    })
}

pub(super) fn item_of(list: &DataType) -> Option<&FieldRef> {
    use DataType as T;
    match list {
        T::List(item)
        | T::LargeList(item)
        | T::FixedSizeList(item, _)
        | T::ListView(item)
        | T::LargeListView(item) => Some(item),
        _ => None,
    }
}

pub(super) fn kind(data_type: &DataType) -> Kind {
    use DataType as T;
    match data_type {
        T::Dictionary(_, values) => kind(values),
        T::RunEndEncoded(_, values) => kind(values.data_type()),
        T::Null => Kind::Null,
        T::Boolean => Kind::Boolean,
        T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => Kind::Binary,
        T::Date32 | T::Date64 => Kind::Date,
        T::Time32(_) | T::Time64(_) => Kind::Time,
        T::Timestamp(..) => Kind::Timestamp,
        T::Interval(_) => Kind::Interval,
        T::Duration(_) => Kind::Elapsed,
        T::Struct(_) => Kind::Struct,
        T::Map(..) => Kind::Map,
        _ if data_type.is_integer() => Kind::Integer,
        _ if data_type.is_decimal() => Kind::Decimal,
        _ if data_type.is_floating() => Kind::Float,
        _ if data_type.is_string() => Kind::Text,
        _ if item_of(data_type).is_some() => Kind::List,
        _ => Kind::Other,
    }
}

/// The type as SQL writes it.
pub(super) fn name(data_type: &DataType) -> String {
    use DataType as T;
    let fields = |fields: &Fields, named: bool| {
        let field = |it: &FieldRef| {
            format!(
                "{}{}",
                if named { format!("{} ", it.name()) } else { String::new() },
                name(it.data_type())
            )
        };
        fields.iter().map(field).join(", ")
    };
    let plain = match data_type {
        T::Dictionary(_, values) => return name(values),
        T::Decimal32(digits, scale)
        | T::Decimal64(digits, scale)
        | T::Decimal128(digits, scale)
        | T::Decimal256(digits, scale) => {
            return format!("DECIMAL({digits},{scale})");
        }
        T::Timestamp(unit, zone) => {
            let digits = ["(0)", "(3)", "", "(9)"][*unit as usize];
            return format!("TIMESTAMP{}{digits}", if zone.is_some() { "TZ" } else { "" });
        }
        T::Struct(own) => return format!("STRUCT({})", fields(own, true)),
        T::Map(entry, _) if let T::Struct(own) = entry.data_type() => {
            return format!("MAP({})", fields(own, false));
        }
        list if let Some(item) = item_of(list) => return format!("{}[]", name(item.data_type())),
        T::Int8 => "TINYINT",
        T::Int16 => "SMALLINT",
        T::Int32 => "INTEGER",
        T::Int64 => "BIGINT",
        T::UInt8 => "UTINYINT",
        T::UInt16 => "USMALLINT",
        T::UInt32 => "UINTEGER",
        T::UInt64 => "UBIGINT",
        T::Float16 | T::Float32 => "REAL",
        T::Float64 => "DOUBLE",
        other => match kind(other) {
            Kind::Null => "NULL",
            Kind::Boolean => "BOOLEAN",
            Kind::Text => "VARCHAR",
            Kind::Binary => "BYTEA",
            Kind::Date => "DATE",
            Kind::Time => "TIME",
            Kind::Interval | Kind::Elapsed => "INTERVAL",
            _ => return other.to_string(),
        },
    };
    plain.to_owned()
}

/// A message of DataFusion's or Arrow's, with SQL's names for the types in it. What is in quotes is the user's own.
pub fn in_sql_terms(message: &str) -> String {
    static TYPES: LazyLock<Regex> = LazyLock::new(|| {
        let with_details = r"(Decimal\d+|Timestamp|Time\d+|Interval|Duration)\([^()]*\)";
        let plain = r"((Large)?Utf8(View)?|U?Int\d+|Float\d+|Date\d+|Boolean)\b";
        Regex::new(&format!(r"'[^']*'|`[^`]*`|\b({with_details}|{plain})"))
            .expect("the pattern is valid")
    });
    TYPES
        .replace_all(&message.replace("a Decimal128 of", "a DECIMAL of"), |found: &Captures| {
            found[0].parse().map_or_else(|_| found[0].to_owned(), |it| name(&it))
        })
        .into_owned()
}
