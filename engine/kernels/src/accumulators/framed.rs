//! Window functions of the values in a frame of rows.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, UInt32Array, make_comparator,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{SortOptions, is_null, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, ScalarValue};
use itertools::Itertools;

use crate::scalars::one_nan;
use crate::totals;
use crate::totals::{Fold, NONE};

/// How far its first and last row are from the current one.
#[derive(Clone, Copy)]
pub struct Frame {
    pub first: isize,
    pub last: isize,
}

impl Frame {
    pub const UNBOUNDED: Self = Self { first: isize::MIN, last: isize::MAX };
}

#[derive(Clone)]
pub enum Framed {
    /// With the value for a frame of no rows, unless that is NULL.
    First(Option<ScalarValue>),
    Last,
    Fold(Fold),
    Average,
}

/// The total of each frame, in a few steps whatever its size. Neither end of a frame may be before
/// that of the last. Nothing is ever subtracted, so a value leaves no trace in frames without it.
fn totals_of<T: Copy>(
    values: &[T],
    frames: &[Range<usize>],
    none: T,
    add: impl Fn(T, T) -> T,
) -> Vec<T> {
    // From each row up to `middle`, and from there up to `end`.
    let mut heads = vec![none; values.len()];
    let mut tail = none;
    let mut middle = 0;
    let mut end = 0;
    let total = |frame: &Range<usize>| {
        if frame.is_empty() {
            return none;
        } else if frame.start >= middle {
            tail = none;
            middle = frame.end;
            end = frame.end;
            frame.clone().rev().fold(none, |rest, row| {
                heads[row] = add(values[row], rest);
                heads[row]
            });
        }
        tail = values[end..frame.end].iter().copied().fold(tail, &add);
        end = frame.end;
        add(heads[frame.start], tail)
    };
    frames.iter().map(total).collect()
}

fn extremes(arg: &ArrayRef, frames: &[Range<usize>], greatest: bool) -> Result<UInt32Array> {
    let order = make_comparator(arg, arg, SortOptions::new(greatest, false))?;
    let better = |a: Option<u32>, b: Option<u32>| match a.zip(b) {
        Some((first, second)) if order(second as usize, first as usize).is_lt() => b,
        _ => a.or(b),
    };
    Ok(totals_of(&(0..arg.len() as u32).map(Some).collect_vec(), frames, None, better).into())
}

fn exact_sums(arg: &ArrayRef, frames: &[Range<usize>], result: &DataType) -> Result<ArrayRef> {
    let mut values = vec![NONE; arg.len()];
    let overflows = Cell::new(false);
    totals::each(arg, |row, value| values[row] = value);
    let sums = totals_of(&values, frames, NONE, |a, b| {
        totals::add(a, b).unwrap_or_else(|| overflows.replace(true).into())
    });
    if overflows.get() {
        Err(totals::overflow(result))
    } else {
        totals::narrowed(totals::wide(sums), result)
    }
}

impl Framed {
    /// Its value for each frame of the rows of `arg`.
    pub fn over(
        &self,
        arg: &ArrayRef,
        frames: &[Range<usize>],
        result: &DataType,
    ) -> Result<ArrayRef> {
        let one_of_each = |pick: fn(&Range<usize>) -> usize| -> UInt32Array {
            frames.iter().map(|frame| (!frame.is_empty()).then(|| pick(frame) as u32)).collect()
        };
        let counts = || {
            let present = is_null(arg).map(|nulls: BooleanArray| !nulls.values())?;
            let ones = present.iter().map(i64::from).collect_vec();
            Result::<_>::Ok(totals_of(&ones, frames, 0, |a, b| a + b))
        };
        Ok(match self {
            Self::First(default) => {
                let rows = one_of_each(|frame| frame.start);
                let values = take(arg, &rows, None)?;
                match default {
                    Some(value) => zip(&is_null(&rows)?, &value.to_scalar()?, &values)?,
                    None => values,
                }
            }
            Self::Last => take(arg, &one_of_each(|frame| frame.end - 1), None)?,
            Self::Fold(Fold::Count) => Arc::new(Int64Array::from(counts()?)),
            Self::Fold(fold @ (Fold::Min | Fold::Max)) => {
                take(arg, &extremes(arg, frames, *fold == Fold::Max)?, None)?
            }
            Self::Fold(Fold::Sum) if !result.is_floating() => exact_sums(arg, frames, result)?,
            Self::Fold(Fold::Sum) | Self::Average => {
                let values =
                    arg.as_primitive::<Float64Type>().iter().map(Option::unwrap_or_default);
                let sums = totals_of(&values.collect_vec(), frames, 0.0, |a, b| a + b);
                let value = |(sum, count): (f64, i64)| {
                    let divisor = if matches!(self, Self::Average) { count } else { 1 };
                    (count > 0).then_some(sum / divisor as f64)
                };
                one_nan(Arc::new(
                    sums.into_iter().zip(counts()?).map(value).collect::<Float64Array>(),
                ))
            }
        })
    }
}
