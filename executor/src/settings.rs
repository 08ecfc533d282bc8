//! Bounds for those of DataFusion's settings that it would take at any value, and then panic or hang on.

use std::ops::RangeInclusive;

use datafusion::common::{Result, plan_err};

/// As many as `--threads` takes.
const STREAMS: RangeInclusive<u128> = 0..=1024;
/// 512 times the default. Buffers for this many rows are made ahead of them.
const ROWS: RangeInclusive<u128> = 1..=1 << 22;
/// Of files or batches that each have a task or a slot in a queue.
const QUEUED: RangeInclusive<u128> = 1..=1 << 16;

const BOUNDS: [(&str, RangeInclusive<u128>); 4] = [
    ("datafusion.execution.batch_size", ROWS),
    ("datafusion.execution.target_partitions", STREAMS),
    ("datafusion.execution.minimum_parallel_output_files", QUEUED),
    ("datafusion.execution.max_buffered_batches_per_output_file", 2..=*QUEUED.end()),
];

pub(crate) fn check(name: &str, value: &str) -> Result<()> {
    let bounds = BOUNDS.iter().find(|(known, _)| *known == name);
    match bounds.zip(value.trim().parse().ok()) {
        Some(((_, bounds), number)) if !bounds.contains(&number) => {
            plan_err!(
                "`{name}` takes a number from {} to the limit of {}",
                bounds.start(),
                bounds.end()
            )
        }
        _ => Ok(()),
    }
}
