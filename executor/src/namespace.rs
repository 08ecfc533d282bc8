//! The tables that a bare name can mean: stored ones first, then those registered, then data files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::{
    DFSchema, DataFusionError, Result, exec_err, internal_datafusion_err, plan_err,
};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;
use parking_lot::Mutex;
use weir_formats::data_folder::DataFolder;
use weir_lowering::import::{NAMED_ONCE, has_expr};
use weir_plan::nearest;
use weir_storage::{Handle, Store, StoredTable, View};

use crate::grammar;
use crate::grammar::Command;

type CurrentState = Box<dyn Fn() -> Option<SessionState> + Send + Sync>;

pub(crate) struct Namespace {
    pub store: Arc<Store>,
    registered: MemorySchemaProvider,
    data: Option<Arc<DataFolder>>,
    /// Files that a query names by their paths.
    by_path: DataFolder,
    /// For binding views and defaults.
    state: OnceLock<CurrentState>,
    /// The views being bound, outermost first.
    binding: Mutex<Vec<String>>,
    bound: Mutex<BoundViews>,
}

/// The query of a view, over the tables that its names now mean.
#[derive(Clone)]
pub(crate) struct BoundView {
    pub query: LogicalPlan,
    /// The version of each view that it reads, at any depth. None for one that is not stored.
    pub views: Vec<Option<u64>>,
}

/// The stored views that a statement has bound, by version. All its references to one are to one plan.
#[derive(Default)]
struct BoundViews(HashMap<u64, BoundView>);

struct Binding<'n>(&'n Mutex<Vec<String>>);

impl Drop for Binding<'_> {
    fn drop(&mut self) {
        self.0.lock().pop();
    }
}

/// The query of a statement that makes a view or table, as a statement of its own.
fn query_of(statement: &Statement) -> Statement {
    let Statement::Statement(inner) = statement else { return statement.clone() };
    let query = match &**inner {
        ast::Statement::CreateView(ast::CreateView { query, .. })
        | ast::Statement::CreateTable(ast::CreateTable { query: Some(query), .. }) => query,
        _ => return statement.clone(),
    };
    Statement::Statement(Box::new(ast::Statement::Query(query.clone())))
}

impl Namespace {
    pub fn new(store: Arc<Store>, data: Option<Arc<DataFolder>>) -> Self {
        let (registered, by_path, state, binding, bound) = Default::default();
        Self { store, registered, data, by_path, state, binding, bound }
    }

    /// The names in views may mean other tables from now on.
    pub fn forget_bound_views(&self) {
        self.bound.lock().0.clear();
    }

    pub fn is_registered(&self, name: &str) -> bool {
        self.registered.table_exist(name)
    }

    /// Whether a name that is not a stored table's means a file or folder under `--data`.
    pub fn is_data_file(&self, name: &str) -> bool {
        !self.is_registered(name) && self.data.as_ref().is_some_and(|data| data.table_exist(name))
    }

    /// The binder's error for a table that it cannot find, with the name most like it.
    pub fn suggesting(&self, error: DataFusionError) -> DataFusionError {
        let message = error.find_root().message().into_owned();
        let names = self.table_names();
        let missing = message.strip_prefix("table '").and_then(|it| it.strip_suffix("' not found"));
        let bare = missing.and_then(|name| name.splitn(3, '.').last());
        let Some(near) = bare.and_then(|name| nearest(name, names.iter().map(String::as_str)))
        else {
            return error;
        };
        let better = DataFusionError::Plan(format!("{message}; did you mean `{near}`?"));
        error.diagnostic().into_iter().cloned().fold(better, DataFusionError::with_diagnostic)
    }

    /// The context holds this in turn, so this must not keep it alive.
    pub fn serve(&self, context: &SessionContext) {
        let state = context.state_weak_ref();
        self.state.get_or_init(|| Box::new(move || Some(state.upgrade()?.read().clone())));
    }

    fn state(&self) -> Result<SessionState> {
        self.state
            .get()
            .and_then(|current| current())
            .ok_or_else(|| internal_datafusion_err!("the session has ended"))
    }

    /// Binds a view anew, and those that it reads too.
    pub async fn bind(&self, state: &SessionState, name: &str, view: &View) -> Result<BoundView> {
        // One that is bound already may read this one, or tables that a transaction has seen change.
        if self.binding.lock().is_empty() {
            self.forget_bound_views();
        }
        self.bind_within(state, name, view).await
    }

    async fn bind_within(
        &self,
        state: &SessionState,
        name: &str,
        view: &View,
    ) -> Result<BoundView> {
        if self.binding.lock().iter().any(|outer| outer == name) {
            return plan_err!("the view `{name}` reads itself");
        }
        self.binding.lock().push(name.to_owned());
        let _binding = Binding(&self.binding);
        let statement = match grammar::parse_command(state, &view.sql).await? {
            Command::Create(statement, _) | Command::Sql(statement) => statement,
            _ => return exec_err!("the catalog's entry for `{name}` is damaged"),
        };
        // Not the statement's own references, which include the name that it creates.
        let names = state.resolve_table_references(&query_of(&statement))?;
        let query = match state.statement_to_plan(*statement).await? {
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => view.input,
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => table.input,
            _ => return exec_err!("the catalog's entry for `{name}` is damaged"),
        };
        let mut views = Vec::new();
        for name in names {
            let Ok(schema) = state.schema_for_ref(name.clone()) else { continue };
            let stored =
                self.store.snapshot().get(name.table()).filter(|_| schema.is::<Self>()).cloned();
            if let Some(stored) = stored.filter(|stored| stored.is_plain_view()) {
                views.push(Some(stored.version));
                views.extend(
                    self.bound
                        .lock()
                        .0
                        .get(&stored.version)
                        .map_or(vec![None], |it| it.views.clone()),
                );
            } else if schema
                .table(name.table())
                .await?
                .is_some_and(|it| it.get_logical_plan().is_some())
            {
                views.push(None);
            }
        }
        Ok(BoundView {
            query: Arc::unwrap_or_clone(query),
            views: views.into_iter().unique().collect(),
        })
    }

    /// The query of a stored view. It has one value within a statement, unless it is volatile.
    async fn view(&self, stored: &StoredTable, view: &View) -> Result<LogicalPlan> {
        if let Some(known) = self.bound.lock().0.get(&stored.version) {
            return Ok(known.query.clone());
        }
        let mut bound = self.bind_within(&self.state()?, &stored.name, view).await?;
        if !has_expr(&bound.query, Expr::is_volatile_node)? {
            bound.query = LogicalPlanBuilder::from(bound.query).alias(NAMED_ONCE)?.build()?;
        }
        self.bound.lock().0.insert(stored.version, bound.clone());
        Ok(bound.query)
    }

    pub fn handle(&self, table: Arc<StoredTable>) -> Result<Handle> {
        let mut defaults = HashMap::new();
        for (field, column) in table.schema.fields().iter().zip(&table.entry.definition.columns) {
            if let Some(sql) = &column.default {
                defaults.insert(
                    field.name().clone(),
                    self.state()?.create_logical_expr(sql, &DFSchema::empty())?,
                );
            }
        }
        Ok(Handle::new(self.store.clone(), table, defaults))
    }
}

impl std::fmt::Debug for Namespace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.store.fmt(f)
    }
}

#[async_trait]
impl SchemaProvider for Namespace {
    fn table_names(&self) -> Vec<String> {
        let others = self
            .data
            .iter()
            .flat_map(|data| data.table_names())
            .chain(self.registered.table_names());
        self.store.snapshot().keys().cloned().chain(others).sorted().dedup().collect()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.store.snapshot().contains_key(name)
            || self.is_registered(name)
            || self.data.as_ref().is_some_and(|data| data.table_exist(name))
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.store.snapshot().get(name).cloned() {
            let Some(view) = table.entry.definition.view.as_ref().filter(|view| !view.materialized)
            else {
                return Ok(Some(Arc::new(self.handle(table)?)));
            };
            return Ok(Some(Arc::new(ViewTable::new(
                self.view(&table, view).await?,
                Some(view.sql.clone()),
            ))));
        }
        match &self.data {
            _ if self.is_registered(name) => self.registered.table(name).await,
            Some(data) if data.table_exist(name) => data.table(name).await,
            _ => self.by_path.file(Path::new(name)),
        }
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        if self.store.snapshot().contains_key(&name) {
            return plan_err!("`{name}` already exists");
        }
        self.registered.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match &self.data {
            _ if self.store.snapshot().contains_key(name) => {
                plan_err!("`{name}` is stored, so only DROP removes it")
            }
            Some(data) if !self.is_registered(name) => data.deregister_table(name),
            _ => self.registered.deregister_table(name),
        }
    }
}
