//! Casts, and the one type that several values are brought to.

use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, TimeUnit,
};
use datafusion::common::{Result, plan_err};
use datafusion::logical_expr as df;
use itertools::Itertools;
use weir_kernels::functions::{INTERVAL, MICROSECONDS, is_iso_date};
use weir_plan::{Cast, Comparison, Expr, ExprOp, Type, Value};
use weir_sql::{Engine, Kind, text_of};

use super::engine::SqlEngine;
use super::types::UTC;

impl<'a> SqlEngine<'a, '_> {
    pub fn cast_to(&self, expr: Expr<'a>, to: &DataType) -> Result<Expr<'a>> {
        self.converted(expr, self.functions.ty(to), false)
    }

    /// A cast. Where Arrow's has another meaning than PostgreSQL's, a step before it makes up for that.
    pub fn converted(&self, expr: Expr<'a>, to: Type, lenient: bool) -> Result<Expr<'a>> {
        if expr.ty() == to {
            return Ok(expr);
        }
        let plain = |expr, to: &DataType| self.last_cast(expr, self.functions.ty(to), lenient);
        let from = self.data_type(expr);
        // A wall clock is the session's, in whichever zone the instant is then kept.
        if let Some(own) = self.in_other_zone(to)
            && !matches!(from, DataType::Timestamp(_, Some(_)))
        {
            return self.last_cast(self.converted(expr, own, lenient)?, to, lenient);
        }
        let ready = match (&from, self.kind_of(expr), self.kind(to)) {
            (
                DataType::Dictionary(_, values),
                Kind::Decimal | Kind::Float | Kind::Timestamp,
                Kind::Integer | Kind::Text,
            ) => {
                return self.converted(plain(expr, values)?, to, lenient);
            }
            // A cast to fewer digits rounds, and may carry into one more.
            (&DataType::Decimal128(digits, scale @ 1..), _, Kind::Integer) => plain(
                expr,
                &DataType::Decimal128((digits - scale as u8 + 1).min(DECIMAL128_MAX_PRECISION), 0),
            )?,
            (DataType::Decimal256(_, 1..), _, Kind::Integer) => {
                plain(expr, &DataType::Decimal256(DECIMAL256_MAX_PRECISION, 0))?
            }
            (_, Kind::Float, Kind::Integer) => self.built_in("round_half_even", &[expr])?,
            (DataType::Timestamp(..), _, Kind::Text) => {
                self.built_in("timestamp_text", &[self.in_session_zone(expr)?])?
            }
            (_, Kind::Interval | Kind::Elapsed, Kind::Text) => {
                self.built_in("interval_text", &[self.cast_to(expr, &INTERVAL)?])?
            }
            (DataType::Duration(_), _, Kind::Interval) => {
                self.built_in("elapsed_interval", &[expr])?
            }
            (_, Kind::Text, Kind::Interval) if !lenient => {
                self.built_in("parse_interval", &[expr])?
            }
            (_, Kind::Text, Kind::Timestamp) => {
                let keeps_zone = self.stock().zone(to) != Some(None);
                let keeps_zone = self.cx.literal(Value::Bool(keeps_zone), Type::Bool);
                self.built_in("standard_time", &[expr, keeps_zone])?
            }
            // Arrow fails where the zone's clocks change.
            (DataType::Timestamp(_, None), _, Kind::Timestamp)
                if let Some(Some(zone)) = self.stock().zone(to)
                    && &*zone != UTC =>
            {
                self.built_in("instant_in", &[expr, self.text(&zone)])?
            }
            (_, Kind::Text, Kind::Date) if !text_of(expr).is_some_and(is_iso_date) => {
                self.built_in("standard_date", &[expr])?
            }
            (_, Kind::Text, Kind::List) => self.built_in(
                "list_items",
                &[expr, self.cx.literal(Value::Bool(!lenient), Type::Bool)],
            )?,
            (DataType::Int64 | DataType::Int32, _, Kind::Timestamp) => {
                let zone = self.stock().zone(to).flatten();
                plain(plain(expr, &DataType::Int64)?, &DataType::Timestamp(TimeUnit::Second, zone))?
            }
            (_, Kind::Decimal | Kind::Float, Kind::Timestamp) => {
                self.built_in("to_timestamp", &[expr])?
            }
            // Arrow would give the wall clock of UTC.
            (DataType::Timestamp(_, Some(_)), _, Kind::Timestamp)
                if self.stock().zone(to) == Some(None) =>
            {
                self.wall_clock(self.in_session_zone(expr)?)?
            }
            (DataType::Timestamp(_, Some(_)), _, Kind::Date | Kind::Time) => {
                self.in_session_zone(expr)?
            }
            _ => expr,
        };
        self.last_cast(ready, to, lenient)
    }

    fn last_cast(&self, arg: Expr<'a>, to: Type, lenient: bool) -> Result<Expr<'a>> {
        if matches!(to, Type::Timestamp(_)) {
            // Its meaning depends on the session's time zone.
            self.note_call(df::cast(df::lit(0), DataType::Int64));
        }
        if lenient {
            Ok(self.cx.expr(Cast { arg, to, lenient }))
        } else {
            self.stock().cast(arg, to)
        }
    }

    /// If the session has set another zone than that of a type of instants, the type in the session's.
    fn in_other_zone(&self, ty: Type) -> Option<Type> {
        let own = self.functions.session.config_options().execution.time_zone.as_deref()?;
        match self.functions.data_type(ty) {
            DataType::Timestamp(unit, Some(zone)) if &*zone != own => {
                Some(self.functions.ty(&DataType::Timestamp(unit, Some(own.into()))))
            }
            _ => None,
        }
    }

    /// An instant in the session's zone, if that has been set. Any other value as it is.
    pub fn in_session_zone(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        self.in_other_zone(value.ty()).map_or(Ok(value), |own| self.last_cast(value, own, false))
    }

    /// What the clocks of an instant's zone show.
    pub fn wall_clock(&self, time: Expr<'a>) -> Result<Expr<'a>> {
        match self.data_type(time) {
            DataType::Timestamp(unit, Some(zone)) if &*zone == UTC => {
                self.stock().cast(time, self.functions.ty(&DataType::Timestamp(unit, None)))
            }
            _ => self.built_in("to_local_time", &[time]),
        }
    }

    pub fn union_of(&self, a: Type, b: Type) -> Result<Type> {
        match (self.kind(a), self.kind(b)) {
            (Kind::Date, Kind::Timestamp) | (Kind::Elapsed, Kind::Interval) => Ok(b),
            (Kind::Timestamp, Kind::Date) | (Kind::Interval, Kind::Elapsed) => Ok(a),
            _ => self.stock().common_type(a, b),
        }
    }

    /// Values that meet, in types for which DataFusion then finds the right common one. A text constant
    /// has the type of the other values, as in PostgreSQL.
    pub fn reconciled(&self, values: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let mut values = values.to_vec();
        let kinds = values
            .iter()
            .filter(|value| text_of(**value).is_none())
            .map(|value| self.kind_of(*value));
        let kinds = kinds.filter(|kind| *kind != Kind::Null).dedup().collect_vec();
        let find = |values: &[Expr<'a>], kind| {
            values.iter().find(|value| self.kind_of(**value) == kind).map(|value| value.ty())
        };
        for (from, to) in [(Kind::Date, Kind::Timestamp), (Kind::Elapsed, Kind::Interval)] {
            if kinds.contains(&from)
                && let Some(ty) = find(&values, to)
            {
                let ty = if to == Kind::Timestamp {
                    self.stock().with_unit(ty, TimeUnit::Microsecond)
                } else {
                    self.functions.ty(&INTERVAL)
                };
                for value in values.iter_mut().filter(|value| self.kind_of(**value) == from) {
                    *value = self.converted(*value, ty, false)?;
                }
            }
        }
        // DataFusion would take a wall clock for one of the instant's zone, not the session's.
        if let Some(Some(zone)) = values
            .iter()
            .find(|it| self.in_other_zone(it.ty()).is_some())
            .and_then(|it| self.stock().zone(it.ty()))
        {
            for value in values.iter_mut() {
                if let DataType::Timestamp(unit, None) = self.data_type(*value) {
                    *value =
                        self.cast_to(*value, &DataType::Timestamp(unit, Some(zone.clone())))?;
                }
            }
        }
        let own =
            [Kind::Timestamp, Kind::Interval, Kind::Elapsed, Kind::Time, Kind::Boolean, Kind::Date]
                .into_iter()
                .find(|kind| kinds.contains(kind));
        let Some((kind, ty)) = own
            .filter(|_| !kinds.contains(&Kind::Text))
            .and_then(|kind| Some((kind, find(&values, kind)?)))
        else {
            return Ok(values);
        };
        for value in values.iter_mut() {
            let Some(text) = text_of(*value) else { continue };
            let ty = match (kind, self.functions.data_type(ty)) {
                (Kind::Date, _) if text.contains(':') => self.functions.ty(&MICROSECONDS),
                (Kind::Elapsed, _) => self.functions.ty(&INTERVAL),
                (_, DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _)) => {
                    self.stock().with_unit(ty, TimeUnit::Microsecond)
                }
                _ => ty,
            };
            let read = self.converted(*value, ty, false)?;
            // Nanoseconds do not reach it.
            let is_beyond =
                self.stock().is_in_nanoseconds(ty) && !matches!(read.op(), ExprOp::Literal(_));
            *value = if is_beyond {
                self.converted(*value, self.stock().with_unit(ty, TimeUnit::Microsecond), false)?
            } else {
                read
            };
        }
        let has_new_kind = matches!(kind, Kind::Date | Kind::Elapsed)
            && values
                .iter()
                .any(|value| matches!(self.kind_of(*value), Kind::Timestamp | Kind::Interval));
        if has_new_kind { self.reconciled(&values) } else { Ok(values) }
    }

    pub fn unified(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        if values.iter().map(|value| value.ty()).all_equal() {
            return Ok(self.cx.list(values));
        }
        let mut values = self.reconciled(values)?;
        // Text constants beside numbers are numbers, if all of them read as such.
        if let Some(number) = values.iter().find(|value| {
            matches!(self.kind_of(**value), Kind::Integer | Kind::Decimal | Kind::Float)
        }) {
            let ty = number.ty();
            let read = |value: &Expr<'a>| match self.kind_of(*value) {
                Kind::Text => self
                    .converted(*value, ty, false)
                    .ok()
                    .filter(|it| matches!(it.op(), ExprOp::Literal(_))),
                _ => Some(*value),
            };
            values = values.iter().map(read).collect::<Option<_>>().unwrap_or(values);
        }
        if let Some(ty) = self.only_microseconds(&values) {
            return self.stock().cast_all(&values, &vec![ty; values.len()]);
        }
        self.stock().branches(&values)
    }

    /// Microseconds, if a constant among these timestamps is beyond what nanoseconds reach.
    fn only_microseconds(&self, values: &[Expr<'a>]) -> Option<Type> {
        let stock = self.stock();
        let fine = values.iter().find(|value| stock.is_in_nanoseconds(value.ty()))?.ty();
        let is_beyond = |value: &Expr<'a>| {
            matches!(value.op(), ExprOp::Literal(_))
                && stock.cast(*value, fine).is_ok_and(|it| !matches!(it.op(), ExprOp::Literal(_)))
        };
        values.iter().any(is_beyond).then(|| stock.with_unit(fine, TimeUnit::Microsecond))
    }

    /// An interval as its length, by which intervals compare. Any other value as it is.
    pub fn by_length(&self, value: Expr<'a>) -> Result<Expr<'a>> {
        match value.ty() {
            Type::Other(_) if self.kind_of(value) == Kind::Interval => {
                self.built_in("interval_length", &[value])
            }
            _ => Ok(value),
        }
    }

    /// The date, if a timestamp is sure to be the midnight of one. Dates compare faster, and scans know their ranges.
    fn as_date(&self, value: Expr<'a>) -> Option<Expr<'a>> {
        match *value.op() {
            _ if value.ty() == Type::Date => Some(value),
            _ if self.stock().zone(value.ty()) != Some(None) => None,
            ExprOp::Cast(Cast { arg, lenient: false, .. }) if arg.ty() == Type::Date => Some(arg),
            ExprOp::Literal(_) => {
                let date = self.stock().cast(value, Type::Date).ok()?;
                (self.stock().cast(date, value.ty()).ok()? == value).then_some(date)
            }
            _ => None,
        }
    }

    /// Values that are compared, each in a form whose order is SQL's.
    fn for_comparison(&self, values: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
        let is_plain = |value: &Expr| !matches!(value.ty(), Type::Timestamp(_) | Type::Other(_));
        if values.iter().all(is_plain) {
            return Ok(values.to_vec());
        } else if let Some(dates) = values.iter().map(|value| self.as_date(*value)).collect() {
            return Ok(dates);
        }
        let mut values = self.reconciled(values)?;
        // An instant that is a constant moves to the wall clock of a column, which is then not cast.
        let is_local =
            |value: &Expr| !value.cols().is_empty() && self.stock().zone(value.ty()) == Some(None);
        if values.iter().any(is_local) {
            for value in values.iter_mut().filter(|value| value.cols().is_empty()) {
                if let DataType::Timestamp(unit, Some(_)) = self.data_type(*value) {
                    *value = self.folded(self.cast_to(*value, &DataType::Timestamp(unit, None))?);
                }
            }
        }
        values.into_iter().map(|value| self.by_length(value)).collect()
    }

    /// Two lists or structs, within which a NULL is greater than any value.
    fn compared_within(&self, op: Comparison, both: &[Expr<'a>]) -> Result<Expr<'a>> {
        let order = self.built_in("nested_order", self.stock().in_one_type(both)?)?;
        self.stock().compare(op, order, self.cx.literal(Value::Int(0), order.ty()))
    }

    pub fn compared(&self, op: Comparison, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        // DataFusion would take `2025-01-01` for 2023 days after 1970.
        let is_misread = |date: Expr, other: Expr| {
            date.ty() == Type::Date && matches!(other.ty(), Type::Int(_)) && other.cols().is_empty()
        };
        if is_misread(a, b) || is_misread(b, a) {
            return plan_err!(
                "DATE cannot be compared with a number: put a date in quotes, as in '2024-01-31'"
            );
        }
        let both = self.for_comparison(&[a, b])?;
        let is_ordering =
            matches!(op, Comparison::Lt | Comparison::Le | Comparison::Gt | Comparison::Ge);
        let compared = if is_ordering && matches!(self.kind_of(a), Kind::List | Kind::Struct) {
            self.compared_within(op, &both)
        } else {
            self.stock().compare(op, both[0], both[1])
        };
        compared.or_else(|_| {
            plan_err!(
                "{} cannot be compared with {}",
                self.type_name(a.ty()),
                self.type_name(b.ty())
            )
        })
    }

    pub fn made_comparable(&self, values: &[Expr<'a>]) -> Result<&'a [Expr<'a>]> {
        self.stock().in_one_type(&self.for_comparison(values)?)
    }
}
