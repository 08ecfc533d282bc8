//! Reads a stored table tablet by tablet: one bucket of one partition, which may have several runs.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr, expressions};
use datafusion::physical_plan::metrics::Time;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use weir_formats::parquet::{ParquetScan, read_groups};
use weir_kernels::batch::Batches;
use weir_kernels::operator::{Operator, Plan, Run, ordered, plan};
use weir_kernels::operators;
use weir_lowering::source::{STORED_ORDER, Tablet};

use crate::combine::Combiner;

#[derive(Clone)]
pub struct TabletReader {
    pub scan: Arc<ParquetScan>,
    /// The positions of the columns that the rows must come sorted by: a start of the table's key.
    pub order: Vec<usize>,
    pub combiner: Option<Combiner>,
}

impl TabletReader {
    fn ordering(&self, columns: &[usize]) -> Option<LexOrdering> {
        let key = |at: &usize| {
            PhysicalSortExpr::new(
                Arc::new(expressions::Column::new(self.scan.schema.field(*at).name(), *at)),
                STORED_ORDER,
            )
        };
        LexOrdering::new(columns.iter().map(key))
    }

    /// Equal keys come in the order of their streams.
    fn merged(
        &self,
        streams: Vec<Batches>,
        by: &[usize],
        context: &TaskContext,
    ) -> Result<Batches> {
        let Some(ordering) = self.ordering(by).filter(|_| streams.len() > 1) else {
            return Ok(futures::stream::iter(streams).flatten().boxed());
        };
        let size = context.session_config().batch_size();
        operators::merged(streams, &self.scan.schema, &ordering, size, context.memory_pool())
    }

    pub fn read(
        &self,
        tablets: Vec<Tablet>,
        context: &TaskContext,
        busy: &Time,
    ) -> Result<Batches> {
        let read = |groups| read_groups(&self.scan, groups, Arc::default(), context, busy);
        let streams = match &self.combiner {
            Some(combiner) => {
                let combined = |runs: Tablet| match runs.len() {
                    1 => Ok(read(runs[0].clone())),
                    _ => Ok(combiner.clone().over(self.merged(
                        runs.into_iter().map(read).collect(),
                        &combiner.key,
                        context,
                    )?)),
                };
                tablets.into_iter().map(combined).collect::<Result<_>>()?
            }
            None if self.order.is_empty() => {
                vec![read(tablets.iter().flatten().flat_map(|run| run.iter().cloned()).collect())]
            }
            None => tablets.into_iter().flatten().map(read).collect(),
        };
        self.merged(streams, &self.order, context)
    }
}

struct Tablets {
    reader: TabletReader,
    streams: Vec<Vec<Tablet>>,
}

/// Each stream reads the tablets listed for it.
pub fn tablet_scan(reader: TabletReader, streams: Vec<Vec<Tablet>>) -> Plan {
    let properties =
        ordered(reader.scan.schema.clone(), streams.len(), reader.ordering(&reader.order));
    plan(Tablets { reader, streams }, Vec::new(), properties)
}

impl Operator for Tablets {
    fn name(&self) -> &'static str {
        "TabletScanExec"
    }

    fn details(&self) -> String {
        format!(
            "{}, merging={}, runs=[{}]",
            self.reader.scan,
            self.reader.combiner.is_some(),
            self.streams.iter().map(|tablets| tablets.iter().flatten().count()).join(", ")
        )
    }

    fn run(&self, Run { stream, context, busy, .. }: Run) -> Result<Batches> {
        let reader = self.reader.clone();
        let tablets = self.streams[stream].clone();
        Ok(futures::stream::once(async move { reader.read(tablets, &context, &busy) })
            .try_flatten()
            .boxed())
    }
}
