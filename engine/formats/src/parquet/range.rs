//! What footers tell of the least and greatest values of a column.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use weir_kernels::keys::ranks;

use super::BATCH_ROWS;
use super::block::Wanted;
use super::file::{RowGroup, converted};
use super::open_group::OpenGroup;

/// No value of the row group is outside these two.
fn ends(group: &RowGroup, column: usize) -> Option<[ArrayRef; 2]> {
    let (least, greatest) = group.file.ranges(column)?;
    let ends = [least, greatest].map(|ends| ends.slice(group.index, 1));
    ends.iter().all(|end| end.is_valid(0)).then_some(ends)
}

/// Integers, dates, times and unscaled decimals, if all fit.
fn whole_numbers(values: &ArrayRef) -> Option<Vec<i64>> {
    match values.data_type() {
        DataType::Decimal128(..) => {
            let units = values.as_primitive::<Decimal128Type>().iter().flatten();
            units.map(|units| units.try_into().ok()).collect()
        }
        it if it.is_integer() || matches!(it, DataType::Date32 | DataType::Timestamp(..)) => {
            let numbers = converted(values, &DataType::Int64).ok()?;
            Some(numbers.as_primitive::<Int64Type>().iter().flatten().collect())
        }
        _ => None,
    }
}

fn has_values(group: &RowGroup, column: usize) -> bool {
    group.rows() > 0 && group.null_count(column) != Some(group.rows() as u64)
}

/// Two numbers that no value of a column of whole numbers is outside, if it has any and every footer says.
pub fn bounds<'g>(groups: impl Iterator<Item = &'g RowGroup>, column: usize) -> Option<(i64, i64)> {
    let mut low = i64::MAX;
    let mut high = i64::MIN;
    for group in groups.filter(|group| has_values(group, column)) {
        let [least, greatest] = ends(group, column)?;
        low = low.min(whole_numbers(&least)?.pop()?);
        high = high.max(whole_numbers(&greatest)?.pop()?);
    }
    (low <= high).then_some((low, high))
}

/// Whether a row has each of the bounds. A writer may round them outwards, and the `parquet` crate
/// drops the flag that says so, so the row group that claims each is read.
pub(super) fn is_reached(groups: &[RowGroup], column: usize, (low, high): (i64, i64)) -> bool {
    let has = |value: i64| {
        let claims = |group: &&RowGroup| {
            bounds([*group].into_iter(), column).is_some_and(|own| own.0 == value || own.1 == value)
        };
        let group = groups.iter().find(claims).filter(|group| group.left.is_none())?;
        let mut open = OpenGroup::new(group.clone(), 1);
        (0..group.rows()).step_by(BATCH_ROWS).find_map(|start| {
            let count = BATCH_ROWS.min(group.rows() - start);
            let values = open.read((0, column), Wanted { start, count, offsets: None }, None);
            match values.and_then(|values| values.into_array()) {
                Ok(values) => whole_numbers(&values)?.contains(&value).then_some(true),
                Err(_) => Some(false),
            }
        })
    };
    has(low) == Some(true) && has(high) == Some(true)
}

/// No value of a column of numbers is further from 0 than this, if every footer says.
pub fn magnitude(groups: &[RowGroup], column: usize) -> Option<f64> {
    let mut most = 0f64;
    for group in groups.iter().filter(|group| has_values(group, column)) {
        for end in ends(group, column)? {
            let end = converted(&end, &DataType::Float64).ok()?;
            most = most.max(end.as_primitive::<Float64Type>().value(0).abs());
        }
    }
    Some(most)
}

/// No row of the group has a lower [rank](ranks) in a column of this type.
pub(super) fn best_rank(
    group: &RowGroup,
    (column, data_type): (usize, &DataType),
    order: SortOptions,
) -> Option<u64> {
    let best = ends(group, column)?[usize::from(order.descending)].clone();
    // A range says nothing of NULL or NaN.
    let nulls_lead = order.nulls_first && group.null_count(column) != Some(0);
    let known = !nulls_lead && !data_type.is_floating() && best.data_type() == data_type;
    ranks(&best, order).ok().filter(|_| known).map(|ranks| ranks[0])
}
