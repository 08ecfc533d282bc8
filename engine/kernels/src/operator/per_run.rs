//! What the streams of one run of an operator share.

use datafusion::common::Result;
use parking_lot::Mutex;

use super::Run;

/// It lets go once every stream has it. A stream that starts for the second time begins a new run.
pub struct PerRun<T>(Mutex<Option<(Vec<usize>, T)>>);

impl<T> Default for PerRun<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone> PerRun<T> {
    pub fn join(&self, run: &Run, start: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut state = self.0.lock();
        let current = state.take().filter(|(joined, _)| !joined.contains(&run.stream));
        let (mut joined, shared) =
            current.map_or_else(|| start().map(|it| (Vec::new(), it)), Ok)?;
        joined.push(run.stream);
        *state = (joined.len() < run.streams).then(|| (joined, shared.clone()));
        Ok(shared)
    }

    pub fn reset(&self) {
        self.0.lock().take();
    }
}
