//! Reads SQL text with sqlparser, within limits.

mod dialect;
mod list;
mod marks;
mod respell;

use std::borrow::Cow;

use sqlparser::ast::Ident;
use sqlparser::dialect::{Dialect, dialect_from_str};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

pub(crate) use self::dialect::WeirDialect;
pub use self::marks::Marks;
pub(crate) use self::marks::hint_words;
use crate::error::{Error, Result};
use crate::refuse;

/// The longest statement accepted.
pub const MAX_STATEMENT_BYTES: usize = 16 << 20;
/// The deepest nesting of parentheses and subqueries accepted.
pub const MAX_PARENTHESES: usize = 200;

/// A little under the average of TPC-H and TPC-DS, in which each space is a token too.
const BYTES_PER_TOKEN: usize = 2;
/// A longer statement is mostly data, whose tokens may be far longer.
const PRESIZED_BYTES: usize = 16 << 10;

/// The settings that decide what a text means.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of one of sqlparser's dialects, to read in place of Weir's.
    pub dialect: Option<String>,
    /// Whether an unquoted name is read in lower case.
    pub lowers_names: bool,
    /// Whether a number with a point is a decimal, rather than a double.
    pub exact_numbers: bool,
    /// Whether NULL comes first, unless a sort key says, in ascending order.
    pub nulls_first_ascending: bool,
    /// The same for descending order.
    pub nulls_first_descending: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dialect: None,
            lowers_names: true,
            exact_numbers: true,
            nulls_first_ascending: false,
            nulls_first_descending: true,
        }
    }
}

impl Options {
    /// The name that an identifier stands for.
    pub fn name<'i>(&self, ident: &'i Ident) -> Cow<'i, str> {
        let is_lowered = self.lowers_names && ident.quote_style.is_none();
        if is_lowered && ident.value.chars().any(char::is_uppercase) {
            Cow::Owned(ident.value.to_lowercase())
        } else {
            Cow::Borrowed(&ident.value)
        }
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::RecursionLimitExceeded => Self::new(format!(
                "the statement is nested deeper than the limit of {MAX_PARENTHESES}"
            )),
            other => Self::new(other.to_string()),
        }
    }
}

/// Reads exactly one statement with `read`, which gives None for one that is not for it.
pub fn parse<T>(
    sql: &str,
    options: &Options,
    read: impl FnOnce(&mut Parser) -> Result<Option<T>, ParserError>,
) -> Result<Option<(T, Marks)>> {
    if sql.len() > MAX_STATEMENT_BYTES {
        return refuse!("the statement is longer than the limit of {MAX_STATEMENT_BYTES} bytes");
    }
    let other = options.dialect.as_ref().and_then(dialect_from_str);
    let dialect: &dyn Dialect = other.as_deref().unwrap_or(&WeirDialect);
    let mut tokens = Vec::with_capacity(sql.len().min(PRESIZED_BYTES) / BYTES_PER_TOKEN);
    Tokenizer::new(dialect, sql)
        .tokenize_with_location_into_buf(&mut tokens)
        .map_err(ParserError::from)?;
    tokens.retain(|it| !matches!(it.token, Token::Whitespace(_)));
    respell::for_parser(&mut tokens);
    let marks = Marks::take(&mut tokens)?;
    let mut parser = Parser::new(dialect)
        .with_recursion_limit(MAX_PARENTHESES)
        .with_tokens_with_locations(tokens);
    let pass_ends = |parser: &mut Parser| {
        std::iter::from_fn(|| parser.consume_token(&Token::SemiColon).then_some(())).count()
    };
    pass_ends(&mut parser);
    let Some(statement) = read(&mut parser)? else { return Ok(None) };
    match (pass_ends(&mut parser), parser.peek_token()) {
        (_, next) if next == Token::EOF => Ok(Some((statement, marks))),
        (0, next) => Ok(parser.expected("end of statement", next)?),
        _ => refuse!("expected exactly one statement"),
    }
}
