//! The types that a Parquet file's columns are read as, and those that several files have in common.

use std::sync::Arc;

use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit,
};
use datafusion::logical_expr::type_coercion::binary::binary_numeric_coercion;
use datafusion::parquet::arrow::ARROW_SCHEMA_META_KEY;
use datafusion::parquet::arrow::arrow_reader::ArrowReaderMetadata;
use datafusion::parquet::basic::Type as Physical;
use datafusion::parquet::schema::types::ColumnDescPtr;
use itertools::Itertools;
use weir_kernels::batch::in_128_bits;

fn retyped(field: &Field, data_type: DataType) -> FieldRef {
    Arc::new(field.clone().with_data_type(data_type))
}

/// Text is read as views.
pub(super) fn with_text_as_views(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Dictionary(_, values) if values.is_string() => retyped(field, DataType::Utf8View),
        text if text.is_string() => retyped(field, DataType::Utf8View),
        _ => field.clone(),
    }
}

/// The columns of a file from another writer, as types that lose nothing of them and that every
/// operator takes. `nanoseconds` says of a column that its INT96 times are wanted in those.
pub(super) fn readable(
    footer: &ArrowReaderMetadata,
    nanoseconds: impl Fn(&Field) -> bool,
) -> Fields {
    let pairs = footer.metadata().file_metadata().key_value_metadata();
    // Arrow's writers say what each type was, and then no value is outside it.
    let is_declared = pairs.into_iter().flatten().any(|pair| pair.key == ARROW_SCHEMA_META_KEY);
    let mut leaves = footer.parquet_schema().columns().iter();
    let column = |field: &FieldRef| {
        let guesses =
            Guesses { times: !is_declared && !nanoseconds(field), intervals: !is_declared };
        with_text_as_views(&guesses.corrected(field, &mut leaves))
    };
    footer.schema().fields().iter().map(column).collect()
}

/// The types that Arrow's reader has only guessed.
#[derive(Clone, Copy)]
struct Guesses {
    /// It takes INT96 for nanoseconds, in which years before 1677 and after 2262 wrap around.
    times: bool,
    /// It takes an interval for days and time, and drops the months.
    intervals: bool,
}

impl Guesses {
    /// `leaves` are the file's leaf columns, from the first of this field.
    fn corrected(self, field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
        let mut inner = |part: &FieldRef| self.corrected(part, leaves);
        let data_type = match field.data_type() {
            DataType::List(item) => DataType::List(inner(item)),
            DataType::LargeList(item) => DataType::LargeList(inner(item)),
            DataType::ListView(item) => DataType::ListView(inner(item)),
            DataType::LargeListView(item) => DataType::LargeListView(inner(item)),
            DataType::FixedSizeList(item, length) => DataType::FixedSizeList(inner(item), *length),
            DataType::Map(entries, sorted) => DataType::Map(inner(entries), *sorted),
            DataType::Struct(parts) => DataType::Struct(parts.iter().map(inner).collect()),
            flat => self.leaf(flat, leaves.next().map(|leaf| leaf.physical_type())),
        };
        retyped(field, data_type)
    }

    fn leaf(self, data_type: &DataType, physical: Option<Physical>) -> DataType {
        match data_type {
            DataType::Dictionary(_, values) => self.leaf(values, physical),
            DataType::Timestamp(_, zone) if self.times && physical == Some(Physical::INT96) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            DataType::Interval(_) if self.intervals => {
                DataType::Interval(IntervalUnit::MonthDayNano)
            }
            other => in_128_bits(other),
        }
    }
}

/// The type of a column of which two files have these types, if one holds the values of both.
pub(super) fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    let item = |a: &FieldRef, b: &FieldRef| {
        let data_type = common(a.data_type(), b.data_type())?;
        Some(Arc::new(Field::new(a.name(), data_type, a.is_nullable() || b.is_nullable())))
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (DataType::Null, other) | (other, DataType::Null) => other.clone(),
        _ if a.is_string() && b.is_string() => DataType::Utf8View,
        _ if a.is_binary() && b.is_binary() => DataType::LargeBinary,
        // pandas makes doubles of the integers of a column that has a NULL.
        _ if a.is_numeric() && b.is_numeric() && (a.is_floating() || b.is_floating()) => {
            DataType::Float64
        }
        (&DataType::Decimal128(p, s), &DataType::Decimal128(q, t)) => {
            let scale = s.max(t);
            let digits = (p as i8 - s).max(q as i8 - t) + scale;
            DataType::Decimal128((digits as u8).min(DECIMAL128_MAX_PRECISION), scale)
        }
        _ if a.is_numeric() && b.is_numeric() => binary_numeric_coercion(a, b)?,
        (DataType::Timestamp(unit, zone), DataType::Timestamp(other, other_zone))
            if zone.is_some() == other_zone.is_some() =>
        {
            DataType::Timestamp(*unit.max(other), zone.clone())
        }
        (DataType::Date32 | DataType::Date64, time @ DataType::Timestamp(_, None))
        | (time @ DataType::Timestamp(_, None), DataType::Date32 | DataType::Date64) => {
            time.clone()
        }
        (DataType::List(a), DataType::List(b)) => DataType::List(item(a, b)?),
        (
            DataType::List(a) | DataType::LargeList(a),
            DataType::List(b) | DataType::LargeList(b),
        ) => DataType::LargeList(item(a, b)?),
        (DataType::Struct(a), DataType::Struct(b)) => DataType::Struct(merged(a, b).ok()?),
        _ => return None,
    })
}

/// The position of the field of a name, or of the only one that differs from it in letter case
/// and is not among `others` itself.
pub(super) fn matching(fields: &Fields, name: &str, others: &Fields) -> Option<usize> {
    let is_alike = |field: &FieldRef| {
        field.name().eq_ignore_ascii_case(name) && others.find(field.name()).is_none()
    };
    let exact = fields.find(name).map(|(at, _)| at);
    exact.or_else(|| fields.iter().positions(is_alike).exactly_one().ok())
}

/// The fields of both, matched by name, or why they do not fit.
pub(super) fn merged(known: &Fields, more: &Fields) -> Result<Fields, String> {
    if known == more {
        return Ok(known.clone());
    }
    let optional = |field: &FieldRef| field.as_ref().clone().with_nullable(true);
    let mut all = known.iter().map(optional).collect_vec();
    for field in more {
        let Some(at) = matching(known, field.name(), more) else {
            all.push(optional(field));
            continue;
        };
        let ours = field.data_type();
        let theirs = known[at].data_type();
        let data_type = common(theirs, ours).ok_or_else(|| {
            format!("its column `{}` is {ours}, but {theirs} in the files before it", field.name())
        })?;
        all[at].set_data_type(data_type);
        all[at].set_nullable(known[at].is_nullable() || field.is_nullable());
    }
    Ok(all.into())
}

/// Whether a cast between them leaves every value in its place in the order.
pub(super) fn keeps_order(from: &DataType, to: &DataType) -> bool {
    from.is_numeric() && to.is_numeric()
        || from.is_string() && to.is_string()
        || matches!((from, to), (DataType::Timestamp(_, a), DataType::Timestamp(_, b)) if a.is_some() == b.is_some())
}
