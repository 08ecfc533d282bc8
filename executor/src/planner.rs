//! The way from a bound query to operators: find its tables, import, optimize and lower.

use std::sync::{Arc, OnceLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableSource};
use itertools::Itertools;
use parking_lot::RwLock;
use weir_optimizer::{Optimizer, Placements};
use weir_plan::sample::SampleTable;
use weir_plan::{Arena, Cx, Query, RelOp, Settings, Table, TableFacts};

use crate::cluster::{self, Cluster, Job};
use crate::functions::Functions;
use crate::import::{self, import};
use crate::lower::Lowering;
use crate::materialized::FreshView;
use crate::operators::{PendingScan, Plan};
use crate::tables::{FileColumn, Namespace, Source, Sources};
use crate::traced::{self, Explanation};

/// A plan, and the scans in it that are yet to be opened.
type Runnable = (Plan, Vec<Arc<PendingScan>>);

pub(crate) struct Planner {
    pub optimizer: RwLock<Arc<Optimizer>>,
    sources: Sources,
    /// Where materialized views are, in a session that has stored tables.
    pub namespace: Option<Arc<Namespace>>,
    pub cluster: OnceLock<Arc<Cluster>>,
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
        Self {
            optimizer: RwLock::new(Arc::new(optimizer)),
            sources: Sources::default(),
            namespace,
            cluster: OnceLock::new(),
        }
    }

    pub async fn plan(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        mut explanation: Option<&mut Explanation>,
    ) -> Result<Plan> {
        let mut tables = QueryTables::default();
        self.find_tables(session, query, &mut tables).await?;
        let views = self.fresh_views(session, &mut tables).await?;
        let mut lower = |peers| {
            self.lower(session, query, (&tables, &views), peers, explanation.as_deref_mut())
        };
        let attempt = match self.cluster.get() {
            None => lower(Vec::new())?,
            Some(cluster) => match tables.sources.iter().find(|it| !cluster.roots.share(it)) {
                Some(source) => Err(format!("the table `{}`", source.name())),
                None => lower(cluster.alive().await?)?,
            },
        };
        let (plan, pending) = match attempt {
            Ok(lowered) => lowered,
            Err(lacking) => {
                let alone = lower(Vec::new())?.map_err(DataFusionError::Internal)?;
                let note =
                    format!("\nIt runs on this node alone: the workers do not have {lacking}.");
                explanation.into_iter().for_each(|shown| shown.chosen += &note);
                alone
            }
        };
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
        let (mut found, mut file_columns) = (Vec::new(), Vec::new());
        let scanned = import::sources(query)?;
        let is_listing = |table| source_as_provider(table).is_ok_and(|it| it.is::<ListingTable>());
        if scanned.iter().any(|(_, table)| is_listing(table)) {
            import::has_expr(query, |expr| {
                if let Expr::ScalarFunction(call) = expr {
                    file_columns
                        .extend(FileColumn::of(&call.func).filter(|it| !file_columns.contains(it)));
                }
                false
            })?;
        }
        for (name, table) in scanned {
            if tables.position(&table).is_none()
                && let Some(source) =
                    self.sources.resolve(session, name.table(), &table, &file_columns).await?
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
        if let Some(source) = self.sources.resolve(session, name, table, &[]).await? {
            (0..table.schema().fields().len()).for_each(|column| _ = source.stats(column));
        }
        Ok(())
    }

    /// The inner error names something of the plan that the workers lack.
    fn lower(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        (tables, views): (&QueryTables, &[FreshView]),
        peers: Vec<usize>,
        mut explanation: Option<&mut Explanation>,
    ) -> Result<Result<Runnable, String>> {
        let (optimizer, arena, functions) =
            (self.optimizer.read().clone(), Arena::default(), Functions::new(session)?);
        let cx = Cx::new(&arena, &functions, optimizer.settings());
        let assumed = cx.setting("planned_nodes", 0i64).clamp(0, 1 << 20);
        let cluster = self.cluster.get().filter(|_| !peers.is_empty() && assumed == 0);
        let nodes = if cluster.is_some() { peers.len() as i64 } else { assumed.max(1) };
        cx.query.set(Query::on(nodes, session.config().target_partitions().max(1) as i64));
        let find = |table: &Arc<dyn TableSource>| {
            tables.position(table).map(|at| tables.sources[at].table())
        };
        for FreshView { table, source, query } in views {
            let types = table.schema.fields().iter().map(|field| functions.ty(field.data_type()));
            let definition = import(&cx, &functions, &find, query)?;
            cx.add_view(tables.sources[*source].table(), &types.collect_vec(), definition);
        }
        let imported = import(&cx, &functions, &find, query)?;
        let best = match explanation.as_deref_mut() {
            Some(explanation) => explanation.optimize(&optimizer, &cx, imported),
            None => optimizer.optimize(&cx, imported),
        };
        let best = best.map_err(planning_error)?;
        let job = cluster.map(|cluster| {
            let (nodes, roots) = (cluster.names(&peers), &cluster.roots);
            functions.handles().map(|handles| Job { nodes, roots, handles })
        });
        let job = match job.transpose() {
            Ok(job) => job,
            Err(lacking) => return Ok(Err(lacking)),
        };
        let (cutting, mut lowering) = (
            job.map(|job| (job, Placements::of(&cx, best.plan))),
            Lowering::new(&cx, &functions, &tables.sources),
        );
        if let Some((job, placements)) = &cutting {
            lowering = lowering.on_coordinator(job, placements);
        }
        let traced = explanation.and_then(|explanation| explanation.traced.as_mut());
        lowering.made = traced.is_some().then(Vec::new);
        let plan = lowering
            .output(best.plan, query.schema().fields().iter().map(|field| field.name().clone()))?;
        if let (Some(traced), Some(made)) = (traced, &lowering.made) {
            traced.plan = traced::operators(&cx, best.plan, made);
        }
        Ok(Ok(match cluster.filter(|_| lowering.is_distributed()) {
            Some(cluster) => (cluster::distributed(cluster.clone(), peers, plan), Vec::new()),
            None => (plan, lowering.pending),
        }))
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
