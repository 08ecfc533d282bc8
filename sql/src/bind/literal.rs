//! Constants, and the parameters of a prepared statement.

use sqlparser::ast;
use sqlparser::ast::{BinaryOperator, DateTimeField, Spanned, UnaryOperator};
use weir_plan::{Expr, ExprOp, Literal, Type, Value};

use super::Binder;
use crate::engine::{Kind, SqlType};
use crate::error::{Error, Result, unsupported};
use crate::refuse;

/// The layout of text constants: Arrow's plain strings.
const CONSTANT_TEXT: Type = Type::Text(1);
/// A timestamp keeps this many digits of a second, unless it is declared with more.
pub(super) const USUAL_DIGITS: u64 = 6;

/// The text, if the expression is a constant one.
pub fn text_of(expr: Expr<'_>) -> Option<&str> {
    if let ExprOp::Literal(Literal { value: Value::Str(text), .. }) = expr.op() {
        Some(text)
    } else {
        None
    }
}

/// The position, counted from 0, that a whole number in a clause means among this many items.
pub(super) fn position_in(key: &ast::Expr, items: usize, clause: &str) -> Result<Option<usize>> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(text, _), span: _ }) = key
    else {
        return Ok(None);
    };
    match text.parse::<usize>() {
        Ok(number) if (1..=items).contains(&number) => Ok(Some(number - 1)),
        _ => Err(Error::new(format!("{clause} {text} is not a position in the select list"))
            .or_at(|| key.span())),
    }
}

fn hex_bytes(digits: &str) -> Result<Vec<u8>> {
    let digit = |digit: char| {
        digit.to_digit(16).ok_or_else(|| Error::new(format!("`{digits}` is not hexadecimal")))
    };
    let digits = digits.chars().map(digit).collect::<Result<Vec<_>>>()?;
    Ok(digits
        .rchunks(2)
        .rev()
        .map(|pair| pair.iter().fold(0, |byte, digit| byte << 4 | *digit as u8))
        .collect())
}

/// The text of an interval's constant, with its sign.
pub(super) fn interval_text(value: &ast::Expr) -> Option<String> {
    match value {
        ast::Expr::Value(value) => match &value.value {
            ast::Value::Number(digits, _) => Some(digits.clone()),
            other => other.clone().into_string(),
        },
        ast::Expr::UnaryOp { op: UnaryOperator::Plus, expr } => interval_text(expr),
        ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr } => interval_text(expr)
            .map(|text| text.strip_prefix('-').map_or_else(|| format!("-{text}"), str::to_owned)),
        _ => None,
    }
}

/// As in MySQL's `INTERVAL '1' + '2' MONTH`.
fn is_sum_of_constants(value: &ast::Expr) -> bool {
    match value {
        ast::Expr::BinaryOp { left, op: BinaryOperator::Plus | BinaryOperator::Minus, right } => {
            interval_text(right).is_some() && is_sum_of_constants(left)
        }
        term => interval_text(term).is_some(),
    }
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn integer(&self, number: i64) -> Expr<'a> {
        self.cx.literal(Value::Int(number), Type::Int(64))
    }

    pub(super) fn double(&self, number: f64) -> Expr<'a> {
        self.cx.literal(Value::Float(number.to_bits() as i64), Type::Float(64))
    }

    pub(super) fn string(&self, text: &str) -> Expr<'a> {
        self.cx.literal(Value::Str(self.cx.text(text)), CONSTANT_TEXT)
    }

    pub(super) fn truth(&self, truth: Option<bool>) -> Expr<'a> {
        self.cx.literal(truth.map_or(Value::Null, Value::Bool), Type::Bool)
    }

    pub(super) fn literal(&self, value: &ast::Value) -> Result<Expr<'a>> {
        use ast::Value as V;
        Ok(match value {
            V::Null => self.cx.literal(Value::Null, Type::Null),
            V::Boolean(truth) => self.truth(Some(*truth)),
            V::Number(digits, _) => self.number(digits)?,
            V::SingleQuotedString(text)
            | V::DoubleQuotedString(text)
            | V::EscapedStringLiteral(text)
            | V::UnicodeStringLiteral(text)
            | V::NationalStringLiteral(text) => self.string(text),
            V::DollarQuotedString(ast::DollarQuotedString { value, tag: _ }) => self.string(value),
            V::HexStringLiteral(digits) => self.engine.bytes(hex_bytes(digits)?),
            V::Placeholder(name) => {
                let value = name.get(1..).and_then(|name| self.environment.arguments.get(name));
                *value.ok_or_else(|| Error::new(format!("the parameter `{name}` has no value")))?
            }
            other => return refuse!("the constant {other} is not supported"),
        })
    }

    /// A whole number is a BIGINT, one with a point a decimal, and one with an exponent a double.
    pub(super) fn number(&self, written: &str) -> Result<Expr<'a>> {
        if let Ok(number) = written.parse() {
            return Ok(self.integer(number));
        }
        let text = written.replace('_', "");
        if let Ok(number) = text.parse() {
            return Ok(self.integer(number));
        } else if text.parse::<u64>().is_ok() {
            return self.engine.cast(self.string(&text), Type::UInt(64), false);
        } else if text.contains(['e', 'E']) || !self.environment.options.exact_numbers {
            let Ok(number) = text.parse() else { return refuse!("`{written}` is not a number") };
            return Ok(self.double(number));
        }
        let scale = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let digits = text.replace('.', "");
        let precision = digits.trim_start_matches(['-', '0']).len().max(scale).max(1);
        let ty = self
            .engine
            .ty(SqlType::Decimal { precision: precision as u64, scale: scale as i64 })?;
        match (digits.parse(), ty) {
            (Ok(unscaled), Type::Decimal(..)) => Ok(self.cx.literal(Value::Int(unscaled), ty)),
            _ => self.engine.cast(self.string(&text), ty, false),
        }
    }

    /// `DATE '2024-01-31'` and the like.
    pub(super) fn typed_string(
        &mut self,
        ast::TypedString { data_type, value, uses_odbc_syntax: _ }: &ast::TypedString,
    ) -> Result<Expr<'a>> {
        let text = self.literal(&value.value)?;
        let fraction =
            text_of(text).and_then(|text| text.split_once('.')).map_or("", |(_, rest)| rest);
        let digits = fraction
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap_or_default()
            .trim_end_matches('0');
        match data_type {
            // A constant keeps all the digits that it is written with.
            ast::DataType::Timestamp(None, zone) if digits.len() as u64 > USUAL_DIGITS => {
                self.cast_as(text, &ast::DataType::Timestamp(Some(9), *zone), false)
            }
            _ => self.cast_as(text, data_type, false),
        }
    }

    pub(super) fn interval(&mut self, interval: &'s ast::Interval) -> Result<Expr<'a>> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = interval;
        unsupported([
            (
                leading_precision.is_some() || fractional_seconds_precision.is_some(),
                "a precision in an interval",
            ),
            (last_field.is_some(), "an interval from one field TO another"),
        ])?;
        self.interval_of(value, leading_field.as_ref())
    }

    fn interval_of(
        &mut self,
        value: &'s ast::Expr,
        unit: Option<&DateTimeField>,
    ) -> Result<Expr<'a>> {
        let engine = self.engine;
        let ty = engine.ty(SqlType::Interval)?;
        let read = |binder: &Self, text: &str| {
            engine.constant(engine.cast(binder.string(text), ty, false)?)
        };
        match (interval_text(value), unit, value) {
            (Some(text), Some(unit), _) => read(self, &format!("{text} {unit}")),
            (Some(text), None, _) => read(self, &text),
            (
                None,
                _,
                ast::Expr::BinaryOp {
                    left,
                    op: op @ (BinaryOperator::Plus | BinaryOperator::Minus),
                    right,
                },
            ) if is_sum_of_constants(value) => {
                let [a, b] = [self.interval_of(left, unit)?, self.interval_of(right, unit)?];
                engine.operator(&op.to_string(), a, b)
            }
            (None, Some(unit), _) => {
                let count = self.expr(value)?;
                let count = if engine.kind(count.ty()) == Kind::Text {
                    engine.cast(count, Type::Float(64), false)?
                } else {
                    count
                };
                engine.operator("*", read(self, &format!("1 {unit}"))?, count)
            }
            (None, None, _) => engine.cast(self.expr(value)?, ty, false),
        }
    }
}
