//! A table that can do more than be scanned. It knows nothing of Weir.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir::datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use weir::datafusion::arrow::datatypes::SchemaRef;
use weir::datafusion::catalog::{Session, TableProvider};
use weir::datafusion::datasource::{MemTable, TableType};
use weir::datafusion::error::Result;
use weir::datafusion::physical_plan::ExecutionPlan;
use weir::datafusion::prelude::Expr;

/// Entries of `account` and `cents`, with running totals.
#[derive(Debug)]
pub struct Ledger {
    entries: MemTable,
    /// For each account: the account, the sum of its cents and the number of its entries.
    pub totals: RecordBatch,
}

fn column(values: impl Iterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

impl Ledger {
    pub fn new(entries: &[(i64, i64)]) -> Result<Self> {
        let mut totals = BTreeMap::new();
        for &(account, cents) in entries {
            let (sum, count) = totals.entry(account).or_insert((0, 0));
            (*sum, *count) = (*sum + cents, *count + 1);
        }
        let totals = RecordBatch::try_from_iter([
            ("account", column(totals.keys().copied())),
            ("cents", column(totals.values().map(|(sum, _)| *sum))),
            ("entries", column(totals.values().map(|(_, count)| *count))),
        ])?;
        let rows = RecordBatch::try_from_iter([
            ("account", column(entries.iter().map(|(account, _)| *account))),
            ("cents", column(entries.iter().map(|(_, cents)| *cents))),
        ])?;
        Ok(Self { entries: MemTable::try_new(rows.schema(), vec![vec![rows]])?, totals })
    }
}

#[async_trait::async_trait]
impl TableProvider for Ledger {
    fn schema(&self) -> SchemaRef {
        self.entries.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.entries.scan(session, projection, filters, limit).await
    }
}
