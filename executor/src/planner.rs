//! The way from a bound query to operators: find its tables, import, optimize and lower.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result};
use datafusion::logical_expr::{LogicalPlan, TableSource};
use parking_lot::RwLock;
use weir_optimizer::Optimizer;
use weir_plan::sample::SampleTable;
use weir_plan::{Arena, Cx, Query, RelOp, Settings, Table, TableFacts};

use crate::functions::Functions;
use crate::import::{self, import};
use crate::lower::Lowering;
use crate::operators::{PendingScan, Plan};
use crate::tables::{Source, Sources};

pub(crate) struct Planner {
    pub optimizer: RwLock<Arc<Optimizer>>,
    sources: Sources,
}

/// The plan as EXPLAIN shows it.
#[derive(Default)]
pub(crate) struct Explanation {
    pub imported: String,
    pub chosen: String,
}

pub(crate) fn planning_error(error: weir_optimizer::Error) -> DataFusionError {
    DataFusionError::Plan(error.to_string())
}

fn address(source: &Arc<dyn TableSource>) -> usize {
    Arc::as_ptr(source).addr()
}

impl Planner {
    pub fn new(optimizer: Optimizer) -> Self {
        Self { optimizer: RwLock::new(Arc::new(optimizer)), sources: Sources::default() }
    }

    pub async fn plan(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        explanation: Option<&mut Explanation>,
    ) -> Result<Plan> {
        let (mut addresses, mut sources) = (Vec::new(), Vec::new());
        for (name, table) in import::sources(query)? {
            if !addresses.contains(&address(&table))
                && let Some(source) = self.sources.resolve(session, name.table(), &table).await?
            {
                addresses.push(address(&table));
                sources.push(Arc::new(source));
            }
        }
        let (plan, pending) = self.lower(session, query, &addresses, &sources, explanation)?;
        for scan in pending {
            scan.plan(session).await?;
        }
        Ok(plan)
    }

    /// Gathers now the statistics that planning would gather on first use.
    pub async fn analyze(
        &self,
        session: &dyn Session,
        name: &str,
        table: &Arc<dyn TableSource>,
    ) -> Result<()> {
        if let Some(source) = self.sources.resolve(session, name, table).await? {
            (0..table.schema().fields().len()).for_each(|column| _ = source.stats(column));
        }
        Ok(())
    }

    fn lower(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        addresses: &[usize],
        sources: &[Arc<Source>],
        explanation: Option<&mut Explanation>,
    ) -> Result<(Plan, Vec<Arc<PendingScan>>)> {
        let (optimizer, arena, functions) =
            (self.optimizer.read().clone(), Arena::default(), Functions::new(session)?);
        let cx = Cx::new(&arena, &functions, optimizer.settings());
        cx.query.set(Query {
            joins: 0,
            nodes: 1,
            streams: session.config().target_partitions().max(1) as i64,
        });
        let tables = |table: &Arc<dyn TableSource>| {
            addresses
                .iter()
                .position(|known| *known == address(table))
                .map(|at| sources[at].table())
        };
        let imported = import(&cx, &functions, &tables, query)?;
        let best = optimizer.optimize(&cx, imported).map_err(planning_error)?;
        if let Some(explanation) = explanation {
            explanation.imported = weir_plan::describe(&cx, imported, |_| String::new()).join("\n");
            explanation.chosen =
                weir_plan::describe(&cx, best.plan, |rel| format!("  ({:.0} rows)", rel.rows(&cx)))
                    .join("\n");
            if best.cut_short {
                explanation.chosen += "\nThe search stopped at its time or size limit.";
            }
        }
        let mut lowering = Lowering::new(&cx, &functions, sources);
        let plan = lowering
            .output(best.plan, query.schema().fields().iter().map(|field| field.name().clone()))?;
        Ok((plan, lowering.pending))
    }
}

/// The types of a query's columns once its operands are coerced, which the binder's schema leaves open.
pub(crate) fn result_types(session: &dyn Session, query: &LogicalPlan) -> Result<Vec<DataType>> {
    let (arena, functions, settings, any) =
        (Arena::default(), Functions::new(session)?, Settings::default(), SampleTable::new("", 0));
    let cx = Cx::new(&arena, &functions, &settings);
    let tables = |table: &Arc<dyn TableSource>| {
        (!crate::tables::is_work_table(table)).then_some(Table(&any))
    };
    let cols = if let RelOp::Output(output) = import(&cx, &functions, &tables, query)?.op() {
        output.cols
    } else {
        &[]
    };
    Ok(cols.iter().map(|col| functions.data_type(cx.column_type(*col))).collect())
}
