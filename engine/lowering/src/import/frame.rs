//! The frames of window functions, in forms whose arithmetic cannot overflow.
//!
//! Where a RANGE offset takes a key past the end of its type, DataFusion takes the frame to the end
//! of the partition, and so takes in the NULLs there.

use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, IntervalUnit, TimeUnit,
};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{WindowFrame, WindowFrameBound, WindowFrameUnits};
use itertools::Itertools;
use weir_plan::{Expr, Key, Type};

use super::Importer;

/// No partition has more rows, and a position plus this does not wrap around.
const FURTHEST_ROWS: u64 = 1 << 62;
/// In nanoseconds, the years 1900 and 2100: where timestamps are taken to be if nothing is known.
const USUAL_TIMES: (i64, i64) = (-2_208_988_800_000_000_000, 4_102_444_800_000_000_000);
const MOST_DIGITS: i64 = DECIMAL128_MAX_PRECISION as i64;
const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// The offsets of a RANGE frame.
pub(super) fn range_offsets(frame: &WindowFrame) -> Vec<&ScalarValue> {
    let ends = [&frame.start_bound, &frame.end_bound].into_iter();
    let offsets = ends.filter_map(|end| match end {
        WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => Some(offset),
        WindowFrameBound::CurrentRow => None,
    });
    offsets.filter(|offset| frame.units == WindowFrameUnits::Range && !offset.is_null()).collect()
}

/// The binder gives every RANGE offset as text.
fn is_bare_number(offset: &ScalarValue) -> bool {
    offset.to_string().parse::<f64>().is_ok()
}

/// An offset as a type. As an interval, a bare number counts days, where a cast would count months.
fn as_type(offset: &ScalarValue, target: &DataType) -> Result<ScalarValue> {
    if *target == INTERVAL && is_bare_number(offset) {
        return ScalarValue::from(format!("{offset} days")).cast_to(target);
    }
    offset.cast_to(target)
}

fn has_time_of_day(offset: &ScalarValue) -> bool {
    let interval = as_type(offset, &INTERVAL);
    matches!(interval, Ok(ScalarValue::IntervalMonthDayNano(Some(it))) if it.nanoseconds != 0)
}

/// Whether each offset can be added to and taken from a time.
fn stays_in_range(time: ScalarValue, offsets: &[&ScalarValue]) -> bool {
    let moves =
        |offset: ScalarValue| time.add_checked(&offset).and(time.sub_checked(&offset)).is_ok();
    offsets.iter().all(|offset| as_type(offset, &INTERVAL).map_or(true, moves))
}

impl<'a> Importer<'a, '_> {
    /// The key of a RANGE frame, as a type that holds it plus or minus each offset.
    pub(super) fn range_key(&self, key: Expr<'a>, offsets: &[&ScalarValue]) -> Result<Expr<'a>> {
        let own = self.functions.data_type(key.ty());
        let counts_days = own == DataType::Date32;
        if own.is_temporal() && !counts_days && offsets.iter().any(|offset| is_bare_number(offset))
        {
            return plan_err!("a RANGE offset from a time must be an interval");
        }
        let ty = match own {
            // DataFusion cannot add an interval to these, and would take the frame for unbounded.
            DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
                let width = if matches!(own, DataType::Time32(_)) { 32 } else { 64 };
                let ticks = self.cast(self.cast(key, Type::Int(width))?, Type::Int(64))?;
                let time = self.cast(ticks, self.functions.ty(&DataType::Timestamp(unit, None)))?;
                return self.range_key(time, offsets);
            }
            DataType::Dictionary(_, values) => {
                return self.range_key(self.cast(key, self.functions.ty(&values))?, offsets);
            }
            own if own.is_integer() => self.integer_key_type(key, offsets),
            DataType::Decimal128(_, scale) => self.decimal_key_type(key, scale, offsets),
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                self.functions.ty(&DataType::Timestamp(self.timestamp_key_unit(key, offsets), zone))
            }
            // DataFusion would drop the part of an offset that is less than a day.
            DataType::Date32 if offsets.iter().any(|offset| has_time_of_day(offset)) => {
                self.functions.ty(&DataType::Timestamp(TimeUnit::Microsecond, None))
            }
            DataType::Timestamp(TimeUnit::Second | TimeUnit::Millisecond, zone) => {
                self.functions.ty(&DataType::Timestamp(TimeUnit::Microsecond, zone))
            }
            DataType::Null | DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => {
                key.ty()
            }
            number if number.is_numeric() => key.ty(),
            other => return plan_err!("RANGE takes no offset for an ORDER BY of {other}"),
        };
        if matches!(ty, Type::Date | Type::Timestamp(_))
            && !stays_in_range(ScalarValue::Date32(Some(0)), offsets)
        {
            return plan_err!("the frame's offset reaches past the last date: use UNBOUNDED");
        }
        self.cast(key, ty)
    }

    fn integer_key_type(&self, key: Expr<'a>, offsets: &[&ScalarValue]) -> Type {
        let (least, greatest) = key.bounds(self.cx).unwrap_or_default();
        let reach = offsets
            .iter()
            .filter_map(|offset| offset.to_string().parse::<i128>().ok())
            .max()
            .unwrap_or(0);
        let needed = [reach, least.saturating_sub(reach), greatest.saturating_add(reach)];
        let holds = |ty: &Type| {
            let all = self.cx.read(self.cx.column("", *ty)).bounds(self.cx);
            all.is_some_and(|(low, high)| needed.iter().all(|it| (low..=high).contains(it)))
        };
        [key.ty(), Type::Int(64)].into_iter().find(holds).unwrap_or(Type::Decimal(MOST_DIGITS, 0))
    }

    fn decimal_key_type(&self, key: Expr<'a>, scale: i8, offsets: &[&ScalarValue]) -> Type {
        let (least, greatest) = key.bounds(self.cx).unwrap_or_default();
        let written = offsets.iter().map(ToString::to_string).collect_vec();
        let digits = written.iter().filter_map(|text| Some(text.split_once('.')?.1.len() as i64));
        let digits = digits.fold(scale.into(), i64::max).min(MOST_DIGITS);
        let reach = written.iter().filter_map(|text| text.parse().ok()).fold(0.0, f64::max);
        let furthest = least.unsigned_abs().max(greatest.unsigned_abs()) as f64;
        let whole = furthest / 10f64.powi(scale.into()) + reach;
        // One digit is left for the rounding of these doubles.
        if whole < 10f64.powi((MOST_DIGITS - digits - 1) as i32) {
            Type::Decimal(MOST_DIGITS, digits)
        } else {
            self.functions.ty(&DataType::Decimal256(DECIMAL256_MAX_PRECISION, digits as i8))
        }
    }

    /// Nanoseconds, unless an offset takes a key of them beyond the years that they can hold.
    fn timestamp_key_unit(&self, key: Expr<'a>, offsets: &[&ScalarValue]) -> TimeUnit {
        let bounds = key.bounds(self.cx).unwrap_or_default();
        let is_known = bounds != (i64::MIN.into(), i64::MAX.into());
        let (first, last) = if is_known { (bounds.0 as i64, bounds.1 as i64) } else { USUAL_TIMES };
        let fits = |end| stays_in_range(ScalarValue::TimestampNanosecond(Some(end), None), offsets);
        if fits(first) && fits(last) { TimeUnit::Nanosecond } else { TimeUnit::Microsecond }
    }

    /// The frame with its offsets in the type that its units count in.
    pub(super) fn typed_frame(&self, frame: &WindowFrame, order: &[Key]) -> Result<WindowFrame> {
        let key = order.first().map(|key| self.functions.data_type(self.cx.column_type(key.col)));
        let target = match (frame.units, key) {
            (WindowFrameUnits::Range, Some(key)) if key.is_temporal() => INTERVAL,
            (WindowFrameUnits::Range, Some(key)) => key,
            _ => DataType::UInt64,
        };
        let typed = |offset: &ScalarValue| match as_type(offset, &target) {
            _ if offset.is_null() => ScalarValue::try_new_null(&target),
            Ok(ScalarValue::UInt64(Some(rows))) if frame.units != WindowFrameUnits::Range => {
                Ok(rows.min(FURTHEST_ROWS).into())
            }
            Ok(typed) => Ok(typed),
            Err(error) => {
                plan_err!("the frame's offset {offset} does not suit its ORDER BY: {error}")
            }
        };
        let bound = |bound: &WindowFrameBound| match bound {
            WindowFrameBound::Preceding(offset) => typed(offset).map(WindowFrameBound::Preceding),
            WindowFrameBound::Following(offset) => typed(offset).map(WindowFrameBound::Following),
            WindowFrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
        };
        Ok(WindowFrame::new_bounds(
            frame.units,
            bound(&frame.start_bound)?,
            bound(&frame.end_bound)?,
        ))
    }
}
