//! Parses the statements about stored tables, which DataFusion's parser does not know.

mod command;
mod create;
mod layout;
mod manage;
mod words;

use datafusion::common::Result;
use datafusion::execution::SessionState;

pub(crate) use self::command::{
    Change, Clauses, Command, Distribution, Load, Properties, Range, Show,
};
pub(crate) use self::words::quoted_text;
use crate::syntax;
use crate::syntax::{correct, parse_one};

/// Any statement of a session with stored tables.
pub(crate) async fn parse_command(state: &SessionState, sql: &str) -> Result<Command> {
    let (mut command, hints) =
        parse_one(state, sql, |parser| match manage::command(&mut parser.parser)? {
            Some(command) => Ok(command),
            None => Ok(Command::Sql(Box::new(parser.parse_statement()?))),
        })?;
    if let Command::Sql(statement) | Command::Create(statement, _) = &mut command {
        correct(state, statement, hints).await?;
    }
    Ok(match command {
        Command::Sql(mut statement) => match syntax::of_insert(&mut statement)? {
            Some(partitions) => Command::Insert(statement, partitions),
            None => Command::Sql(statement),
        },
        other => other,
    })
}
