//! JOIN.

use sqlparser::ast;
use sqlparser::ast::{JoinConstraint, JoinOperator, Spanned};
use weir_plan::{Cols, Compare, Comparison, Expr, ExprOp, Hint, IsNull, JoinKind, Or, Rel};

use super::Binder;
use super::scope::{Named, Reach, Relation, Scope, Wanted};
use crate::build::{JoinInputs, Rows};
use crate::engine::{Call, Modifiers, Over, SortKey};
use crate::error::{Error, Result, unsupported};
use crate::refuse;

/// The kind of a join, and its condition.
fn kind_of(operator: &JoinOperator) -> Result<(JoinKind, &JoinConstraint)> {
    use JoinOperator as J;
    Ok(match operator {
        J::Join(on) | J::Inner(on) | J::CrossJoin(on) => (JoinKind::Inner, on),
        J::Left(on) | J::LeftOuter(on) => (JoinKind::Left, on),
        J::Right(on) | J::RightOuter(on) => (JoinKind::Right, on),
        J::FullOuter(on) => (JoinKind::Full, on),
        J::Semi(on) | J::LeftSemi(on) => (JoinKind::Semi, on),
        J::Anti(on) | J::LeftAnti(on) => (JoinKind::Anti, on),
        J::RightSemi(on) => (JoinKind::RightSemi, on),
        J::RightAnti(on) => (JoinKind::RightAnti, on),
        J::CrossApply => (JoinKind::Inner, &JoinConstraint::None),
        J::OuterApply => (JoinKind::Left, &JoinConstraint::None),
        J::AsOf { .. } => {
            return refuse!("MATCH_CONDITION is not supported: put the inequality in ON");
        }
        J::StraightJoin(_) => return refuse!("STRAIGHT_JOIN is not supported"),
        J::ArrayJoin | J::LeftArrayJoin | J::InnerArrayJoin => {
            return refuse!("ARRAY JOIN is not supported: join to `unnest(..)`");
        }
    })
}

/// The two sides of a join while its condition is bound.
struct Sides<'a> {
    kind: JoinKind,
    left: Rel<'a>,
    right: Rel<'a>,
    hint: Option<Hint>,
    /// The columns of both, the left side's first.
    scope: Scope<'a>,
    left_columns: usize,
}

impl<'a> Sides<'a> {
    fn new(
        binder: &Binder<'a, '_>,
        kind: JoinKind,
        mut left: Relation<'a>,
        mut right: Relation<'a>,
    ) -> Self {
        let left_columns = left.scope.all().len();
        left.scope.append(right.scope);
        Self {
            kind,
            left: left.rows.plan(binder.cx),
            right: right.rows.plan(binder.cx),
            hint: None,
            scope: left.scope,
            left_columns,
        }
    }

    /// The joined rows, with the columns of the sides that the join gives.
    fn into_relation(mut self, rel: Rel<'a>) -> Relation<'a> {
        match self.kind {
            JoinKind::Semi | JoinKind::Anti => self.scope.edit().truncate(self.left_columns),
            JoinKind::RightSemi | JoinKind::RightAnti => {
                _ = self.scope.edit().drain(..self.left_columns)
            }
            _ => {}
        }
        Relation { rows: Rows::new(rel), scope: self.scope }
    }
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn product(
        &self,
        kind: JoinKind,
        left: Relation<'a>,
        right: Relation<'a>,
    ) -> Result<Relation<'a>> {
        let sides = Sides::new(self, kind, left, right);
        let inputs = JoinInputs::new(kind, sides.left, sides.right, None)?;
        Ok(sides.into_relation(inputs.on(self.cx, inputs.pairs(), &[])))
    }

    pub(super) fn join(&mut self, left: Relation<'a>, join: &'s ast::Join) -> Result<Relation<'a>> {
        self.join_to(left, join).map_err(|error| error.or_at(|| join.span()))
    }

    fn join_to(
        &mut self,
        left: Relation<'a>,
        ast::Join { relation, global, join_operator }: &'s ast::Join,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        unsupported([(*global, "GLOBAL JOIN")])?;
        let (kind, constraint) = kind_of(join_operator)?;
        let is_apply = matches!(join_operator, JoinOperator::CrossApply | JoinOperator::OuterApply);
        let mark = self.text.marks.join(|| relation.span().start);
        let (left, right) = self.beside(left, relation, |binder| binder.table(relation))?;
        let shared = self.shared_columns(constraint, &left, &right)?;
        let mut sides =
            Sides { hint: mark.hint.filter(|_| !is_apply), ..Sides::new(self, kind, left, right) };
        let mut inputs = JoinInputs::new(kind, sides.left, sides.right, sides.hint)?;

        let pairs = Relation { rows: inputs.pairs(), scope: std::mem::take(&mut sides.scope) };
        let (Relation { rows: mut pairs, scope }, mut on) =
            self.over(pairs, "ON", |binder| match constraint {
                JoinConstraint::On(condition) => binder.conjuncts(condition),
                _ => Ok(Vec::new()),
            })?;
        sides.scope = scope;
        let is_as_of = mark.as_of && !is_apply;
        for (number, &(left, right)) in shared.iter().enumerate() {
            let op = if is_as_of && number + 1 == shared.len() {
                Comparison::Ge
            } else {
                Comparison::Eq
            };
            let [a, b] = [left, right].map(|at| cx.read(sides.scope.all()[at].col));
            on.push(self.engine.compare(op, a, b)?);
        }
        if is_as_of {
            if !matches!(kind, JoinKind::Inner | JoinKind::Left) || pairs.plan(cx) != sides.right {
                return refuse!("an ASOF join is inner or left, and its condition has no subquery");
            }
            let right = self.with_validity(sides.left, sides.right, &mut on)?;
            inputs = JoinInputs::new(kind, sides.left, right, sides.hint)?;
            pairs = inputs.pairs();
        }
        let mut joined = sides.into_relation(inputs.on(cx, pairs, &on));
        if matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full) {
            self.merge_columns(&mut joined, kind, &shared)?;
        }
        Ok(joined)
    }

    /// For each column of USING or NATURAL, its two positions among the columns of both sides.
    fn shared_columns(
        &self,
        constraint: &JoinConstraint,
        left: &Relation<'a>,
        right: &Relation<'a>,
    ) -> Result<Vec<(usize, usize)>> {
        let names: Vec<Wanted> = match constraint {
            JoinConstraint::On(_) | JoinConstraint::None => return Ok(Vec::new()),
            JoinConstraint::UsingAlias(..) => {
                return refuse!("an alias for USING is not supported");
            }
            JoinConstraint::Natural => {
                let theirs: foldhash::HashSet<_> = right.names().into_iter().collect();
                let common = left.names().into_iter().filter(|name| theirs.contains(name));
                common.map(|text| Wanted { text, is_quoted: true }).collect()
            }
            JoinConstraint::Using(names) => {
                let bare = |name| match self.wanted_path(name)?[..] {
                    [bare] => Ok(bare),
                    _ => refuse!("USING takes names without a table, not `{name}`"),
                };
                names.iter().map(bare).collect::<Result<_>>()?
            }
        };
        let position = |side: &Relation, which: &str, name: Wanted| {
            let missing = || {
                Error::new(format!("the {which} side of the join has no column `{}`", name.text))
            };
            side.scope.position(&[], name)?.ok_or_else(missing)
        };
        let pair = |name| {
            Ok((
                position(left, "left", name)?,
                left.scope.all().len() + position(right, "right", name)?,
            ))
        };
        let pairs: Vec<_> = names.into_iter().map(pair).collect::<Result<_>>()?;
        if !itertools::Itertools::all_unique(&mut pairs.iter()) {
            return refuse!("USING names a column twice");
        }
        Ok(pairs)
    }

    /// Unqualified, a USING column has the value of whichever side has the row. `*` gives it in the
    /// place of the left side's.
    fn merge_columns(
        &self,
        joined: &mut Relation<'a>,
        kind: JoinKind,
        shared: &[(usize, usize)],
    ) -> Result<()> {
        let cx = self.cx;
        let mut merged = Vec::new();
        for &(left, right) in shared {
            let columns = joined.scope.edit();
            let Named { name, col: ours, .. } = columns[left];
            let theirs = columns[right].col;
            columns[left].reach = Reach::Qualified;
            columns[right].reach = Reach::Qualified;
            let col = match kind {
                JoinKind::Right => theirs,
                JoinKind::Full => {
                    joined.rows.column(cx, self.coalesced(&[cx.read(ours), cx.read(theirs)])?, name)
                }
                _ => ours,
            };
            merged.push((left, Named::new(name, col)));
        }
        merged.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        merged.into_iter().for_each(|(at, column)| joined.scope.edit().insert(at, column));
        Ok(())
    }

    /// Makes an ASOF join an ordinary one. Each right row is valid from its own time until that of
    /// the next row with the same keys, so that a left row falls within at most one.
    fn with_validity(
        &mut self,
        left: Rel<'a>,
        right: Rel<'a>,
        on: &mut Vec<Expr<'a>>,
    ) -> Result<Rel<'a>> {
        let cx = self.cx;
        let is_of = |expr: Expr, other: Rel| expr.cols().disjoint(other.cols());
        let mut rows = Rows::new(right);
        let own: Vec<_> = on.extract_if(.., |pred| is_of(*pred, left)).collect();
        if !own.is_empty() {
            rows.filter(cx, &own);
        }
        let mut partition = Vec::new();
        let mut inequalities = Vec::new();
        for pred in on.iter().filter(|pred| !is_of(**pred, right)) {
            let sided = match *pred.op() {
                ExprOp::Compare(it) if is_of(it.a, right) && is_of(it.b, left) => it,
                ExprOp::Compare(it) if is_of(it.b, right) && is_of(it.a, left) => {
                    Compare { op: mirrored(it.op), a: it.b, b: it.a }
                }
                _ => {
                    return refuse!(
                        "an ASOF join takes only comparisons of one side with the other"
                    );
                }
            };
            match sided.op {
                Comparison::Eq | Comparison::Same => partition.push(sided.b),
                _ => inequalities.push(sided),
            }
        }
        let [
            Compare {
                op: op @ (Comparison::Lt | Comparison::Le | Comparison::Gt | Comparison::Ge),
                a: time,
                b: since,
            },
        ] = inequalities[..]
        else {
            return refuse!(
                "an ASOF join needs exactly one of `>=`, `>`, `<=` and `<` between its sides"
            );
        };
        let key = SortKey {
            expr: since,
            descending: matches!(op, Comparison::Lt | Comparison::Le),
            nulls_first: false,
        };
        let keys =
            partition.iter().map(|key| Ok(rows.own_column(cx, self.engine.sort_key(*key)?, "key")));
        let keys = Cols::of(cx, &keys.collect::<Result<Vec<_>>>()?);
        let over = Over { partition, order: vec![key], frame: None, exclusion: None };
        let lead =
            Call { name: "lead", built_in: true, is_stock: false, args: &[since], labels: &[] };
        let next = self.engine.aggregate(
            &mut rows,
            lead,
            &Modifiers { over: Some(over), ..Modifiers::default() },
        )?;
        rows.window(cx, keys, next.order, &[next.call]);
        let until = cx.read(next.call.col);
        let is_later = cx.expr(weir_plan::Not { arg: self.engine.compare(op, time, until)? });
        on.push(cx.expr(Or { args: cx.list(&[cx.expr(IsNull { arg: until }), is_later]) }));
        Ok(rows.rel)
    }
}

/// The comparison with its operands swapped.
fn mirrored(op: Comparison) -> Comparison {
    match op {
        Comparison::Lt => Comparison::Gt,
        Comparison::Le => Comparison::Ge,
        Comparison::Gt => Comparison::Lt,
        Comparison::Ge => Comparison::Le,
        Comparison::Eq | Comparison::Ne | Comparison::Same | Comparison::Differs => op,
    }
}
