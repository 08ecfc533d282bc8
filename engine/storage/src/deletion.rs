//! Takes rows out of runs without writing those anew: a run's mask says which of its rows are left.

use std::fs::File;
use std::io::Write;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanBufferBuilder};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::Int64Type;
use datafusion::common::Result;
use foldhash::HashMap;
use weir_formats::parquet::{RowGroup, RowGroups, checksum};

use crate::files::{Runs, at, step_done};
use crate::run::{Mask, Run};
use crate::table::Draft;
use crate::transaction::Transaction;

struct Numbered {
    file: u64,
    first: i64,
    groups: RowGroups,
    /// None until a row is marked.
    left: Option<BooleanBufferBuilder>,
}

/// Numbers the rows of a table's runs, and notes those that are to go.
pub struct Deletion(Vec<Numbered>);

impl Deletion {
    pub fn new(transaction: &Transaction, table: &Draft) -> Result<Self> {
        let mut runs = Vec::new();
        let mut next = 0;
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
