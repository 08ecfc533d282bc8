//! Rounding, and decimal quotients and products that keep their digits.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float64Type, i256,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;

use super::{Kernel, Types, exactly};

const MOST_DIGITS: i8 = DECIMAL128_MAX_PRECISION as i8;
/// The digits after the point of a quotient. PostgreSQL gives at least this many significant ones.
const QUOTIENT_SCALE: i8 = 16;
/// The fewest that it keeps where its whole part needs the room, as in SQL Server.
const LEAST_SCALE: i8 = 6;

pub(super) const KERNELS: [Kernel; 3] = [
    Kernel::new(
        "round_half_even(x)",
        "The nearest whole number to a float, with a half going to the even one.",
        |given| exactly(given, &[DataType::Float64], DataType::Float64),
        round_half_even,
    )
    .total(),
    Kernel::new("/(a, b)", "", quotient_types, quotient),
    Kernel::new("rounded_product(a, b)", "", product_types, product),
];

fn round_half_even(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let rounded: Float64Array = args[0].as_primitive::<Float64Type>().unary(f64::round_ties_even);
    Ok(Arc::new(rounded))
}

/// The places of the quotients and averages of decimals of a precision and scale.
fn quotient_places(precision: u8, scale: i8) -> i8 {
    // The widest type is what sums have, so it says nothing of how large its values are.
    let whole_digits =
        if precision == DECIMAL128_MAX_PRECISION { 0 } else { precision as i8 - scale };
    QUOTIENT_SCALE.min((MOST_DIGITS - whole_digits).max(LEAST_SCALE)).max(scale)
}

/// An average has no more whole digits than its values, so arithmetic on it need not be able to overflow.
pub fn average_type(precision: u8, scale: i8) -> DataType {
    let places = quotient_places(precision, scale);
    let digits = precision.saturating_add(places.abs_diff(scale));
    DataType::Decimal128(digits.min(DECIMAL128_MAX_PRECISION), places)
}

fn quotient_types(given: &[DataType]) -> Types {
    let &[DataType::Decimal128(precision, scale), DataType::Decimal128(..)] = given else {
        return None;
    };
    let places = quotient_places(precision, scale);
    Some((given.to_vec(), DataType::Decimal128(DECIMAL128_MAX_PRECISION, places)))
}

fn product_types(given: &[DataType]) -> Types {
    let &[DataType::Decimal128(_, a), DataType::Decimal128(_, b)] = given else { return None };
    Some((
        given.to_vec(),
        DataType::Decimal128(DECIMAL128_MAX_PRECISION, QUOTIENT_SCALE.max(a).max(b)),
    ))
}

fn scale_of(data_type: &DataType) -> i32 {
    if let DataType::Decimal128(_, scale) = data_type { (*scale).into() } else { 0 }
}

/// `a * b / c`, with a half rounded away from zero. None if it is beyond the widest decimal.
fn scaled(a: i128, b: i256, c: i256) -> Option<i128> {
    const END: u128 = 10u128.pow(DECIMAL128_MAX_PRECISION as u32);
    let narrow = || Some((a.checked_mul(b.to_i128()?)?, c.to_i128()?));
    let result = match narrow() {
        Some((product, c)) => {
            // One division gives both: that of 128 bits is a call, and takes most of the time.
            let quotient = product.checked_div(c)?;
            let rounds_up = (product - quotient * c).unsigned_abs() >= c.unsigned_abs().div_ceil(2);
            quotient + i128::from(rounds_up) * product.signum() * c.signum()
        }
        None => {
            let product = i256::from_i128(a).checked_mul(b)?;
            let half = c.wrapping_abs() / i256::from_i128(2);
            product
                .checked_add(if product.is_negative() { -half } else { half })?
                .checked_div(c)?
                .to_i128()?
        }
    };
    (result.unsigned_abs() < END).then_some(result)
}

fn power_of_ten(digits: i32) -> Option<i256> {
    i256::from_i128(10).checked_pow(digits.max(0) as u32)
}

fn each_pair(
    args: &[ArrayRef],
    result: &DataType,
    compute: impl Fn(i128, i128) -> Result<Option<i128>, ArrowError>,
) -> Result<ArrayRef> {
    let overflow = || {
        ArrowError::ArithmeticOverflow(format!(
            "the result does not fit in {result}: cast an operand to DOUBLE"
        ))
    };
    let [a, b] = [0, 1].map(|at| args[at].as_primitive::<Decimal128Type>());
    let values: Decimal128Array = try_binary(a, b, |a, b| compute(a, b)?.ok_or_else(overflow))?;
    Ok(Arc::new(values.with_data_type(result.clone())))
}

fn quotient(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let shift = scale_of(result) + scale_of(args[1].data_type()) - scale_of(args[0].data_type());
    let factors = power_of_ten(shift).zip(power_of_ten(-shift));
    each_pair(args, result, |a, b| match (b, factors) {
        (0, _) => Err(ArrowError::DivideByZero),
        (_, Some((up, i256::ONE))) => Ok(scaled(a, up, i256::from_i128(b))),
        _ => {
            Ok(factors.and_then(|(up, down)| scaled(a, up, down.checked_mul(i256::from_i128(b))?)))
        }
    })
}

fn product(args: &[ArrayRef], result: &DataType) -> Result<ArrayRef> {
    let down = power_of_ten(
        scale_of(args[0].data_type()) + scale_of(args[1].data_type()) - scale_of(result),
    );
    each_pair(args, result, |a, b| Ok(down.and_then(|down| scaled(a, i256::from_i128(b), down))))
}
