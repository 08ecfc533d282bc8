//! A SQL session.

use std::path::PathBuf;
use std::sync::Arc;
use weir_kernels::functions::zone_named;
use weir_lowering::interrupt::Interrupter;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr as df;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement as StockStatement;
use datafusion::sql::sqlparser::ast;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt};
use weir_cluster::Roots;
#[cfg(feature = "cluster")]
use weir_cluster::{Cluster, Credentials, Member};
use weir_formats::data_folder::DataFolder;
use weir_formats::external::ExternalTables;
use weir_kernels::runtime::runtime;
use weir_kernels::stack::{on_deep_stack, with_deep_stack};
use weir_optimizer::Optimizer;
use weir_sql::Body;
use weir_storage::{Pin, Store};

use crate::commands::{Commands, Outcome, text_rows};
use crate::grammar::{Command, Statement};
use crate::namespace::Namespace;
use crate::planner::{Planner, QueryTables, planning_error};
use crate::prepared::PreparedTexts;
use crate::settings::check;
use crate::statements::{Text, numbered};
use crate::traced::{Explanation, Inquiry, Traced};
use crate::workbench::Workbench;
use crate::{binding, grammar, plugin, stock};

/// The setting that `SET TIME ZONE` changes.
const TIME_ZONE: &str = "datafusion.execution.time_zone";

/// How a [`Session`] is set up.
#[derive(Clone, Default)]
pub struct SessionOptions {
    /// A folder whose Parquet and CSV files, and folders of them, are tables.
    pub data: Option<PathBuf>,
    /// The folder of Weir's own tables, which is made if absent. Without one they last as long as the session.
    pub db: Option<PathBuf>,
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
    namespace: Arc<Namespace>,
    /// The folders that workers see too.
    #[cfg(feature = "cluster")]
    shared: Roots,
    /// Copies of the context's state, which are slow to make. Only statements that are not queries change it.
    state: SessionState,
    tasks: Arc<TaskContext>,
    prepared: PreparedTexts,
    interrupter: Interrupter,
}

/// A statement that has been planned. One without rows to give has also taken effect.
pub struct Prepared {
    plan: Option<Arc<dyn ExecutionPlan>>,
    tasks: Arc<TaskContext>,
    pin: Option<Pin>,
}

/// How far a statement has come. It can be asked from any thread.
#[derive(Clone)]
pub struct Progress(Option<Arc<dyn ExecutionPlan>>);

impl Progress {
    /// The rows that its scans on this node have given so far.
    pub fn rows_read(&self) -> usize {
        let mut open = Vec::from_iter(&self.0);
        let mut rows = 0;
        while let Some(plan) = open.pop() {
            let inputs = plan.children();
            let metrics = plan.metrics().filter(|_| inputs.is_empty());
            rows += metrics.and_then(|metrics| metrics.output_rows()).unwrap_or(0);
            open.extend(inputs);
        }
        rows
    }
}

impl Prepared {
    /// A way to watch it run.
    pub fn progress(&self) -> Progress {
        Progress(self.plan.clone())
    }

    /// Starts the statement, if it is one that gives rows.
    pub fn execute(self) -> Result<Option<SendableRecordBatchStream>> {
        let Self { plan: Some(plan), tasks, pin } = self else { return Ok(None) };
        let rows = on_deep_stack(|| execute_stream(plan, tasks))?;
        Ok(Some(Box::pin(RecordBatchStreamAdapter::new(
            rows.schema(),
            rows.inspect(move |_| _ = &pin),
        ))))
    }
}

impl Session {
    /// A session with the tables of its database and data folder.
    pub fn new(options: SessionOptions) -> Result<Self> {
        let interrupter = Interrupter::default();
        let mut config = SessionConfig::new()
            .with_extension(Arc::new(interrupter.clone()))
            .with_information_schema(true)
            .with_target_partitions(options.threads.unwrap_or(0));
        config.options_mut().sql_parser.parse_float_as_decimal = true;
        config.options_mut().execution.parquet.coerce_int96 = Some("us".to_owned());

        let context = SessionContext::new_with_config_rt(config, runtime(options.memory_limit)?);
        for format in ["CSV", "JSON", "PARQUET"] {
            let state = context.state_ref();
            state.write().table_factories_mut().insert(format.to_owned(), Arc::new(ExternalTables));
        }
        let store = options.db.as_deref().map_or_else(|| Ok(Store::default()), Store::open)?;
        store.pin()?;
        let data = options.data.as_deref().map(DataFolder::new).transpose()?.map(Arc::new);
        let namespace = Arc::new(Namespace::new(Arc::new(store), data.clone()));
        let mut optimizer = options.optimizer;
        if let Some(bytes) = options.memory_limit {
            optimizer
                .set("query_mem_limit", &bytes.min(isize::MAX as usize).to_string())
                .map_err(planning_error)?;
        }
        let planner = Arc::new(Planner::new(optimizer, Some(namespace.clone())));
        plugin::attach(&context, planner.clone());
        namespace.serve(&context);
        let state = context.state();
        let names = &state.config_options().catalog;
        if let Some(catalog) = context.catalog(&names.default_catalog) {
            catalog.register_schema(&names.default_schema, namespace.clone())?;
            data.map(|data| catalog.register_schema("data", data)).transpose()?;
        }
        Ok(Self {
            tasks: state.task_ctx(),
            context,
            planner,
            namespace,
            state,
            #[cfg(feature = "cluster")]
            shared: Roots { db: options.db, data: options.data },
            prepared: PreparedTexts::default(),
            interrupter,
        })
    }

    /// The folder of the stored tables, to start workers with. It is a temporary one if none was given.
    #[cfg(feature = "cluster")]
    pub fn share_tables(&mut self) -> Result<PathBuf> {
        Ok(self.shared.db.insert(self.namespace.store.path()?).clone())
    }

    /// Runs queries on these workers from now on. Each must answer, and have the session's folders.
    #[cfg(feature = "cluster")]
    pub async fn connect(&mut self, workers: &[Member], credentials: Credentials) -> Result<()> {
        let cluster = Cluster::connect(workers, credentials, self.shared.clone()).await?;
        self.planner
            .cluster
            .set(cluster)
            .or_else(|_| datafusion::common::plan_err!("the session already has workers"))?;
        self.set("enable_intermediate_aggregations", "true")
    }

    /// Changes DataFusion's context, say to register a table or function.
    pub fn configure<T>(&mut self, change: impl FnOnce(&SessionContext) -> T) -> T {
        self.namespace.forget_bound_views();
        let result = change(&self.context);
        self.state = self.context.state();
        self.tasks = self.state.task_ctx();
        result
    }

    /// Changes one of Weir's settings, or one of DataFusion's if the name starts with `datafusion.`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        if name.starts_with("datafusion.") {
            let no_zone =
                || datafusion::common::plan_datafusion_err!("there is no time zone '{value}'");
            let value =
                if name == TIME_ZONE { zone_named(value).ok_or_else(no_zone)? } else { value };
            check(name, value)?;
            return self.configure(|context| {
                context.state_ref().write().config_mut().options_mut().set(name, value)
            });
        }
        Arc::make_mut(&mut self.planner.optimizer.write()).set(name, value).map_err(planning_error)
    }

    /// A way for another thread to stop the planning of this session's statements.
    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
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
        self.prepare_with(sql, None).await
    }

    /// Plans a query, and tells how. Any other statement takes effect, and gives None.
    pub async fn trace(&mut self, sql: &str, inquiry: &Inquiry) -> Result<Option<Traced>> {
        let stopwatches = inquiry.run.then(Vec::new);
        let mut explanation =
            Explanation { inquiry: Some(inquiry.clone()), stopwatches, ..Default::default() };
        let prepared = self.prepare_with(sql, Some(&mut explanation)).await;
        let Some(mut traced) = explanation.traced.take() else { return prepared.map(|_| None) };
        let outcome = match prepared {
            Ok(prepared) if inquiry.run => match prepared.execute()? {
                Some(rows) => with_deep_stack(rows.try_for_each(async |_| Ok(()))).await,
                None => Ok(()),
            },
            other => other.map(drop),
        };
        traced.failure = outcome.err().map(|error| error.find_root().message().into_owned());
        for (operator, measured) in traced.plan.iter_mut().zip(explanation.measurements()) {
            operator.actual = measured.map(|it| it.rows);
            operator.time = measured.map(|it| it.time);
        }
        Ok(Some(traced))
    }

    /// Some small tables, to run plans on that are not made from SQL. Leave them unchanged while it is in use.
    pub async fn workbench(&mut self, names: &[&str]) -> Result<Workbench> {
        let mut tables = QueryTables::default();
        let mut contents = Vec::new();
        for name in names {
            let table = self.context.table(*name).await?;
            self.planner.find_tables(&self.state, table.logical_plan(), &mut tables).await?;
            contents.push(table.collect().await?);
        }
        let state = self.state.clone();
        let tasks = self.tasks.clone();
        Ok(Workbench { state, tasks, sources: tables.sources, contents })
    }

    async fn prepare_with(
        &mut self,
        sql: &str,
        explanation: Option<&mut Explanation>,
    ) -> Result<Prepared> {
        self.interrupter.reset();
        let pin = self.namespace.store.pin()?;
        self.namespace.forget_bound_views();
        let plan = with_deep_stack(self.plan(sql, Vec::new(), explanation)).await;
        let pin = pin.filter(|_| matches!(plan, Ok(Some(_))));
        if pin.is_none() {
            self.namespace.store.sweep();
        }
        let plan = plan.map_err(|error| self.namespace.suggesting(error))?;
        Ok(Prepared { plan, tasks: self.tasks.clone(), pin })
    }

    fn commands(&self) -> Commands<'_> {
        Commands {
            state: &self.state,
            planner: &self.planner,
            namespace: &self.namespace,
            tasks: &self.tasks,
        }
    }

    /// Boxed, or each crate that awaits a statement would compile all of planning again.
    fn plan<'s>(
        &'s mut self,
        sql: &'s str,
        arguments: Vec<ScalarValue>,
        explanation: Option<&'s mut Explanation>,
    ) -> BoxFuture<'s, Result<Option<Arc<dyn ExecutionPlan>>>> {
        Box::pin(self.plan_statement(sql, arguments, explanation))
    }

    async fn plan_statement(
        &mut self,
        sql: &str,
        arguments: Vec<ScalarValue>,
        explanation: Option<&mut Explanation>,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some((command, marks)) = grammar::parse_command(sql, &binding::options(&self.state))?
        else {
            return self.stock_statement(sql).await;
        };
        let text = Text { marks, arguments: numbered(arguments), ..Text::new(&self.state, sql) };
        match command {
            Command::Rows(Statement::Query(query)) => {
                let query = binding::whole(&self.state, text.look_up(Body::Query(query)).await?)?;
                self.planner.plan(&self.state, &query, explanation).await.map(Some)
            }
            Command::Rows(Statement::Prepare { name, types, text: sql, inner }) => self
                .prepared
                .add(name, types, *inner, Text { sql: &sql, ..text })
                .await
                .map(|()| None),
            Command::Rows(Statement::Execute { name, arguments }) => {
                let (sql, arguments) =
                    self.prepared.called(&self.commands(), &name, arguments).await?;
                self.plan(&sql, arguments, explanation).await
            }
            Command::Rows(Statement::Deallocate(name)) => {
                self.prepared.remove(&name).map(|()| None)
            }
            command => match self.commands().run(command, &text).await? {
                Outcome::Done(rows) => Ok(rows),
                Outcome::Delegated(plan) => self.delegate(*plan).await,
                Outcome::Elsewhere => self.stock_statement(sql).await,
            },
        }
    }

    /// A statement that DataFusion parses.
    async fn stock_statement(&mut self, sql: &str) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let statement = stock::parse(&self.state, sql)?;
        if let StockStatement::Statement(statement) = &statement {
            match &**statement {
                ast::Statement::Analyze(analyze) => {
                    return self.analyze(analyze.table_name.as_ref()).await.map(|()| None);
                }
                ast::Statement::Set(ast::Set::SetTimeZone { local: false, value }) => {
                    let usual = format!("SET timezone = {value}");
                    return Box::pin(self.stock_statement(&usual)).await;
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
            LogicalPlan::Statement(df::Statement::SetVariable(set))
                if set.variable == TIME_ZONE =>
            {
                self.set(TIME_ZONE, &set.value).map(|()| None)
            }
            query if plugin::is_query(&query) => {
                self.planner.plan(&self.state, &query, None).await.map(Some)
            }
            LogicalPlan::Statement(df::Statement::SetVariable(set))
                if !set.variable.starts_with("datafusion.") =>
            {
                self.set(&set.variable, &set.value).map(|()| None)
            }
            other => match self.commands().run_bound(&other).await? {
                Outcome::Done(rows) => Ok(rows),
                Outcome::Delegated(plan) => self.delegate(*plan).await,
                Outcome::Elsewhere => self.delegate(other).await,
            },
        }
    }

    /// Has DataFusion run a statement that is not about a stored table.
    async fn delegate(&mut self, plan: LogicalPlan) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        if let LogicalPlan::Statement(df::Statement::SetVariable(set)) = &plan {
            check(&set.variable, &set.value)?;
        }
        let silent =
            matches!(plan, LogicalPlan::Ddl(_) | LogicalPlan::Dml(_) | LogicalPlan::Copy(_));
        let frame = self.context.execute_logical_plan(plan).await?;
        self.configure(|_| ());
        if silent || frame.schema().fields().is_empty() {
            return frame.collect().await.map(|_| None);
        }
        frame.create_physical_plan().await.map(Some)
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
        let shown =
            optimizer.settings().iter().filter(|(info, _)| name == "settings" || name == info.name);
        let rows: Vec<_> = shown
            .map(|(info, value)| [info.name.to_owned(), value.to_string(), info.docs.to_owned()])
            .collect();
        (!rows.is_empty()).then(|| text_rows(["name", "value", "meaning"], &rows)).transpose()
    }
}
