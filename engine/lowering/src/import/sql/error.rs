//! Between the binder's errors and DataFusion's.

use datafusion::common::{DataFusionError, Diagnostic, Location, Span};
use datafusion::sql::sqlparser::parser::ParserError;
use weir_sql::Error;

/// The binder's error as DataFusion's, with its place.
pub fn planning_error(Error { message, place }: Error) -> DataFusionError {
    let Some(place) = place else {
        return match message.strip_prefix("sql parser error: ") {
            Some(words) => {
                DataFusionError::SQL(Box::new(ParserError::ParserError(words.to_owned())), None)
            }
            None => DataFusionError::Plan(message),
        };
    };
    let [start, end] =
        [place.start, place.end].map(|at| Location { line: at.line, column: at.column });
    DataFusionError::Plan(message.clone())
        .with_diagnostic(Diagnostic::new_error(message, Some(Span::new(start, end))))
}

pub(super) fn binding_error(error: DataFusionError) -> Error {
    Error::new(super::types::in_sql_terms(&error.find_root().message()))
}
