//! Rows on disk, in parts by the hash of their keys. All parts share one file, since a file for
//! each part of each stream would pass the limit on open files.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt32Array};
use datafusion::arrow::compute::{concat_batches, take_record_batch};
use datafusion::arrow::ipc::{reader::StreamReader, writer::StreamWriter};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::execution::spill_file::{SpillFile, SpillWriter};

use super::flow::Produced;
use super::memory::to_hold;

pub(super) const PARTS: usize = 64;
/// Rows wait until there are this many bytes, so that a part's pieces are not tiny.
const WAITING_BYTES: usize = 2 << 20;

pub(super) struct Spill {
    writer: Box<dyn SpillWriter>,
    written: u64,
    keys: Vec<usize>,
    hasher: RandomState,
    waiting: (Vec<RecordBatch>, usize),
    parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) struct Part {
    file: Arc<dyn SpillFile>,
    /// The offset and length of each batch.
    pieces: Vec<(u64, usize)>,
    pub rows: usize,
}

impl Spill {
    /// Rows with equal `keys` get the same part in all spills of one `level`.
    pub fn new(keys: Vec<usize>, level: u64, context: &TaskContext) -> Result<Self> {
        let file = context.runtime_env().disk_manager.create_tmp_file("spilling a hash table")?;
        Ok(Self {
            writer: file.open_writer()?,
            written: 0,
            keys,
            hasher: RandomState::with_seed(0x5b11 + level),
            waiting: Default::default(),
            parts: vec![Part { file, pieces: Vec::new(), rows: 0 }; PARTS],
        })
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
        let (mut hashes, mut lists) = (vec![0; rows.num_rows()], vec![Vec::new(); PARTS]);
        create_hashes(self.keys.iter().map(|at| rows.column(*at)), &self.hasher, &mut hashes)?;
        for (row, hash) in (0u32..).zip(hashes) {
            lists[(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % PARTS].push(row);
        }
        for (part, list) in self.parts.iter_mut().zip(lists).filter(|(_, list)| !list.is_empty()) {
            let (piece, _) = to_hold(&take_record_batch(&rows, &UInt32Array::from(list))?)?;
            let mut encoder = StreamWriter::try_new(Vec::new(), piece.schema_ref())?;
            encoder.write(&piece)?;
            let bytes = encoder.into_inner()?;
            self.writer.write_all(&bytes)?;
            part.pieces.push((self.written, bytes.len()));
            part.rows += piece.num_rows();
            self.written += bytes.len() as u64;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Part>> {
        self.write()?;
        self.writer.finish()?;
        Ok(self.parts)
    }
}

impl Part {
    /// Its rows, in the order in which they came.
    pub fn read(&self) -> Result<Produced> {
        let path = self.file.path().ok_or_else(|| exec_datafusion_err!("spills must be files"))?;
        let (mut file, kept) = (File::open(path)?, self.file.clone());
        Ok(Box::new(self.pieces.clone().into_iter().map(move |(offset, length)| {
            let (mut bytes, _) = (vec![0; length], &kept);
            file.seek(SeekFrom::Start(offset))?;
            file.read_exact(&mut bytes)?;
            let rows = StreamReader::try_new(&bytes[..], None)?.next();
            Ok(rows.ok_or_else(|| exec_datafusion_err!("a spill is damaged"))??)
        })))
    }
}
