//! Notation for the structs marked `#[custom_notation]`.

use super::{Notation, Parsed, Printer, Reader};
use crate::{Agg, Col, Def, Expr, Key, Slot};

/// A list of all a table's columns is left out: `Scan a`.
impl<'a> Notation<'a> for Slot {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let (index, _) =
            from.stored(from.peek()).ok_or_else(|| from.error("a column of a table"))?;
        Ok(Slot { col: from.value()?, index: index as i64 })
    }

    fn write_list(list: &'a [Self], out: &mut Printer<'a, '_>) {
        let whole = out.table.is_some_and(|table| table.column_name(list.len()).is_none());
        if out.labelled || !whole {
            out.list("[", list, "]");
        }
    }

    fn read_list(from: &mut Reader<'a, '_>) -> Parsed<&'a [Self]> {
        let Some(table) = from.table.filter(|_| from.peek() != "[") else {
            return from.list("[", "]");
        };
        let mut slots = Vec::new();
        while let Some(name) = table.column_name(slots.len()) {
            let col = from.column(from.cx.text(&format!("{}.{name}", table.name())))?;
            slots.push(Slot { col, index: slots.len() as i64 });
        }
        Ok(from.cx.list(&slots))
    }
}

/// `total := a.x + 1`
impl<'a> Notation<'a> for Def<'a> {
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
impl<'a> Notation<'a> for Key {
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
        let descending = from.eat("DESC");
        let nulls_first = if from.eat("NULLS") { from.word()? == "FIRST" } else { descending };
        Ok(Key { col, descending, nulls_first })
    }
}

/// `n := count(DISTINCT a.x) ORDER [a.y] WHERE a.y > 0`
impl<'a> Notation<'a> for Agg<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.value(self.col);
        out.text(" := ");
        out.value(self.func);
        out.list(if self.distinct { "(DISTINCT " } else { "(" }, self.args, ")");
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
        let distinct = from.eat("DISTINCT");
        let args = from.list::<Expr>("", ")")?;
        let order = if from.eat("ORDER") { from.value()? } else { &[][..] };
        let filter = if from.eat("WHERE") { Some(from.value()?) } else { None };
        Ok(Agg { col, func: from.function(name, args)?, args, distinct, order, filter })
    }
}
