//! The leaf that reads row groups, as the number of streams that the plan chose.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::Time;
use futures::StreamExt;
use weir_kernels::batch::Batches;
use weir_kernels::memory::limit;
use weir_kernels::operator::{Operator, PerRun, Plan, Run, plan, unordered};

use super::cache::cache_limit;
use super::file::RowGroups;
use super::scan::ParquetScan;

/// Each stream takes the next row group that none has taken.
struct Parquet {
    scan: Arc<ParquetScan>,
    groups: RowGroups,
    cursor: PerRun<Arc<AtomicUsize>>,
}

impl Operator for Parquet {
    fn name(&self) -> &'static str {
        "ParquetScanExec"
    }

    fn details(&self) -> String {
        self.scan.to_string()
    }

    fn reset(&self) {
        self.cursor.reset();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let cursor = self.cursor.join(&run, || Ok(Arc::default()))?;
        Ok(read_groups(&self.scan, self.groups.clone(), cursor, &run.context, &run.busy))
    }
}

pub fn parquet_scan(scan: ParquetScan, groups: RowGroups, streams: usize) -> Plan {
    let properties = unordered(scan.schema.clone(), streams);
    let groups = scan.best_first(groups);
    plan(
        Parquet { scan: Arc::new(scan), groups, cursor: PerRun::default() },
        Vec::new(),
        properties,
    )
}

/// Reads the row group at `cursor`, and so on to the last.
pub fn read_groups(
    scan: &Arc<ParquetScan>,
    groups: RowGroups,
    cursor: Arc<AtomicUsize>,
    context: &TaskContext,
    busy: &Time,
) -> Batches {
    let batch_rows = context.session_config().batch_size();
    let busy = busy.clone();
    let cache_bytes = cache_limit(limit(&**context.memory_pool()));
    let mut reader = scan.clone().reader(groups, cursor, batch_rows, cache_bytes);
    let batches = std::iter::from_fn(move || {
        let _timer = busy.timer();
        reader.next_batch().transpose()
    });
    futures::stream::iter(batches).boxed()
}
