//! Parquet's hybrid of run-length encoding and bit packing, for dictionary codes and NULL flags.
//! The `parquet` crate keeps its decoder private, and cannot pick single values out of a run.

use bytes::Bytes;
use datafusion::arrow::array::BooleanBufferBuilder;
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::common::{DataFusionError, Result, exec_datafusion_err};

pub(super) fn corrupt() -> DataFusionError {
    exec_datafusion_err!("a page is corrupt")
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The bit at which the next value starts.
    Packed(usize),
}

pub(super) struct Runs {
    data: Bytes,
    width: usize,
    /// Where the next run's header is.
    next: usize,
    run: Run,
    left: usize,
}

#[inline]
fn value_at(data: &[u8], bit: usize, width: usize) -> u32 {
    let bytes = data.get(bit / 8..).unwrap_or_default();
    let word = bytes
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    (u64::from_le_bytes(word) >> (bit % 8) & ((1 << width) - 1)) as u32
}

/// Eight values take `WIDTH` bytes, so with the width known every shift is a constant.
fn unpack_eights<const WIDTH: usize>(data: &[u8], out: &mut [[u32; 8]]) {
    for (group, values) in out.iter_mut().enumerate() {
        let Some(bytes) = data.get(group * WIDTH..group * WIDTH + WIDTH + 8) else {
            *values = std::array::from_fn(|at| value_at(data, (group * 8 + at) * WIDTH, WIDTH));
            continue;
        };
        for (at, value) in values.iter_mut().enumerate() {
            *value = value_at(bytes, at * WIDTH, WIDTH);
        }
    }
}

fn unpack(data: &[u8], bit: usize, width: usize, out: &mut [u32]) {
    let aligned =
        (0..out.len()).find(|at| (bit + at * width).is_multiple_of(8)).unwrap_or(out.len());
    let (head, rest) = out.split_at_mut(aligned);
    let (groups, tail) = rest.as_chunks_mut::<8>();
    let (start, end) = (bit + aligned * width, bit + (aligned + groups.len() * 8) * width);
    for (values, first) in [(head, bit), (tail, end)] {
        values
            .iter_mut()
            .enumerate()
            .for_each(|(at, value)| *value = value_at(data, first + at * width, width));
    }
    let bytes = data.get(start / 8..).unwrap_or_default();
    macro_rules! by_width {
        ($($width:literal)*) => {
            match width {
                $($width => unpack_eights::<$width>(bytes, groups),)*
                _ => groups.as_flattened_mut().iter_mut().enumerate().for_each(|(at, value)| *value = value_at(bytes, at * width, width)),
            }
        };
    }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20);
}

impl Runs {
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        if width > 32 {
            Err(corrupt())
        } else {
            Ok(Self { data, width, next: 0, run: Run::Repeated(0), left: 0 })
        }
    }

    fn start_run(&mut self) -> Result<()> {
        let mut header = 0;
        for shift in (0..35).step_by(7) {
            let byte = *self.data.get(self.next).ok_or_else(corrupt)?;
            (self.next, header) = (self.next + 1, header | usize::from(byte & 0x7f) << shift);
            if byte < 0x80 {
                break;
            }
        }
        let (count, bit) = (header >> 1, self.next * 8);
        if header & 1 == 1 {
            // A writer may leave out the padding of the last group.
            let available =
                ((self.data.len() - self.next) * 8).checked_div(self.width).unwrap_or(usize::MAX);
            (self.run, self.left, self.next) =
                (Run::Packed(bit), (count * 8).min(available), self.next + count * self.width);
        } else {
            let bytes = self.width.div_ceil(8);
            (self.run, self.left, self.next) =
                (Run::Repeated(value_at(&self.data, bit, bytes * 8)), count, self.next + bytes);
        }
        Ok(())
    }

    /// Moves past `count` values, showing each stretch of a run with its offset and length.
    #[inline]
    fn advance(
        &mut self,
        count: usize,
        mut visit: impl FnMut(&[u8], Run, usize, usize),
    ) -> Result<()> {
        let mut done = 0;
        while done < count {
            if self.left == 0 {
                self.start_run()?;
            }
            let length = self.left.min(count - done);
            visit(&self.data, self.run, done, length);
            if let Run::Packed(bit) = &mut self.run {
                *bit += length * self.width;
            }
            (self.left, done) = (self.left - length, done + length);
        }
        Ok(())
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u32>> {
        let (mut values, width) = (vec![0; count], self.width);
        self.advance(count, |data, run, offset, length| match run {
            Run::Repeated(value) => values[offset..offset + length].fill(value),
            Run::Packed(bit) => unpack(data, bit, width, &mut values[offset..offset + length]),
        })?;
        Ok(values)
    }

    /// Of the next `count` values, those at some ascending positions.
    pub fn pick(&mut self, count: usize, positions: &[u32]) -> Result<Vec<u32>> {
        if positions.len() * 5 > count {
            let all = self.read(count)?;
            return Ok(positions.iter().map(|&at| all[at as usize]).collect());
        }
        let (mut values, width) = (Vec::with_capacity(positions.len()), self.width);
        self.advance(count, |data, run, offset, length| {
            while let Some(at) = positions
                .get(values.len())
                .map(|&at| at as usize - offset)
                .filter(|at| *at < length)
            {
                values.push(match run {
                    Run::Repeated(value) => value,
                    Run::Packed(bit) => value_at(data, bit + at * width, width),
                });
            }
        })?;
        Ok(values)
    }

    /// The next `count` flags, or none if all of them are set.
    pub fn flags(&mut self, count: usize) -> Result<Option<BooleanBuffer>> {
        if self.left == 0 && count > 0 {
            self.start_run()?;
        }
        if matches!(self.run, Run::Repeated(1)) && self.left >= count {
            self.left -= count;
            return Ok(None);
        }
        let mut flags = BooleanBufferBuilder::new(count);
        self.advance(count, |data, run, _, length| match run {
            Run::Repeated(value) => flags.append_n(length, value != 0),
            Run::Packed(bit) => flags.append_packed_range(bit..bit + length, data),
        })?;
        Ok(Some(flags.finish()))
    }
}
