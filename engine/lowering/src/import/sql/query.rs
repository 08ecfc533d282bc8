//! A statement for Weir's binder, with the tables that its names mean.

use chrono::{DateTime, Utc};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::Placeholder;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;
use weir_sql::sqlparser::ast;

use datafusion::arrow::datatypes::{Field, FieldRef, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{
    DFSchema, DFSchemaRef, DataFusionError, Result, ScalarValue, TableReference,
};
use datafusion::logical_expr as df;
use datafusion::logical_expr::{Extension, LogicalPlan, TableSource, UserDefinedLogicalNodeCore};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use weir_plan::sample::SampleTable;
use weir_plan::{Arena, Col, Cx, Rel, RelOp, Settings, Table};
use weir_sql::{Bound, Environment, Options, Statement, TableName, TargetColumn};

use super::engine::{Notes, SqlEngine};
use super::error::planning_error;
use crate::functions::Functions;
use crate::import::Tables;

/// What a name in FROM means.
#[derive(Clone)]
pub enum Resolved {
    /// A table, and the positions of the columns of each key that is never NULL.
    Table(Arc<dyn TableSource>, Vec<Vec<usize>>),
    /// Some of a table's rows.
    Part(LogicalPlan),
    /// A view that DataFusion has bound.
    Planned(LogicalPlan),
    /// A view, and the names that it gives its first columns.
    View(Arc<Statement>, Vec<String>),
    /// Nothing, for this reason. That is no error if the name is a CTE's.
    Missing(String),
}

/// The table that a statement writes.
#[derive(Clone)]
pub struct Target {
    pub schema: SchemaRef,
    /// The default of each column, where it is SQL text. It is empty if none is.
    pub defaults: Vec<Option<ast::Expr>>,
    /// What has any other defaults.
    pub source: Option<Arc<dyn TableSource>>,
    /// For an UPDATE or DELETE, the rows that it may change. The last column numbers them.
    pub rows: Option<LogicalPlan>,
}

impl Target {
    /// A table that has no defaults.
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, defaults: Vec::new(), source: None, rows: None }
    }

    fn columns<'t>(&'t self, functions: &Functions) -> Vec<TargetColumn<'t>> {
        let column = |(at, field): (usize, &'t FieldRef)| TargetColumn {
            name: field.name(),
            ty: functions.ty(field.data_type()),
            default: self.defaults.get(at).and_then(Option::as_ref),
        };
        self.schema.fields().iter().enumerate().map(column).collect()
    }
}

/// Whether an error of the binder says that a table, column or function does not exist.
pub fn is_about_a_name(error: &DataFusionError) -> bool {
    error.find_root().message().starts_with("there is no")
}

/// A statement for Weir's binder.
#[derive(Clone)]
pub struct SqlQuery {
    pub statement: Arc<Statement>,
    pub options: Options,
    /// What each name means that it or a view in it has.
    pub tables: IndexMap<TableName, Resolved, foldhash::fast::RandomState>,
    /// How often each of those is written.
    pub references: HashMap<TableName, usize>,
    /// The values of its parameters, by their names without the `$`.
    pub arguments: HashMap<String, ScalarValue>,
    /// While its arguments only stand in for those to come, the session in which to check it again.
    awaits_arguments: Option<Arc<SessionState>>,
    /// Whether its schema is a DataFrame's, whose columns have their tables' names and their metadata.
    pub is_data_frame: bool,
    pub target: Option<Target>,
    /// Names for its first columns, in place of their own.
    pub names: Vec<String>,
    /// For an UPDATE or DELETE that has been checked, the columns by which alone it chooses rows.
    pub chooses_by: Option<Vec<usize>>,
    /// For an UPDATE that has been checked, the columns that it sets.
    pub assigns: Vec<usize>,
    /// What `now()` gave when it was checked.
    pub(super) started: DateTime<Utc>,
    pub(super) notes: Notes,
    /// It has no columns until the statement has been checked.
    schema: DFSchemaRef,
}

/// The statement, if the plan is one.
pub fn sql_query(plan: &LogicalPlan) -> Option<&SqlQuery> {
    let LogicalPlan::Extension(extension) = plan else { return None };
    extension.node.as_any().downcast_ref()
}

impl SqlQuery {
    /// A statement whose names are yet to be looked up.
    pub fn new(statement: Arc<Statement>, options: Options) -> Self {
        Self {
            tables: IndexMap::with_capacity_and_hasher(statement.tables.len(), Default::default()),
            references: HashMap::with_capacity_and_hasher(
                statement.tables.len(),
                Default::default(),
            ),
            statement,
            options,
            arguments: HashMap::default(),
            awaits_arguments: None,
            is_data_frame: false,
            target: None,
            names: Vec::new(),
            chooses_by: None,
            assigns: Vec::new(),
            started: Utc::now(),
            notes: Notes::default(),
            schema: DFSchema::empty_ref().clone(),
        }
    }

    /// Binds it once without statistics, to learn its columns, its table functions and what it calls.
    pub fn check(&mut self, session: &dyn Session) -> Result<()> {
        let arena = Arena::default();
        let functions = Functions::new(session)?;
        let settings = Settings::default();
        let any = SampleTable::new("", 0);
        let cx = Cx::new(&arena, &functions, &settings);
        let tables = |table: &Arc<dyn TableSource>| {
            (!crate::source::is_work_table(table)).then_some(Table(&any))
        };
        let engine = SqlEngine::new(&cx, &functions, &tables, self, self.started);
        let bound = self.bind(&engine)?;
        let schema = self.schema_of(&bound, &engine)?;
        self.notes = engine.notes.take();
        self.schema = Arc::new(schema);
        self.chooses_by = bound.chooses_by;
        self.assigns = bound.assigns;
        Ok(())
    }

    /// [`Self::check`], with NULL for each parameter that has no value. `with_param_values` gives those later.
    pub fn check_without_arguments(&mut self, session: &SessionState) -> Result<()> {
        if self.statement.parameters.is_empty() {
            return self.check(session);
        }
        for name in &self.statement.parameters {
            self.arguments.entry(name.clone()).or_insert(ScalarValue::Null);
        }
        self.awaits_arguments = Some(Arc::new(session.clone()));
        match self.check(session) {
            Err(error) if is_about_a_name(&error) => Err(error),
            // Anything else may depend on the values.
            _ => Ok(()),
        }
    }

    fn schema_of<'a>(&self, bound: &Bound<'a>, engine: &SqlEngine<'a, '_>) -> Result<DFSchema> {
        let cx = engine.cx;
        let cols = if let RelOp::Output(output) = bound.plan.op() { output.cols } else { &[] };
        let names = self.names_of(bound)?;
        let table_of = |col: Col| {
            let mut owners = bound.tables.iter().rev().filter(|_| self.is_data_frame);
            owners
                .find(|(name, rows)| !name.is_empty() && rows.cols().contains(col))
                .map(|(name, _)| *name)
        };
        // A schema can have a name twice only for two different tables.
        let mut taken = HashMap::<String, Vec<Option<&str>>>::default();
        let field = |(name, &col): (String, &Col)| {
            let table = table_of(col);
            let is_free = |name: &String| {
                let owners = taken.entry(name.clone()).or_default();
                let is_free = owners
                    .iter()
                    .all(|owner| owner.is_some() && table.is_some() && *owner != table);
                owners.push(table);
                is_free
            };
            let numbered = (1..).map(|number| format!("{name}_{number}"));
            let name = [name.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
            let mut field = Field::new(name, engine.data_type(cx.read(col)), true);
            if self.is_data_frame {
                let value = cx.definition(col).unwrap_or_else(|| cx.read(col));
                field.set_metadata(engine.field_of(value).metadata().clone());
            }
            (table.map(TableReference::bare), Arc::new(field))
        };
        DFSchema::new_with_metadata(
            names.into_iter().zip(cols).map(field).collect(),
            Default::default(),
        )
    }

    /// The statement as a plan. Unless it has been checked, it can only be the whole plan.
    pub fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }

    fn bind<'a>(&self, engine: &SqlEngine<'a, '_>) -> Result<Bound<'a>> {
        let SqlEngine { cx, functions, .. } = *engine;
        let arguments = self
            .arguments
            .iter()
            .map(|(name, value)| (name.as_str(), functions.literal(cx, value)))
            .collect();
        let target = self.target.iter().flat_map(|target| target.columns(functions)).collect_vec();
        let environment = Environment {
            cx,
            engine,
            catalog: engine,
            options: &self.options,
            references: &self.references,
            arguments: &arguments,
            target: &target,
        };
        weir_sql::bind(&self.statement, environment).map_err(planning_error)
    }

    fn names_of(&self, bound: &Bound) -> Result<Vec<String>> {
        let Some(own) = bound.names.get(self.names.len()..) else {
            return datafusion::common::plan_err!(
                "{} columns are named, but the query gives {}",
                self.names.len(),
                bound.names.len()
            );
        };
        Ok(self.names.iter().cloned().chain(own.iter().map(|name| (*name).to_owned())).collect())
    }

    /// Its `Output`, and the names of that one's columns.
    pub(in crate::import) fn output<'a>(
        &self,
        cx: &Cx<'a>,
        functions: &Functions,
        tables: Tables<'a, '_>,
        now: DateTime<Utc>,
    ) -> Result<(Rel<'a>, Vec<String>)> {
        if let Some(name) = self.awaits_arguments.as_ref().and(self.statement.parameters.first()) {
            return datafusion::common::plan_err!("the parameter `${name}` has no value");
        }
        // Its table functions have been called, maybe with the time at which it was checked.
        let started = if self.notes.tables.is_empty() { now } else { self.started };
        let bound = self.bind(&SqlEngine::new(cx, functions, tables, self, started))?;
        Ok((bound.plan, self.names_of(&bound)?))
    }

    /// The tables that it scans itself.
    pub fn sources(&self) -> impl Iterator<Item = (TableReference, Arc<dyn TableSource>)> {
        let named = self.tables.iter().filter_map(|(name, resolved)| match resolved {
            Resolved::Table(source, _) => Some((name.parts.last()?, source)),
            _ => None,
        });
        let called = self.notes.tables.iter().map(|call| (&call.name, &call.source));
        named
            .chain(called)
            .map(|(name, source)| (TableReference::bare(name.as_str()), source.clone()))
    }

    /// DataFusion's plans within it.
    pub(in crate::import) fn plans(&self) -> impl Iterator<Item = &LogicalPlan> {
        let named = self.tables.values().filter_map(|resolved| match resolved {
            Resolved::Part(plan) | Resolved::Planned(plan) => Some(plan),
            _ => None,
        });
        named.chain(&self.notes.plans).chain(self.target.iter().flat_map(|target| &target.rows))
    }

    /// Once it has been checked, a call without arguments of each function that it calls.
    pub(in crate::import) fn calls(&self) -> &[df::Expr] {
        &self.notes.calls
    }
}

impl fmt::Debug for SqlQuery {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_for_explain(f)
    }
}

impl PartialEq for SqlQuery {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.statement, &other.statement)
            && self.started == other.started
            && self.arguments == other.arguments
    }
}

impl Eq for SqlQuery {}

impl PartialOrd for SqlQuery {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl std::hash::Hash for SqlQuery {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.statement).hash(state);
    }
}

impl UserDefinedLogicalNodeCore for SqlQuery {
    fn name(&self) -> &str {
        "Sql"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<df::Expr> {
        let open = self.statement.parameters.iter().filter(|_| self.awaits_arguments.is_some());
        open.map(|name| {
            df::Expr::Placeholder(Placeholder::new_with_field(format!("${name}"), None))
        })
        .collect()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Sql")
    }

    fn with_exprs_and_inputs(&self, exprs: Vec<df::Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        let mut query = self.clone();
        let values: Option<Vec<_>> =
            exprs.into_iter().map(|expr| expr.unalias().as_literal().cloned()).collect();
        if let Some(values) = values
            && let Some(session) = query.awaits_arguments.take()
        {
            query.arguments = self.statement.parameters.iter().cloned().zip(values).collect();
            query.check(&*session)?;
        }
        Ok(query)
    }
}
