//! Parses a session's statements: those with a query for Weir's binder, and those about stored tables.

mod command;
mod create;
mod layout;
mod manage;
mod rows;
mod words;

use datafusion::common::Result;
use weir_lowering::import::planning_error;
use weir_sql::{Marks, Options};

pub(crate) use self::command::{
    Change, Clauses, Command, Create, Distribution, Insert, Load, Properties, Range, Show,
};
pub(crate) use self::rows::query_text;
pub(crate) use self::words::quoted_text;

/// None for a statement that is left to DataFusion, such as SET or CREATE EXTERNAL TABLE.
pub(crate) fn parse_command(sql: &str, options: &Options) -> Result<Option<(Command, Marks)>> {
    let read = |parser: &mut weir_sql::sqlparser::parser::Parser| match manage::command(parser)? {
        Some(command) => Ok(Some(command)),
        None => rows::command(parser, sql),
    };
    weir_sql::parse(sql, options, read).map_err(planning_error)
}
