//! Decodes flat columns in the plain and dictionary encodings, and only the rows asked for. Values
//! stay dictionary codes until something needs them, and pages without a wanted row stay compressed.

use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray, StringViewArray, UInt32Array, make_view,
    new_null_array,
};
use datafusion::arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
};
use datafusion::arrow::temporal_conversions::NANOSECONDS_IN_DAY;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::parquet::basic::{Encoding, Type as Physical};
use datafusion::parquet::column::page::{Page, PageReader};
use datafusion::parquet::file::metadata::ColumnChunkMetaData;
use weir_kernels::batch::nanoseconds_in;
use weir_kernels::scalars::one_nan;

use super::column::{Decoded, next_wanted};
use super::rle::{Runs, corrupt, pack};

/// How a column's plain values are laid out.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Int32,
    Date,
    Int64,
    Float,
    Double,
    /// Integers of 32 bits that stand for narrower ones.
    SmallInt,
    Timestamp,
    /// The nanosecond of a day and then its Julian number, for a timestamp with ticks this long.
    Int96 {
        nanoseconds: i64,
    },
    /// Months, days and milliseconds.
    Interval,
    /// A decimal in this many bytes, least significant first.
    Decimal(usize),
    BigEndianDecimal(usize),
    Text,
}

impl Layout {
    /// None if the column needs the general reader.
    pub fn of(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<Self> {
        let column = chunk.column_descr();
        // Spark lists BIT_PACKED for the levels that a column does not have, and RLE for those that it has.
        let levels_are_runs =
            column.max_def_level() == 0 || chunk.encodings().any(|it| it == Encoding::RLE);
        #[expect(deprecated, reason = "Spark still lists it")]
        let known = |encoding| match encoding {
            Encoding::PLAIN
            | Encoding::RLE
            | Encoding::PLAIN_DICTIONARY
            | Encoding::RLE_DICTIONARY => true,
            Encoding::BIT_PACKED => levels_are_runs,
            _ => false,
        };
        if column.max_rep_level() > 0 || column.max_def_level() > 1 || !chunk.encodings().all(known)
        {
            return None;
        }
        Some(match (column.physical_type(), data_type) {
            (Physical::INT32, DataType::Int32) => Self::Int32,
            (Physical::INT32, DataType::Date32) => Self::Date,
            (Physical::INT64, DataType::Int64) => Self::Int64,
            (Physical::INT32, DataType::Int8 | DataType::Int16) => Self::SmallInt,
            (Physical::INT64, DataType::Timestamp(..)) => Self::Timestamp,
            (Physical::INT96, DataType::Timestamp(unit, _)) => {
                Self::Int96 { nanoseconds: nanoseconds_in(*unit) }
            }
            (Physical::FIXED_LEN_BYTE_ARRAY, DataType::Interval(IntervalUnit::MonthDayNano))
                if column.type_length() == 12 =>
            {
                Self::Interval
            }
            (Physical::FLOAT, DataType::Float32) => Self::Float,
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
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        fn gather<V, const N: usize>(
            bytes: &[u8],
            positions: Option<&[u32]>,
            convert: impl Fn([u8; N]) -> V,
        ) -> Vec<V> {
            let (all, _) = bytes.as_chunks::<N>();
            match positions {
                Some(positions) => positions.iter().map(|&at| convert(all[at as usize])).collect(),
                None => all.iter().copied().map(convert).collect(),
            }
        }
        fn array<T: ArrowPrimitiveType>(
            values: Vec<T::Native>,
            (nulls, data_type): (Option<NullBuffer>, &DataType),
        ) -> ArrayRef {
            Arc::new(
                PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone()),
            )
        }
        let width = match self {
            Self::Text => return strings(data, count, positions, nulls),
            Self::Int32 | Self::Date | Self::SmallInt | Self::Float => 4,
            Self::Int64 | Self::Double | Self::Timestamp => 8,
            Self::Int96 { .. } | Self::Interval => 12,
            Self::Decimal(width) | Self::BigEndianDecimal(width) => width,
        };
        let bytes = front(data, count * width)?;
        let form = (nulls, data_type);
        Ok(match self {
            Self::Int32 => array::<Int32Type>(gather(&bytes, positions, i32::from_le_bytes), form),
            Self::Date => array::<Date32Type>(gather(&bytes, positions, i32::from_le_bytes), form),
            Self::Int64 => array::<Int64Type>(gather(&bytes, positions, i64::from_le_bytes), form),
            Self::SmallInt => {
                let values = gather(&bytes, positions, i32::from_le_bytes);
                cast(&PrimitiveArray::<Int32Type>::new(values.into(), form.0), data_type)?
            }
            Self::Timestamp => {
                let ticks = gather(&bytes, positions, i64::from_le_bytes);
                cast(&PrimitiveArray::<Int64Type>::new(ticks.into(), form.0), data_type)?
            }
            Self::Int96 { nanoseconds } => {
                let ticks = gather(&bytes, positions, |time| int96_ticks(time, nanoseconds));
                let ticks: Option<Vec<_>> = ticks.into_iter().collect();
                let ticks =
                    ticks.ok_or_else(|| exec_datafusion_err!("a time is outside {data_type}"))?;
                cast(&PrimitiveArray::<Int64Type>::new(ticks.into(), form.0), data_type)?
            }
            Self::Interval => {
                array::<IntervalMonthDayNanoType>(gather(&bytes, positions, interval), form)
            }
            Self::Float => {
                one_nan(array::<Float32Type>(gather(&bytes, positions, f32::from_le_bytes), form))
            }
            Self::Double => {
                one_nan(array::<Float64Type>(gather(&bytes, positions, f64::from_le_bytes), form))
            }
            Self::Decimal(4) => array::<Decimal128Type>(
                gather(&bytes, positions, |bytes| i32::from_le_bytes(bytes).into()),
                form,
            ),
            Self::Decimal(_) => array::<Decimal128Type>(
                gather(&bytes, positions, |bytes| i64::from_le_bytes(bytes).into()),
                form,
            ),
            _ => {
                let value = |at: usize| {
                    bytes[at * width + 1..(at + 1) * width]
                        .iter()
                        .fold(i128::from(bytes[at * width] as i8), |n, &byte| {
                            n << 8 | i128::from(byte)
                        })
                };
                array::<Decimal128Type>(
                    positions.map_or_else(
                        || (0..count).map(value).collect(),
                        |all| all.iter().map(|&at| value(at as usize)).collect(),
                    ),
                    form,
                )
            }
        })
    }
}

/// The ticks of this many nanoseconds since 1970, if they fit.
fn int96_ticks([time @ .., a, b, c, d]: [u8; 12], nanoseconds: i64) -> Option<i64> {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let days = i64::from(i32::from_le_bytes([a, b, c, d])) - JULIAN_DAY_OF_1970;
    let start = i128::from(days) * i128::from(NANOSECONDS_IN_DAY / nanoseconds);
    (start + i128::from(i64::from_le_bytes(time) / nanoseconds)).try_into().ok()
}

fn interval(bytes: [u8; 12]) -> IntervalMonthDayNano {
    let (parts, _) = bytes.as_chunks();
    let milliseconds = i64::from(u32::from_le_bytes(parts[2]));
    let nanoseconds = milliseconds * nanoseconds_in(TimeUnit::Millisecond);
    IntervalMonthDayNano::new(
        i32::from_le_bytes(parts[0]),
        i32::from_le_bytes(parts[1]),
        nanoseconds,
    )
}

fn front(data: &mut Bytes, length: usize) -> Result<Bytes> {
    if length <= data.len() { Ok(data.split_to(length)) } else { Err(corrupt()) }
}

fn length_at(data: &[u8], at: usize) -> Result<usize> {
    Ok(u32::from_le_bytes(*data.get(at..).and_then(<[u8]>::first_chunk).ok_or_else(corrupt)?)
        as usize)
}

fn strings(
    data: &mut Bytes,
    count: usize,
    positions: Option<&[u32]>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if count > data.len() {
        return Err(corrupt());
    }
    let wanted = positions.map_or(count, <[u32]>::len);
    let mut views = Vec::with_capacity(wanted);
    let mut at = 0;
    let page = data.clone();
    for value in 0..count as u32 {
        let start = at + 4;
        at = start + length_at(&page, at)?;
        let text = page.get(start..at).ok_or_else(corrupt)?;
        while positions
            .map_or(views.len() == value as usize, |all| all.get(views.len()) == Some(&value))
        {
            views.push(make_view(text, 0, start as u32));
        }
    }
    // A few strings are copied, so that they do not keep the whole page alive.
    let few = wanted * 16 <= count;
    let passed = front(data, at)?;
    let buffers = vec![Buffer::from(page)];
    let strings = if !few && passed.is_ascii() && views.len() == wanted {
        // SAFETY: each view was made from bytes within `passed`, where all of them are ASCII, and
        // `nulls` has a flag for each position. Checking each string alone takes as long as all the rest.
        unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) }
    } else {
        StringViewArray::try_new(views.into(), buffers, nulls)?
    };
    Ok(Arc::new(if few { strings.gc() } else { strings }))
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

/// For some ascending rows or all, which have a value, and the position of each one's value. A row
/// without one gets a neighbour's position, so that no loop has to branch on it.
fn locate(present: BooleanBuffer, rows: Option<&[u32]>, values: usize) -> (NullBuffer, Vec<u32>) {
    let mut before = 0;
    let last = values.saturating_sub(1) as u32;
    let Some(rows) = rows else {
        let mut ranks = vec![0; present.len().next_multiple_of(64)];
        for (ranks, word) in ranks.chunks_exact_mut(64).zip(present.bit_chunks().iter_padded()) {
            for (bit, rank) in ranks.iter_mut().enumerate() {
                *rank = last.min(before);
                before += (word >> bit & 1) as u32;
            }
        }
        ranks.truncate(present.len());
        return (present.into(), ranks);
    };
    let with_rank = |word: u64| {
        before += word.count_ones();
        (word, before - word.count_ones())
    };
    let words: Vec<_> = present.bit_chunks().iter_padded().map(with_rank).collect();
    let rank = |row: &u32| {
        let (word, before) = words[*row as usize / 64];
        last.min(before + (word & ((1 << (row % 64)) - 1)).count_ones())
    };
    (
        pack(rows, |row| words[row as usize / 64].0 >> (row % 64) & 1 == 1).into(),
        rows.iter().map(rank).collect(),
    )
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

    pub fn into_dictionary(mut self) -> Option<ArrayRef> {
        self.open_page().ok().and(self.dictionary)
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
            let here = next_wanted(&mut wanted, done, rows);
            parts.extend(self.read_within_page(rows, here.as_deref())?);
            done += rows;
        }
        Ok(())
    }

    fn read_within_page(&mut self, rows: usize, wanted: Option<&[u32]>) -> Result<Option<Decoded>> {
        let Some(mut page) = self.page.take() else { return Ok(None) };
        let present = page.present.as_mut().map(|flags| flags.flags(rows)).transpose()?.flatten();
        let count = present.as_ref().map_or(rows, BooleanBuffer::count_set_bits);
        let (nulls, ranks) =
            present.filter(|_| count < rows).map(|present| locate(present, wanted, count)).unzip();
        let positions = ranks.as_deref().or(wanted);
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let decoded = match &mut page.values {
            _ if count == 0 => {
                Decoded::Plain(new_null_array(&self.data_type, wanted.map_or(rows, <[u32]>::len)))
            }
            Values::Codes(codes) => {
                let codes = match positions {
                    Some(positions) => codes.pick(count, positions)?,
                    None => codes.read(count)?,
                };
                let most = codes.iter().copied().fold(0, u32::max) as usize;
                let dictionary = self
                    .dictionary
                    .clone()
                    .filter(|dictionary| most < dictionary.len())
                    .ok_or_else(corrupt)?;
                Decoded::Coded(dictionary, UInt32Array::new(codes.into(), nulls))
            }
            Values::Plain(data) => Decoded::Plain(self.layout.decode(
                &self.data_type,
                data,
                count,
                positions,
                nulls,
            )?),
        };
        page.rows -= rows;
        self.page = Some(page).filter(|page| page.rows > 0);
        Ok(Some(decoded).filter(|_| wanted.is_none_or(|wanted| !wanted.is_empty())))
    }
}
