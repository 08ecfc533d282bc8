//! What planning needs of a stored table. The crate `weir-storage` supplies it.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use weir_formats::parquet::{ParquetScan, RowGroups};
use weir_kernels::operator::Plan;
use weir_plan::Design;

use super::statistics::Statistics;

/// How a run is sorted by each column of its table's key.
pub const STORED_ORDER: SortOptions = SortOptions { descending: false, nulls_first: false };

/// One bucket of one partition: its runs, from old to new.
pub type Tablet = Vec<RowGroups>;

/// A scan that keeps a table's buckets or its order.
pub struct TabletScan {
    pub files: ParquetScan,
    /// The positions of the columns that the rows must come sorted by: a start of the table's key.
    pub order: Vec<usize>,
    /// Whether rows with equal keys become one.
    pub merging: bool,
    /// The tablets that each stream reads.
    pub streams: Vec<Vec<Tablet>>,
}

/// One version of a stored table. Its facts about columns mean what those of `TableFacts` do.
pub trait Stored: Send + Sync {
    fn name(&self) -> &str;
    fn schema(&self) -> SchemaRef;
    fn design(&self) -> &Design;
    fn statistics(&self) -> Result<Arc<Statistics>>;
    fn has_no_null(&self, column: usize) -> bool;
    fn range(&self, column: usize) -> Option<(i64, i64)>;
    fn bounds(&self, column: usize) -> Option<(i64, i64)>;
    fn dictionary(&self, column: usize) -> Option<&[String]>;

    /// A number that changes whenever its rows do.
    fn rows_version(&self) -> u64;

    /// Its entry in the catalog, from which a worker can open it.
    fn catalog_entry(&self) -> Option<String>;

    /// The tablets of some partitions and buckets, each with its bucket. None stands for all.
    fn tablets(
        &self,
        partitions: Option<&[i64]>,
        buckets: Option<&[i64]>,
    ) -> Result<Vec<(usize, Tablet)>>;

    fn scan(&self, scan: TabletScan) -> Plan;
}
