//! Runtime filters: the keys of a join's build side, as an exact bitmap or a Bloom filter.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{filter, is_not_null};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::hash_utils::{RandomState, create_hashes};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{PhysicalExpr, PhysicalExprRef};
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;

use crate::batch::Batches;
use crate::keys::Lane;
use crate::operator::{Operator, Plan, Run, plan};

/// A bitmap is exact and needs no hashing, so it may be this many times the size of a Bloom filter.
const BITMAP_BITS_PER_KEY: u64 = 256;
const SMALL_BITMAP_BITS: u64 = 1 << 23;
const BLOOM_BITS_PER_KEY: usize = 16;

/// Until the build side is complete, it lets every row pass. Nothing ever waits for it.
#[derive(Default)]
pub struct RuntimeFilter(Mutex<State>);

#[derive(Default)]
struct State {
    keys: Vec<ArrayRef>,
    finished: usize,
    set: Option<Arc<KeySet>>,
}

struct KeySet {
    /// The least and greatest key, if they are integers.
    range: Option<(i64, i64)>,
    exact: bool,
    words: Vec<u64>,
}

fn hashes(array: &ArrayRef) -> Result<Vec<u64>> {
    let mut hashes = vec![0; array.len()];
    create_hashes([array], &RandomState::with_seed(0x5eed), &mut hashes)?;
    Ok(hashes)
}

/// The word of a Bloom filter for a hash, and three bits within it.
fn bloom_bits(hash: u64, words: usize) -> (usize, u64) {
    (
        (hash >> 32) as usize & (words - 1),
        1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63),
    )
}

impl KeySet {
    fn of(keys: &[ArrayRef]) -> Result<Self> {
        let count: usize = keys.iter().map(|keys| keys.len()).sum();
        let integers: Vec<_> = keys.iter().filter_map(|keys| Lane::of(keys)).collect();
        let ranges = integers.iter().map(Lane::range);
        let (low, high) = ranges.fold((i64::MAX, i64::MIN), |a, b| (a.0.min(b.0), a.1.max(b.1)));
        let range = (low <= high).then_some((low, high));
        let exact = range.is_some()
            && high.abs_diff(low) < SMALL_BITMAP_BITS.max(count as u64 * BITMAP_BITS_PER_KEY);
        let mut words = vec![
            0u64;
            if exact {
                (high.abs_diff(low) / 64) as usize + 1
            } else {
                (count * BLOOM_BITS_PER_KEY / 64).next_power_of_two()
            }
        ];
        if exact {
            integers.iter().for_each(|keys| {
                keys.zip(0usize.., |key, _| {
                    words[(key - low) as usize / 64] |= 1 << ((key - low) % 64)
                })
            });
        } else {
            for keys in keys {
                for hash in hashes(keys)? {
                    let (word, bits) = bloom_bits(hash, words.len());
                    words[word] |= bits;
                }
            }
        }
        Ok(Self { range, exact, words })
    }

    fn test(&self, array: &ArrayRef) -> Result<BooleanArray> {
        let words = self.words.as_slice();
        let low = self.range.map_or(0, |range| range.0);
        let has = |key: i64| {
            let bit = key.wrapping_sub(low) as u64;
            words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
        };
        let found = match Lane::of(array).filter(|_| self.exact) {
            Some(Lane::Narrow(keys)) => {
                BooleanBuffer::collect_bool(keys.len(), |row| has(keys[row].into()))
            }
            Some(Lane::Wide(keys)) => BooleanBuffer::collect_bool(keys.len(), |row| has(keys[row])),
            None => hashes(array)?
                .into_iter()
                .map(|hash| bloom_bits(hash, words.len()))
                .map(|(word, bits)| words[word] & bits == bits)
                .collect(),
        };
        Ok(BooleanArray::new(
            array.logical_nulls().map_or(found.clone(), |nulls| &found & nulls.inner()),
            None,
        ))
    }
}

impl RuntimeFilter {
    fn set(&self) -> Option<Arc<KeySet>> {
        self.0.lock().set.clone()
    }

    pub fn is_ready(&self) -> bool {
        self.set().is_some()
    }

    /// The least and greatest key, once they are known.
    pub fn range(&self, data_type: &DataType) -> Option<(ScalarValue, ScalarValue)> {
        let (low, high) = self.set()?.range?;
        let typed = |key: i64| ScalarValue::Int64(Some(key)).cast_to(data_type).ok();
        typed(low).zip(typed(high))
    }

    /// The test of whether a key may be in the filter.
    pub fn probe(self: &Arc<Self>, key: PhysicalExprRef) -> PhysicalExprRef {
        Arc::new(Probe { filter: self.clone(), key })
    }

    /// The input's rows, unchanged. Their keys make the filter.
    pub fn build_from(self: Arc<Self>, key: PhysicalExprRef, input: Plan) -> Plan {
        let properties = input.properties().clone();
        plan(Build { filter: self, key }, vec![input], properties)
    }

    fn finish(&self, streams: usize) -> Result<()> {
        let mut state = self.0.lock();
        state.finished += 1;
        if state.finished == streams {
            *state = State { set: Some(Arc::new(KeySet::of(&state.keys)?)), ..State::default() };
        }
        Ok(())
    }
}

struct Build {
    filter: Arc<RuntimeFilter>,
    key: PhysicalExprRef,
}

impl Operator for Build {
    fn name(&self) -> &'static str {
        "BuildFilterExec"
    }

    fn reset(&self) {
        *self.filter.0.lock() = State::default();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let key = self.key.clone();
        let keys = self.filter.clone();
        let complete = self.filter.clone();
        let streams = run.inputs[0].output_partitioning().partition_count();
        let noted = run.input()?.map(move |batch| {
            let batch = batch?;
            let values = key.evaluate(&batch)?.into_array(batch.num_rows())?;
            let values = if values.logical_null_count() > 0 {
                filter(&values, &is_not_null(&values)?)?
            } else {
                values
            };
            keys.0.lock().keys.push(values);
            Ok(Some(batch))
        });
        let end = futures::stream::once(async move { complete.finish(streams).map(|()| None) });
        Ok(noted.chain(end).try_filter_map(|batch| std::future::ready(Ok(batch))).boxed())
    }
}

struct Probe {
    filter: Arc<RuntimeFilter>,
    key: PhysicalExprRef,
}

impl PartialEq for Probe {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.filter, &other.filter) && self.key.eq(&other.key)
    }
}

impl Eq for Probe {}

impl std::hash::Hash for Probe {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "probe({})", self.key)
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl PhysicalExpr for Probe {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(false)
    }

    fn is_volatile_node(&self) -> bool {
        true
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self.key.evaluate(batch)?.into_array(batch.num_rows())?;
        // Floats that are equal can hash apart, as 0 and -0 do.
        let hashable = !keys.data_type().is_floating() && !keys.data_type().is_nested();
        Ok(match self.filter.set().filter(|_| hashable) {
            Some(set) => ColumnarValue::Array(Arc::new(set.test(&keys)?)),
            None => ColumnarValue::Scalar(true.into()),
        })
    }

    fn children(&self) -> Vec<&PhysicalExprRef> {
        vec![&self.key]
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<PhysicalExprRef>,
    ) -> Result<PhysicalExprRef> {
        Ok(self.filter.probe(children.remove(0)))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
