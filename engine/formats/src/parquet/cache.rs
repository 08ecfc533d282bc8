//! The blocks of stored tables that were read last. Their files never change, so none goes stale.

use std::sync::{Arc, LazyLock};

use datafusion::common::Result;
use datafusion::execution::cache::lru_queue::LruQueue;
use parking_lot::Mutex;

use super::block::Block;

/// A file, a row group and a column.
pub(super) type Key = (u64, usize, usize);

/// A full cache takes one in this many of the blocks that it lacks. A scan larger than the cache
/// would otherwise pay to make every block, and find none again.
const ADMITTED: usize = 8;

struct Cache {
    blocks: LruQueue<Key, Arc<Block>>,
    bytes: usize,
    misses: usize,
}

static CACHE: LazyLock<Mutex<Cache>> =
    LazyLock::new(|| Mutex::new(Cache { blocks: LruQueue::new(), bytes: 0, misses: 0 }));

/// The bytes that the cache may hold, beside what queries may.
pub fn cache_limit(memory_limit: Option<usize>) -> usize {
    memory_limit.map_or(1 << 30, |bytes| bytes / 8)
}

/// None if the column is to be read from its file.
pub(super) fn block(
    key: Key,
    limit: usize,
    make: impl FnOnce() -> Result<Block>,
) -> Result<Option<Arc<Block>>> {
    {
        let mut cache = CACHE.lock();
        if let Some(block) = cache.blocks.get(&key) {
            return Ok(Some(block.clone()));
        }
        cache.misses += 1;
        if cache.bytes >= limit / 8 * 7 && !cache.misses.is_multiple_of(ADMITTED) {
            return Ok(None);
        }
    }
    let block = Arc::new(make()?);
    let mut cache = CACHE.lock();
    let replaced = cache.blocks.put(key, block.clone());
    cache.bytes = cache.bytes + block.bytes() - replaced.map_or(0, |old| old.bytes());
    while cache.bytes > limit
        && let Some((_, oldest)) = cache.blocks.pop()
    {
        cache.bytes -= oldest.bytes();
    }
    Ok(Some(block))
}
