//! Errors as the user sees them.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Error, anyhow};
use datafusion::error::DataFusionError;
use regex::Regex;

/// DataFusion calls a function's wrong arguments a bug of its own, before it says what is wrong.
fn without_false_alarm(message: &str) -> &str {
    &message[message.find("No function matches").unwrap_or(0)..]
}

/// The error and its causes on one line. DataFusion's own message already holds its causes.
fn message(error: &Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        let own = cause.downcast_ref::<DataFusionError>().map(DataFusionError::find_root);
        parts.push(match own {
            Some(DataFusionError::SQL(error, _)) => error.to_string(),
            Some(error) => weir_executor::in_sql_terms(without_false_alarm(&error.message())),
            None => cause.to_string(),
        });
        if own.is_some() {
            break;
        }
    }
    parts.join(": ")
}

pub fn report(error: &Error) {
    eprintln!("error: {}", message(error));
}

/// The byte at a line and column, each counted from 1.
fn offset(text: &str, line: u64, column: u64) -> Option<usize> {
    let before = text.split_inclusive('\n').take(line.checked_sub(1)? as usize);
    let start = before.map(str::len).sum::<usize>();
    let columns = text[start..].char_indices().map(|(at, _)| start + at);
    columns.chain([text.len()]).nth(column.checked_sub(1)? as usize)
}

fn place(error: &DataFusionError, statement: &str) -> Option<Range<usize>> {
    if let Some(span) = error.diagnostic().and_then(|diagnostic| diagnostic.span) {
        let [start, end] = [span.start, span.end].map(|at| offset(statement, at.line, at.column));
        return Some(start?..end?).filter(|place| !place.is_empty());
    }
    // The parser gives its place only in words.
    let DataFusionError::SQL(error, _) = error.find_root() else { return None };
    let text = error.to_string();
    let words = Regex::new(r"Line: (\d+), Column: (\d+)$").ok()?;
    let start = match words.captures(&text) {
        Some(found) => offset(statement, found[1].parse().ok()?, found[2].parse().ok()?)?,
        None => text.ends_with("found: EOF").then(|| statement.trim_end().len())?,
    };
    Some(start..start)
}

/// The error with the part of its statement that it is about, where that is known.
pub fn located(error: Error, statement: &str) -> Error {
    let Some(place) = error.downcast_ref().and_then(|error| place(error, statement)) else {
        return error;
    };
    let snippet = Snippet::source(statement).annotation(AnnotationKind::Primary.span(place));
    let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
    anyhow!("{}\n{shown}", message(&error))
}
