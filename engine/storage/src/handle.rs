//! A stored table in DataFusion's catalog.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, exec_err, plan_err};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::store::Store;
use crate::table::StoredTable;

/// A stored table in DataFusion's catalog. A plan may be kept and run later, so it stands for
/// whichever version is then current.
#[derive(Debug)]
pub struct Handle {
    store: Arc<Store>,
    pub bound: Arc<StoredTable>,
}

impl Handle {
    pub fn new(store: Arc<Store>, bound: Arc<StoredTable>) -> Self {
        Self { store, bound }
    }

    pub fn current(&self) -> Result<Arc<StoredTable>> {
        match self.store.snapshot().get(&self.bound.name) {
            Some(table) if table.schema == self.bound.schema => Ok(table.clone()),
            _ => exec_err!(
                "the table `{}` has been dropped or changed since the statement was bound",
                self.bound.name
            ),
        }
    }
}

#[async_trait]
impl TableProvider for Handle {
    fn schema(&self) -> SchemaRef {
        self.bound.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan_err!("only Weir's planner reads the stored table `{}`", self.bound.name)
    }
}
