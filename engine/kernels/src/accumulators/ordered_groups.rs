//! An aggregate with ORDER BY, for all its groups at once: one sort, by group and then by its keys.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, ListArray, RecordBatch, UInt32Array, new_empty_array,
};
use datafusion::arrow::buffer::{NullBuffer, OffsetBuffer};
use datafusion::arrow::compute::{SortOptions, concat, take_arrays};
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use itertools::Itertools;

use crate::batch::true_rows;
use crate::keys::sorted_rows;
use crate::memory::to_hold;

pub(super) struct OrderedGroups {
    /// It is empty between calls.
    inner: Box<dyn GroupsAccumulator>,
    /// How each of the last columns is ordered.
    keys: Vec<SortOptions>,
    columns: Vec<Vec<ArrayRef>>,
    /// The group of each row.
    groups: Vec<u32>,
    total: usize,
    bytes: usize,
}

fn lists(values: &ArrayRef, offsets: &OffsetBuffer<i32>, nulls: Option<NullBuffer>) -> ArrayRef {
    let item = Field::new_list_field(values.data_type().clone(), true);
    Arc::new(ListArray::new(item.into(), offsets.clone(), values.clone(), nulls))
}

impl OrderedGroups {
    pub fn new(
        inner: Box<dyn GroupsAccumulator>,
        types: Vec<DataType>,
        keys: Vec<SortOptions>,
    ) -> Self {
        let columns = types.iter().map(|data_type| vec![new_empty_array(data_type)]).collect();
        Self { inner, keys, columns, groups: Vec::new(), total: 0, bytes: 0 }
    }

    /// Holds some rows of `values`, each with its group.
    fn hold(
        &mut self,
        values: &[ArrayRef],
        rows: impl Iterator<Item = (usize, usize)>,
    ) -> Result<()> {
        let (positions, groups): (Vec<_>, Vec<_>) =
            rows.map(|(row, group)| (row as u32, group as u32)).unzip();
        let taken = take_arrays(values, &UInt32Array::from(positions), None)?;
        let (rows, bytes) =
            to_hold(&RecordBatch::try_from_iter(taken.into_iter().map(|it| ("", it)))?)?;
        self.columns
            .iter_mut()
            .zip(rows.columns())
            .for_each(|(parts, part)| parts.push(part.clone()));
        self.groups.extend(groups);
        // The sort at the end copies them twice.
        self.bytes += 3 * bytes;
        Ok(())
    }

    /// Gives up the rows of the first groups, in order, with the group of each and the number of groups.
    fn release(&mut self, which: EmitTo) -> Result<(Vec<ArrayRef>, Vec<usize>, usize)> {
        let count = if let EmitTo::First(count) = which { count } else { self.total };
        let whole = |parts: &mut Vec<ArrayRef>| {
            let all = concat(&parts.iter().map(AsRef::as_ref).collect_vec());
            parts.truncate(1);
            all
        };
        let columns: Vec<_> = self.columns.iter_mut().map(whole).try_collect()?;
        let groups = UInt32Array::from(std::mem::take(&mut self.groups));
        let keys =
            columns[columns.len() - self.keys.len()..].iter().cloned().zip(self.keys.clone());
        let by_group = (Arc::new(groups.clone()) as ArrayRef, SortOptions::default());
        let mut order = if groups.is_empty() {
            Vec::new()
        } else {
            sorted_rows(&[by_group].into_iter().chain(keys).collect_vec())?
        };
        let group = |row: &u32| groups.value(*row as usize) as usize;
        let later = order.split_off(order.partition_point(|row| group(row) < count));
        self.total -= count;
        self.bytes = 0;
        self.hold(&columns, later.iter().map(|row| (*row as usize, group(row) - count)))?;
        let groups = order.iter().map(group).collect();
        Ok((take_arrays(&columns, &UInt32Array::from(order), None)?, groups, count))
    }
}

impl GroupsAccumulator for OrderedGroups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        let kept = filter.map(true_rows);
        let rows = groups.iter().copied().enumerate();
        self.total = total;
        self.hold(values, rows.filter(|(row, _)| kept.as_ref().is_none_or(|kept| kept.value(*row))))
    }

    fn evaluate(&mut self, which: EmitTo) -> Result<ArrayRef> {
        let (columns, groups, count) = self.release(which)?;
        self.inner.update_batch(
            &columns[..columns.len() - self.keys.len()],
            &groups,
            None,
            count,
        )?;
        self.inner.evaluate(EmitTo::All)
    }

    fn state(&mut self, which: EmitTo) -> Result<Vec<ArrayRef>> {
        let (columns, groups, count) = self.release(which)?;
        let mut lengths = vec![0; count];
        groups.iter().for_each(|group| lengths[*group] += 1);
        let offsets = OffsetBuffer::from_lengths(lengths);
        Ok(columns.iter().map(|values| lists(values, &offsets, None)).collect())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        // Each column's lists have the same lengths, but need not start at the same offset.
        let items = |state: &ArrayRef| {
            let lists = state.as_list::<i32>();
            let offsets = state.as_list::<i32>().offsets();
            lists.values().slice(offsets[0] as usize, (offsets[lists.len()] - offsets[0]) as usize)
        };
        let first = states[0].as_list::<i32>();
        let owners = first
            .offsets()
            .lengths()
            .enumerate()
            .flat_map(|(at, length)| std::iter::repeat_n(at, length));
        let rows = owners.enumerate().filter(|(_, at)| first.is_valid(*at));
        self.total = total;
        self.hold(&states.iter().map(items).collect_vec(), rows.map(|(row, at)| (row, groups[at])))
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let offsets = OffsetBuffer::from_repeated_length(1, values[0].len());
        let kept = filter.map(true_rows).map(NullBuffer::new);
        Ok(values.iter().map(|values| lists(values, &offsets, kept.clone())).collect())
    }

    fn size(&self) -> usize {
        self.bytes + 8 * self.groups.capacity()
    }
}
