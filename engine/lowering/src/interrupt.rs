//! Stops planning from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Stops the statement that a session is planning, which then fails. To stop one that runs, drop its stream.
#[derive(Clone, Default)]
pub struct Interrupter(Arc<AtomicBool>);

impl Interrupter {
    /// Stops the current statement. The next one is not affected.
    pub fn interrupt(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the current or last statement was interrupted.
    pub fn is_interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// A statement starts.
    #[doc(hidden)]
    pub fn reset(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}
