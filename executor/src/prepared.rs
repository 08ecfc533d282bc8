//! The prepared statements of a session. Each is bound anew whenever it is executed.

use std::collections::HashMap;

use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};
use futures::TryStreamExt;
use itertools::Itertools;
use weir_lowering::import::{is_about_a_name, sql_type};
use weir_sql::sqlparser::ast;
use weir_sql::{Body, exact_text};

use crate::binding::{options, whole};
use crate::commands::Commands;
use crate::grammar::{Statement, parse_statement};
use crate::statements::{Text, numbered};

/// By name, each text with the types of its parameters, if it declares them.
#[derive(Default)]
pub(crate) struct PreparedTexts(HashMap<String, (String, Vec<ast::DataType>)>);

fn unknown(name: &str) -> datafusion::common::DataFusionError {
    plan_datafusion_err!("there is no prepared statement `{name}`")
}

impl PreparedTexts {
    /// Binds it once with NULLs, so that PREPARE reports a name that does not exist.
    pub async fn add(
        &mut self,
        name: String,
        types: Vec<ast::DataType>,
        statement: Statement,
        mut text: Text<'_>,
    ) -> Result<()> {
        if self.0.contains_key(&name) {
            return plan_err!("the prepared statement `{name}` already exists");
        }
        let null = |written| {
            ScalarValue::try_new_null(&sql_type(text.state, written, &options(text.state))?)
        };
        text.arguments = numbered(types.iter().map(null).collect::<Result<Vec<_>>>()?);
        if matches!(statement, Statement::Query(_) | Statement::Insert(_))
            && let Err(error) = text.plan(statement).await
            && is_about_a_name(&error)
        {
            return Err(error);
        }
        self.0.insert(name, (text.sql.to_owned(), types));
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        self.0.remove(name).map(drop).ok_or_else(|| unknown(name))
    }

    /// The text of a prepared statement, and the values of these arguments in the types that it declares.
    pub async fn called(
        &self,
        commands: &Commands<'_>,
        name: &str,
        arguments: Vec<ast::Expr>,
    ) -> Result<(String, Vec<ScalarValue>)> {
        let (sql, types) = self.0.get(name).ok_or_else(|| unknown(name))?;
        if !types.is_empty() && types.len() != arguments.len() {
            return plan_err!(
                "the prepared statement takes {} parameters, not {}",
                types.len(),
                arguments.len()
            );
        } else if arguments.is_empty() {
            return Ok((sql.clone(), Vec::new()));
        }
        let typed = |(at, argument)| match types.get(at) {
            Some(written) => format!("CAST({} AS {written})", exact_text(argument)),
            None => exact_text(argument),
        };
        let row = format!("VALUES ({})", arguments.into_iter().enumerate().map(typed).join(", "));
        let state = commands.state;
        let Some((Statement::Query(query), marks)) = parse_statement(&row, &options(state))? else {
            return plan_err!("the arguments of EXECUTE must be expressions");
        };
        let query = Text { marks, ..Text::new(state, &row) }.look_up(Body::Query(query)).await?;
        let batches: Vec<_> = commands.query(&whole(state, query)?).await?.try_collect().await?;
        let columns =
            batches.iter().filter(|batch| batch.num_rows() > 0).flat_map(|batch| batch.columns());
        Ok((
            sql.clone(),
            columns.map(|column| ScalarValue::try_from_array(column, 0)).try_collect()?,
        ))
    }
}
