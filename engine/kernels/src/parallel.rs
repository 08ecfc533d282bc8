//! Spreads blocking work over threads.

use datafusion::common::Result;
use parking_lot::Mutex;

/// The result for each item, in order. With one thread, the work stays on the caller's.
pub fn in_parallel<T: Send, R: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items: Vec<_> = items.into_iter().collect();
    let helpers = threads.min(items.len()).max(1) - 1;
    let queue = Mutex::new(items.into_iter().enumerate());
    let done = Mutex::new(Vec::new());
    let drain = || {
        for (at, item) in std::iter::from_fn(|| queue.lock().next()) {
            let result = work(item);
            done.lock().push((at, result));
        }
    };
    std::thread::scope(|scope| {
        (0..helpers).for_each(|_| _ = scope.spawn(drain));
        drain();
    });
    let mut done = done.into_inner();
    done.sort_unstable_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}
