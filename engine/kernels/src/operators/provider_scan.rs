//! The leaf that reads a `TableProvider`, as the number of streams that the plan chose.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use crate::batch::{Batches, batch};
use crate::operator::{Operator, PerRun, Plan, Run, plan, unordered};
use crate::scalars::one_nan;

/// A scan of another provider. Providers plan asynchronously, so that waits until lowering is done.
pub struct PendingScan {
    provider: Arc<dyn TableProvider>,
    projection: Vec<usize>,
    filters: Vec<Expr>,
    limit: Option<usize>,
    planned: OnceLock<Plan>,
    current: PerRun<Plan>,
}

impl PendingScan {
    pub fn new(
        provider: Arc<dyn TableProvider>,
        projection: Vec<usize>,
        filters: Vec<Expr>,
        limit: Option<usize>,
    ) -> Self {
        Self {
            provider,
            projection,
            filters,
            limit,
            planned: OnceLock::new(),
            current: PerRun::default(),
        }
    }

    pub fn operator(self: &Arc<Self>, schema: SchemaRef, streams: usize) -> Plan {
        plan(self.clone(), Vec::new(), unordered(schema, streams))
    }

    pub async fn plan(&self, session: &dyn Session) -> Result<()> {
        let support =
            self.provider.supports_filters_pushdown(&self.filters.iter().collect_vec())?;
        let taken = self
            .filters
            .iter()
            .zip(support)
            .filter(|(_, support)| *support != TableProviderFilterPushDown::Unsupported);
        let filters = taken.map(|(filter, _)| filter.clone()).collect_vec();
        let scan =
            self.provider.scan(session, Some(&self.projection), &filters, self.limit).await?;
        let split =
            scan.repartitioned(session.config().target_partitions(), session.config_options())?;
        self.planned.get_or_init(|| split.unwrap_or(scan));
        Ok(())
    }
}

impl Operator for Arc<PendingScan> {
    fn name(&self) -> &'static str {
        "ProviderScanExec"
    }

    fn details(&self) -> String {
        format!(": {}", self.planned.get().map_or("", |plan| plan.name()))
    }

    fn reset(&self) {
        self.current.reset();
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let planned = self
            .planned
            .get()
            .ok_or_else(|| internal_datafusion_err!("a scan was never planned"))?;
        let scan = self.current.join(&run, || reset_plan_states(planned.clone()))?;
        let Run { schema, stream, streams, context, .. } = run;
        let parts = (stream..scan.output_partitioning().partition_count())
            .step_by(streams)
            .map(|part| scan.execute(part, context.clone()));
        let rows = futures::stream::select_all(parts.collect::<Result<Vec<_>>>()?);
        Ok(rows
            .and_then(move |rows| {
                std::future::ready(batch(
                    &schema,
                    rows.columns().iter().cloned().map(one_nan).collect(),
                    rows.num_rows(),
                ))
            })
            .boxed())
    }
}
