//! Makes DataFusion's plan for a statement around a query that Weir's binder binds.

use std::sync::Arc;

use datafusion::arrow::datatypes::Field;
use datafusion::common::{Result, ScalarValue, internal_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr as df;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{
    DdlStatement, DmlStatement, LogicalPlan, LogicalPlanBuilder, WriteOp,
};
use foldhash::HashMap;
use itertools::Itertools;
use weir_lowering::import::{SqlQuery, Target, planning_error, sql_type};
use weir_sql::sqlparser::ast;
use weir_sql::{Body, Change, Marks, exact_text, quoted};

use crate::binding::{check_no_partitions, checked, look_up, options, provider, reference_to};
use crate::grammar::{Create, Insert, Statement};
use crate::stock;

/// The text of a statement, with all that the binder needs besides its syntax tree.
#[derive(Clone)]
pub(crate) struct Text<'s> {
    pub state: &'s SessionState,
    pub sql: &'s str,
    pub marks: Marks,
    /// The values of its parameters, by their names without the `$`.
    pub arguments: HashMap<String, ScalarValue>,
    /// Whether its plan becomes a DataFrame, whose parameters get their values later.
    pub is_data_frame: bool,
}

/// Values under the names of `$1`, `$2` and so on.
pub(crate) fn numbered(
    values: impl IntoIterator<Item = ScalarValue>,
) -> HashMap<String, ScalarValue> {
    (1..).map(|number: usize| number.to_string()).zip(values).collect()
}

/// A query with the same column names, for DataFusion's binder to check the rest of a statement against.
fn stand_in(query: &LogicalPlan) -> String {
    let mut items = query
        .schema()
        .fields()
        .iter()
        .map(|field| format!("NULL AS {}", quoted(field.name(), '"')));
    format!("SELECT {}", items.join(", "))
}

impl<'s> Text<'s> {
    pub fn new(state: &'s SessionState, sql: &'s str) -> Self {
        Self {
            state,
            sql,
            marks: Marks::default(),
            arguments: HashMap::default(),
            is_data_frame: false,
        }
    }

    pub async fn look_up(&self, body: Body) -> Result<SqlQuery> {
        let mut query = look_up(self.state, body, self.marks.clone()).await?.query;
        query.arguments.clone_from(&self.arguments);
        Ok(query)
    }

    fn checked(&self, mut query: SqlQuery) -> Result<LogicalPlan> {
        if self.is_data_frame {
            return query.check_without_arguments(self.state).map(|()| query.into_plan());
        }
        checked(self.state, query)
    }

    /// The query of a table or view, whose first columns take these names.
    pub async fn named_query(
        &self,
        query: Box<ast::Query>,
        names: Vec<String>,
    ) -> Result<LogicalPlan> {
        let mut rows = self.look_up(Body::Query(query)).await?;
        rows.names = names;
        self.checked(rows)
    }

    /// The rows of a query, or else one row of defaults, with the names and types of a table's columns.
    pub async fn rows_for(
        &self,
        target: Target,
        source: Option<Box<ast::Query>>,
    ) -> Result<LogicalPlan> {
        let mut rows =
            self.look_up(Body::Insert { columns: Vec::new(), by_name: false, source }).await?;
        rows.target = Some(target);
        self.checked(rows)
    }

    pub async fn plan(&self, statement: Statement) -> Result<LogicalPlan> {
        match statement {
            Statement::Query(query) => {
                let mut rows = self.look_up(Body::Query(query)).await?;
                rows.is_data_frame = self.is_data_frame;
                self.checked(rows)
            }
            Statement::Into(table) => {
                let Create { name, query: Some(query), .. } = *table else {
                    return internal_err!("INTO has no query");
                };
                self.table(&format!("CREATE TABLE {}", exact_text(name)), query).await
            }
            Statement::CreateAs { prefix, query } => self.table(&prefix, query).await,
            Statement::CreateView(view, names) => {
                let exists = self.state.schema_for_ref(reference_to(self.state, &view.name)?)?;
                let if_absent = view.if_absent && !view.or_replace;
                let view = self.view(*view, names).await?;
                if if_absent && exists.table_exist(view.name.table()) {
                    return LogicalPlanBuilder::empty(false).build();
                }
                Ok(LogicalPlan::Ddl(DdlStatement::CreateView(view)))
            }
            Statement::Insert(insert) => self.insertion(*insert).await.map(LogicalPlan::Dml),
            Statement::Change(name, partitions, change) => {
                self.change(&name, &partitions, change).await
            }
            Statement::CopyTo { query, rest } => self.export(query, &rest).await,
            Statement::Explain { prefix, inner } => {
                let inner = Box::pin(self.plan(*inner)).await?;
                self.explanation(&prefix, Arc::new(inner)).await
            }
            Statement::Prepare { name, types, text, inner } => {
                let mut fields = Vec::new();
                let mut nulls = Vec::new();
                for written in &types {
                    let data_type = sql_type(self.state, written, &options(self.state))?;
                    nulls.push(ScalarValue::try_new_null(&data_type)?);
                    fields.push(Arc::new(Field::new("", data_type, true)));
                }
                let text = Text { sql: &text, arguments: numbered(nulls), ..self.clone() };
                let input = Arc::new(Box::pin(text.plan(*inner)).await?);
                Ok(LogicalPlan::Statement(df::Statement::Prepare(df::Prepare {
                    name,
                    fields,
                    input,
                })))
            }
            Statement::Execute { name, arguments } => {
                let arguments = arguments.into_iter().map(exact_text).join(", ");
                let list = if arguments.is_empty() { arguments } else { format!("({arguments})") };
                stock::plan(self.state, &format!("EXECUTE {name}{list}")).await
            }
            Statement::Deallocate(name) => {
                Ok(LogicalPlan::Statement(df::Statement::Deallocate(df::Deallocate { name })))
            }
        }
    }

    pub async fn view(&self, view: Create, names: Vec<String>) -> Result<df::CreateView> {
        let Create { name, or_replace, query: Some(query), .. } = view else {
            return plan_err!("a view needs a query");
        };
        Ok(df::CreateView {
            name: reference_to(self.state, &name)?,
            input: Arc::new(self.named_query(query, names).await?),
            or_replace,
            definition: Some(self.sql.to_owned()),
            temporary: false,
        })
    }

    /// A table in memory. DataFusion reads `prefix`, which has its name and may declare its columns.
    async fn table(&self, prefix: &str, query: Box<ast::Query>) -> Result<LogicalPlan> {
        let LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) =
            stock::plan(self.state, prefix).await?
        else {
            return plan_err!("this form of CREATE is not supported");
        };
        let declared = table.input.schema().inner().clone();
        let rows = if declared.fields().is_empty() {
            self.named_query(query, Vec::new()).await?
        } else {
            self.rows_for(Target::new(declared), Some(query)).await?
        };
        Ok(LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(df::CreateMemoryTable {
            input: Arc::new(rows),
            ..table
        })))
    }

    /// COPY .. TO. DataFusion reads `rest`, which has the target and the options.
    async fn export(&self, query: Box<ast::Query>, rest: &str) -> Result<LogicalPlan> {
        let query = self.named_query(query, Vec::new()).await?;
        match stock::plan(self.state, &format!("COPY ({}) {rest}", stand_in(&query))).await? {
            LogicalPlan::Copy(mut copy) => {
                copy.input = Arc::new(query);
                Ok(LogicalPlan::Copy(copy))
            }
            _ => internal_err!("a COPY was bound as another statement"),
        }
    }

    /// EXPLAIN or DESCRIBE. DataFusion reads `prefix`, which has the word and its options.
    async fn explanation(&self, prefix: &str, inner: Arc<LogicalPlan>) -> Result<LogicalPlan> {
        Ok(match stock::plan(self.state, &format!("{prefix} SELECT 1")).await? {
            LogicalPlan::Explain(explain) => {
                LogicalPlan::Explain(df::Explain { plan: inner, ..explain })
            }
            LogicalPlan::Analyze(analyze) => {
                LogicalPlan::Analyze(df::Analyze { input: inner, ..analyze })
            }
            LogicalPlan::DescribeTable(describe) => LogicalPlan::DescribeTable(df::DescribeTable {
                schema: inner.schema().inner().clone(),
                ..describe
            }),
            _ => return plan_err!("`{}` is not a form of EXPLAIN", prefix.trim()),
        })
    }

    pub async fn insertion(&self, insert: Insert) -> Result<DmlStatement> {
        let Insert { table, overwrite, partitions, rows } = insert;
        let name = reference_to(self.state, &table)?;
        let table = provider(self.state, &name).await?;
        let source = provider_as_source(table.clone());
        let target = Target { source: Some(source.clone()), ..Target::new(table.schema()) };
        #[cfg(feature = "storage")]
        let (target, partitions) = match table.downcast_ref::<weir_storage::Handle>() {
            Some(stored) => (
                crate::stored::with_defaults(target, &stored.bound.entry.definition.columns)?,
                Vec::new(),
            ),
            None => (target, partitions),
        };
        check_no_partitions(&name, &partitions)?;
        let mut rows = self.look_up(rows).await?;
        rows.target = Some(target);
        let op = WriteOp::Insert(if overwrite { InsertOp::Overwrite } else { InsertOp::Append });
        Ok(DmlStatement::new(name, source, op, Arc::new(self.checked(rows)?)))
    }

    /// An UPDATE or DELETE that a table's provider carries out. A provider takes only DataFusion's
    /// expressions, so Weir's binder checks the statement, and DataFusion's binds it.
    async fn change(
        &self,
        name: &ast::ObjectName,
        partitions: &[String],
        change: Box<Change>,
    ) -> Result<LogicalPlan> {
        let name = reference_to(self.state, name)?;
        check_no_partitions(&name, partitions)?;
        if !change.others.is_empty() || change.with.is_some() {
            return plan_err!(
                "WITH, FROM and USING take a stored table to change, which `{name}` is not"
            );
        }
        let source = provider_as_source(provider(self.state, &name).await?);
        let scan = LogicalPlanBuilder::scan(name, source.clone(), None)?;
        let columns = scan.schema().columns().into_iter().map(df::Expr::from);
        let rows = Some(scan.project(columns.chain([df::lit(0i64)]))?.build()?);
        let mut statement = self.look_up(Body::Change(change)).await?;
        statement.target = Some(Target { rows, ..Target::new(source.schema()) });
        self.checked(statement)?;

        let written = weir_sql::parse(self.sql, &options(self.state), |parser| {
            parser.parse_statement().map(Some)
        });
        let Some((written, _)) = written.map_err(planning_error)? else {
            return internal_err!("it was parsed before");
        };
        let plan = stock::plan(self.state, &exact_text(written)).await?;
        if self.is_data_frame || self.arguments.is_empty() {
            return Ok(plan);
        }
        let values =
            (1..).map_while(|number: usize| self.arguments.get(&number.to_string()).cloned());
        plan.with_param_values(values.collect_vec())
    }
}
