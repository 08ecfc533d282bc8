//! Spreads work over the cores.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

/// `work` for each item, on all cores, with room for deep plans.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let pool = ThreadPoolBuilder::new().stack_size(weir_executor::STACK_BYTES).build();
    let each = || items.par_iter().with_max_len(1).map(&work).collect();
    pool.expect("a thread can be started").install(each)
}
