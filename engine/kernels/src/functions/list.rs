//! Functions of lists.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int8Array, UInt32Array, make_comparator};
use datafusion::arrow::compute::{SortOptions, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use itertools::Itertools;

use super::{Kernel, Types};

fn item_types(given: &[DataType]) -> Types {
    let [DataType::List(item)] = given else { return None };
    Some((given.to_vec(), item.data_type().clone()))
}

fn order_types(given: &[DataType]) -> Types {
    matches!(given, [a, b] if a == b).then(|| (given.to_vec(), DataType::Int8))
}

pub(super) const KERNELS: [Kernel; 2] = [
    Kernel::new(
        "list_mode(items)",
        "The most frequent item other than NULL, or the first of several.",
        item_types,
        modes,
    )
    .total(),
    Kernel::new("nested_order(a, b)", "", order_types, orders).total(),
];

/// -1, 0 or 1 as one list or struct comes before, with or after another. A NULL within it comes last, where Arrow has it first.
fn orders(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let [a, b] = [&args[0], &args[1]];
    let order = make_comparator(a, b, SortOptions { descending: false, nulls_first: false })?;
    let orders =
        (0..a.len()).map(|at| (a.is_valid(at) && b.is_valid(at)).then(|| order(at, at) as i8));
    Ok(Arc::new(orders.collect::<Int8Array>()))
}

fn modes(args: &[ArrayRef], item: &DataType) -> Result<ArrayRef> {
    let lists = args[0].as_list::<i32>();
    let items = lists.values();
    let keys = RowConverter::new(vec![SortField::new(item.clone())])?
        .convert_columns(std::slice::from_ref(items))?;
    let mode = |(list, (&start, &end)): (usize, (&i32, &i32))| {
        let positions =
            (start as usize..end as usize).filter(|at| lists.is_valid(list) && items.is_valid(*at));
        let counts = positions.clone().counts_by(|at| keys.row(at));
        positions.min_by_key(|at| std::cmp::Reverse(counts[&keys.row(*at)])).map(|at| at as u32)
    };
    let chosen: UInt32Array =
        lists.value_offsets().iter().tuple_windows().enumerate().map(mode).collect();
    Ok(take(items, &chosen, None)?)
}
