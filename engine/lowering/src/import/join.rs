//! Joins, with the forms that the binder gives to USING, LATERAL, INTERSECT and EXCEPT.

use std::sync::Arc;

use datafusion::common::{DFSchema, JoinConstraint, JoinType, NullEquality, Result, not_impl_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::LogicalPlan;
use weir_plan::{Coalesce, Comparison, Expr, JoinKind, MatchCopies, Type};
use weir_sql::build::JoinInputs;

use super::sql::planning_error;
use super::{Binding, Importer, Relation, Scope};

fn is_lateral(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::SubqueryAlias(df::SubqueryAlias { input, .. })
        | LogicalPlan::Projection(df::Projection { input, .. }) => is_lateral(input),
        _ => matches!(plan, LogicalPlan::Subquery(_)),
    }
}

impl<'a> Importer<'a, '_> {
    pub(super) fn join(&mut self, join: &df::Join) -> Result<Relation<'a>> {
        let kind = match join.join_type {
            JoinType::Inner => JoinKind::Inner,
            JoinType::Left => JoinKind::Left,
            JoinType::Right => JoinKind::Right,
            JoinType::Full => JoinKind::Full,
            JoinType::LeftSemi => JoinKind::Semi,
            JoinType::LeftAnti if !join.null_aware => JoinKind::Anti,
            JoinType::RightSemi => JoinKind::RightSemi,
            JoinType::RightAnti => JoinKind::RightAnti,
            JoinType::LeftMark => JoinKind::Mark(self.cx.column("mark", Type::Bool)),
            other => {
                return not_impl_err!(
                    "this {other} join was made by DataFusion's optimizer: give Weir the plan before it"
                );
            }
        };
        let sides = self.sides(join)?;
        self.joined(join, kind, sides)
    }

    fn sides(&mut self, join: &df::Join) -> Result<[Relation<'a>; 2]> {
        let left = self.relation(&join.left)?;
        // The binder does not mark every LATERAL input, so the left side is always a last resort.
        let place = if is_lateral(&join.right) { self.outer.len() } else { 0 };
        self.outer.insert(place, left.scope.clone());
        let right = self.relation(&join.right)?;
        self.outer.remove(place);
        Ok([left, self.with_own_ctes(right)])
    }

    fn joined(
        &mut self,
        join: &df::Join,
        kind: JoinKind,
        [mut left, mut right]: [Relation<'a>; 2],
    ) -> Result<Relation<'a>> {
        let cx = self.cx;

        let mut keys = Vec::new();
        for (a, b) in &join.on {
            keys.push((self.expr(&mut left, a)?, self.expr(&mut right, b)?));
        }
        let null_safe = join.null_equality == NullEquality::NullEqualsNull;
        let whole_rows =
            keys.len() == left.scope.bindings.len() && keys.len() == right.scope.bindings.len();
        if null_safe
            && whole_rows
            && join.filter.is_none()
            && matches!(kind, JoinKind::Semi | JoinKind::Anti)
        {
            return self.set_operation(join, kind, left, right);
        }
        let op = if null_safe { Comparison::Same } else { Comparison::Eq };
        let mut on =
            keys.iter().map(|&(a, b)| self.compare(op, a, b)).collect::<Result<Vec<_>>>()?;
        let left_rel = left.plan(cx);
        let right_rel = right.plan(cx);
        let two_sided = matches!(
            join.join_type,
            JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full
        );
        let schema = if two_sided {
            join.schema.clone()
        } else {
            Arc::new(DFSchema::join(&left.scope.schema, &right.scope.schema)?)
        };
        let both = Scope::new(
            &schema,
            left.scope.bindings.iter().chain(right.scope.bindings.iter()).copied(),
        );

        let inputs = JoinInputs::new(kind, left_rel, right_rel, None).map_err(planning_error)?;
        let mut pairs = Relation { rows: inputs.pairs(), scope: both.clone(), block: None };
        if let Some(filter) = &join.filter {
            on.extend(self.conjuncts(&mut pairs, filter)?);
        }
        let rel = inputs.on(cx, pairs.rows, &on);
        let scope = match kind {
            JoinKind::Semi | JoinKind::Anti => left.scope,
            JoinKind::RightSemi | JoinKind::RightAnti => right.scope,
            JoinKind::Mark(mark) => Scope::new(&join.schema, left.scope.cols().chain([mark])),
            _ => both,
        };
        let mut joined = Relation::new(rel, scope);
        if join.join_constraint == JoinConstraint::Using && two_sided {
            keys.into_iter().try_for_each(|key| self.share_column(&mut joined, kind, key))?;
        }
        Ok(joined)
    }

    /// Unqualified, a USING column has the value of whichever side has the row.
    fn share_column(
        &self,
        joined: &mut Relation<'a>,
        kind: JoinKind,
        (left, right): (Expr<'a>, Expr<'a>),
    ) -> Result<()> {
        let shared = match kind {
            JoinKind::Right => right,
            JoinKind::Full => {
                let ty = self.common_type(left.ty(), right.ty())?;
                self.cx.expr(Coalesce {
                    args: self.cx.list(&[self.cast(left, ty)?, self.cast(right, ty)?]),
                })
            }
            _ => left,
        };
        let name = left.as_column().map_or("key", |col| self.cx.column_name(col));
        let col = joined.column(self.cx, shared, name);
        let schema = &joined.scope.schema;
        let named: Vec<_> = (0..schema.fields().len())
            .filter(|&at| [left, right].contains(&self.cx.read(joined.scope.bindings[at].col)))
            .collect();
        // The binder picks either side for `*`, so both answer with the shared value.
        let rebound = joined.scope.bindings.iter().enumerate().map(|(at, binding)| {
            if named.contains(&at) { Binding { col, ..*binding } } else { *binding }
        });
        if kind != JoinKind::Inner {
            joined.scope.bindings = rebound.collect();
        }
        Ok(())
    }

    /// The binder writes INTERSECT and EXCEPT as null-safe joins on whole rows, with a DISTINCT
    /// below unless they are ALL.
    fn set_operation(
        &self,
        join: &df::Join,
        kind: JoinKind,
        mut left: Relation<'a>,
        mut right: Relation<'a>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let types = left
            .scope
            .cols()
            .zip(right.scope.cols())
            .map(|(a, b)| self.common_type(cx.column_type(a), cx.column_type(b)));
        let types = types.collect::<Result<Vec<_>>>()?;
        let kept = self.converted(&mut left, &types).map(|cols| self.matchable(&mut left, cols))?;
        let matched =
            self.converted(&mut right, &types).map(|cols| self.matchable(&mut right, cols))?;
        let pairs = cx.collect(kept.iter().copied().zip(matched.iter().copied()));
        let rel = cx.rel(MatchCopies { kind, pairs, left: left.plan(cx), right: right.plan(cx) });
        Ok(Relation::new(rel, Scope::new(&join.schema, kept.iter().copied())))
    }
}
