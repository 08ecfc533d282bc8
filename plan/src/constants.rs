//! Numbers and dates as text, and casts between them, for plans that have no engine behind them.

use chrono::NaiveDate;

use crate::dates::date_at;
use crate::{Literal, Type, Value};

fn float(number: f64) -> Value<'static> {
    Value::Float(number.to_bits() as i64)
}

/// A whole number is a BIGINT, one with a point a decimal, and one with an exponent a double.
pub(crate) fn number(text: &str) -> Option<Literal<'static>> {
    if text.contains(['e', 'E']) {
        return Some(Literal { value: float(text.parse().ok()?), ty: Type::Float(64) });
    }
    let Some((whole, fraction)) = text.split_once('.') else {
        return Some(Literal { value: Value::Int(text.parse().ok()?), ty: Type::Int(64) });
    };
    let digits = whole.trim_start_matches(['-', '0']).len() + fraction.len();
    let ty = Type::Decimal(digits.max(1) as i64, fraction.len() as i64);
    Some(Literal { value: Value::Unscaled(format!("{whole}{fraction}").parse().ok()?), ty })
}

/// The date of a text such as `2024-01-31`.
pub(crate) fn date(text: &str) -> Option<Literal<'static>> {
    // chrono would take `24-1-5` for the year 24.
    let written = Some(text)
        .filter(|text| text.len() == "YYYY-MM-DD".len() && text.starts_with(char::is_numeric))?;
    let days = written.parse::<NaiveDate>().ok()?.to_epoch_days();
    Some(Literal { value: Value::Days(days.into()), ty: Type::Date })
}

/// A decimal, float or date as plan notation writes it.
pub(crate) fn text(Literal { value, ty }: Literal) -> Option<String> {
    match (value, ty) {
        (Value::Days(days), _) => Some(format!("DATE '{}'", date_at(days)?)),
        (Value::Unscaled(unscaled), Type::Decimal(_, 0)) => Some(unscaled.to_string()),
        (Value::Unscaled(unscaled), Type::Decimal(_, scale @ 1..)) => {
            let sign = if unscaled < 0 { "-" } else { "" };
            let digits = format!("{:0width$}", unscaled.unsigned_abs(), width = scale as usize + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale as usize);
            Some(format!("{sign}{whole}.{fraction}"))
        }
        (Value::Float(bits), _) => Some(f64::from_bits(bits as u64))
            .filter(|it| it.is_finite())
            .map(|it| format!("{it:e}")),
        _ => None,
    }
}

/// The digits after the point of an integer or decimal type.
fn scale(ty: Type) -> Option<u32> {
    match ty {
        Type::Int(_) | Type::UInt(_) => Some(0),
        Type::Decimal(_, scale) => scale.try_into().ok(),
        _ => None,
    }
}

/// Whether an integer or decimal type holds a number, given without its point.
fn holds(ty: Type, unscaled: i64) -> bool {
    let unscaled = i128::from(unscaled);
    match ty {
        Type::Int(bits @ 1..=64) => (-1 << (bits - 1)..1 << (bits - 1)).contains(&unscaled),
        Type::UInt(bits @ 1..=64) => (0..1 << bits).contains(&unscaled),
        Type::Decimal(digits, _) => {
            10i128.checked_pow(digits as u32).is_none_or(|end| unscaled.abs() < end)
        }
        _ => false,
    }
}

/// A constant in another type. None unless it keeps its value, or becomes a float.
pub fn cast_constant(constant: Literal<'_>, to: Type) -> Option<Literal<'_>> {
    let value = match (constant.value, to) {
        _ if constant.ty == to => constant.value,
        (Value::Null, _) | (Value::Str(_), Type::Text(_)) => constant.value,
        (Value::Str(text), Type::Date) => date(text)?.value,
        (Value::Str(text), _) => return cast_constant(number(text)?, to),
        (Value::Int(unscaled) | Value::Unscaled(unscaled), Type::Float(_)) => {
            float(unscaled as f64 / 10f64.powi(scale(constant.ty)? as i32))
        }
        (Value::Int(unscaled) | Value::Unscaled(unscaled), _) => {
            let unit = 10i64.checked_pow(scale(constant.ty)?.abs_diff(scale(to)?))?;
            let is_finer = scale(to) >= scale(constant.ty);
            let rescaled = if is_finer {
                unscaled.checked_mul(unit)
            } else {
                (unscaled % unit == 0).then_some(unscaled / unit)
            };
            Value::Int(rescaled.filter(|it| holds(to, *it))?)
        }
        _ => return None,
    };
    Some(Literal { value: value.typed(to), ty: to })
}
