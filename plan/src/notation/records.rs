//! Notation for the structs marked `#[custom_notation]`.

use super::expressions::function;
use super::frames::UNITS;
use super::values::{column, stored};
use super::{Notation, Parsed, Printer, Reader};
use crate::{Agg, Algebra, Col, Def, Expr, Frame, Key, Slot, with_frame};

/// A list of all a table's columns is left out: `Scan a`.
impl<'a> Notation<'a, Algebra> for Slot {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let (index, _) =
            stored(from, from.peek()).ok_or_else(|| from.error("a column of a table"))?;
        Ok(Slot { col: from.value()?, index: index as i64 })
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        let whole = out.state.table.is_some_and(|table| {
            let is_stored = |slot: &Slot| {
                let shown = out.cx.column_name(slot.col);
                table.column_name(slot.index as usize).is_some_and(|name| shown.contains(name))
            };
            table.column_name(list.len()).is_none() && list.iter().all(is_stored)
        });
        if out.labelled || !whole {
            out.list("[", list, "]");
        }
    }

    fn absent_list(from: &mut Reader<'a, '_>) -> Option<&'a [Self]> {
        let table = from.state.table?;
        let mut slots = Vec::new();
        while let Some(name) = table.column_name(slots.len()) {
            let col = column(from, from.cx.text(&format!("{}.{name}", table.name()))).ok()?;
            slots.push(Slot { col, index: slots.len() as i64 });
        }
        Some(from.cx.list(&slots))
    }
}

/// `total := a.x + 1`
impl<'a> Notation<'a, Algebra> for Def<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
        out.text(" := ");
        out.value(self.expr);
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let def = Def { col: from.value()?, expr: from.after(":=")? };
        from.cx.retype(def.col, def.expr.ty());
        Ok(def)
    }
}

/// `a.x DESC NULLS LAST`. As in PostgreSQL, NULL is the greatest value unless it says otherwise.
impl<'a> Notation<'a, Algebra> for Key {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
        out.text(match (self.descending, self.nulls_first) {
            (false, false) => "",
            (false, true) => " NULLS FIRST",
            (true, true) => " DESC",
            (true, false) => " DESC NULLS LAST",
        });
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let col = from.value()?;
        let descending = !from.eat_words("ASC") && from.eat_words("DESC");
        let nulls_first =
            from.eat_words("NULLS FIRST") || !from.eat_words("NULLS LAST") && descending;
        Ok(Key { col, descending, nulls_first })
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        out.state.is_ordered = !list.is_empty();
        out.list("[", list, "]");
    }
}

/// `n := count(DISTINCT a.x) ORDER [a.y] WHERE a.y > 0`. A frame other than the default comes
/// after the arguments.
impl<'a> Notation<'a, Algebra> for Agg<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
        out.text(" := ");
        out.value(self.func);
        out.list(if self.distinct { "(DISTINCT " } else { "(" }, self.args, ")");
        if let Some(frame) =
            self.func.0.frame.filter(|it| *it != Frame::default_for(out.state.is_ordered))
        {
            out.list(" ", &[frame], "");
        }
        if !self.order.is_empty() {
            out.list(" ORDER [", self.order, "]");
        }
        if let Some(filter) = self.filter {
            out.text(" WHERE ");
            out.value(filter);
        }
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let col: Col = from.value()?;
        from.expect(":=")?;
        let name = from.word()?;
        from.expect("(")?;
        let distinct = from.eat_words("DISTINCT");
        from.eat("*");
        let args = from.list::<Expr>("", ")")?;
        let mut func = function(from, name, args)?;
        if UNITS.iter().any(|(_, word)| from.peek().eq_ignore_ascii_case(word)) {
            func = with_frame(from.cx, func, from.value()?);
        }
        let order = if from.eat_words("ORDER BY") || from.eat_words("ORDER") {
            from.value()?
        } else {
            &[][..]
        };
        let close = if from.eat_words("FILTER (") { ")" } else { "" };
        let filter = if from.eat_words("WHERE") { Some(from.value()?) } else { None };
        from.expect(close).map(|()| Agg { col, func, args, distinct, order, filter })
    }
}
