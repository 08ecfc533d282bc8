//! A stored table as planning and lowering see it.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use itertools::Itertools;
use weir_kernels::operator::Plan;
use weir_lowering::source::{Statistics, Stored, Tablet, TabletScan};
use weir_plan::Design;

use crate::combine::Combiner;
use crate::table::StoredTable;
use crate::tablets::{TabletReader, tablet_scan};

impl Stored for StoredTable {
    fn name(&self) -> &str {
        &self.name
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn design(&self) -> &Design {
        StoredTable::design(self)
    }

    fn statistics(&self) -> Result<Arc<Statistics>> {
        StoredTable::statistics(self)
    }

    fn has_no_null(&self, column: usize) -> bool {
        self.profile().is_ok_and(|profile| profile.columns[column].nulls == 0)
    }

    fn range(&self, column: usize) -> Option<(i64, i64)> {
        StoredTable::range(self, column)
    }

    fn bounds(&self, column: usize) -> Option<(i64, i64)> {
        StoredTable::bounds(self, column)
    }

    fn dictionary(&self, column: usize) -> Option<&[String]> {
        self.profile().ok()?.columns[column].words.as_deref()
    }

    fn rows_version(&self) -> u64 {
        self.entry.contents
    }

    fn catalog_entry(&self) -> Option<String> {
        serde_json::to_string(&self.entry).ok()
    }

    fn tablets(
        &self,
        partitions: Option<&[i64]>,
        buckets: Option<&[i64]>,
    ) -> Result<Vec<(usize, Tablet)>> {
        let listed =
            |list: Option<&[i64]>, at: usize| list.is_none_or(|list| list.contains(&(at as i64)));
        let mut found = Vec::new();
        let all = self.entry.partitions.iter().enumerate();
        for (_, partition) in all.filter(|(at, _)| listed(partitions, *at)) {
            let runs = partition.runs.iter().filter(|run| listed(buckets, run.bucket));
            for (bucket, runs) in &runs.sorted_by_key(|run| run.bucket).chunk_by(|run| run.bucket) {
                found.push((bucket, runs.map(|run| self.open(run)).try_collect()?));
            }
        }
        Ok(found)
    }

    fn scan(&self, TabletScan { files, order, merging, streams }: TabletScan) -> Plan {
        let columns = files.output.iter().map(|at| files.columns[*at]).collect_vec();
        let combiner = Combiner::of(&self.entry.definition, &columns).filter(|_| merging);
        tablet_scan(TabletReader { scan: Arc::new(files), order, combiner }, streams)
    }
}
