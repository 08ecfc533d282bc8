//! Weir as the planner of a DataFusion session.

use std::fmt;
use std::sync::Arc;
use weir_lowering::lower::OwnPlanner;
use weir_plan::{Cx, Func};

use async_trait::async_trait;
use datafusion::arrow::array::{RecordBatch, StringArray};
use datafusion::arrow::datatypes::{FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::config::ConfigOptions;
use datafusion::common::{DFSchema, Result, TableReference, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::provider_as_source;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr as df;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, TableType, WriteOp,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercion;
use datafusion::physical_plan::displayable;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::{DataFrame, SessionContext};
use futures::future::BoxFuture;
use weir_formats::sink;
use weir_kernels::operator::Plan;
use weir_kernels::operators::relabeled;
use weir_kernels::runtime::tune;
use weir_kernels::stack::{on_deep_stack, with_deep_stack};
use weir_lowering::import;
use weir_lowering::import::{OpaqueQuery, hidden_query};
use weir_optimizer::Optimizer;

use crate::planner::{Planner, result_types};
use crate::statements::Text;
use crate::traced::{Explanation, analysis};
use crate::{binding, grammar, stock};

/// Makes Weir the planner of a session, for SQL and DataFrames alike. The session keeps its tables,
/// functions and analyzer rules. Its optimizer rules and its planner run only on extension nodes.
///
/// ```
/// # use weir_executor::datafusion::{self, prelude::SessionContext};
/// let context = SessionContext::new();
/// weir_executor::install(&context);
/// ```
pub fn install(context: &SessionContext) {
    install_with(context, Optimizer::default());
}

/// [`install`] with your own rules or settings.
pub fn install_with(context: &SessionContext, optimizer: Optimizer) {
    attach(context, Arc::new(Planner::new(optimizer, None)));
}

/// Like `SessionContext::sql`, but in Weir's dialect. Weir must have been [installed](install).
///
/// Analyzer rules and relation planners work only on DataFusion's plans. So in a session that has any
/// of its own, this is `SessionContext::sql`.
pub async fn sql(context: &SessionContext, sql: &str) -> Result<DataFrame> {
    let state = context.state();
    let rules = &state.analyzer().rules;
    if rules.iter().all(|rule| rule.name() != ANALYZER_RULE) {
        return plan_err!("Weir is not the planner of this session: call `install` first");
    } else if rules.len() > 1 || !state.relation_planners().is_empty() {
        return context.sql(sql).await;
    }
    let plan = with_deep_stack(plan_of(&state, sql)).await?;
    context.execute_logical_plan(plan).await
}

/// Boxed, or each crate that awaits a statement would compile all of binding again.
fn plan_of<'s>(state: &'s SessionState, sql: &'s str) -> BoxFuture<'s, Result<LogicalPlan>> {
    Box::pin(async move {
        match grammar::parse_statement(sql, &binding::options(state))? {
            Some((statement, marks)) => {
                Text { marks, is_data_frame: true, ..Text::new(state, sql) }.plan(statement).await
            }
            None => stock::plan(state, sql).await,
        }
    })
}

pub(crate) fn attach(context: &SessionContext, planner: Arc<Planner>) {
    let state = context.state_ref();
    let mut state = state.write();
    state.config_mut().options_mut().sql_parser.collect_spans = true;
    // A subquery's order costs nothing unless a LIMIT or the result needs it, and then users expect it.
    state.config_mut().options_mut().sql_parser.enable_subquery_sort_elimination = false;
    tune(state.config_mut().options_mut());
    if state.config().get_extension::<OwnPlanner>().is_none() {
        let own = Arc::new(OwnPlanner(state.clone()));
        state.config_mut().set_extension(own);
    }
    let replaced = ["type_coercion", "resolve_grouping_function", ANALYZER_RULE];
    let own =
        state.analyzer().rules.iter().filter(|rule| !replaced.contains(&rule.name())).cloned();
    let rules = own
        .chain([
            Arc::new(HideQueries(Arc::new(state.clone()))) as Arc<dyn AnalyzerRule + Send + Sync>
        ])
        .collect();
    let makes_catalog = state.config().create_default_catalog_and_schema();
    *state = SessionStateBuilder::new_from_existing(state.clone())
        .with_session_id(state.session_id().to_owned())
        .with_analyzer_rules(rules)
        .with_optimizer_rules(Vec::new())
        .with_physical_optimizer_rules(Vec::new())
        .with_query_planner(Arc::new(Plugin(planner)))
        .build();
    // The builder turns it off, to keep the catalog that is there.
    state.config_mut().options_mut().catalog.create_default_catalog_and_schema = makes_catalog;
}

const ANALYZER_RULE: &str = "weir";

/// Hides each query in a leaf. After its rules, the analyzer refuses many subqueries that Weir runs.
#[derive(Debug)]
struct HideQueries(Arc<SessionState>);

/// The query of a statement that does something with its rows.
fn consumed(plan: &mut LogicalPlan) -> Option<&mut Arc<LogicalPlan>> {
    match plan {
        LogicalPlan::Dml(df::DmlStatement { op: WriteOp::Insert(_), input, .. })
        | LogicalPlan::Copy(df::dml::CopyTo { input, .. })
        | LogicalPlan::Analyze(df::Analyze { input, .. }) => Some(input),
        _ => None,
    }
}

pub(crate) fn is_query(plan: &LogicalPlan) -> bool {
    use LogicalPlan as P;
    !matches!(
        plan,
        P::Dml(_)
            | P::Ddl(_)
            | P::Copy(_)
            | P::Analyze(_)
            | P::Explain(_)
            | P::Statement(_)
            | P::DescribeTable(_)
    )
}

/// Whether the binder is right about which of a query's columns are never NULL. It overlooks that a
/// subquery may give no row or compare with NULL, and what a recursion's later rounds give.
fn knows_nullability(query: &LogicalPlan) -> Result<bool> {
    let mut recurses = false;
    import::visit(query, |node| recurses |= matches!(node, LogicalPlan::RecursiveQuery(_)))?;
    let may_be_null = |expr: &Expr| import::is_subquery(expr) && !matches!(expr, Expr::Exists(_));
    Ok(!recurses && !import::has_expr(query, may_be_null)?)
}

impl AnalyzerRule for HideQueries {
    fn name(&self) -> &str {
        ANALYZER_RULE
    }

    fn analyze(&self, mut plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let inserts = matches!(plan, LogicalPlan::Dml(_));
        if let Some(query) = consumed(&mut plan) {
            let mut rows = LogicalPlanBuilder::from(query.clone());
            if inserts && hidden_query(query).is_none() {
                // The binder leaves out a cast where it takes the types to agree, before coercion.
                let cast = |(table, field): (_, &FieldRef)| {
                    df::cast(Expr::from((table, field)), field.data_type().clone())
                        .alias(field.name())
                };
                rows = rows.project(query.schema().iter().map(cast))?;
            }
            *query = Arc::new(self.analyze(rows.build()?, config)?);
            return Ok(plan);
        }
        match plan {
            // DELETE and UPDATE hand their expressions to the provider.
            LogicalPlan::Dml(_) => TypeCoercion::new().analyze(plan, config),
            _ if !is_query(&plan)
                || hidden_query(&plan).is_some()
                || matches!(plan, LogicalPlan::EmptyRelation(_)) =>
            {
                Ok(plan)
            }
            _ => {
                let types = on_deep_stack(|| result_types(&*self.0, &plan))?;
                let trusted = knows_nullability(&plan)?;
                let field =
                    |((table, field), data_type): ((Option<&TableReference>, &FieldRef), _)| {
                        let nullable = field.is_nullable() || !trusted;
                        let field = field
                            .as_ref()
                            .clone()
                            .with_data_type(data_type)
                            .with_nullable(nullable);
                        (table.cloned(), Arc::new(field))
                    };
                let fields = plan.schema().iter().zip(types).map(field).collect();
                let schema = Arc::new(DFSchema::new_with_metadata(
                    fields,
                    plan.schema().metadata().clone(),
                )?);
                Ok(LogicalPlan::Extension(Extension {
                    node: Arc::new(OpaqueQuery { query: Arc::new(plan), schema }),
                }))
            }
        }
    }
}

struct Plugin(Arc<Planner>);

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weir")
    }
}

impl Plugin {
    /// The rows of EXPLAIN: a kind of plan, and its text.
    async fn explain_query(
        &self,
        query: &LogicalPlan,
        verbose: bool,
        session: &dyn Session,
    ) -> Result<Vec<(&'static str, String)>> {
        let mut explanation = Explanation::default();
        let plan = self.0.plan(session, query, Some(&mut explanation)).await?;
        let mut rows = vec![("physical_plan", explanation.chosen)];
        if verbose {
            rows.insert(0, ("logical_plan", explanation.imported));
            rows.push(("operators", displayable(&*plan).indent(false).to_string()));
        }
        Ok(rows)
    }

    async fn explain(&self, explain: &df::Explain, session: &dyn Session) -> Result<Plan> {
        let mut query = (*explain.plan).clone();
        let query = consumed(&mut query).cloned().unwrap_or_else(|| explain.plan.clone());
        let rows = if is_query(&query) {
            self.explain_query(&query, explain.verbose, session).await?
        } else {
            // A provider may carry out a DELETE or UPDATE as soon as it is asked for a plan.
            vec![("logical_plan", query.display_indent().to_string())]
        };
        let (kinds, texts): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let schema = explain.schema.inner().clone();
        let rows = RecordBatch::try_new(
            schema.clone(),
            vec![Arc::new(StringArray::from(kinds)), Arc::new(StringArray::from(texts))],
        )?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![rows]], schema, None)?)
    }
}

#[async_trait]
impl QueryPlanner for Plugin {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Plan> {
        if let LogicalPlan::Explain(explain) = plan {
            return with_deep_stack(self.explain(explain, session)).await;
        } else if is_query(plan) {
            let rows = with_deep_stack(self.0.plan(session, plan, None)).await?;
            // Without the analyzer, the binder's schema may have other types.
            return Ok(match hidden_query(plan) {
                Some(_) => relabeled(rows, plan.schema().inner().clone()),
                None => rows,
            });
        }
        // VERBOSE shows DataFusion's operators, with all their metrics.
        if let LogicalPlan::Analyze(analyze) = plan
            && !analyze.verbose
            && is_query(&analyze.input)
        {
            let mut explanation =
                Explanation { stopwatches: Some(Vec::new()), ..Default::default() };
            let query =
                with_deep_stack(self.0.plan(session, &analyze.input, Some(&mut explanation)))
                    .await?;
            let schema = analyze.schema.inner().clone();
            #[cfg(feature = "cluster")]
            if let Some(traffic) =
                weir_cluster::analysis(&query, explanation.chosen.clone(), schema.clone())
            {
                return Ok(traffic);
            }
            return Ok(analysis(query, explanation, schema));
        }
        // DataFusion plans the rest of the statement, over a table that stands for Weir's plan.
        let mut statement = plan.clone();
        let Some(query) = consumed(&mut statement) else {
            return DefaultPhysicalPlanner::default().create_physical_plan(plan, session).await;
        };
        let rows = self.create_physical_plan(query, session).await?;
        let planned = provider_as_source(Arc::new(Planned(rows.clone())));
        *query = Arc::new(LogicalPlanBuilder::scan("query", planned, None)?.build()?);
        sink::plan(statement, &rows, session).await
    }
}

#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl TableProvider for Planned {
    /// A query may repeat a column name, which a table may not.
    fn schema(&self) -> SchemaRef {
        let schema = self.0.schema();
        let fields = schema.fields().iter().enumerate().map(|(at, field)| {
            match schema.index_of(field.name()) {
                Ok(first) if first < at => {
                    field.as_ref().clone().with_name(format!("{}:{at}", field.name()))
                }
                _ => field.as_ref().clone(),
            }
        });
        Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), schema.metadata().clone()))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Plan> {
        Ok(self.0.clone())
    }
}

/// The node behind the `func` of an `Extension`, for an `extern fn` that looks into it.
pub fn extension_node(cx: &Cx, func: Func) -> Option<Arc<dyn df::UserDefinedLogicalNode>> {
    cx.evaluator.payload(func)?.downcast_ref().cloned()
}
