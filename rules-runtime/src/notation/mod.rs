//! Notation: `Add (Number 1) (Variable 'x')`. An operator is followed by its fields, in the order of
//! its declaration or by name.

mod fields;
mod printer;
mod reader;
mod values;

pub use fields::{Fields, Record, Role};
pub use printer::Printer;
pub use reader::Reader;

use crate::Algebra;

/// Text that is not notation.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotationError(pub String);

/// The result of reading notation.
pub type Parsed<T> = Result<T, NotationError>;

/// A value that notation can write and read.
pub trait Notation<'a, A: Algebra>: Copy {
    /// Writes the value.
    fn write(self, out: &mut Printer<'a, '_, A>);

    /// Reads a value.
    fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self>;

    /// The value of a field that is left out, if it may be.
    fn absent(_from: &mut Reader<'a, '_, A>) -> Option<Self> {
        None
    }

    /// Writes a list of such values.
    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_, A>) {
        out.list("[", list, "]");
    }

    /// The value of a list of them that is left out.
    fn absent_list(_from: &mut Reader<'a, '_, A>) -> Option<&'a [Self]> {
        Some(&[])
    }
}

/// A tree or any part of one, on one line.
pub fn print<'a, A: Algebra>(cx: &A::Cx<'a>, value: impl Notation<'a, A>) -> String {
    let mut printer = Printer::new(cx, false);
    printer.value(value);
    printer.take()
}

/// Reads what [`print`] writes.
pub fn parse<'a, A: Algebra<Reading<'a>: Default>, T: Notation<'a, A>>(
    cx: &A::Cx<'a>,
    text: &str,
) -> Parsed<T> {
    Reader::new(cx, Default::default(), text).whole()
}
