//! Rows on disk, in parts. All the parts of a stream share one file, since a file for each would pass
//! the limit on open files.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::{TaskContext, spill_file};

use super::to_hold;
use crate::batch::batch;
use crate::operator::Produced;

const PARTS: usize = 64;
/// Rows wait until there are this many bytes, so that a part's pieces are not tiny.
const WAITING_BYTES: usize = 2 << 20;

pub struct SpillFile {
    file: Arc<dyn spill_file::SpillFile>,
    writer: Box<dyn spill_file::SpillWriter>,
    written: u64,
}

#[derive(Clone)]
pub struct Part {
    file: Arc<dyn spill_file::SpillFile>,
    /// The offset and length of each batch.
    pieces: Vec<(u64, usize)>,
    pub rows: usize,
}

/// Without the strings that no row has. A view is written with all that it might refer to.
fn compacted(column: &ArrayRef) -> Result<ArrayRef> {
    Ok(match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        nested if nested.is_nested() => {
            let data = column.to_data();
            let inner = data
                .child_data()
                .iter()
                .map(|it| Ok(compacted(&make_array(it.clone()))?.to_data()));
            let inner = inner.collect::<Result<_>>()?;
            make_array(data.into_builder().child_data(inner).build()?)
        }
        _ => column.clone(),
    })
}

impl SpillFile {
    pub fn new(context: &TaskContext) -> Result<Self> {
        let file = context.runtime_env().disk_manager.create_tmp_file("spilling rows")?;
        Ok(Self { writer: file.open_writer()?, written: 0, file })
    }

    /// An empty part, which can be read once the file is finished.
    pub fn part(&self) -> Part {
        Part { file: self.file.clone(), pieces: Vec::new(), rows: 0 }
    }

    pub fn append(&mut self, part: &mut Part, rows: &RecordBatch) -> Result<()> {
        let columns = rows.columns().iter().map(compacted).collect::<Result<_>>()?;
        let mut encoder = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        encoder.write(&batch(rows.schema_ref(), columns, rows.num_rows())?)?;
        let bytes = encoder.into_inner()?;
        self.writer.write_all(&bytes)?;
        part.pieces.push((self.written, bytes.len()));
        part.rows += rows.num_rows();
        self.written += bytes.len() as u64;
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        self.writer.finish()
    }
}

impl Part {
    /// Its rows, in the order in which they came.
    pub fn read(&self) -> Produced {
        let spill = self.file.clone();
        Box::new(self.pieces.clone().into_iter().map(move |(offset, length)| {
            let path = spill.path().ok_or_else(|| exec_datafusion_err!("spills must be files"))?;
            let file = File::open(path)?;
            let mut bytes = vec![0; length];
            // A file that is opened by its descriptor may share its position with other readers.
            #[cfg(unix)]
            std::os::unix::fs::FileExt::read_exact_at(&file, &mut bytes, offset)?;
            #[cfg(windows)]
            std::os::windows::fs::FileExt::seek_read(&file, &mut bytes, offset)?;
            let rows = StreamReader::try_new(&bytes[..], None)?.next();
            Ok(rows.ok_or_else(|| exec_datafusion_err!("a spill is damaged"))??)
        }))
    }
}

/// Deals rows into parts by the hash of their keys.
pub struct Spill {
    file: SpillFile,
    keys: Vec<usize>,
    null_safe: bool,
    hasher: RandomState,
    waiting: (Vec<RecordBatch>, usize),
    parts: Vec<Part>,
}

impl Spill {
    /// Rows with equal `keys` get the same part in all spills of one `level`. Unless `null_safe`, a key
    /// with a NULL equals none, and so is no reason to runs_in_newest_tier one part.
    pub fn new(
        keys: Vec<usize>,
        null_safe: bool,
        level: u64,
        context: &TaskContext,
    ) -> Result<Self> {
        let file = SpillFile::new(context)?;
        let hasher = RandomState::with_seed(0x5b11 + level);
        let parts = vec![file.part(); PARTS];
        let waiting = Default::default();
        Ok(Self { file, keys, null_safe, hasher, waiting, parts })
    }

    pub fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        let (rows, bytes) = to_hold(rows)?;
        self.waiting.0.push(rows);
        self.waiting.1 += bytes;
        if self.waiting.1 >= WAITING_BYTES { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        let (batches, _) = std::mem::take(&mut self.waiting);
        let Some(first) = batches.first() else { return Ok(()) };
        let rows = concat_batches(first.schema_ref(), &batches)?;
        let mut hashes = vec![0; rows.num_rows()];
        let mut lists = vec![Vec::new(); PARTS];
        let keys = self.keys.iter().map(|at| rows.column(*at));
        create_hashes(keys.clone(), &self.hasher, &mut hashes)?;
        for nulls in keys.filter(|_| !self.null_safe).filter_map(|key| key.nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| hashes[row] = row as u64);
        }
        for (row, hash) in (0u32..).zip(hashes) {
            lists[(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % PARTS].push(row);
        }
        for (part, list) in self.parts.iter_mut().zip(lists).filter(|(_, list)| !list.is_empty()) {
            self.file.append(part, &take_record_batch(&rows, &UInt32Array::from(list))?)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Part>> {
        self.write()?;
        self.file.finish().map(|()| self.parts)
    }
}
