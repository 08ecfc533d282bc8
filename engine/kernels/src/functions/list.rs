//! Functions of lists.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::Result;
use itertools::Itertools;

use super::{Kernel, Types};

fn item_types(given: &[DataType]) -> Types {
    let [DataType::List(item)] = given else { return None };
    Some((given.to_vec(), item.data_type().clone()))
}

pub(super) const KERNELS: [Kernel; 1] = [Kernel::new(
    "list_mode(items)",
    "The most frequent item other than NULL, or the first of several.",
    item_types,
    modes,
)
.total()];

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
