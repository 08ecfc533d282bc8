//! What is wrong with a statement, and where.

use std::fmt;

use sqlparser::tokenizer::Span;

/// A statement that cannot be parsed or bound.
#[derive(Clone, Debug)]
pub struct Error {
    /// What is wrong, in SQL's terms.
    pub message: String,
    /// The part of the text that it is about, if that is known.
    pub place: Option<Span>,
}

/// The result of parsing or binding.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error that has no place yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None }
    }

    /// Gives the error a place, unless it has one further in.
    pub(crate) fn or_at(self, place: impl FnOnce() -> Span) -> Self {
        let place = self.place.or_else(|| Some(place()).filter(|place| *place != Span::empty()));
        Self { place, ..self }
    }

    /// The error without its place, which is in another text than the user's.
    pub(crate) fn unplaced(self) -> Self {
        Self { place: None, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// An `Err` with a formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => { Err($crate::Error::new(format!($($message)*))) };
}

/// Refuses the first of these clauses that is there.
pub fn unsupported<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.into_iter().find(|(is_there, _)| *is_there) {
        Some((_, clause)) => refuse!("{clause} is not supported"),
        None => Ok(()),
    }
}
