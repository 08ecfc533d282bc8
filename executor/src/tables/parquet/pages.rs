//! Decodes flat columns in the plain and dictionary encodings, and only the rows asked for. Values
//! stay dictionary codes until something needs them, and pages without a wanted row stay compressed.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringViewBuilder, UInt32Array,
    new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use datafusion::arrow::compute::take;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float64Type, Int32Type, Int64Type,
};
use datafusion::common::Result;
use datafusion::parquet::basic::{Encoding, Type as Physical};
use datafusion::parquet::column::page::{Page, PageReader};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;

use super::column::Decoded;
use super::runs::{Runs, corrupt};

/// How a column's plain values are laid out.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Int32,
    Date,
    Int64,
    Double,
    /// A decimal in this many bytes, least significant first.
    Decimal(usize),
    BigEndianDecimal(usize),
    Text,
}

impl Layout {
    /// None if the column needs the general reader.
    pub fn of(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<Self> {
        let column = chunk.column_descr();
        let known = |encoding| {
            matches!(
                encoding,
                Encoding::PLAIN
                    | Encoding::RLE
                    | Encoding::PLAIN_DICTIONARY
                    | Encoding::RLE_DICTIONARY
            )
        };
        if column.max_rep_level() > 0 || column.max_def_level() > 1 || !chunk.encodings().all(known)
        {
            return None;
        }
        Some(match (column.physical_type(), data_type) {
            (Physical::INT32, DataType::Int32) => Self::Int32,
            (Physical::INT32, DataType::Date32) => Self::Date,
            (Physical::INT64, DataType::Int64) => Self::Int64,
            (Physical::DOUBLE, DataType::Float64) => Self::Double,
            (Physical::INT32, DataType::Decimal128(..)) => Self::Decimal(4),
            (Physical::INT64, DataType::Decimal128(..)) => Self::Decimal(8),
            (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Decimal128(..))
                if (1..=16).contains(&column.type_length()) =>
            {
                Self::BigEndianDecimal(column.type_length() as usize)
            }
            (Physical::BYTE_ARRAY, DataType::Utf8View) => Self::Text,
            _ => return None,
        })
    }

    /// Takes `count` values off the front of `data`, and decodes those at `positions`, or all.
    fn decode(
        self,
        data_type: &DataType,
        data: &mut Bytes,
        count: usize,
        positions: Option<&[u32]>,
    ) -> Result<ArrayRef> {
        fn fixed<T: ArrowPrimitiveType, const N: usize>(
            (data_type, data, count, positions): (&DataType, &mut Bytes, usize, Option<&[u32]>),
            convert: impl Fn([u8; N]) -> T::Native,
        ) -> Result<ArrayRef> {
            let bytes = front(data, count * N)?;
            let (all, _) = bytes.as_chunks::<N>();
            let values: Vec<_> = match positions {
                Some(positions) => positions.iter().map(|&at| convert(all[at as usize])).collect(),
                None => all.iter().copied().map(convert).collect(),
            };
            Ok(Arc::new(
                PrimitiveArray::<T>::new(values.into(), None).with_data_type(data_type.clone()),
            ))
        }
        let job = (data_type, &mut *data, count, positions);
        match self {
            Self::Int32 => fixed::<Int32Type, 4>(job, i32::from_le_bytes),
            Self::Date => fixed::<Date32Type, 4>(job, i32::from_le_bytes),
            Self::Int64 => fixed::<Int64Type, 8>(job, i64::from_le_bytes),
            Self::Double => fixed::<Float64Type, 8>(job, f64::from_le_bytes),
            Self::Decimal(4) => {
                fixed::<Decimal128Type, 4>(job, |bytes| i32::from_le_bytes(bytes).into())
            }
            Self::Decimal(_) => {
                fixed::<Decimal128Type, 8>(job, |bytes| i64::from_le_bytes(bytes).into())
            }
            Self::BigEndianDecimal(width) => {
                let bytes = front(data, count * width)?;
                let value = |at: usize| {
                    bytes[at * width + 1..(at + 1) * width]
                        .iter()
                        .fold(i128::from(bytes[at * width] as i8), |n, &byte| {
                            n << 8 | i128::from(byte)
                        })
                };
                let values: Vec<_> = positions.map_or_else(
                    || (0..count).map(value).collect(),
                    |all| all.iter().map(|&at| value(at as usize)).collect(),
                );
                Ok(Arc::new(
                    PrimitiveArray::<Decimal128Type>::new(values.into(), None)
                        .with_data_type(data_type.clone()),
                ))
            }
            Self::Text => strings(data, count, positions),
        }
    }
}

fn front(data: &mut Bytes, length: usize) -> Result<Bytes> {
    if length <= data.len() { Ok(data.split_to(length)) } else { Err(corrupt()) }
}

fn length_at(data: &[u8], at: usize) -> Result<usize> {
    Ok(u32::from_le_bytes(*data.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(corrupt)?)
        as usize)
}

fn strings(data: &mut Bytes, count: usize, positions: Option<&[u32]>) -> Result<ArrayRef> {
    if count > data.len() {
        return Err(corrupt());
    }
    let wanted = positions.map_or(count, <[u32]>::len);
    let mut views = StringViewBuilder::with_capacity(wanted);
    // A few strings are copied, so that they do not keep the whole page alive.
    let block = (wanted * 16 > count).then(|| views.append_block(Buffer::from(data.clone())));
    let (mut at, mut taken) = (0, 0);
    for value in 0..count as u32 {
        let (start, length) = (at + 4, length_at(data, at)?);
        at = start + length;
        if positions.is_none_or(|positions| positions.get(taken) == Some(&value)) {
            taken += 1;
            match block {
                Some(block) => views.try_append_view(block, start as u32, length as u32)?,
                None => views.append_value(
                    data.get(start..at)
                        .and_then(|bytes| str::from_utf8(bytes).ok())
                        .ok_or_else(corrupt)?,
                ),
            }
        }
    }
    front(data, at)?;
    Ok(Arc::new(views.finish()))
}

enum Values {
    Codes(Runs),
    Plain(Bytes),
}

struct OpenPage {
    rows: usize,
    /// Which rows have a value. Only those are in `values`.
    present: Option<Runs>,
    values: Values,
}

pub(super) struct Pages {
    pages: Box<dyn PageReader>,
    layout: Layout,
    data_type: DataType,
    nullable: bool,
    dictionary: Option<ArrayRef>,
    page: Option<OpenPage>,
}

/// For some ascending rows, whether each has a value, and the positions of those values.
fn locate(present: &BooleanBuffer, rows: &[u32]) -> (BooleanBuffer, Vec<u32>) {
    let mut before = 0;
    let with_rank = |word: u64| {
        before += word.count_ones();
        (word, before - word.count_ones())
    };
    let words: Vec<_> = present.bit_chunks().iter_padded().map(with_rank).collect();
    let mut positions = Vec::with_capacity(rows.len());
    let valid = BooleanBuffer::collect_bool(rows.len(), |at| {
        let ((word, before), bit) = (words[rows[at] as usize / 64], rows[at] % 64);
        let valid = word >> bit & 1 == 1;
        positions.extend(valid.then(|| before + (word & ((1 << bit) - 1)).count_ones()));
        valid
    });
    (valid, positions)
}

/// The values in the rows that have one, and zero in the others.
fn spread(values: Vec<u32>, valid: Option<BooleanBuffer>) -> UInt32Array {
    let Some(valid) = valid.filter(|valid| valid.len() > values.len()) else {
        return values.into();
    };
    let (mut all, mut taken) = (vec![0; valid.len()], 0);
    for (start, end) in valid.set_slices() {
        all[start..end].copy_from_slice(&values[taken..taken + end - start]);
        taken += end - start;
    }
    UInt32Array::new(all.into(), Some(NullBuffer::new(valid)))
}

impl Pages {
    pub fn new(
        pages: Box<dyn PageReader>,
        layout: Layout,
        data_type: DataType,
        nullable: bool,
    ) -> Self {
        Self { pages, layout, data_type, nullable, dictionary: None, page: None }
    }

    fn open_page(&mut self) -> Result<()> {
        let (mut data, rows, encoding, flag_bytes) =
            match self.pages.get_next_page()?.ok_or_else(corrupt)? {
                Page::DictionaryPage { mut buf, num_values, .. } => {
                    self.dictionary = Some(self.layout.decode(
                        &self.data_type,
                        &mut buf,
                        num_values as usize,
                        None,
                    )?);
                    return Ok(());
                }
                Page::DataPage { mut buf, num_values, encoding, .. } => {
                    let flag_bytes =
                        if self.nullable { length_at(&front(&mut buf, 4)?, 0)? } else { 0 };
                    (buf, num_values, encoding, flag_bytes)
                }
                Page::DataPageV2 {
                    mut buf,
                    num_values,
                    encoding,
                    def_levels_byte_len,
                    rep_levels_byte_len,
                    ..
                } => {
                    front(&mut buf, rep_levels_byte_len as usize)?;
                    (buf, num_values, encoding, def_levels_byte_len as usize)
                }
            };
        let present = Some(Runs::new(front(&mut data, flag_bytes)?, 1)?).filter(|_| self.nullable);
        let values = match encoding {
            Encoding::PLAIN => Values::Plain(data),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = front(&mut data, 1).map_or(0, |width| width[0]);
                Values::Codes(Runs::new(data, width.into())?)
            }
            _ => return Err(corrupt()),
        };
        self.page =
            Some(OpenPage { rows: rows as usize, present, values }).filter(|page| page.rows > 0);
        Ok(())
    }

    /// Passes `count` rows, and adds to `parts` those at `wanted`, or all.
    pub fn read(
        &mut self,
        count: usize,
        mut wanted: Option<&[u32]>,
        parts: &mut Vec<Decoded>,
    ) -> Result<()> {
        let mut done = 0;
        while done < count {
            let Some(page) = &self.page else {
                let next = self
                    .pages
                    .peek_next_page()?
                    .filter(|page| !page.is_dict)
                    .and_then(|page| page.num_rows.or(page.num_levels));
                let first_wanted =
                    wanted.map_or(done, |rows| rows.first().map_or(count, |row| *row as usize));
                match next.filter(|rows| done + rows <= first_wanted) {
                    Some(rows) => {
                        self.pages.skip_next_page()?;
                        done += rows;
                    }
                    None => self.open_page()?,
                }
                continue;
            };
            let rows = page.rows.min(count - done);
            let here = wanted.as_mut().and_then(|wanted| {
                wanted.split_off(..wanted.partition_point(|row| (*row as usize) < done + rows))
            });
            let shifted = here
                .filter(|_| done > 0)
                .map(|here| here.iter().map(|row| row - done as u32).collect::<Vec<_>>());
            parts.extend(self.read_within_page(rows, shifted.as_deref().or(here))?);
            done += rows;
        }
        Ok(())
    }

    fn read_within_page(&mut self, rows: usize, wanted: Option<&[u32]>) -> Result<Option<Decoded>> {
        let Some(mut page) = self.page.take() else { return Ok(None) };
        let present = page.present.as_mut().map(|flags| flags.flags(rows)).transpose()?.flatten();
        let count = present.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        let located = present.as_ref().zip(wanted).map(|(present, wanted)| locate(present, wanted));
        let (valid, positions) = located
            .as_ref()
            .map_or((present, wanted), |(valid, positions)| (Some(valid.clone()), Some(positions)));
        let decoded = match &mut page.values {
            Values::Codes(codes) => {
                let codes = match positions {
                    Some(positions) => codes.pick(count, positions)?,
                    None => codes.read(count)?,
                };
                match (&self.dictionary, codes.iter().copied().reduce(u32::max)) {
                    (_, None) => Decoded::Plain(new_null_array(
                        &self.data_type,
                        wanted.map_or(rows, <[u32]>::len),
                    )),
                    (Some(dictionary), Some(most)) if (most as usize) < dictionary.len() => {
                        Decoded::Coded(dictionary.clone(), spread(codes, valid))
                    }
                    _ => return Err(corrupt()),
                }
            }
            Values::Plain(data) => {
                let values = self.layout.decode(&self.data_type, data, count, positions)?;
                let padded = valid.filter(|valid| valid.len() > values.len());
                Decoded::Plain(padded.map_or(Ok(values.clone()), |valid| {
                    take(&values, &spread((0..values.len() as u32).collect(), Some(valid)), None)
                })?)
            }
        };
        page.rows -= rows;
        self.page = Some(page).filter(|page| page.rows > 0);
        Ok(Some(decoded).filter(|_| wanted.is_none_or(|wanted| !wanted.is_empty())))
    }
}
