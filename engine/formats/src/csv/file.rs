//! The rows of one CSV file, a few thousand at a time, as text.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use csv::StringRecord;
use datafusion::arrow::array::{StringViewArray, StringViewBuilder};
use datafusion::common::{DataFusionError, Result};

use super::dialect::{dialect, filled, reader};
use super::quotes::{Quotes, quotes_of};
use crate::version::Version;

const PREVIEW_BYTES: u64 = 1 << 20;
const CHUNK_ROWS: usize = 8192;
const CHUNK_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug)]
pub(super) struct CsvFile {
    pub version: Version,
    pub separator: u8,
    /// Whether quotes enclose cells.
    quoted: bool,
    /// The rows above the header that are not empty.
    pub titles: usize,
}

/// Which cells of each row to read, and how.
#[derive(Clone)]
pub(super) struct Cells {
    pub width: usize,
    /// The position of each, and whether the spaces around it go.
    pub wanted: Vec<(usize, bool)>,
    pub null: String,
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
    rows_left: usize,
}

impl CsvFile {
    pub fn open(version: Version, separator: Option<u8>) -> Result<Self> {
        let mut start = Vec::new();
        version
            .open()?
            .take(PREVIEW_BYTES)
            .read_to_end(&mut start)
            .map_err(|error| version.error(error))?;
        let start = String::from_utf8_lossy(&start);
        // Without quotes, a stray one cannot hide the tabs of the rows after it.
        let separator =
            separator.or_else(|| Some(dialect(&start, None, false).0).filter(|it| *it == b'\t'));
        let (separator, titles) = dialect(&start, separator, true);
        let file = Self { version, separator, quoted: true, titles };
        match quotes_of(&file.version, separator)? {
            Quotes::Enclose => Ok(file),
            Quotes::AreText => {
                let (_, titles) = dialect(&start, Some(separator), false);
                Ok(Self { quoted: false, titles, ..file })
            }
            Quotes::Unclosed(offset) => {
                Err(file.error_at(offset, " opens a quote that is never closed"))
            }
        }
    }

    /// Its rows after the first `skip`.
    pub fn records(&self, skip: usize) -> Result<Records> {
        let reader = reader(self.separator, self.quoted)
            .buffer_capacity(1 << 18)
            .from_reader(self.version.open()?);
        let file = self.clone();
        let record = StringRecord::new();
        let mut records = Records { file, reader, record, rows_left: usize::MAX };
        (0..skip).try_for_each(|_| records.advance().map(drop))?;
        Ok(records)
    }

    /// So many rows, from the one at an offset.
    pub fn stretch(&self, offset: u64, rows: usize) -> Result<Records> {
        let mut records = self.records(0)?;
        let mut start = csv::Position::new();
        // From the line end before it, since the reader drops a byte-order mark wherever it starts.
        start.set_byte(offset.saturating_sub(1));
        records.reader.seek(start).map_err(|error| self.version.error(error))?;
        Ok(Records { rows_left: rows, ..records })
    }

    /// The line of the row at an offset, which may be that of the line ends before it.
    pub fn line(&self, offset: u64) -> Result<u64> {
        let mut line = 1;
        let mut previous = 0;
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

    /// Moves to the next row with a value.
    pub fn advance(&mut self) -> Result<bool> {
        while self.read()? {
            if filled(&self.record) > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves to the next row of data. An empty one is only layout, unless quotes mark it as NULLs.
    pub fn advance_in_data(&mut self) -> Result<bool> {
        while self.read()? {
            if filled(&self.record) > 0 || self.has_quotes()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(&mut self) -> Result<bool> {
        self.reader.read_record(&mut self.record).map_err(|error| match error.kind() {
            csv::ErrorKind::Utf8 { pos: Some(position), err } => self.file.error_at(
                position.byte(),
                format!(", column {} is not UTF-8; save the file as UTF-8", err.field() + 1),
            ),
            _ => self.file.version.error(error),
        })
    }

    /// Whether a row without a value has quotes in the file.
    fn has_quotes(&self) -> Result<bool> {
        let length = self.reader.position().byte() - self.offset();
        let is_last = self.reader.position().byte() >= self.file.version.bytes();
        // Its separators and its line end leave no room for a pair.
        if length <= self.record.len() as u64 + 1 && !is_last {
            return Ok(false);
        }
        let mut file = self.file.version.open()?;
        file.seek(SeekFrom::Start(self.offset()))?;
        let mut bytes = Vec::new();
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes.contains(&b'"'))
    }

    pub fn chunks(mut self, cells: Cells) -> impl Iterator<Item = Result<Chunk>> {
        std::iter::from_fn(move || self.chunk(&cells).transpose())
    }

    fn chunk(&mut self, Cells { width, wanted, null }: &Cells) -> Result<Option<Chunk>> {
        let width = *width;
        let rows = CHUNK_ROWS.min(self.rows_left);
        let mut columns: Vec<_> =
            wanted.iter().map(|_| StringViewBuilder::with_capacity(rows)).collect();
        let mut offsets = Vec::new();
        let end = self.reader.position().byte() + CHUNK_BYTES;
        while offsets.len() < rows
            && self.reader.position().byte() < end
            && self.advance_in_data()?
        {
            if self.record.len() != width
                && (self.record.len() < width || filled(&self.record) > width)
            {
                return Err(self.file.error_at(
                    self.offset(),
                    format!(" has {} cells, but there are {} columns", self.record.len(), width),
                ));
            }
            for (column, (at, trim)) in columns.iter_mut().zip(wanted) {
                let cell = &self.record[*at];
                column.append_option(
                    Some(if *trim { cell.trim() } else { cell }).filter(|cell| *cell != null),
                );
            }
            offsets.push(self.offset());
        }
        self.rows_left -= offsets.len();
        Ok((!offsets.is_empty()).then(|| Chunk {
            columns: columns.iter_mut().map(StringViewBuilder::finish).collect(),
            offsets,
        }))
    }
}
