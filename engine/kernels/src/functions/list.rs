//! Functions of lists.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int8Array, Int64Builder, ListBuilder,
    StringViewBuilder, UInt32Array, make_comparator,
};
use datafusion::arrow::compute::{SortOptions, partition, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, exec_datafusion_err};
use itertools::Itertools;

use super::{Kernel, Types, exactly};

fn list_of(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

fn of_numbers(given: &[DataType]) -> Types {
    item_types(given).filter(|(_, item)| item.is_numeric() || item.is_null())?;
    Some((vec![list_of(DataType::Float64)], DataType::Float64))
}

fn item_types(given: &[DataType]) -> Types {
    let [DataType::List(item)] = given else { return None };
    Some((given.to_vec(), item.data_type().clone()))
}

fn order_types(given: &[DataType]) -> Types {
    matches!(given, [a, b] if a == b).then(|| (given.to_vec(), DataType::Int8))
}

pub(super) const KERNELS: [Kernel; 6] = [
    Kernel::new(
        "list_median(items)",
        "The median of the numbers, as a double.",
        of_numbers,
        |args, _| each_list(args, median),
    )
    .total(),
    Kernel::new(
        "list_mad(items)",
        "The median distance of the numbers from their median.",
        of_numbers,
        |args, _| {
            each_list(args, |numbers| {
                let middle = median(numbers)?;
                numbers.iter_mut().for_each(|number| *number = (*number - middle).abs());
                median(numbers)
            })
        },
    )
    .total(),
    Kernel::new(
        "run_lengths(items)",
        "",
        |given| item_types(given).map(|(params, _)| (params, list_of(DataType::Int64))),
        run_lengths,
    ),
    Kernel::new(
        "list_items(text, fails)",
        "",
        |given| {
            exactly(given, &[DataType::Utf8View, DataType::Boolean], list_of(DataType::Utf8View))
        },
        items,
    ),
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

fn median(numbers: &mut [f64]) -> Option<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    let last = numbers.len().checked_sub(1)?;
    Some(numbers[last / 2].midpoint(numbers[last.div_ceil(2)]))
}

/// `summary` is given the numbers of each list that are not NULL.
fn each_list(args: &[ArrayRef], summary: fn(&mut [f64]) -> Option<f64>) -> Result<ArrayRef> {
    let one = |list: ArrayRef| {
        summary(&mut list.as_primitive::<Float64Type>().iter().flatten().collect_vec())
    };
    let lists = args[0].as_list::<i32>().iter();
    Ok(Arc::new(lists.map(|list| list.and_then(one)).collect::<Float64Array>()))
}

/// The length of each run of equal items.
fn run_lengths(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut lengths = ListBuilder::new(Int64Builder::new());
    for list in args[0].as_list::<i32>().iter() {
        let runs = list.map(|items| partition(&[items])).transpose()?;
        lengths.append_option(
            runs.map(|runs| runs.ranges().into_iter().map(|run| Some(run.len() as i64))),
        );
    }
    Ok(Arc::new(lengths.finish()))
}

/// An item in quotes, and the text after it. Between double quotes, it has the escapes of JSON.
fn quoted_item(text: &str, quote: char) -> Option<(String, &str)> {
    let mut chars = text.char_indices().skip(1);
    let end = loop {
        match chars.next()? {
            (_, '\\') => _ = chars.next(),
            (at, next) if next == quote => break at,
            _ => {}
        }
    };
    let item = match quote {
        '"' => serde_json::from_str(&text[..=end]).ok()?,
        _ => text[1..end].replace("\\'", "'"),
    };
    Some((item, &text[end + 1..]))
}

/// The items of a flat list as PostgreSQL, DuckDB or JSON writes it. As in DataFusion, text without brackets is one item.
fn items_in(text: &str) -> Option<Vec<Option<String>>> {
    let Some(inner) = text.trim().strip_prefix(['{', '[']) else {
        return Some(vec![Some(text.to_owned())]);
    };
    let mut rest = inner.strip_suffix(['}', ']'])?.trim();
    let mut items = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (item, after) = match first {
            '{' | '[' => return None,
            '"' | '\'' => quoted_item(rest, first).map(|(item, after)| (Some(item), after))?,
            _ => {
                let (bare, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                let bare = Some(bare.trim_end()).filter(|bare| !bare.eq_ignore_ascii_case("null"));
                (bare.map(str::to_owned), after)
            }
        };
        items.push(item);
        rest = if after.is_empty() {
            after
        } else {
            after.trim_start().strip_prefix(',')?.trim_start()
        };
    }
    Some(items)
}

fn items(args: &[ArrayRef], _: &DataType) -> Result<ArrayRef> {
    let mut lists = ListBuilder::new(StringViewBuilder::new());
    for (text, fails) in args[0].as_string_view().iter().zip(args[1].as_boolean()) {
        match (text, text.and_then(items_in)) {
            (Some(text), None) if fails == Some(true) => {
                return Err(exec_datafusion_err!("'{text}' is not a list of plain values"));
            }
            (_, items) => lists.append_option(items),
        }
    }
    Ok(Arc::new(lists.finish()))
}
