//! Operations on whole plans.

use weir_plan::rel_rename;
use weir_plan::{Col, Cx, Rel, Union};

/// The plan with the second column of each pair in place of the first, throughout.
pub fn renamed<'a>(cx: &Cx<'a>, rel: Rel<'a>, pairs: &[(Col, Col)]) -> Rel<'a> {
    rel_rename(cx, rel.map_inputs(cx, |input| renamed(cx, input, pairs)), pairs)
}

/// The plan with `new` in place of `old`, which is reached through first inputs.
pub fn replaced<'a>(cx: &Cx<'a>, rel: Rel<'a>, old: Rel<'a>, new: Rel<'a>) -> Rel<'a> {
    if rel == old {
        return new;
    } else if old == new {
        return rel;
    }
    let mut is_first = true;
    rel.map_inputs(cx, |input| {
        if std::mem::take(&mut is_first) { replaced(cx, input, old, new) } else { input }
    })
}

/// UNION ALL. Each branch has a column for each of `cols`, of its type.
pub fn union<'a>(cx: &Cx<'a>, cols: &[Col], branches: &[(Rel<'a>, &'a [Col])]) -> Rel<'a> {
    cx.rel(Union {
        cols: cx.list(cols),
        sources: cx.collect(branches.iter().map(|(_, sources)| *sources)),
        branches: cx.collect(branches.iter().map(|(rel, _)| *rel)),
        gathered: false,
    })
}
