//! Reads chosen rows of one column of one row group.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, PrimitiveArray, UInt32Array, downcast_primitive_array,
};
use datafusion::arrow::compute::{FilterPredicate, concat, take};
use datafusion::common::Result;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::reader::{ChunkReader, Length};
use datafusion::parquet::file::serialized_reader::SerializedPageReader;
use itertools::Itertools;
use weir_kernels::scalars::one_nan;

use super::file::RowGroup;
use super::pages::{Layout, Pages};
use super::rle::corrupt;

/// Some values of a column.
#[derive(Clone)]
pub(super) enum Decoded {
    Plain(ArrayRef),
    /// A dictionary without NULLs, and positions in it. A NULL has a valid position too.
    Coded(ArrayRef, UInt32Array),
}

impl Decoded {
    pub fn into_array(self) -> Result<ArrayRef> {
        let (dictionary, codes) = match self {
            Self::Plain(values) => return Ok(values),
            Self::Coded(dictionary, codes) => (dictionary, codes),
        };
        fn look_up<T: datafusion::arrow::array::ArrowPrimitiveType>(
            dictionary: &PrimitiveArray<T>,
            codes: &UInt32Array,
        ) -> ArrayRef {
            let entries: &[T::Native] = dictionary.values();
            let values: Vec<_> =
                codes.values().iter().map(|&code| entries[code as usize]).collect();
            Arc::new(
                PrimitiveArray::<T>::new(values.into(), codes.nulls().cloned())
                    .with_data_type(dictionary.data_type().clone()),
            )
        }
        let dictionary = dictionary.as_ref();
        Ok(
            downcast_primitive_array!(dictionary => look_up(dictionary, &codes), _ => take(dictionary, &codes, None)?),
        )
    }

    pub fn filtered(&self, keep: &FilterPredicate) -> Result<Self> {
        Ok(match self {
            Self::Plain(values) => Self::Plain(keep.filter(values)?),
            Self::Coded(dictionary, codes) => {
                Self::Coded(dictionary.clone(), keep.filter(codes)?.as_primitive().clone())
            }
        })
    }

    fn joined(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let codes: Option<Vec<_>> =
            parts
                .iter()
                .map(|part| {
                    if let Self::Coded(_, codes) = part { Some(codes as &dyn Array) } else { None }
                })
                .collect();
        if let (Some(codes), Some(Self::Coded(dictionary, _))) = (codes, parts.first()) {
            return Ok(Self::Coded(dictionary.clone(), concat(&codes)?.as_primitive().clone()));
        }
        let arrays: Vec<_> = parts.into_iter().map(Self::into_array).try_collect()?;
        Ok(Self::Plain(concat(&arrays.iter().map(AsRef::as_ref).collect_vec())?))
    }
}

/// Takes the wanted rows among the `rows` after `done` off the list, as offsets from `done`.
pub(super) fn next_wanted<'w>(
    wanted: &mut Option<&'w [u32]>,
    done: usize,
    rows: usize,
) -> Option<Cow<'w, [u32]>> {
    let wanted = wanted.as_mut()?;
    let here = wanted.split_off(..wanted.partition_point(|row| (*row as usize) < done + rows))?;
    Some(if done == 0 { here.into() } else { here.iter().map(|row| row - done as u32).collect() })
}

/// Bytes of a file that start at an offset.
struct Extent {
    start: u64,
    bytes: Bytes,
}

impl Extent {
    fn read(group: &RowGroup, file: &mut File, leaves: &[usize]) -> Result<Self> {
        let range = |leaf| {
            let chunk = group.metadata().column(leaf);
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            let start = u64::try_from(start).ok()?;
            let length = u64::try_from(chunk.compressed_size()).ok()?;
            Some((start, start + length)).filter(|(_, end)| *end <= group.file.version.bytes())
        };
        let ranges: Vec<_> =
            leaves.iter().copied().map(range).collect::<Option<_>>().ok_or_else(corrupt)?;
        let (start, end) =
            ranges.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let mut bytes = Vec::with_capacity((end - start) as usize);
        file.seek(SeekFrom::Start(start))?;
        file.take(end - start).read_to_end(&mut bytes)?;
        if let Some(checksums) = &group.file.checksums {
            checksums.check((group.index, group.metadata()), leaves, &bytes, start)?;
        }
        Ok(Self { start, bytes: bytes.into() })
    }

    fn from(&self, offset: u64, length: Option<usize>) -> Result<Bytes, ParquetError> {
        let start = offset.checked_sub(self.start).map(|start| start as usize);
        let range = start.map(|start| {
            start..length.map_or(self.bytes.len(), |length| start.saturating_add(length))
        });
        let range = range.filter(|range| self.bytes.get(range.clone()).is_some());
        range
            .map(|range| self.bytes.slice(range))
            .ok_or_else(|| ParquetError::General("a page lies outside its column".to_owned()))
    }
}

impl Length for Extent {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for Extent {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        self.from(start, None).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        self.from(start, Some(length))
    }
}

/// Arrow's reader, for nested types and rarer encodings. It decodes every row.
struct General {
    batches: ParquetRecordBatchReader,
    rest: Option<ArrayRef>,
}

impl General {
    fn read(
        &mut self,
        count: usize,
        mut wanted: Option<&[u32]>,
        parts: &mut Vec<Decoded>,
    ) -> Result<()> {
        let mut done = 0;
        while done < count {
            let values = match self.rest.take().filter(|rest| !rest.is_empty()) {
                Some(rest) => rest,
                None => one_nan(self.batches.next().ok_or_else(corrupt)??.column(0).clone()),
            };
            let rows = values.len().min(count - done);
            match next_wanted(&mut wanted, done, rows).as_deref() {
                Some([]) => {}
                Some(here) => parts.push(Decoded::Plain(take(
                    &values,
                    &UInt32Array::from_iter_values(here.iter().copied()),
                    None,
                )?)),
                None => parts.push(Decoded::Plain(values.slice(0, rows))),
            }
            self.rest = Some(values.slice(rows, values.len() - rows));
            done += rows;
        }
        Ok(())
    }
}

enum Decoder {
    Pages(Pages),
    General(General),
}

pub(super) struct ColumnReader {
    decoder: Decoder,
    /// The next row that the decoder will give.
    position: usize,
}

impl ColumnReader {
    /// For the file's own `column`, which is this `leaf` unless it is nested.
    pub fn open(
        group: &RowGroup,
        file: &mut File,
        column: usize,
        leaf: Option<usize>,
    ) -> Result<Self> {
        let footer = &group.file.footer;
        let schema = footer.parquet_schema();
        let data_type = footer.schema().field(column).data_type();
        let flat = leaf.map(|leaf| (leaf, group.metadata().column(leaf)));
        let decoder = match flat
            .and_then(|(leaf, chunk)| Some((leaf, chunk, Layout::of(chunk, data_type)?)))
        {
            Some((leaf, chunk, layout)) => {
                let pages = SerializedPageReader::new(
                    Arc::new(Extent::read(group, file, &[leaf])?),
                    chunk,
                    group.rows(),
                    None,
                )?;
                Decoder::Pages(Pages::new(
                    Box::new(pages),
                    layout,
                    data_type.clone(),
                    chunk.column_descr().max_def_level() > 0,
                ))
            }
            None => {
                let is_own = |leaf: &usize| schema.get_column_root_idx(*leaf) == column;
                let leaves = (0..schema.num_columns()).filter(is_own).collect_vec();
                let extent = Extent::read(group, file, &leaves)?;
                let reader =
                    ParquetRecordBatchReaderBuilder::new_with_metadata(extent, footer.clone())
                        .with_row_groups(vec![group.index]);
                let batches = reader
                    .with_projection(ProjectionMask::roots(schema, [column]))
                    .with_batch_size(8192)
                    .build()?;
                Decoder::General(General { batches, rest: None })
            }
        };
        Ok(Self { decoder, position: 0 })
    }

    /// The dictionary of a flat column, for which only its first page is read.
    /// A column with a checksum has none here, since only all its pages can be checked.
    pub fn dictionary(group: &RowGroup, column: usize, leaf: usize) -> Option<ArrayRef> {
        if group.file.checksums.is_some() {
            return None;
        }
        let chunk = group.metadata().column(leaf);
        let data_type = group.file.fields()[column].data_type();
        let read = || {
            let pages = SerializedPageReader::new(
                Arc::new(group.file.version.open().ok()?),
                chunk,
                group.rows(),
                None,
            )
            .ok()?;
            Pages::new(
                Box::new(pages),
                Layout::of(chunk, data_type)?,
                data_type.clone(),
                chunk.column_descr().max_def_level() > 0,
            )
            .into_dictionary()
        };
        catch_unwind(AssertUnwindSafe(read)).ok()?
    }

    /// Of `count` rows from `start`, those at some ascending offsets, or all. Reads must move forward.
    pub fn read(&mut self, start: usize, count: usize, wanted: Option<&[u32]>) -> Result<Decoded> {
        let mut parts = Vec::new();
        for (count, wanted) in [(start - self.position, Some(&[][..])), (count, wanted)] {
            // The `parquet` crate panics on some damaged pages.
            let read = AssertUnwindSafe(|| match &mut self.decoder {
                Decoder::Pages(pages) => pages.read(count, wanted, &mut parts),
                Decoder::General(general) => general.read(count, wanted, &mut parts),
            });
            catch_unwind(read).map_err(|_| corrupt())??;
        }
        self.position = start + count;
        Decoded::joined(parts)
    }
}
