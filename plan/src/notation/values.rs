//! Notation for the language's own types.

use super::{Notation, Parsed, Printer, Reader};
use crate::{Col, Cols, Func, Rel, RelOp, Table};

impl<'a> Notation<'a> for bool {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(&self.to_string());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let truth = from.peek().parse().map_err(|_| from.error("`true` or `false`"))?;
        from.word().map(|_| truth)
    }
}

impl<'a> Notation<'a> for i64 {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(&self.to_string());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let sign = if from.eat("-") { -1 } else { 1 };
        let number: i64 = from.peek().parse().map_err(|_| from.error("a number"))?;
        from.word().map(|_| sign * number)
    }
}

impl<'a> Notation<'a> for f64 {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(&self.to_string());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let sign = if from.eat("-") { -1.0 } else { 1.0 };
        let word = from.word()?;
        word.parse().map(|size: f64| sign * size).map_err(|_| from.unknown("number", word))
    }
}

impl<'a> Notation<'a> for &'a str {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(&format!("'{}'", self.replace('\'', "''")));
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let text = from.peek().strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let text = text.ok_or_else(|| from.error("a string"))?;
        from.word().map(|_| text)
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        if out.labelled { out.value(list.len() as i64) } else { out.list("[", list, "]") }
    }
}

impl<'a> Notation<'a> for Col {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.column(self);
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        from.column(name)
    }
}

impl<'a> Notation<'a> for Cols<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(out.cx.collect(self.iter()));
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        Ok(Cols::of(from.cx, from.value()?))
    }
}

impl<'a, T: Notation<'a>> Notation<'a> for &'a [T] {
    fn write(self, out: &mut Printer<'a, '_>) {
        T::write_list(self, out);
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        T::read_list(from)
    }
}

impl<'a, T: Notation<'a>> Notation<'a> for Option<T> {
    fn write(self, out: &mut Printer<'a, '_>) {
        match self {
            Some(value) => out.value(value),
            None => out.text("None"),
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        if from.eat("None") { Ok(None) } else { from.value().map(Some) }
    }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt $mark:literal),*))*) => {$(
        impl<'a, $($part: Notation<'a>),*> Notation<'a> for ($($part),*) {
            fn write(self, out: &mut Printer<'a, '_>) {
                $(out.text($mark); out.value(self.$at);)*
                out.text(")");
            }

            fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
                let parts = ($(from.after::<$part>($mark)?),*);
                from.expect(")").map(|()| parts)
            }
        }
    )*};
}

tuples!((A 0 "(", B 1 ", ") (A 0 "(", B 1 ", ", C 2 ", "));

impl<'a> Notation<'a> for Rel<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        if !out.labelled {
            let nested = std::mem::replace(&mut out.nested, true);
            let (open, close) = if nested { ("(", ")") } else { ("", "") };
            out.list(open, &[*self.op()], close);
            out.nested = nested;
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let close = if from.eat("(") { ")" } else { "" };
        let op: RelOp = from.value()?;
        from.expect(close).map(|()| from.cx.rel(op))
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        out.list("[", if out.labelled { &[] } else { list }, "]");
    }
}

impl<'a> Notation<'a> for Table<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.table = Some(self);
        out.text(self.name());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        from.table = from.catalog.table(name).map(|(table, _)| table);
        from.table.ok_or_else(|| from.unknown("table", name))
    }
}

impl<'a> Notation<'a> for Func<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(self.name());
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let name = from.word()?;
        from.function(name, &[])
    }
}
