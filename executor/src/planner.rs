//! The way from a bound query to operators: find its tables, import, optimize and lower.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableSource};
use itertools::Itertools;
use parking_lot::RwLock;
#[cfg(feature = "cluster")]
use weir_cluster::{Cluster, distributed};
use weir_formats::file_columns::FileColumn;
use weir_kernels::operator::Plan;
use weir_kernels::operators::PendingScan;
use weir_lowering::functions::Functions;
use weir_lowering::import;
use weir_lowering::import::import;
use weir_lowering::lower::{Lowering, Workers};
use weir_lowering::source::{Source, Sources, is_work_table};
use weir_optimizer::{Optimizer, Placements};
use weir_plan::sample::SampleTable;
use weir_plan::{Arena, Cx, Query, RelOp, Settings, Table};
#[cfg(feature = "storage")]
use weir_storage::Handle;

use crate::traced::Explanation;

/// Keeps the product of nodes and streams far from overflow.
const MOST_PLANNED_NODES: i64 = 1 << 20;

pub(crate) struct Planner {
    pub optimizer: RwLock<Arc<Optimizer>>,
    sources: Sources,
    views: Option<Arc<dyn MaterializedViews>>,
    #[cfg(feature = "cluster")]
    pub cluster: std::sync::OnceLock<Arc<Cluster>>,
}

/// A materialized view whose rows are those that its query would give now.
pub(crate) struct FreshView {
    /// Its position among the query's tables.
    pub source: usize,
    pub query: LogicalPlan,
}

/// Where a session with stored tables has its materialized views.
#[async_trait]
pub(crate) trait MaterializedViews: Send + Sync {
    /// The fresh views that read only tables of a query. They join its tables.
    async fn fresh(
        &self,
        planner: &Planner,
        session: &dyn Session,
        tables: &mut QueryTables,
    ) -> Result<Vec<FreshView>>;
}

/// A bound query, with all that it may read.
struct Request<'r> {
    session: &'r dyn Session,
    query: &'r LogicalPlan,
    tables: QueryTables,
    views: Vec<FreshView>,
}

/// What became of a query that was planned for some workers, or for none.
enum Attempt {
    /// It runs on this node. The scans are yet to be planned by their providers.
    Local(Plan, Vec<Arc<PendingScan>>),
    /// Some of its rows come from workers.
    Distributed(Plan),
    /// The workers do not have this.
    Lacking(String),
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
    pub fn new(optimizer: Optimizer, views: Option<Arc<dyn MaterializedViews>>) -> Self {
        Self {
            optimizer: RwLock::new(Arc::new(optimizer)),
            sources: Sources::default(),
            views,
            #[cfg(feature = "cluster")]
            cluster: Default::default(),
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
        let views = match &self.views {
            Some(views) => views.fresh(self, session, &mut tables).await?,
            None => Vec::new(),
        };
        let request = Request { session, query, tables, views };
        let mut attempt = self.on_any_workers(&request, explanation.as_deref_mut()).await?;
        if let Attempt::Lacking(what) = attempt {
            attempt = self.lower(&request, None, explanation.as_deref_mut())?;
            let note = format!("\nIt runs on this node alone: the workers do not have {what}.");
            explanation.into_iter().for_each(|shown| shown.chosen += &note);
        }
        match attempt {
            Attempt::Local(plan, pending) => {
                for scan in pending {
                    scan.plan(session).await?;
                }
                Ok(plan)
            }
            Attempt::Distributed(plan) => Ok(plan),
            Attempt::Lacking(what) => Err(DataFusionError::Internal(what)),
        }
    }

    /// Plans for the workers that are alive, if the session has any.
    async fn on_any_workers(
        &self,
        request: &Request<'_>,
        explanation: Option<&mut Explanation>,
    ) -> Result<Attempt> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.cluster.get() {
            let mut sources = request.tables.sources.iter();
            if let Some(source) = sources.find(|source| !cluster.roots.share(source)) {
                return Ok(Attempt::Lacking(format!("the table `{}`", source.table().name())));
            }
            let peers = cluster.alive().await?;
            let attempt = self.lower(request, Some(&cluster.job(&peers)), explanation)?;
            let Attempt::Distributed(head) = attempt else { return Ok(attempt) };
            return Ok(Attempt::Distributed(distributed(cluster.clone(), peers, head)));
        }
        self.lower(request, None, explanation)
    }

    /// The names of the workers that are alive.
    #[cfg(feature = "storage")]
    pub async fn workers(&self) -> Result<Option<Vec<String>>> {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = self.cluster.get() {
            return Ok(Some(cluster.names(&cluster.alive().await?)));
        }
        Ok(None)
    }

    /// The table behind a scan. None for a view or the work table of a recursive CTE.
    async fn resolve(
        &self,
        session: &dyn Session,
        name: &str,
        table: &Arc<dyn TableSource>,
        file_columns: &[FileColumn],
    ) -> Result<Option<Source>> {
        #[cfg(feature = "storage")]
        if let Some(handle) = source_as_provider(table)?.downcast_ref::<Handle>() {
            return Source::stored(handle.current()?).map(Some);
        }
        self.sources.resolve(session, name, table, file_columns).await
    }

    /// Adds the tables that a query scans, and returns their positions.
    pub async fn find_tables(
        &self,
        session: &dyn Session,
        query: &LogicalPlan,
        tables: &mut QueryTables,
    ) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        let mut file_columns = Vec::new();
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
                    self.resolve(session, name.table(), &table, &file_columns).await?
            {
                let at = tables.add(source);
                tables.scanned.push((table.clone(), at));
            }
            found.extend(tables.position(&table));
        }
        Ok(found)
    }

    /// Gathers now the statistics that planning would gather on first use.
    #[cfg(feature = "storage")]
    pub async fn analyze(
        &self,
        session: &dyn Session,
        name: &str,
        table: &Arc<dyn TableSource>,
    ) -> Result<()> {
        if let Some(source) = self.resolve(session, name, table, &[]).await? {
            (0..table.schema().fields().len()).for_each(|column| _ = source.table().stats(column));
        }
        Ok(())
    }

    /// Imports, optimizes and lowers.
    fn lower(
        &self,
        Request { session, query, tables, views }: &Request,
        workers: Option<&dyn Workers>,
        mut explanation: Option<&mut Explanation>,
    ) -> Result<Attempt> {
        let optimizer = self.optimizer.read().clone();
        let arena = Arena::default();
        let functions = Functions::new(*session)?;
        let cx = optimizer.context(&arena, &functions);
        let assumed = cx.setting("planned_nodes", 0i64).clamp(0, MOST_PLANNED_NODES);
        let workers = workers.filter(|_| assumed == 0);
        let nodes = workers.map_or(assumed.max(1), |workers| workers.nodes().len() as i64);
        cx.query.set(Query::on(nodes, session.config().target_partitions().max(1) as i64));
        let find = |table: &Arc<dyn TableSource>| {
            tables.position(table).map(|at| tables.sources[at].table())
        };
        for FreshView { source, query } in views {
            let types = tables.sources[*source]
                .schema
                .fields()
                .iter()
                .map(|field| functions.ty(field.data_type()));
            let (definition, _) = import(&cx, &functions, &find, query)?;
            cx.add_view(tables.sources[*source].table(), &types.collect_vec(), definition);
        }
        let (imported, names) = import(&cx, &functions, &find, query)?;
        let best = match explanation.as_deref_mut() {
            Some(explanation) => explanation.optimize(&optimizer, &cx, imported),
            None => optimizer.optimize(&cx, imported),
        };
        let best = best.map_err(planning_error)?;
        if let Some(Err(what)) = workers.map(|workers| workers.prepare(&functions)) {
            return Ok(Attempt::Lacking(what));
        }
        let cutting = workers.map(|workers| (workers, Placements::of(&cx, best.plan)));
        let mut lowering = Lowering::new(&cx, &functions, &tables.sources);
        if let Some((workers, placements)) = &cutting {
            lowering = lowering.on_coordinator(*workers, placements);
        }
        let measuring = explanation.filter(|explanation| explanation.stopwatches.is_some());
        lowering.made = measuring.is_some().then(Vec::new);
        let plan = lowering.output(best.plan, names.into_iter())?;
        if let (Some(explanation), Some(made)) = (measuring, &lowering.made) {
            explanation.keep_stopwatches(best.plan, made);
        }
        Ok(if lowering.is_distributed() {
            Attempt::Distributed(plan)
        } else {
            Attempt::Local(plan, lowering.pending)
        })
    }
}

/// The types of a query's columns once its operands are coerced, which the binder's schema leaves open.
pub(crate) fn result_types(session: &dyn Session, query: &LogicalPlan) -> Result<Vec<DataType>> {
    let arena = Arena::default();
    let functions = Functions::new(session)?;
    let settings = Settings::default();
    let any = SampleTable::new("", 0);
    let cx = Cx::new(&arena, &functions, &settings);
    let tables = |table: &Arc<dyn TableSource>| (!is_work_table(table)).then_some(Table(&any));
    let cols = if let RelOp::Output(output) = import(&cx, &functions, &tables, query)?.0.op() {
        output.cols
    } else {
        &[]
    };
    Ok(cols.iter().map(|col| functions.data_type(cx.column_type(*col))).collect())
}
