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
use crate::materialized::FreshView;
use crate::operators::{PendingScan, Plan};
use crate::tables::{Namespace, Source, Sources};

pub(crate) struct Planner {
    pub optimizer: RwLock<Arc<Optimizer>>,
    sources: Sources,
    /// Where materialized views are, in a session that has stored tables.
    pub namespace: Option<Arc<Namespace>>,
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

/// The tables of one query, each once however often it is scanned.
#[derive(Default)]
pub(crate) struct QueryTables {
    pub sources: Vec<Arc<Source>>,
    scanned: Vec<(Arc<dyn TableSource>, usize)>,
}

impl QueryTables {
    fn position(&self, table: &Arc<dyn TableSource>) -> Option<usize> {
        self.scanned.iter().find(|(known, _)| Arc::ptr_eq(known, table)).map(|(_, at)| *at)
    }

    pub fn add(&mut self, source: Source) -> usize {
        self.sources.iter().position(|known| known.is(&source)).unwrap_or_else(|| {
            self.sources.push(Arc::new(source));
            self.sources.len() - 1
        })
    }
}

impl Planner {
    pub fn new(optimizer: Optimizer, namespace: Option<Arc<Namespace>>) -> Self {
        Self { optimizer: RwLock::new(Arc::new(optimizer)), sources: Sources::default(), namespace }
    }

    pub async fn plan(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        explanation: Option<&mut Explanation>,
    ) -> Result<Plan> {
        let mut tables = QueryTables::default();
        self.find_tables(session, query, &mut tables).await?;
        let views = self.fresh_views(session, &mut tables).await?;
        let (plan, pending) = self.lower(session, query, &tables, &views, explanation)?;
        for scan in pending {
            scan.plan(session).await?;
        }
        Ok(plan)
    }

    /// Adds the tables that a query scans, and returns their positions.
    pub async fn find_tables(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        tables: &mut QueryTables,
    ) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for (name, table) in import::sources(query)? {
            if tables.position(&table).is_none()
                && let Some(source) = self.sources.resolve(session, name.table(), &table).await?
            {
                let at = tables.add(source);
                tables.scanned.push((table.clone(), at));
            }
            found.extend(tables.position(&table));
        }
        Ok(found)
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
        tables: &QueryTables,
        views: &[FreshView],
        explanation: Option<&mut Explanation>,
    ) -> Result<(Plan, Vec<Arc<PendingScan>>)> {
        let (optimizer, arena, functions) =
            (self.optimizer.read().clone(), Arena::default(), Functions::new(session)?);
        let cx = Cx::new(&arena, &functions, optimizer.settings());
        cx.query.set(Query::on(1, session.config().target_partitions().max(1) as i64));
        let find = |table: &Arc<dyn TableSource>| {
            tables.position(table).map(|at| tables.sources[at].table())
        };
        for view in views {
            let types: Vec<_> = view
                .table
                .schema
                .fields()
                .iter()
                .map(|field| functions.ty(field.data_type()))
                .collect();
            cx.add_view(
                tables.sources[view.source].table(),
                &types,
                import(&cx, &functions, &find, &view.query)?,
            );
        }
        let imported = import(&cx, &functions, &find, query)?;
        let best = optimizer.optimize(&cx, imported).map_err(planning_error)?;
        if let Some(explanation) = explanation {
            explanation.imported = weir_plan::describe(&cx, imported, |_| String::new()).join("\n");
            explanation.chosen = weir_optimizer::explain(&cx, best.plan).join("\n");
            if best.cut_short {
                explanation.chosen += "\nThe search stopped at its time or size limit.";
            }
        }
        let mut lowering = Lowering::new(&cx, &functions, &tables.sources);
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
