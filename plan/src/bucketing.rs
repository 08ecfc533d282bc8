//! Which tables' buckets the rows of a plan can still be in. It tells the search what to ask for;
//! what a physical plan really gives is derived there.

use crate::design::bucket_scheme;
use crate::{Bucketing, Col, Cols, Cx, Rel, RelOp, Scheme, Slot, Table};

impl<'a> Bucketing<'a> {
    /// That of a scan, if it gives all the bucket columns.
    pub fn of_scan(
        cx: &Cx<'a>,
        table: Table<'a>,
        slots: &[Slot],
        scheme: Scheme<'a>,
    ) -> Option<Self> {
        let column = |index: &usize| {
            slots
                .iter()
                .find(|slot| slot.index as usize == *index)
                .map(|slot| Cols::of(cx, &[slot.col]))
        };
        let cols: Vec<_> =
            table.design().bucket_columns.iter().map(column).collect::<Option<_>>()?;
        Some(Self { scheme, cols: cx.list(&cols) })
    }

    /// For each bucket column, an equal one of these.
    pub fn among(self, cx: &Cx<'a>, cols: Cols<'a>) -> Option<&'a [Col]> {
        let found = cx.collect(
            self.cols.iter().filter_map(|equal| equal.iter().find(|col| cols.contains(*col))),
        );
        (found.len() == self.cols.len()).then_some(found)
    }
}

/// The ways in which some plan for `rel` may leave its rows in the buckets of a table that it scans.
pub fn bucketings<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> &'a [Bucketing<'a>] {
    if !cx.query.get().designed {
        return &[];
    }
    let known = cx.bucketings.borrow().get(&rel).copied();
    known.unwrap_or_else(|| {
        let found = derive(cx, rel);
        cx.bucketings.borrow_mut().insert(rel, found);
        found
    })
}

fn derive<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> &'a [Bucketing<'a>] {
    let (inputs, equal): (&[Rel], Vec<(Col, Col)>) = match *rel.op() {
        RelOp::Scan(scan) => {
            let scheme = bucket_scheme(cx, scan.table, scan.partitions);
            return cx
                .collect(scheme.and_then(|it| Bucketing::of_scan(cx, scan.table, scan.cols, it)));
        }
        RelOp::Project(project) => (
            rel.inputs(),
            project.defs.iter().filter_map(|def| Some((def.col, def.expr.as_column()?))).collect(),
        ),
        RelOp::Join(join) => {
            (rel.inputs(), join.on.iter().filter_map(|pred| pred.as_equality()).collect())
        }
        RelOp::With(_) => (&rel.inputs()[..1], Vec::new()),
        _ if crate::keeps_placement(cx, rel) => (rel.inputs(), Vec::new()),
        _ => return &[],
    };
    let carried = |below: &Bucketing<'a>| {
        let cols = cx.collect(
            below.cols.iter().map(|cols| cols.with_partners(cx, &equal).intersect(cx, rel.cols())),
        );
        cols.iter().all(|cols| !cols.is_empty()).then_some(Bucketing { cols, ..*below })
    };
    let all =
        cx.collect(inputs.iter().flat_map(|input| bucketings(cx, *input)).filter_map(carried));
    crate::unique(cx, all)
}
