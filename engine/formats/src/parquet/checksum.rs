//! The checksums of a run. The catalog has that of its footer, and the footer those of its columns.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use bytes::Bytes;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};
use datafusion::parquet::file::FOOTER_SIZE;
use datafusion::parquet::file::metadata::{KeyValue, ParquetMetaData, RowGroupMetaData};
use itertools::Itertools;
use twox_hash::XxHash64;

const FOOTER_KEY: &str = "weir.checksums";

pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

pub(super) fn damaged() -> DataFusionError {
    exec_datafusion_err!("the file is damaged: a checksum differs")
}

/// The footer of a file, with its length and closing mark, if it has this checksum.
pub(super) fn checked_footer(mut file: File, expected: u64) -> Result<Bytes> {
    let size = file.metadata()?.len();
    let mut last = |count: u64| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(size.checked_sub(count).ok_or_else(damaged)?))?;
        file.read_to_end(&mut bytes)?;
        Result::<_>::Ok(bytes)
    };
    let tail = last(FOOTER_SIZE as u64)?;
    let length = u32::from_le_bytes(*tail.first_chunk().ok_or_else(damaged)?);
    let footer = last(u64::from(length) + FOOTER_SIZE as u64)?;
    if checksum(&footer) == expected { Ok(footer.into()) } else { Err(damaged()) }
}

/// One for each column chunk, by row group and then by leaf column.
#[derive(Debug, Default)]
pub struct ChunkChecksums(Vec<u64>);

/// The bytes of each of these leaf columns, among `bytes` that start at an offset in the file.
fn chunks<'b>(
    group: &RowGroupMetaData,
    leaves: impl Iterator<Item = usize>,
    bytes: &'b [u8],
    offset: u64,
) -> impl Iterator<Item = (usize, &'b [u8])> {
    leaves.map(move |leaf| {
        let (start, length) = group.column(leaf).byte_range();
        let rest = bytes.get((start - offset) as usize..).unwrap_or_default();
        (leaf, rest.get(..length as usize).unwrap_or_default())
    })
}

impl ChunkChecksums {
    /// Adds those of the next row group.
    pub fn add(&mut self, group: &RowGroupMetaData, bytes: &[u8], offset: u64) {
        let all = chunks(group, 0..group.num_columns(), bytes, offset);
        self.0.extend(all.map(|(_, chunk)| checksum(chunk)));
    }

    pub fn for_footer(&self) -> KeyValue {
        KeyValue::new(FOOTER_KEY.to_owned(), self.0.iter().map(|sum| format!("{sum:x}")).join(" "))
    }

    pub(super) fn in_footer(footer: &ParquetMetaData) -> Result<Self> {
        let mut pairs = footer.file_metadata().key_value_metadata().into_iter().flatten();
        let text = pairs.find(|pair| pair.key == FOOTER_KEY).and_then(|pair| pair.value.as_ref());
        let sums = text.ok_or_else(damaged)?.split(' ').map(|sum| u64::from_str_radix(sum, 16));
        sums.try_collect().map(Self).map_err(|_| damaged())
    }

    /// Checks some leaf columns of the row group at `index`.
    pub(super) fn check(
        &self,
        (index, group): (usize, &RowGroupMetaData),
        leaves: &[usize],
        bytes: &[u8],
        offset: u64,
    ) -> Result<()> {
        let expected = |leaf| self.0.get(index * group.num_columns() + leaf).copied();
        let mut all = chunks(group, leaves.iter().copied(), bytes, offset);
        if all.all(|(leaf, chunk)| expected(leaf) == Some(checksum(chunk))) {
            Ok(())
        } else {
            Err(damaged())
        }
    }
}
