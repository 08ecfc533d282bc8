//! Values as JSON text.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, StringViewArray};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::arrow::json::writer::{EncoderOptions, make_encoder};
use datafusion::common::{Result, exec_datafusion_err};
use itertools::Itertools;
use serde_json::Value;

use super::{Kernel, Types, exactly};

fn any_values(given: &[DataType]) -> Types {
    Some((given.to_vec(), DataType::Utf8View))
}

fn texts(given: &[DataType]) -> Types {
    Some((vec![DataType::Utf8View; given.len()], DataType::Utf8View))
}

fn keys_and_values(given: &[DataType]) -> Types {
    texts(given).filter(|_| given.len().is_multiple_of(2))
}

pub(super) const KERNELS: [Kernel; 6] = [
    Kernel::new(
        "json_includes(json, part)",
        "",
        |given| exactly(given, &[DataType::Utf8View, DataType::Utf8View], DataType::Boolean),
        inclusions,
    ),
    Kernel::new(
        "as_json(text)",
        "",
        |given| exactly(given, &[DataType::Utf8View], DataType::Utf8View),
        checked,
    ),
    Kernel::new(
        "to_json(x)",
        "A value as JSON.",
        |given| any_values(given).filter(|_| given.len() == 1),
        |args, _| Ok(Arc::new(encoded(&args[0])?)),
    ),
    Kernel::new("json_array(x, ..)", "The values as a JSON array.", texts, arrays).lenient(),
    Kernel::new(
        "json_object(key, x, ..)",
        "The keys and values as a JSON object.",
        keys_and_values,
        objects,
    )
    .lenient(),
    Kernel::new(
        "json_valid(text)",
        "Whether text is JSON.",
        |given| exactly(given, &[DataType::Utf8View], DataType::Boolean),
        validity,
    )
    .total(),
];

fn encoded(values: &ArrayRef) -> Result<StringViewArray> {
    let field = Arc::new(Field::new("", values.data_type().clone(), true));
    let options = EncoderOptions::default().with_explicit_nulls(true);
    let mut encoder = make_encoder(&field, values, &options)?;
    let nulls = values.logical_nulls();
    let mut text = |row| {
        let mut bytes = Vec::new();
        encoder.encode(row, &mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let rows = (0..values.len())
        .map(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(row));
    Ok(rows.map(|row| row.map(&mut text)).collect())
}

/// For each row, what `join` makes of its arguments, which are JSON.
fn composed(args: &[ArrayRef], join: fn(Vec<Option<&str>>) -> Result<String>) -> Result<ArrayRef> {
    let mut cells = args.iter().map(|arg| arg.as_string_view().iter()).collect_vec();
    let rows = args.first().map_or(1, |first| first.len());
    let texts = (0..rows)
        .map(|_| join(cells.iter_mut().map(|column| column.next().flatten()).collect()).map(Some));
    Ok(Arc::new(texts.collect::<Result<StringViewArray>>()?))
}

fn arrays(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    composed(args, |items| {
        Ok(format!("[{}]", items.into_iter().map(|item| item.unwrap_or("null")).join(",")))
    })
}

fn objects(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    composed(args, |entries| {
        let entry = |(key, value): (Option<&str>, Option<&str>)| {
            Some(format!("{}:{}", key?, value.unwrap_or("null")))
        };
        let entries: Option<Vec<_>> = entries.into_iter().tuples().map(entry).collect();
        Ok(format!(
            "{{{}}}",
            entries
                .ok_or_else(|| exec_datafusion_err!("a key of a JSON object cannot be NULL"))?
                .join(",")
        ))
    })
}

fn parsed(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|_| exec_datafusion_err!("'{text}' is not JSON"))
}

fn is_valid(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok()
}

fn checked(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    args[0].as_string_view().iter().flatten().try_for_each(|text| parsed(text).map(drop))?;
    Ok(args[0].clone())
}

/// PostgreSQL's containment: each entry or item of the part is contained in one of the whole.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| includes(whole, part)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            part.iter().all(|part| whole.iter().any(|whole| includes(whole, part)))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => {
            a.as_f64() == b.as_f64()
        }
        _ => whole == part,
    }
}

fn inclusions(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let one = |(whole, part)| match (parsed(whole)?, parsed(part)?) {
        // Only at the top does an array contain a bare value.
        (Value::Array(items), bare) if !bare.is_array() && !bare.is_object() => {
            Ok(items.iter().any(|item| includes(item, &bare)))
        }
        (whole, part) => Ok(includes(&whole, &part)),
    };
    let rows = args[0].as_string_view().iter().zip(args[1].as_string_view());
    let found = rows.map(|(whole, part)| whole.zip(part).map(one).transpose());
    Ok(Arc::new(found.collect::<Result<BooleanArray>>()?))
}

fn validity(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    Ok(Arc::new(
        args[0].as_string_view().iter().map(|text| text.map(is_valid)).collect::<BooleanArray>(),
    ))
}
