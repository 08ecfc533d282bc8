//! Rewrites SQL that was stored for DataFusion's binder, so that it keeps its meaning in Weir's dialect.
//!
//! The rewrite knows no types, because the tables of a view may be replaced. So it respells each
//! construct that means something else for any type.

mod names;
mod spelling;

use std::fmt::Display;

use sqlparser::ast::VisitMut;
use sqlparser::parser::{Parser, ParserError};

pub use self::names::ColumnNames;
use crate::error::Result;
use crate::parse::{Marks, Options, parse};
use crate::refuse;

fn read<T>(
    text: &str,
    node: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<(T, Marks)> {
    let options = Options { dialect: Some("generic".to_owned()), ..Options::default() };
    match parse(text, &options, |parser| node(parser).map(Some))? {
        Some(parsed) => Ok(parsed),
        None => refuse!("`{text}` cannot be parsed"),
    }
}

/// The text of `changed`, respelled. None if that says no more than `original` does.
fn if_different<T: VisitMut + Display>(
    original: T,
    mut changed: T,
    marks: &Marks,
) -> Option<String> {
    spelling::respell(&mut changed);
    let is_same = changed.to_string() == crate::exact_text(original);
    (!is_same).then(|| spelling::with_hints(changed, marks))
}

/// The query of a view. Its text stays as it is wherever that means the same.
pub fn query(text: &str, old_names: ColumnNames) -> Result<String> {
    let (original, marks) = read(text, |parser| parser.parse_query())?;
    let mut named = original.clone();
    names::spell_out(&mut named, old_names);
    Ok(if_different(original, named, &marks)
        .map_or_else(|| text.to_owned(), |new| format!(" {new}")))
}

/// The default of a column.
pub fn expression(text: &str) -> Result<String> {
    let (original, marks) = read(text, |parser| parser.parse_expr())?;
    Ok(if_different(original.clone(), original, &marks).unwrap_or_else(|| text.to_owned()))
}
