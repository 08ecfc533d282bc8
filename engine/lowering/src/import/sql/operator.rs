//! Infix operators.

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::Operator;
use weir_kernels::functions::{INTERVAL, MICROSECONDS};
use weir_plan::{Comparison, Expr, ExprOp, Literal, Type, Value};
use weir_sql::{Engine, Kind, text_of};

use super::engine::SqlEngine;
use crate::functions;

const OPERATORS: [(&str, Operator); 15] = [
    ("+", Operator::Plus),
    ("-", Operator::Minus),
    ("*", Operator::Multiply),
    ("/", Operator::Divide),
    ("%", Operator::Modulo),
    ("||", Operator::StringConcat),
    ("&", Operator::BitwiseAnd),
    ("|", Operator::BitwiseOr),
    ("#", Operator::BitwiseXor),
    ("<<", Operator::BitwiseShiftLeft),
    (">>", Operator::BitwiseShiftRight),
    ("~", Operator::RegexMatch),
    ("~*", Operator::RegexIMatch),
    ("!~", Operator::RegexNotMatch),
    ("!~*", Operator::RegexNotIMatch),
];
const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Eq),
    ("<>", Comparison::Ne),
    ("<", Comparison::Lt),
    ("<=", Comparison::Le),
    (">", Comparison::Gt),
    (">=", Comparison::Ge),
];
const MOST_DIGITS: i64 = DECIMAL128_MAX_PRECISION as i64;
/// A product with more digits than this after its point is rounded, or it would have few before it.
const LARGEST_EXACT_SCALE: i64 = 20;

fn operator(symbol: &str) -> Result<Operator> {
    match OPERATORS.iter().find(|(known, _)| *known == symbol) {
        Some((_, op)) => Ok(*op),
        None => plan_err!("the operator `{symbol}` is not supported"),
    }
}

impl<'a> SqlEngine<'a, '_> {
    pub fn stock_operation(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        match COMPARISONS.iter().find(|(known, _)| *known == symbol) {
            Some((_, op)) => self.stock().compare(*op, a, b),
            None => self.stock().binary(operator(symbol)?, a, b),
        }
    }

    pub fn operation(&self, symbol: &str, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let op = operator(symbol)?;
        if op == Operator::StringConcat && self.is_json(a) && self.is_json(b) {
            return plan_err!("`||` does not merge JSON: to join the texts, use `concat`");
        }
        let b = if symbol.contains('~') { self.regex(b)? } else { b };
        let [a, b] = [self.in_session_zone(a)?, self.in_session_zone(b)?];
        let types = || format!("{} and {}", self.type_name(a.ty()), self.type_name(b.ty()));
        self.typed_operation(op, a, b)
            .or_else(|_| plan_err!("`{symbol}` does not take {}", types()))
    }

    fn typed_operation(&self, op: Operator, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        use Kind::{Date, Decimal, Elapsed, Float, Integer, Interval, Null, Text, Time, Timestamp};
        use Operator::{Divide, Minus, Multiply, Plus, StringConcat};
        let again = |a, b| self.typed_operation(op, a, b);
        let interval = |value| self.cast_to(value, &INTERVAL);
        match (op, self.kind_of(a), self.kind_of(b)) {
            (Divide, Decimal, Decimal | Integer) | (Divide, Integer, Decimal) => {
                self.quotient(a, b)
            }
            (Multiply, Decimal, Decimal) => self.product(a, b),
            (Multiply, Integer | Decimal | Float | Null, Interval | Elapsed)
            | (Plus, Interval | Elapsed | Time, Date | Timestamp) => again(b, a),
            (Multiply, Interval | Elapsed, Integer | Decimal | Float | Null) => {
                self.built_in("interval_times", &[interval(a)?, b])
            }
            (Divide, Interval | Elapsed, Integer | Decimal | Float | Null) => {
                self.built_in("interval_divided", &[interval(a)?, b])
            }
            (Plus | Minus, Interval, Elapsed) | (Plus | Minus, Elapsed, Interval) => {
                again(interval(a)?, interval(b)?)
            }
            (Plus | Minus, Date, Interval) if self.is_whole_days(b) => {
                self.cast_to(self.folded(self.stock().binary(op, a, b)?), &MICROSECONDS)
            }
            (Plus | Minus, Date, Interval | Elapsed | Time) | (Minus, Date, Timestamp) => {
                again(self.cast_to(a, &MICROSECONDS)?, b)
            }
            (Minus, Timestamp, Date) => again(a, self.cast_to(b, &MICROSECONDS)?),
            // DataFusion would take the wall clock for one of UTC.
            (Minus, Timestamp, Timestamp) => {
                let zone = [a, b].iter().find_map(|time| self.stock().zone(time.ty()).flatten());
                let instant = |time| match self.data_type(time) {
                    DataType::Timestamp(unit, None) => {
                        self.cast_to(time, &DataType::Timestamp(unit, zone.clone()))
                    }
                    _ => Ok(time),
                };
                Ok(self.folded(self.stock().binary(op, instant(a)?, instant(b)?)?))
            }
            (Plus | Minus, Timestamp, Time) => {
                let nanoseconds = self.cast_to(
                    self.cast_to(b, &DataType::Time64(TimeUnit::Nanosecond))?,
                    &DataType::Int64,
                )?;
                again(
                    a,
                    interval(
                        self.cast_to(nanoseconds, &DataType::Duration(TimeUnit::Nanosecond))?,
                    )?,
                )
            }
            // DataFusion would bring both to the finer unit.
            (Plus | Minus, Timestamp, Elapsed) => again(a, interval(b)?),
            // A text constant is a time if it reads as one, and otherwise an interval.
            (Plus | Minus, Date | Timestamp | Interval | Elapsed, Text) if text_of(b).is_some() => {
                let time = self
                    .converted(b, a.ty(), false)
                    .ok()
                    .filter(|it| op == Minus && matches!(it.op(), ExprOp::Literal(_)));
                again(a, time.map_or_else(|| interval(b), Ok)?)
            }
            (Plus | Minus | Multiply | Divide, Integer | Float, Text) if text_of(b).is_some() => {
                again(a, self.converted(b, a.ty(), false)?)
            }
            (StringConcat, _, _) => {
                self.stock().binary(op, self.as_in_text(a)?, self.as_in_text(b)?)
            }
            (_, Date | Timestamp, _) => {
                self.stock().binary(op, a, b).map(|result| self.folded(result))
            }
            _ => self.stock().binary(op, a, b),
        }
    }

    /// A time or interval as its text, which is not Arrow's. Any other value as it is.
    pub fn as_in_text(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        match self.kind_of(value) {
            Kind::Timestamp | Kind::Interval | Kind::Elapsed => {
                self.cast_to(value, &DataType::Utf8View)
            }
            _ => Ok(value),
        }
    }

    fn is_whole_days(&self, interval: Expr<'a>) -> bool {
        matches!(interval.op(), ExprOp::Literal(_))
            && matches!(self.functions.constant(self.cx, interval), Ok(ScalarValue::IntervalMonthDayNano(Some(it))) if it.nanoseconds == 0)
    }

    /// An exact number as a decimal of 128 bits, if it fits. A constant has no more digits than it needs.
    fn as_decimal(&self, number: Expr<'a>) -> Result<Option<Expr<'a>>> {
        let ty = match (*number.op(), number.ty()) {
            (ExprOp::Literal(Literal { value: Value::Int(whole), .. }), Type::Int(_)) => {
                Type::Decimal(
                    whole.unsigned_abs().checked_ilog10().map_or(1, |digits| i64::from(digits) + 1),
                    0,
                )
            }
            (
                ExprOp::Literal(Literal { value: Value::Other(_), .. }),
                Type::Decimal(MOST_DIGITS, scale),
            ) => {
                let narrower = self
                    .stock()
                    .cast(number, Type::Decimal(MOST_DIGITS - 1, scale.min(MOST_DIGITS - 1)))?;
                return Ok(Some(
                    if matches!(narrower.op(), ExprOp::Literal(_)) && scale < MOST_DIGITS {
                        narrower
                    } else {
                        number
                    },
                ));
            }
            (_, ty @ Type::Decimal(..)) => ty,
            (_, Type::Int(_) | Type::UInt(_)) => Type::Decimal(i64::from(u64::MAX.ilog10()) + 1, 0),
            _ => return Ok(None),
        };
        self.stock().cast(number, ty).map(Some)
    }

    fn quotient(&self, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let Some(args) = self.as_decimal(a)?.zip(self.as_decimal(b)?).map(<[_; 2]>::from) else {
            return self.stock().binary(Operator::Divide, a, b);
        };
        let func = self.functions.scalar_function(
            self.cx,
            &functions::all()["/"],
            &args.map(Expr::ty),
            &[],
        )?;
        self.stock().call(func, &args)
    }

    fn product(&self, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        match (a.ty(), b.ty()) {
            (Type::Decimal(p, s), Type::Decimal(q, t))
                if s + t > LARGEST_EXACT_SCALE && p + q >= MOST_DIGITS =>
            {
                self.built_in("rounded_product", &[a, b])
            }
            _ => self.stock().binary(Operator::Multiply, a, b),
        }
    }
}
