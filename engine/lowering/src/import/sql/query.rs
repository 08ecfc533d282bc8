//! A statement for Weir's binder, with the tables that its names mean.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::{DFSchema, DFSchemaRef, Result, ScalarValue, TableReference};
use datafusion::logical_expr as df;
use datafusion::logical_expr::{Extension, LogicalPlan, TableSource, UserDefinedLogicalNodeCore};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use weir_plan::sample::SampleTable;
use weir_plan::{Arena, Cx, Rel, RelOp, Settings, Table};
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
    /// What has the defaults of its columns, if it exists yet.
    pub source: Option<Arc<dyn TableSource>>,
    /// For an UPDATE or DELETE, the rows that it may change. The last column numbers them.
    pub rows: Option<LogicalPlan>,
}

/// A statement for Weir's binder.
#[derive(Clone)]
pub struct SqlQuery {
    pub statement: Arc<Statement>,
    pub options: Options,
    /// What each name means that it or a view in it has.
    pub tables: IndexMap<TableName, Resolved>,
    /// How often each of those is written.
    pub references: HashMap<TableName, usize>,
    /// The values of its parameters.
    pub arguments: Vec<ScalarValue>,
    pub target: Option<Target>,
    /// Names for its first columns, in place of their own.
    pub names: Vec<String>,
    /// For an UPDATE or DELETE that has been checked, the columns by which alone it chooses rows.
    pub chooses_by: Option<Vec<usize>>,
    /// For an UPDATE that has been checked, the columns that it sets.
    pub assigns: Vec<usize>,
    /// What `now()` gives, however often it is bound.
    pub(super) started: chrono::DateTime<chrono::Utc>,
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
            statement,
            options,
            tables: IndexMap::new(),
            references: HashMap::default(),
            arguments: Vec::new(),
            target: None,
            names: Vec::new(),
            chooses_by: None,
            assigns: Vec::new(),
            started: chrono::Utc::now(),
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
        let (bound, notes) = self.bind(&cx, &functions, &tables)?;
        let cols = if let RelOp::Output(output) = bound.plan.op() { output.cols } else { &[] };
        let mut taken = foldhash::HashSet::default();
        let field = |(name, col): (String, &weir_plan::Col)| {
            // A schema cannot have a name twice.
            let mut choices =
                [name.clone()].into_iter().chain((1..).map(|number| format!("{name}_{number}")));
            let name = choices.find(|name| taken.insert(name.clone())).unwrap_or_default();
            Field::new(name, functions.data_type(cx.column_type(*col)), true)
        };
        let fields = self.names_of(&bound)?.into_iter().zip(cols).map(field).collect();
        self.schema = Arc::new(DFSchema::from_unqualified_fields(fields, Default::default())?);
        self.chooses_by = bound.chooses_by;
        self.assigns = bound.assigns;
        self.notes = notes;
        Ok(())
    }

    /// The statement as a plan. Unless it has been checked, it can only be the whole plan.
    pub fn into_plan(self) -> LogicalPlan {
        LogicalPlan::Extension(Extension { node: Arc::new(self) })
    }

    fn bind<'a>(
        &self,
        cx: &Cx<'a>,
        functions: &Functions,
        tables: Tables<'a, '_>,
    ) -> Result<(Bound<'a>, Notes)> {
        let engine = SqlEngine::new(cx, functions, tables, self);
        let arguments =
            self.arguments.iter().map(|value| functions.literal(cx, value)).collect_vec();
        let fields = self.target.iter().flat_map(|target| target.schema.fields());
        let target = fields
            .map(|it| TargetColumn { name: it.name(), ty: functions.ty(it.data_type()) })
            .collect_vec();
        let environment = Environment {
            cx,
            engine: &engine,
            catalog: &engine,
            options: &self.options,
            references: &self.references,
            arguments: &arguments,
            target: &target,
        };
        let bound = weir_sql::bind(&self.statement, environment).map_err(planning_error)?;
        Ok((bound, engine.notes.take()))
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
    ) -> Result<(Rel<'a>, Vec<String>)> {
        let (bound, _) = self.bind(cx, functions, tables)?;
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
        Arc::ptr_eq(&self.statement, &other.statement) && self.started == other.started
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
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Sql")
    }

    fn with_exprs_and_inputs(&self, _: Vec<df::Expr>, _: Vec<LogicalPlan>) -> Result<Self> {
        Ok(self.clone())
    }
}
