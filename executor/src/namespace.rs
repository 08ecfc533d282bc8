//! The tables that a bare name can mean: stored ones first, then those registered, then data files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use datafusion::catalog::{MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::{DataFusionError, Result, exec_err, internal_datafusion_err, plan_err};
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::prelude::SessionContext;
use itertools::Itertools;
use parking_lot::Mutex;
use weir_formats::data_folder::DataFolder;
use weir_lowering::import::{NAMED_ONCE, Resolved, has_expr, planning_error};
use weir_plan::nearest;
use weir_sql::{Body, Marks};
use weir_storage::{Handle, Store, StoredTable, View};

use crate::grammar::{Command, Statement};
use crate::stored::view_text;
use crate::{binding, grammar};

type CurrentState = Box<dyn Fn() -> Option<SessionState> + Send + Sync>;

pub(crate) struct Namespace {
    pub store: Arc<Store>,
    registered: MemorySchemaProvider,
    data: Option<Arc<DataFolder>>,
    /// Files that a query names by their paths.
    by_path: DataFolder,
    /// For binding the views that DataFusion asks for.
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

/// The query of a view for Weir's binder, and the names that it gives its first columns.
async fn parsed(
    state: &SessionState,
    name: &str,
    view: &View,
) -> Result<(Body, Marks, Vec<String>)> {
    let sql = view_text(state, view).await?;
    let (query, names, marks) = match grammar::parse_command(&sql, &binding::options(state))? {
        Some((Command::Rows(Statement::CreateView(view, names)), marks)) => {
            (view.query, names, marks)
        }
        Some((Command::Create(table, clauses), marks)) => (table.query, clauses.names, marks),
        _ => Default::default(),
    };
    match query {
        Some(query) => Ok((Body::Query(query), marks, names)),
        None => exec_err!("the catalog's entry for `{name}` is damaged"),
    }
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
        self.check_not_open(name)?;
        self.binding.lock().push(name.to_owned());
        let _binding = Binding(&self.binding);
        let (body, marks, names) = parsed(state, name, view).await?;
        let binding::Looked { mut query, views } = binding::look_up(state, body, marks).await?;
        query.names = names;
        Ok(BoundView { query: binding::checked(state, query)?, views })
    }

    fn check_not_open(&self, name: &str) -> Result<()> {
        if self.binding.lock().iter().any(|outer| outer == name) {
            return plan_err!("the view `{name}` reads itself");
        }
        Ok(())
    }

    /// A view, for Weir's binder to bind where it is read.
    pub async fn unbound_view(
        &self,
        state: &SessionState,
        name: &str,
        view: &View,
    ) -> Result<Resolved> {
        self.check_not_open(name)?;
        let (body, marks, names) = parsed(state, name, view).await?;
        let statement = weir_sql::Statement::new(body, marks, &binding::options(state))
            .map_err(planning_error)?;
        Ok(Resolved::View(Arc::new(statement), names))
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

    pub fn handle(&self, table: Arc<StoredTable>) -> Handle {
        Handle::new(self.store.clone(), table)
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
                return Ok(Some(Arc::new(self.handle(table))));
            };
            return Ok(Some(Arc::new(ViewTable::new(
                self.view(&table, view).await?,
                Some(view.sql.clone()),
            ))));
        }
        if self.is_registered(name) {
            return self.registered.table(name).await;
        } else if let Some(data) = &self.data
            && let Some(table) = data.table(name).await?
        {
            return Ok(Some(table));
        }
        self.by_path.file(Path::new(name))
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
