//! Makes DataFusion's plan for a statement around a query that Weir's binder binds.

use std::sync::Arc;

use datafusion::common::{Result, ScalarValue, internal_err, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{DescribeTable, DmlStatement, LogicalPlan, WriteOp};
use futures::TryStreamExt;
use itertools::Itertools;
use weir_lowering::import::{SqlQuery, Target};
use weir_sql::sqlparser::ast;
use weir_sql::{Body, Marks};

use super::Commands;
use crate::binding::{checked, look_up, provider, whole};
use crate::grammar::{Command, Insert};
use crate::syntax;

/// What the binder needs of a statement besides its syntax tree.
#[derive(Clone, Default)]
pub(crate) struct Context {
    pub marks: Marks,
    /// The values of its parameters.
    pub arguments: Vec<ScalarValue>,
}

impl Commands<'_> {
    pub async fn look_up(&self, body: Body, context: &Context) -> Result<SqlQuery> {
        let mut query = look_up(self.state, body, context.marks.clone()).await?.query;
        query.arguments.clone_from(&context.arguments);
        Ok(query)
    }

    /// A query that is all of its statement.
    pub async fn whole_query(
        &self,
        query: Box<ast::Query>,
        context: &Context,
    ) -> Result<LogicalPlan> {
        whole(self.state, self.look_up(Body::Query(query), context).await?)
    }

    /// The plan of a query, an INSERT or a COPY.
    pub async fn plan_of(&self, command: Command, context: &Context) -> Result<LogicalPlan> {
        match command {
            Command::Query(query) => {
                checked(self.state, self.look_up(Body::Query(query), context).await?)
            }
            Command::Insert(insert) => self.insertion(*insert, context).await.map(LogicalPlan::Dml),
            Command::CopyTo { query, rest } => {
                let query = checked(self.state, self.look_up(Body::Query(query), context).await?)?;
                // DataFusion reads the options, and checks the names in them against a query of the same names.
                let names = query
                    .schema()
                    .fields()
                    .iter()
                    .map(|field| format!("NULL AS \"{}\"", field.name().replace('"', "\"\"")));
                match self
                    .stock_plan(&format!("COPY (SELECT {}) {rest}", { names }.join(", ")))
                    .await?
                {
                    LogicalPlan::Copy(mut copy) => {
                        copy.input = Arc::new(query);
                        Ok(LogicalPlan::Copy(copy))
                    }
                    _ => internal_err!("a COPY was bound as another statement"),
                }
            }
            _ => plan_err!("this statement has no plan"),
        }
    }

    /// DataFusion's own plan for a statement.
    pub async fn stock_plan(&self, sql: &str) -> Result<LogicalPlan> {
        self.state.statement_to_plan(syntax::parse(self.state, sql).await?).await
    }

    /// EXPLAIN or DESCRIBE. DataFusion reads `prefix`, which has the word and its options.
    pub async fn explanation(
        &self,
        prefix: &str,
        inner: Command,
        context: &Context,
    ) -> Result<LogicalPlan> {
        let inner = Arc::new(self.plan_of(inner, context).await?);
        Ok(match self.stock_plan(&format!("{prefix} SELECT 1")).await? {
            LogicalPlan::Explain(explain) => {
                LogicalPlan::Explain(datafusion::logical_expr::Explain { plan: inner, ..explain })
            }
            LogicalPlan::Analyze(analyze) => {
                LogicalPlan::Analyze(datafusion::logical_expr::Analyze { input: inner, ..analyze })
            }
            LogicalPlan::DescribeTable(describe) => LogicalPlan::DescribeTable(DescribeTable {
                schema: inner.schema().inner().clone(),
                ..describe
            }),
            _ => return plan_err!("`{}` is not a form of EXPLAIN", prefix.trim()),
        })
    }

    pub async fn insertion(&self, insert: Insert, context: &Context) -> Result<DmlStatement> {
        let Insert { table, overwrite, partitions: _, rows } = insert;
        let name = self.reference(table)?;
        let table = provider_as_source(provider(self.state, &name).await?);
        let mut rows = self.look_up(rows, context).await?;
        rows.target =
            Some(Target { schema: table.schema(), source: Some(table.clone()), rows: None });
        let op = WriteOp::Insert(if overwrite { InsertOp::Overwrite } else { InsertOp::Append });
        Ok(DmlStatement::new(name, table, op, Arc::new(checked(self.state, rows)?)))
    }

    /// The values of the arguments of an EXECUTE, as the types that its PREPARE has, if any.
    pub async fn arguments(
        &self,
        written: Vec<ast::Expr>,
        types: &[ast::DataType],
    ) -> Result<Vec<ScalarValue>> {
        if !types.is_empty() && types.len() != written.len() {
            return plan_err!(
                "the prepared statement takes {} parameters, not {}",
                types.len(),
                written.len()
            );
        } else if written.is_empty() {
            return Ok(Vec::new());
        }
        let typed =
            written.into_iter().enumerate().map(|(at, expr)| match types.get(at).cloned() {
                Some(data_type) => ast::Expr::Cast {
                    kind: ast::CastKind::Cast,
                    expr: Box::new(expr),
                    data_type,
                    format: None,
                },
                None => expr,
            });
        let rows = vec![ast::Parens::with_empty_span(typed.collect())];
        let query = ast::Query {
            body: Box::new(ast::SetExpr::Values(ast::Values {
                explicit_row: false,
                value_keyword: false,
                rows,
            })),
            with: None,
            order_by: None,
            limit_clause: None,
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        };
        let plan = self.whole_query(Box::new(query), &Context::default()).await?;
        let batches: Vec<_> = self.query(&plan).await?.try_collect().await?;
        let row =
            batches.iter().filter(|batch| batch.num_rows() > 0).flat_map(|batch| batch.columns());
        row.map(|column| ScalarValue::try_from_array(column, 0)).collect()
    }
}
