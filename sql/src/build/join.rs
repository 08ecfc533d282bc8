//! Joins, whose right side may be lateral and whose condition may have subqueries.

use foldhash::HashMap;
use weir_plan::{
    Apply, Col, Cols, Compare, Comparison, Cx, Expr, Hint, Join, JoinKind, Rel, Value,
};

use super::rows::Rows;
use super::shared::Shared;
use super::tree::{replaced, union};
use crate::error::Result;
use crate::refuse;

/// A join that has no condition yet.
#[derive(Clone, Copy)]
pub struct JoinInputs<'a> {
    /// The kind once a right join has had its sides swapped.
    kind: JoinKind,
    /// The side whose rows are kept, if either's are.
    kept: Rel<'a>,
    other: Rel<'a>,
    hint: Option<Hint>,
}

impl<'a> JoinInputs<'a> {
    /// The right side may read the columns of the left, unless its own rows are kept.
    pub fn new(kind: JoinKind, left: Rel<'a>, right: Rel<'a>, hint: Option<Hint>) -> Result<Self> {
        let mirrored = match kind {
            JoinKind::Right => Some(JoinKind::Left),
            JoinKind::RightSemi => Some(JoinKind::Semi),
            JoinKind::RightAnti => Some(JoinKind::Anti),
            _ => None,
        };
        if (mirrored.is_some() || kind == JoinKind::Full) && !right.outer().disjoint(left.cols()) {
            return refuse!("the right side of a right or full join cannot be LATERAL");
        }
        Ok(match mirrored {
            Some(kind) => Self {
                kind,
                kept: right,
                other: left,
                hint: hint.map(|hint| Hint { mirrored: true, ..hint }),
            },
            None => Self { kind, kept: left, other: right, hint },
        })
    }

    /// The rows to build the condition over. Its subqueries are asked for each pair of rows, so they
    /// go on the side that is not kept, which then depends on the other.
    pub fn pairs(self) -> Rows<'a> {
        Rows::new(self.other)
    }

    /// The join, with a condition that was built over [`pairs`](Self::pairs).
    pub fn on(self, cx: &Cx<'a>, mut pairs: Rows<'a>, condition: &[Expr<'a>]) -> Rel<'a> {
        let Self { kind, kept: left, other, hint } = self;
        let right = pairs.plan(cx);
        let is_lateral = !other.outer().disjoint(left.cols());
        match kind {
            JoinKind::Inner if right != other && !is_lateral => {
                let product = cx.rel(Join { kind, on: &[], left, right: other, hint });
                let mut rows = Rows::new(replaced(cx, right, other, product));
                rows.filter(cx, condition);
                rows.rel
            }
            JoinKind::Full if right != other => self.full_in_parts(cx, right, condition),
            _ => self.plain(cx, right, condition),
        }
    }

    fn plain(self, cx: &Cx<'a>, right: Rel<'a>, condition: &[Expr<'a>]) -> Rel<'a> {
        let Self { kind, kept: left, other: _, hint } = self;
        let on = cx.list(condition);
        if right.outer().disjoint(left.cols()) {
            cx.rel(Join { kind, on, left, right, hint })
        } else {
            cx.rel(Apply { kind, on, left, right })
        }
    }

    /// A subquery in the condition needs a side whose rows are not all kept. So this is the left join,
    /// and then the right rows that are not in it. Each input and the condition are computed once.
    fn full_in_parts(self, cx: &Cx<'a>, pairs: Rel<'a>, condition: &[Expr<'a>]) -> Rel<'a> {
        let mut numbered = Rows::new(self.other);
        let number = numbered.ranked(cx, "row_number", Cols::default());
        let (right_rows, reader) = Shared::in_place(cx, "right", numbered.rel);
        let right = replaced(cx, pairs, self.other, reader);
        let left_join = Self { kind: JoinKind::Left, ..self }.plain(cx, right, condition);
        let (kept_rows, _) = Shared::in_place(cx, "matches", left_join);

        let read = |shared: &Shared<'a>, original: Rel<'a>| {
            let cols: Vec<_> = original.cols().iter().collect();
            let (rel, copies) = shared.reader(cx, |at| cx.column_name(cols[at]));
            (rel, cols.into_iter().zip(copies).collect::<HashMap<Col, Col>>())
        };
        let (kept, of_kept) = read(&kept_rows, left_join);
        let (all, of_all) = read(&right_rows, numbered.rel);
        let (matched, of_matched) = read(&kept_rows, left_join);
        let same_row = cx.expr(Compare {
            op: Comparison::Eq,
            a: cx.read(of_all[&number]),
            b: cx.read(of_matched[&number]),
        });
        let on = cx.list(&[same_row]);
        let mut rest = Rows::new(cx.rel(Join {
            kind: JoinKind::Anti,
            on,
            left: all,
            right: matched,
            hint: None,
        }));

        let cols: Vec<_> = self.kept.cols().union(cx, self.other.cols()).iter().collect();
        let padded = |col: &Col| match of_all.get(col) {
            Some(own) => *own,
            None => rest.column(cx, cx.literal(Value::Null, cx.column_type(*col)), "padding"),
        };
        let of_rest = cx.collect(cols.iter().map(padded));
        let of_kept = cx.collect(cols.iter().map(|col| of_kept[col]));
        let both = union(cx, &cols, &[(kept, of_kept), (rest.plan(cx), of_rest)]);
        right_rows.around(cx, kept_rows.around(cx, both))
    }
}
