//! Takes rows out of runs without writing those anew: a run's mask says which of its rows are left.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::{Result, exec_err};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::folder::{Runs, at};
use super::{Draft, Run, Transaction, step_done};
use crate::tables::parquet::{RowGroup, RowGroups, checksum};

/// A file with one bit for each row of a run, set if the row is left.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mask {
    pub file: u64,
    /// The rows that are gone.
    pub deleted: u64,
    /// Of the file. Format 2 wrote none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<u64>,
}

/// The row groups of a run, without the rows that the mask in this file leaves out.
pub(super) fn masked(groups: &[RowGroup], run: &Run, path: &Path) -> Result<RowGroups> {
    let rows: usize = groups.iter().map(RowGroup::rows).sum();
    let bytes = std::fs::read(path).map_err(at(path))?;
    let expected = run.mask.and_then(|mask| mask.checksum);
    let is_whole =
        bytes.len() == rows.div_ceil(8) && expected.is_none_or(|it| it == checksum(&bytes));
    let left = is_whole.then(|| BooleanBuffer::new(bytes.into(), 0, rows));
    let Some(left) = left.filter(|left| left.count_set_bits() as u64 == run.rows) else {
        return exec_err!("{}: the file is damaged", path.display());
    };
    let mut end = 0;
    let group = |group: &RowGroup| {
        end += group.rows();
        group.keeping(left.slice(end - group.rows(), group.rows()))
    };
    Ok(groups.iter().map(group).collect())
}

struct Numbered {
    file: u64,
    first: i64,
    groups: RowGroups,
    /// None until a row is marked.
    left: Option<BooleanBufferBuilder>,
}

/// Numbers the rows of a table's runs, and notes those that are to go.
pub(crate) struct Deletion(Vec<Numbered>);

impl Deletion {
    pub fn new(transaction: &Transaction, table: &Draft) -> Result<Self> {
        let (mut runs, mut next) = (Vec::new(), 0);
        for run in table.partitions.iter().flat_map(|partition| &partition.runs) {
            let first = next;
            let number = |group: &RowGroup| {
                next += group.rows() as i64;
                group.numbered_from(next - group.rows() as i64)
            };
            let groups = transaction.open(run)?.iter().map(number).collect();
            runs.push(Numbered { file: run.file, first, groups, left: None });
        }
        Ok(Self(runs))
    }

    /// The rows, each with its number as one more column.
    pub fn groups(&self) -> RowGroups {
        self.0.iter().flat_map(|run| run.groups.iter().cloned()).collect()
    }

    pub fn mark(&mut self, numbers: &ArrayRef) {
        for &number in numbers.as_primitive::<Int64Type>().values() {
            let at = self.0.partition_point(|run| run.first <= number) - 1;
            let Numbered { first, groups, left, .. } = &mut self.0[at];
            let so_far = || {
                let mut left = BooleanBufferBuilder::new(0);
                groups.iter().for_each(|group| left.append_buffer(&group.rows_left()));
                left
            };
            left.get_or_insert_with(so_far).set_bit((number - *first) as usize, false);
        }
    }

    /// Gives a new mask to each run with a marked row, and drops the runs that have no row left.
    pub fn apply(self, transaction: &Transaction, table: &mut Draft) -> Result<()> {
        let marked = self.0.into_iter().filter_map(|run| Some((run.file, run.left?.finish())));
        let marked: HashMap<_, _> = marked.collect();
        for partition in &mut table.partitions {
            for run in &mut partition.runs {
                let Some(left) = marked.get(&run.file) else { continue };
                let rows = left.count_set_bits() as u64;
                let mask = (rows > 0).then(|| write(transaction, left)).transpose()?;
                *run = Run { rows, mask, footer: Default::default(), ..*run };
            }
            partition.runs.retain(|run| run.rows > 0);
        }
        if !marked.is_empty() {
            table.rows_changed();
        }
        Ok(())
    }
}

fn write(transaction: &Transaction, left: &BooleanBuffer) -> Result<Mask> {
    let (file, path) = transaction.new_file(Runs::mask_path)?;
    let written = File::create_new(&path).and_then(|mut file| {
        file.write_all(left.values())?;
        if transaction.folder.is_durable() { file.sync_all() } else { Ok(()) }
    });
    step_done();
    written.map_err(at(&path))?;
    let deleted = (left.len() - left.count_set_bits()) as u64;
    Ok(Mask { file, deleted, checksum: Some(checksum(left.values())) })
}
