//! What is known of a table's columns, kept up as rows are written.

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use serde::{Deserialize, Serialize};
use weir_kernels::bucket_hash;
use weir_plan::{ColumnStats, MOST_WORDS, Point};

/// A HyperLogLog sketch (Flajolet and others, 2007) of this many registers errs by about 2%.
const REGISTERS: usize = 2048;
/// A register is stored as the letter this far past `A`.
const EMPTY: u8 = b'A';
const LONGEST_WORD: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Step {
    Number(f64),
    Text(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ColumnProfile {
    /// Never too few, so that 0 is a fact.
    pub nulls: u64,
    /// Empty where the type has no hash.
    sketch: String,
    sampled_distinct: f64,
    histogram: Vec<Step>,
    /// In order, every string that it has and perhaps some that it had, unless there are too many.
    pub words: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    pub columns: Vec<ColumnProfile>,
    /// The rows that have been added, and how many had been when the histograms were drawn.
    pub rows: u64,
    pub sampled_at: u64,
}

impl Profile {
    pub fn new(width: usize) -> Self {
        let column = ColumnProfile {
            nulls: 0,
            sketch: String::new(),
            sampled_distinct: 1.0,
            histogram: Vec::new(),
            words: Some(Vec::new()),
        };
        Self { columns: vec![column; width], ..Self::default() }
    }
}

impl ColumnProfile {
    pub fn add(&mut self, values: &ArrayRef) {
        self.nulls += values.logical_null_count() as u64;
        self.words =
            self.words.take().zip(values.as_string_view_opt()).and_then(|(mut words, text)| {
                let mut seen = foldhash::HashSet::default();
                for word in text.iter().flatten().filter(|word| seen.insert(*word)) {
                    if let Err(at) = words.binary_search_by(|known| known.as_str().cmp(word)) {
                        words.insert(at, word.to_owned());
                    }
                    if words.len() > MOST_WORDS || word.len() > LONGEST_WORD {
                        return None;
                    }
                }
                Some(words)
            });
        let Ok(hashes) = bucket_hash::hash_rows([values], values.len()) else { return };
        let mut registers = std::mem::take(&mut self.sketch).into_bytes();
        registers.resize(REGISTERS, EMPTY);
        for hash in hashes {
            let register = &mut registers[hash as usize % REGISTERS];
            *register = (*register).max(EMPTY + 1 + hash.leading_zeros().min(24 + 32) as u8);
        }
        self.sketch = registers.into_iter().map(char::from).collect();
    }

    pub fn set_sample(&mut self, sampled: &ColumnStats) {
        let step = |point: &Point| match point {
            Point::Number(number) => Step::Number(*number),
            Point::Text(text) => Step::Text(text.clone()),
        };
        self.sampled_distinct = sampled.distinct;
        self.histogram = sampled.histogram.iter().map(step).collect();
    }

    fn sketched(&self) -> Option<f64> {
        let size = REGISTERS as f64;
        let registers = || self.sketch.bytes().map(|letter| letter.saturating_sub(EMPTY));
        let harmonic = 0.7213 * size * size
            / registers().map(|rank| 1.0 / (1u64 << rank.min(63)) as f64).sum::<f64>();
        let unused = registers().filter(|rank| *rank == 0).count() as f64;
        let count = if harmonic < 2.5 * size && unused > 0.0 {
            size * (size / unused).ln()
        } else {
            harmonic
        };
        (!self.sketch.is_empty()).then_some(count.round() - f64::from(self.nulls > 0))
    }

    /// Of a table with `rows`, to which `written` have been added.
    pub fn stats(&self, rows: u64, written: u64) -> ColumnStats {
        let point = |step: &Step| match step {
            Step::Number(number) => Point::Number(*number),
            Step::Text(text) => Point::Text(text.clone()),
        };
        let null_share = self.nulls as f64 / written.max(1) as f64;
        let filled = rows as f64 * (1.0 - null_share);
        let distinct = self.sketched().unwrap_or(self.sampled_distinct);
        // Within the sketch's error of being all different, they most likely are.
        let distinct = if distinct > 0.94 * filled { filled } else { distinct };
        ColumnStats {
            distinct: distinct.max(1.0),
            null_share,
            histogram: self.histogram.iter().map(point).collect(),
        }
    }
}
