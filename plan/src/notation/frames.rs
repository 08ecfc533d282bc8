//! Notation for frames: `ROWS BETWEEN 2 PRECEDING AND CURRENT ROW`.

use super::expressions::atom;
use super::{Notation, Parsed, Printer, Reader};
use crate::{Algebra, Frame, FrameEnd, FrameUnit};

pub(super) const UNITS: [(FrameUnit, &str); 3] =
    [(FrameUnit::Rows, "ROWS"), (FrameUnit::Range, "RANGE"), (FrameUnit::Groups, "GROUPS")];

fn write_end<'a>(out: &mut Printer<'a, '_>, end: FrameEnd<'a>, unbounded: &str) {
    match end {
        FrameEnd::Unbounded => out.text(unbounded),
        FrameEnd::CurrentRow => out.text("CURRENT ROW"),
        FrameEnd::Preceding(offset) => out.list("", &[offset], " PRECEDING"),
        FrameEnd::Following(offset) => out.list("", &[offset], " FOLLOWING"),
    }
}

fn read_end<'a>(from: &mut Reader<'a, '_>, unbounded: &str) -> Parsed<FrameEnd<'a>> {
    if from.eat_words(unbounded) {
        return Ok(FrameEnd::Unbounded);
    } else if from.eat_words("CURRENT ROW") {
        return Ok(FrameEnd::CurrentRow);
    }
    let offset = atom(from)?;
    if from.eat_words("PRECEDING") {
        Ok(FrameEnd::Preceding(offset))
    } else {
        from.expect("FOLLOWING").map(|()| FrameEnd::Following(offset))
    }
}

impl<'a> Notation<'a, Algebra> for Frame<'a> {
    fn write(self, out: &mut Printer<'a, '_>) {
        out.text(UNITS[self.unit as usize].1);
        out.text(" BETWEEN ");
        write_end(out, self.start, "UNBOUNDED PRECEDING");
        out.text(" AND ");
        write_end(out, self.end, "UNBOUNDED FOLLOWING");
    }

    fn read(from: &mut Reader<'a, '_>) -> Parsed<Self> {
        let unit = UNITS.into_iter().find(|(_, word)| from.eat_words(word));
        let (unit, _) = unit.ok_or_else(|| from.error("ROWS, RANGE or GROUPS"))?;
        let has_end = from.eat_words("BETWEEN");
        let start = read_end(from, "UNBOUNDED PRECEDING")?;
        let end = if has_end {
            from.expect("AND")?;
            read_end(from, "UNBOUNDED FOLLOWING")?
        } else {
            FrameEnd::CurrentRow
        };
        Ok(Self { unit, start, end })
    }
}
