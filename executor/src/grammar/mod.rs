//! Parses statements: those with a query for Weir's binder, and those about stored tables.

#[cfg(feature = "storage")]
mod command;
#[cfg(feature = "storage")]
mod create;
#[cfg(feature = "storage")]
mod layout;
#[cfg(feature = "storage")]
mod manage;
mod rows;
mod statement;
mod words;

use datafusion::common::Result;
use weir_lowering::import::planning_error;
use weir_sql::{Marks, Options};

pub(crate) use self::statement::{Create, Insert, Statement};
#[cfg(feature = "storage")]
pub(crate) use self::{
    command::{Change, Clauses, Command, Distribution, Load, Properties, Range, Show},
    rows::split_at_query,
};

/// None for a statement that is left to DataFusion, such as SET or CREATE EXTERNAL TABLE.
pub(crate) fn parse_statement(sql: &str, options: &Options) -> Result<Option<(Statement, Marks)>> {
    weir_sql::parse(sql, options, |parser| rows::statement(parser, sql)).map_err(planning_error)
}

/// The same, for a session that has stored tables.
#[cfg(feature = "storage")]
pub(crate) fn parse_command(sql: &str, options: &Options) -> Result<Option<(Command, Marks)>> {
    let read = |parser: &mut weir_sql::sqlparser::parser::Parser| match manage::command(parser)? {
        Some(command) => Ok(Some(command)),
        None => Ok(rows::statement(parser, sql)?.map(Command::Rows)),
    };
    weir_sql::parse(sql, options, read).map_err(planning_error)
}
