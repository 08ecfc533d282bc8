//! A SQL session.

use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::catalog::SchemaProvider;
use datafusion::common::{Result, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::{self as df, DdlStatement, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::TryStreamExt;
use weir_optimizer::Optimizer;

use crate::planner::{Planner, planning_error};
use crate::tables::DataFolder;
use crate::{plugin, syntax, with_deep_stack};

/// How a [`Session`] is set up.
#[derive(Clone, Default)]
pub struct SessionOptions {
    /// A folder whose Parquet and CSV files, and folders of them, are tables.
    pub data: Option<PathBuf>,
    /// The streams that a query runs as. By default, one for each core.
    pub threads: Option<usize>,
    /// The bytes that a query's operators may hold. By default there is no limit.
    pub memory_limit: Option<usize>,
    /// The rules and settings.
    pub optimizer: Optimizer,
}

/// Runs SQL statements one after another.
///
/// ```
/// # use weir_executor::{Session, SessionOptions, datafusion::assert_batches_eq};
/// # futures::executor::block_on(async {
/// let mut session = Session::new(SessionOptions::default())?;
/// let rows = session.sql("SELECT 6 * 7 AS answer").await?;
/// assert_batches_eq!(["+--------+", "| answer |", "+--------+", "| 42     |", "+--------+"], &rows);
/// # Ok::<(), weir_executor::datafusion::error::DataFusionError>(()) }).unwrap();
/// ```
pub struct Session {
    context: SessionContext,
    planner: Arc<Planner>,
    /// Copies of the context's state, which are slow to make. Only statements that are not queries change it.
    state: SessionState,
    tasks: Arc<TaskContext>,
}

/// A statement that has been planned. One without rows to give has also taken effect.
pub struct Prepared {
    plan: Option<Arc<dyn ExecutionPlan>>,
    tasks: Arc<TaskContext>,
}

impl Prepared {
    /// Starts the statement, if it is one that gives rows.
    pub fn execute(self) -> Result<Option<SendableRecordBatchStream>> {
        self.plan.map(|plan| crate::on_deep_stack(|| execute_stream(plan, self.tasks))).transpose()
    }
}

impl Session {
    /// A session with no tables but those of the data folder.
    pub fn new(options: SessionOptions) -> Result<Self> {
        let mut config = SessionConfig::new()
            .with_information_schema(true)
            .with_target_partitions(options.threads.unwrap_or(0));
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(bytes) = options.memory_limit {
            runtime = runtime.with_memory_pool(Arc::new(GreedyMemoryPool::new(bytes)));
        }
        let (context, planner) = (
            SessionContext::new_with_config_rt(config, runtime.build_arc()?),
            Arc::new(Planner::new(options.optimizer)),
        );
        plugin::attach(&context, planner.clone());
        let state = context.state();
        let names = &state.config_options().catalog;
        if let (Some(data), Some(catalog)) =
            (&options.data, context.catalog(&names.default_catalog))
        {
            catalog.register_schema(
                &names.default_schema,
                Arc::new(DataFolder::new(data)?) as Arc<dyn SchemaProvider>,
            )?;
        }
        Ok(Self { tasks: state.task_ctx(), context, planner, state })
    }

    /// Changes DataFusion's context, say to register a table or function.
    pub fn configure<T>(&mut self, change: impl FnOnce(&SessionContext) -> T) -> T {
        let result = change(&self.context);
        self.state = self.context.state();
        self.tasks = self.state.task_ctx();
        result
    }

    /// Changes one of Weir's settings, or one of DataFusion's if the name starts with `datafusion.`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if name.starts_with("datafusion.") {
            return self.configure(|context| {
                context.state_ref().write().config_mut().options_mut().set(name, value)
            });
        }
        Arc::make_mut(&mut self.planner.optimizer.write()).set(name, value).map_err(planning_error)
    }

    /// Runs one statement, and returns all its rows.
    pub async fn sql(&mut self, sql: &str) -> Result<Vec<RecordBatch>> {
        match self.prepare(sql).await?.execute()? {
            Some(rows) => with_deep_stack(rows.try_collect()).await,
            None => Ok(Vec::new()),
        }
    }

    /// Plans one statement.
    pub async fn prepare(&mut self, sql: &str) -> Result<Prepared> {
        let plan = with_deep_stack(self.plan(sql)).await?;
        Ok(Prepared { plan, tasks: self.tasks.clone() })
    }

    async fn plan(&mut self, sql: &str) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let statement = syntax::parse(&self.state, sql).await?;
        if let Statement::Statement(statement) = &statement {
            match &**statement {
                ast::Statement::Analyze(analyze) => {
                    return self.analyze(analyze.table_name.as_ref()).await.map(|()| None);
                }
                ast::Statement::ShowVariable { variable } if variable.len() == 1 => {
                    if let Some(rows) = self.show(&variable[0].value.to_lowercase())? {
                        return Ok(Some(rows));
                    }
                }
                _ => {}
            }
        }
        match self.state.statement_to_plan(statement).await? {
            query if plugin::is_query(&query) => {
                self.planner.plan(&self.state, &query, None).await.map(Some)
            }
            LogicalPlan::Statement(df::Statement::SetVariable(set))
                if !set.variable.starts_with("datafusion.") =>
            {
                self.set(&set.variable, &set.value).map(|()| None)
            }
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
                self.create_view(view).map(|()| None)
            }
            other => {
                let silent = matches!(
                    other,
                    LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Copy(_)
                );
                let frame = self.context.execute_logical_plan(other).await?;
                self.configure(|_| ());
                if silent || frame.schema().fields().is_empty() {
                    return frame.collect().await.map(|_| None);
                }
                frame.create_physical_plan().await.map(Some)
            }
        }
    }

    /// DataFusion would run its own coercion over the definition, and refuse some of its subqueries.
    fn create_view(&mut self, view: df::CreateView) -> Result<()> {
        crate::planner::result_types(&self.state, &view.input)?;
        if self.context.table_exist(view.name.clone())? {
            if !view.or_replace {
                return plan_err!("`{}` already exists", view.name);
            }
            self.context.deregister_table(view.name.clone())?;
        }
        self.context
            .register_table(
                view.name,
                Arc::new(ViewTable::new(Arc::unwrap_or_clone(view.input), view.definition)),
            )
            .map(drop)
    }

    async fn analyze(&self, table: Option<&ast::ObjectName>) -> Result<()> {
        let schema = self.state.schema_for_ref("")?;
        for name in table.map_or_else(|| schema.table_names(), |name| vec![name.to_string()]) {
            let provider = self.context.table_provider(name.as_str()).await?;
            self.planner.analyze(&self.state, &name, &provider_as_source(provider)).await?;
        }
        Ok(())
    }

    /// `SHOW SETTINGS`, or `SHOW` with the name of one of Weir's.
    fn show(&self, name: &str) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let optimizer = self.planner.optimizer.read();
        let rows: Vec<_> = optimizer
            .settings()
            .iter()
            .filter(|(info, _)| name == "settings" || name == info.name)
            .collect();
        let column = |cells: Vec<String>| Arc::new(StringArray::from(cells)) as ArrayRef;
        let batch = RecordBatch::try_from_iter([
            ("name", column(rows.iter().map(|(info, _)| info.name.to_owned()).collect())),
            ("value", column(rows.iter().map(|(_, value)| value.to_string()).collect())),
            ("meaning", column(rows.iter().map(|(info, _)| info.docs.to_owned()).collect())),
        ])?;
        let schema = batch.schema();
        Ok(if rows.is_empty() {
            None
        } else {
            Some(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?)
        })
    }
}
