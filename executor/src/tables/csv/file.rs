//! The rows of one CSV file, a few thousand at a time, as text.

use std::fs::File;
use std::io::{BufReader, Read};

use csv::StringRecord;
use datafusion::arrow::array::{StringViewArray, StringViewBuilder};
use datafusion::common::{DataFusionError, Result};

use super::dialect::{dialect, filled, reader};
use crate::tables::version::Version;

const PREVIEW_BYTES: u64 = 1 << 20;
const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct CsvFile {
    pub version: Version,
    pub separator: u8,
    /// The rows above the header that are not empty.
    pub titles: usize,
}

pub(super) struct Chunk {
    pub columns: Vec<StringViewArray>,
    /// Where each row starts in the file.
    pub offsets: Vec<u64>,
}

/// The rows that are not empty.
pub(super) struct Records {
    file: CsvFile,
    reader: csv::Reader<File>,
    pub record: StringRecord,
}

impl CsvFile {
    pub fn open(version: Version, separator: Option<u8>) -> Result<Self> {
        let mut start = Vec::new();
        version
            .open()?
            .take(PREVIEW_BYTES)
            .read_to_end(&mut start)
            .map_err(|error| version.error(error))?;
        let (separator, titles) = dialect(&String::from_utf8_lossy(&start), separator);
        Ok(Self { version, separator, titles })
    }

    /// Its rows after the first `skip`.
    pub fn records(&self, skip: usize) -> Result<Records> {
        let reader =
            reader(self.separator).buffer_capacity(1 << 18).from_reader(self.version.open()?);
        let mut records = Records { file: self.clone(), reader, record: StringRecord::new() };
        (0..skip).try_for_each(|_| records.advance().map(drop))?;
        Ok(records)
    }

    /// The line of the row at an offset, which may be that of the line ends before it.
    pub fn line(&self, offset: u64) -> Result<u64> {
        let (mut line, mut previous) = (1, 0);
        for (at, byte) in (0..).zip(BufReader::new(self.version.open()?).bytes()) {
            let byte = byte?;
            if at >= offset && !matches!(byte, b'\r' | b'\n') {
                break;
            }
            line += u64::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
            previous = byte;
        }
        Ok(line)
    }

    /// An error that goes on from the words `line 7`.
    pub fn error_at(&self, offset: u64, rest: impl std::fmt::Display) -> DataFusionError {
        self.line(offset)
            .map_or_else(|error| error, |line| self.version.error(format!("line {line}{rest}")))
    }
}

impl Records {
    pub fn offset(&self) -> u64 {
        self.record.position().map_or(0, csv::Position::byte)
    }

    pub fn advance(&mut self) -> Result<bool> {
        loop {
            let more =
                self.reader.read_record(&mut self.record).map_err(|error| match error.kind() {
                    csv::ErrorKind::Utf8 { pos: Some(position), err } => self.file.error_at(
                        position.byte(),
                        format!(
                            ", column {} is not UTF-8; save the file as UTF-8",
                            err.field() + 1
                        ),
                    ),
                    _ => self.file.version.error(error),
                })?;
            if more && self.reader.position().byte() >= self.file.version.bytes() {
                self.check_quotes()?;
            }
            if !more || filled(&self.record) > 0 {
                return Ok(more);
            }
        }
    }

    /// A quote that is never closed makes one cell of the rest of the file.
    fn check_quotes(&self) -> Result<()> {
        if !self.record.iter().next_back().is_some_and(|cell| cell.contains(['\r', '\n'])) {
            return Ok(());
        }
        let mut last_row = BufReader::new(self.file.version.open()?);
        last_row.seek_relative(self.offset() as i64)?;
        let mut quotes = 0;
        for byte in last_row.bytes() {
            quotes += u64::from(byte? == b'"');
        }
        match quotes % 2 {
            1 => Err(self.file.error_at(self.offset(), " opens a quote that is never closed")),
            _ => Ok(()),
        }
    }

    /// The next rows. `trimmed` says for each column whether the spaces around its cells go.
    pub fn chunk(&mut self, trimmed: &[bool], null: &str) -> Result<Option<Chunk>> {
        let mut columns: Vec<_> =
            trimmed.iter().map(|_| StringViewBuilder::with_capacity(CHUNK_ROWS)).collect();
        let (mut offsets, end) = (Vec::new(), self.reader.position().byte() + CHUNK_BYTES);
        while offsets.len() < CHUNK_ROWS && self.reader.position().byte() < end && self.advance()? {
            if self.record.len() != trimmed.len()
                && (self.record.len() < trimmed.len() || filled(&self.record) > trimmed.len())
            {
                return Err(self.file.error_at(
                    self.offset(),
                    format!(
                        " has {} cells, but there are {} columns",
                        self.record.len(),
                        trimmed.len()
                    ),
                ));
            }
            for ((column, cell), trim) in columns.iter_mut().zip(&self.record).zip(trimmed) {
                column.append_option(
                    Some(if *trim { cell.trim() } else { cell }).filter(|cell| *cell != null),
                );
            }
            offsets.push(self.offset());
        }
        Ok((!offsets.is_empty()).then(|| Chunk {
            columns: columns.iter_mut().map(StringViewBuilder::finish).collect(),
            offsets,
        }))
    }
}
