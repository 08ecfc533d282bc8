//! Notation for columns, nodes, tables and functions.

use super::expressions::function;
use super::{Notation, Parsed, Printer, Reader};
use crate::examples::is_plan;
use crate::{Algebra, Col, Cols, Func, Node, Rel, RelOp, Table, Type};

/// The position and type of `table.column`.
pub(super) fn stored(from: &Reader, name: &str) -> Option<(usize, Type)> {
    let (table, column) = name.split('#').next()?.split_once('.')?;
    let (table, types) = from.state.catalog.table(table)?;
    types.into_iter().enumerate().find(|(index, _)| table.column_name(*index) == Some(column))
}

pub(super) fn column<'a>(from: &mut Reader<'a, '_>, name: &'a str) -> Parsed<Col> {
    if !name.starts_with(char::is_lowercase) {
        return Err(from.unknown("column", name));
    }
    let ty = match stored(from, name) {
        Some((_, ty)) => ty,
        None if name.contains('.') => return Err(from.unknown("column", name)),
        None => from.state.catalog.type_of(name).unwrap_or(Type::Int(64)),
    };
    let shown = name.split('#').next().unwrap_or(name);
    Ok(*from.state.columns.entry(name).or_insert_with(|| from.cx.column(shown, ty)))
}

/// The second column of a name is `name#2`.
impl<'a> Notation<'a, Algebra> for Col {
    fn write(self, out: &mut Printer<'a, '_>) {
        let name = out.cx.column_name(self);
        let (position, _) = out.state.namesakes.entry(name).or_default().insert_full(self);
        out.text(name);
        if position > 0 {
            out.text(&format!("#{}", position + 1));
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        column(from, name)
    }
}

impl<'a> Notation<'a, Algebra> for Cols<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(out.cx.collect(self.iter()));
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        Ok(Cols::of(from.cx, from.value()?))
    }

    fn absent(_: &mut Reader<'a, '_>) -> Option<Self> {
        Some(Self::default())
    }
}

/// A labelled operator has its inputs on the lines below it.
impl<'a> Notation<'a, Algebra> for Rel<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        if !out.labelled {
            out.operator(*self.op());
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        from.operator::<RelOp>().map(|op| from.cx.rel(op))
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        out.list("[", if out.labelled { &[] } else { list }, "]");
    }
}

impl<'a> Notation<'a, Algebra> for Node<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        match self {
            Self::Rel(rel) => out.value(rel),
            Self::Expr(expr) => out.value(expr),
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        if is_plan(from.rest()) {
            from.value().map(Self::Rel)
        } else {
            from.value().map(Self::Expr)
        }
    }
}

impl<'a> Notation<'a, Algebra> for Table<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.state.table = Some(self);
        out.text(self.name());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        from.state.table = from.state.catalog.table(name).map(|(table, _)| table);
        from.state.table.ok_or_else(|| from.unknown("table", name))
    }
}

impl<'a> Notation<'a, Algebra> for Func<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(self.name());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        function(from, name, &[])
    }
}
