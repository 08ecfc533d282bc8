//! Ways to turn work on one batch at a time into a stream.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::common::Result;
use datafusion::physical_plan::metrics::Time;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use crate::batch::Batches;

/// Batches that are computed as they are asked for.
pub type Produced = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What `step` gives for each batch that has rows, and then for the end of the input.
pub fn stepped(
    input: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    mut step: impl FnMut(Option<RecordBatch>) -> Result<Option<RecordBatch>> + Send + 'static,
) -> Batches {
    ended(input).try_filter_map(move |rows| std::future::ready(step(rows))).boxed()
}

/// [`stepped`] for a step that gives any number of batches. Its time counts as `busy`.
pub fn expanded(
    input: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    busy: Time,
    mut step: impl FnMut(Option<RecordBatch>) -> Result<Produced> + Send + 'static,
) -> Batches {
    let timed = move |rows: Result<_>| {
        let _timer = busy.timer();
        let busy = busy.clone();
        let mut produced = flattened(rows.and_then(&mut step));
        stream::iter(std::iter::from_fn(move || {
            let _timer = busy.timer();
            produced.next()
        }))
    };
    ended(input).flat_map(timed).boxed()
}

fn ended(
    input: impl Stream<Item = Result<RecordBatch>>,
) -> impl Stream<Item = Result<Option<RecordBatch>>> {
    let some = input.try_filter(|rows| std::future::ready(rows.num_rows() > 0));
    some.map_ok(Some).chain(stream::iter([Ok(None)]))
}

/// Some readers ask for more after an error, which may have left an operator in any state.
pub(super) fn until_error(batches: Batches) -> impl Stream<Item = Result<RecordBatch>> {
    let next = async |mut rest: Batches| Ok(rest.try_next().await?.map(|rows| (rows, rest)));
    stream::try_unfold(batches, next)
}

pub fn nothing() -> Produced {
    Box::new(std::iter::empty())
}

pub fn flattened(produced: Result<Produced>) -> Produced {
    produced.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
}

/// The rows in batches of a size. `kept` lives until the last is taken.
pub fn sliced(rows: RecordBatch, size: usize, kept: impl Send + 'static) -> Produced {
    Box::new((0..rows.num_rows()).step_by(size.max(1)).map(move |start| {
        let _ = &kept;
        Ok(rows.slice(start, size.max(1).min(rows.num_rows() - start)))
    }))
}

/// Joins small batches. It never passes over many in a row, so that the query can be cancelled.
pub fn coalesced(input: Batches, size: usize) -> Batches {
    const MOST_WAITING: usize = 32;
    let mut waiting = Vec::new();
    let mut rows = 0;
    let step = move |next: Result<Option<RecordBatch>>| {
        let next = next?;
        let more = next.is_some();
        rows += next.as_ref().map_or(0, RecordBatch::num_rows);
        waiting.extend(next);
        if waiting.is_empty() || more && rows < size / 4 && waiting.len() < MOST_WAITING {
            return Ok(None);
        }
        let mut parts = std::mem::take(&mut waiting);
        let _ = std::mem::take(&mut rows);
        let schema = parts[0].schema();
        parts.retain(|part| part.num_rows() > 0);
        Ok(Some(if parts.len() == 1 { parts.remove(0) } else { concat_batches(&schema, &parts)? }))
    };
    let all = input.map_ok(Some).chain(stream::iter([Ok(None)]));
    all.map(step).try_filter_map(|rows| std::future::ready(Ok(rows))).boxed()
}
