//! Room on the stack for plans and expressions that are nested to their limits.

/// The stack that the deepest statement allowed may need. On a thread with less, planning makes its own.
pub const STACK_BYTES: usize = 512 << 20;

/// Runs `work` with room to recurse to the nesting limits, whatever thread calls.
pub fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

pub async fn with_deep_stack<T>(work: impl Future<Output = T>) -> T {
    let mut work = Box::pin(work);
    std::future::poll_fn(|task| on_deep_stack(|| work.as_mut().poll(task))).await
}
