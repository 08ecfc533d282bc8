//! Parquet's hybrid of run-length encoding and bit packing, for dictionary codes and NULL flags.
//! The `parquet` crate keeps its decoder private, and cannot pick single values out of a run.

use bytes::Bytes;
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
#[inline]
fn unpack_eight<const WIDTH: usize>(bytes: &[u8]) -> [u32; 8] {
    let mut values = [0; 8];
    let padded = bytes.get(..WIDTH + 8);
    for (at, value) in values.iter_mut().enumerate() {
        *value = padded.map_or_else(
            || value_at(bytes, at * WIDTH, WIDTH),
            |bytes| value_at(bytes, at * WIDTH, WIDTH),
        );
    }
    values
}

/// A bit for each number. Eight flags at a time are gathered into a byte by one multiplication.
#[inline]
pub(super) fn pack(numbers: &[u32], test: impl Fn(u32) -> bool) -> BooleanBuffer {
    let byte = |numbers: &[u32]| {
        let flags = (0..)
            .zip(numbers)
            .fold(0, |flags, (at, &number)| flags | u64::from(test(number)) << (8 * at));
        (flags.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let (eights, rest) = numbers.as_chunks::<8>();
    let bytes: Vec<u8> = eights.iter().map(|eight| byte(eight)).chain([byte(rest)]).collect();
    BooleanBuffer::new(bytes.into(), 0, numbers.len())
}

impl Runs {
    pub fn new(data: Bytes, width: usize) -> Result<Self> {
        if width > 32 {
            Err(corrupt())
        } else {
            Ok(Self { data, width, next: 0, run: Run::Repeated(0), left: 0 })
        }
    }

    #[inline(always)]
    fn start_run(&mut self) -> Result<()> {
        let mut header = 0;
        for shift in (0..35).step_by(7) {
            let byte = *self.data.get(self.next).ok_or_else(corrupt)?;
            self.next += 1;
            header |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        let count = header >> 1;
        let bit = self.next * 8;
        if header & 1 == 1 {
            // A writer may leave out the padding of the last group.
            let rest = self.data.len() - self.next;
            let bytes = count * self.width;
            let values = if bytes <= rest { count * 8 } else { rest * 8 / self.width };
            self.run = Run::Packed(bit);
            self.left = values;
            self.next += bytes;
        } else {
            let bytes = self.width.div_ceil(8);
            self.run = Run::Repeated(value_at(&self.data, bit, bytes * 8));
            self.left = count;
            self.next += bytes;
        }
        Ok(())
    }

    /// Moves past `count` values, showing each stretch of a run with its offset and length.
    #[inline(always)]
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
            self.left -= length;
            done += length;
        }
        Ok(())
    }

    pub fn read(&mut self, count: usize) -> Result<Vec<u32>> {
        macro_rules! by_width {
            ($($width:literal)*) => {
                match self.width {
                    $($width => self.read_as::<$width>(count),)*
                    _ => self.pick_sparse(count, &(0..count as u32).collect::<Vec<_>>()),
                }
            };
        }
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
    }

    /// Runs are often short, so values are written eight at a time, and the next run overwrites any excess.
    fn read_as<const WIDTH: usize>(&mut self, count: usize) -> Result<Vec<u32>> {
        let mut values = vec![0; count + 16];
        self.advance(count, |data, run, offset, length| match run {
            Run::Repeated(value) if length <= 16 => values[offset..offset + 16].fill(value),
            Run::Repeated(value) => values[offset..offset + length].fill(value),
            Run::Packed(bit) => {
                let unaligned =
                    (0..length).take_while(|at| !(bit + at * WIDTH).is_multiple_of(8)).count();
                (0..unaligned)
                    .for_each(|at| values[offset + at] = value_at(data, bit + at * WIDTH, WIDTH));
                let (groups, _) =
                    values[offset + unaligned..offset + length + 7].as_chunks_mut::<8>();
                for (group, start) in
                    groups.iter_mut().zip(((bit + unaligned * WIDTH) / 8..).step_by(WIDTH))
                {
                    *group = unpack_eight::<WIDTH>(data.get(start..).unwrap_or_default());
                }
            }
        })?;
        values.truncate(count);
        Ok(values)
    }

    /// Of the next `count` values, those at some ascending positions.
    pub fn pick(&mut self, count: usize, positions: &[u32]) -> Result<Vec<u32>> {
        if positions.len() * 6 <= count {
            return self.pick_sparse(count, positions);
        }
        let all = self.read(count)?;
        Ok(positions.iter().map(|&at| all[at as usize]).collect())
    }

    fn pick_sparse(&mut self, count: usize, positions: &[u32]) -> Result<Vec<u32>> {
        let mut values = Vec::with_capacity(positions.len());
        let width = self.width;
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
        // Up to 32 flags are added to two words at a time, without a branch on where they fall.
        let mut words = vec![0u32; count / 32 + 2];
        self.advance(count, |data, run, offset, length| {
            for done in (0..length).step_by(32) {
                let at = offset + done;
                let bits = (length - done).min(32);
                let flags = match run {
                    Run::Repeated(value) => ((1u64 << bits) - 1) * u64::from(value != 0),
                    Run::Packed(bit) => value_at(data, bit + done, bits).into(),
                } << (at % 32);
                words[at / 32] |= (flags as u32).to_le();
                words[at / 32 + 1] |= ((flags >> 32) as u32).to_le();
            }
        })?;
        Ok(Some(BooleanBuffer::new(words.into(), 0, count)))
    }
}
