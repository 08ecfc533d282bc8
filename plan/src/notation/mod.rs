//! Plan notation: `Join Left [a.x = b.x] (Scan a) (Scan b)`. An operator is followed by its fields
//! in the order of its declaration, and expressions are written as in SQL.

mod printer;
mod reader;
mod records;
mod scalar;
mod values;

pub use printer::Printer;
pub use reader::Reader;

use crate::{Catalog, Cx, Rel};

/// Text that is not plan notation.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotationError(String);

/// The result of reading notation.
pub type Parsed<T> = Result<T, NotationError>;

/// A value that plan notation can write and read.
pub trait Notation<'a>: Copy {
    /// Writes the value.
    fn write(self, out: &mut Printer<'a, '_>);

    /// Reads a value.
    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self>;

    /// Writes a list of such values.
    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        out.list("[", list, "]");
    }

    /// Reads a list of such values.
    fn read_list(from: &mut Reader<'a, '_>) -> Parsed<&'a [Self]> {
        from.list("[", "]")
    }
}

/// A plan, an expression or any part of one, on one line.
pub fn print<'a>(cx: &Cx<'a>, value: impl Notation<'a>) -> String {
    let mut printer = Printer::new(cx, false);
    printer.value(value);
    printer.take()
}

/// Reads what [`print`] writes. A column that no table has is an `Int(64)` until it is defined.
pub fn parse<'a, T: Notation<'a>>(cx: &Cx<'a>, catalog: &'a dyn Catalog, text: &str) -> Parsed<T> {
    let mut reader = Reader::new(cx, catalog, text);
    let value = reader.value()?;
    reader.finish().map(|()| value)
}

/// A plan as an indented tree, one operator to a line, each followed by what `note` says of it.
pub fn describe<'a>(
    cx: &Cx<'a>,
    plan: Rel<'a>,
    note: impl FnMut(Rel<'a>) -> String,
) -> Vec<String> {
    tree(cx, plan, note, |_| true)
}

/// The same tree, without the inputs of the operators that `opens` refuses.
pub fn outline<'a>(cx: &Cx<'a>, plan: Rel<'a>, opens: impl Fn(Rel<'a>) -> bool) -> Vec<String> {
    let cut = |rel: Rel<'a>| if opens(rel) || rel.inputs().is_empty() { "" } else { " ..." };
    tree(cx, plan, |rel| cut(rel).to_owned(), &opens)
}

/// One operator, without its inputs.
pub fn summary<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> String {
    tree(cx, rel, |_| String::new(), |_| false).concat()
}

fn tree<'a>(
    cx: &Cx<'a>,
    plan: Rel<'a>,
    mut note: impl FnMut(Rel<'a>) -> String,
    opens: impl Fn(Rel<'a>) -> bool,
) -> Vec<String> {
    let mut printer = Printer::new(cx, true);
    let mut lines = Vec::new();
    let mut open = vec![(plan, 0)];
    while let Some((rel, depth)) = open.pop() {
        printer.value(*rel.op());
        lines.push(format!("{}{}{}", "  ".repeat(depth), printer.take(), note(rel)));
        if opens(rel) {
            open.extend(rel.inputs().iter().rev().map(|input| (*input, depth + 1)));
        }
    }
    lines
}
