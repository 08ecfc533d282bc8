//! Spreads work over the cores.

use std::sync::atomic::{AtomicUsize, Ordering};

/// `work` for each item, on all cores, with room for deep plans.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|at| *at < items.len());
    let share = || std::iter::from_fn(take).map(|at| (at, work(&items[at]))).collect::<Vec<_>>();
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let start = |_| {
            let thread = std::thread::Builder::new().stack_size(weir_executor::STACK_BYTES);
            thread.spawn_scoped(scope, share).expect("a thread can be started")
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(start).collect();
        let results = threads.into_iter().map(|thread| thread.join());
        results.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}
