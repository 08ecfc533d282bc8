//! What footers tell of the least and greatest values of a column.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Decimal128Type, Int64Type};

use super::RowGroup;
use crate::operators::ranks;

/// No value of the row group is outside these two.
fn ends(group: &RowGroup, column: usize) -> Option<[ArrayRef; 2]> {
    let (least, greatest) = group.file.ranges(column)?;
    let ends = [least, greatest].map(|ends| ends.slice(group.index, 1));
    ends.iter().all(|end| end.is_valid(0)).then_some(ends)
}

fn whole_number(end: &ArrayRef) -> Option<i64> {
    match end.data_type() {
        DataType::Decimal128(..) => end.as_primitive::<Decimal128Type>().value(0).try_into().ok(),
        it if it.is_integer() || matches!(it, DataType::Date32 | DataType::Timestamp(..)) => {
            cast(end, &DataType::Int64).ok()?.as_primitive::<Int64Type>().iter().next()?
        }
        _ => None,
    }
}

/// The least and greatest of a column of whole numbers, if it has any and every footer is sure of its own.
pub(crate) fn exact_range<'g>(
    groups: impl Iterator<Item = &'g RowGroup>,
    column: usize,
) -> Option<(i64, i64)> {
    let (mut low, mut high) = (i64::MAX, i64::MIN);
    for group in groups.filter(|group| group.null_count(column) != Some(group.rows() as u64)) {
        let exact = group.statistics(column).filter(|it| it.min_is_exact() && it.max_is_exact());
        let [least, greatest] = exact.and(ends(group, column)).filter(|_| group.left.is_none())?;
        (low, high) = (low.min(whole_number(&least)?), high.max(whole_number(&greatest)?));
    }
    (low <= high).then_some((low, high))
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
