//! Notation for the language's own types.

use super::{Notation, Parsed, Printer, Reader};
use crate::{Algebra, Host};

impl<'a, A: Algebra> Notation<'a, A> for bool {
    fn write(self, out: &mut Printer<'a, '_, A>) {
        out.text(&self.to_string());
    }

    fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
        let truth = from.peek().parse().map_err(|_| from.error("`true` or `false`"))?;
        from.word().map(|_| truth)
    }

    fn absent(_: &mut Reader<'a, '_, A>) -> Option<Self> {
        Some(false)
    }
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl<'a, A: Algebra> Notation<'a, A> for $ty {
            fn write(self, out: &mut Printer<'a, '_, A>) {
                out.text(&self.to_string());
            }

            fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
                let error = from.error("a number");
                from.number().ok().and_then(|text| text.parse().ok()).ok_or(error)
            }
        }
    )*};
}

numbers!(i64 f64);

impl<'a, A: Algebra> Notation<'a, A> for &'a str {
    fn write(self, out: &mut Printer<'a, '_, A>) {
        out.text(&format!("'{}'", self.replace('\'', "''")));
    }

    fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
        let text = from.peek().strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let text = text.ok_or_else(|| from.error("a string"))?;
        from.word().map(|_| from.cx.context().text(&text.replace("''", "'")))
    }

    /// A labelled list of strings, which may be long, is only counted.
    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_, A>) {
        if out.labelled { out.value(list.len() as i64) } else { out.list("[", list, "]") }
    }
}

impl<'a, A: Algebra, T: Notation<'a, A>> Notation<'a, A> for &'a [T] {
    fn write(self, out: &mut Printer<'a, '_, A>) {
        T::write_list(self, out);
    }

    fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
        from.list("[", "]")
    }

    fn absent(from: &mut Reader<'a, '_, A>) -> Option<Self> {
        T::absent_list(from)
    }
}

impl<'a, A: Algebra, T: Notation<'a, A>> Notation<'a, A> for Option<T> {
    fn write(self, out: &mut Printer<'a, '_, A>) {
        match self {
            Some(value) => out.value(value),
            None => out.text("None"),
        }
    }

    fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
        if from.eat("None") { Ok(None) } else { from.value().map(Some) }
    }

    fn absent(_: &mut Reader<'a, '_, A>) -> Option<Self> {
        Some(None)
    }
}

fn before_part(position: usize) -> &'static str {
    if position == 0 { "(" } else { ", " }
}

macro_rules! tuples {
    ($(($($part:ident $at:tt),*))*) => {$(
        impl<'a, A: Algebra, $($part: Notation<'a, A>),*> Notation<'a, A> for ($($part),*) {
            fn write(self, out: &mut Printer<'a, '_, A>) {
                $(out.text(before_part($at)); out.value(self.$at);)*
                out.text(")");
            }

            fn read(from: &mut Reader<'a, '_, A>) -> Parsed<Self> {
                let parts = ($(from.after::<$part>(before_part($at))?),*);
                from.expect(")").map(|()| parts)
            }
        }
    )*};
}

crate::each_tuple!(tuples);
