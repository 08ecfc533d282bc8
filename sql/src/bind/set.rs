//! UNION, INTERSECT and EXCEPT.

use indexmap::IndexSet;
use itertools::Itertools;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};
use weir_plan::{Col, JoinKind, MatchCopies, Type, Value};

use super::group::representative;
use super::scope::{Named, Relation};
use super::{Binder, check_depth};
use crate::build::{Rows, union};
use crate::engine::Kind;
use crate::error::Result;
use crate::refuse;

pub(super) type SetOperation = (SetOperator, SetQuantifier);

fn keeps_duplicates(quantifier: SetQuantifier) -> bool {
    match quantifier {
        SetQuantifier::All | SetQuantifier::AllByName => true,
        SetQuantifier::None
        | SetQuantifier::Distinct
        | SetQuantifier::ByName
        | SetQuantifier::DistinctByName => false,
    }
}

fn is_by_name(quantifier: SetQuantifier) -> bool {
    matches!(
        quantifier,
        SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
    )
}

impl<'a, 's> Binder<'a, 's> {
    /// A chain of set operations, which the parser nests to the left.
    pub(super) fn set_chain(
        &mut self,
        mut first: &'s SetExpr,
        last: SetOperation,
        right: &'s SetExpr,
    ) -> Result<Relation<'a>> {
        let mut links = vec![(last, right)];
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            links.push(((*op, *set_quantifier), right));
            first = left;
        }
        let mut branches = vec![self.body(first)?];
        let mut depth = 0;
        while let Some((operation @ (op, quantifier), right)) = links.pop() {
            branches.push(self.body(right)?);
            // Unions in a row become one. A later DISTINCT removes whatever an earlier one would have.
            let continues = links.last().is_some_and(|((next, later), _)| {
                [op, *next] == [SetOperator::Union; 2]
                    && is_by_name(quantifier) == is_by_name(*later)
                    && (keeps_duplicates(quantifier) || !keeps_duplicates(*later))
            });
            if !continues {
                branches = vec![self.set_operation(operation, branches)?];
                depth += 1;
                check_depth(depth)?;
            }
        }
        Ok(branches.remove(0))
    }

    /// Any number of branches of a union, or the two of another operation.
    pub(super) fn set_operation(
        &mut self,
        (op, quantifier): SetOperation,
        mut branches: Vec<Relation<'a>>,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        if is_by_name(quantifier) {
            self.align_by_name(&mut branches)?;
        }
        let names = branches[0].names();
        let mut types = vec![Type::Null; names.len()];
        for branch in &branches {
            let cols = branch.scope.cols();
            if cols.len() != names.len() {
                return refuse!(
                    "the queries of {op} have {} and {} columns, and must have the same number",
                    names.len(),
                    cols.len()
                );
            }
            for (ty, col) in types.iter_mut().zip(cols) {
                *ty = self.engine.union_type(*ty, cx.column_type(col))?;
            }
        }
        for branch in &mut branches {
            self.convert(branch, &types)?;
        }
        let kind = match op {
            SetOperator::Intersect => JoinKind::Semi,
            SetOperator::Except | SetOperator::Minus => JoinKind::Anti,
            SetOperator::Union => {
                let cols =
                    names.iter().zip(types).map(|(name, ty)| cx.column(name, ty)).collect_vec();
                let branches =
                    branches.iter_mut().map(|it| (it.rows.plan(cx), cx.list(&it.scope.cols())));
                let rows = Rows::new(union(cx, &cols, &branches.collect_vec()));
                let all = Relation::new(rows, names.into_iter().zip(cols));
                return if keeps_duplicates(quantifier) {
                    Ok(all)
                } else {
                    self.distinct(all, &[])
                };
            }
        };
        let mut right = self.matchable(branches.remove(1));
        let left = branches.remove(0);
        let mut left = if keeps_duplicates(quantifier) {
            self.matchable(left)
        } else {
            self.distinct(left, &[])?
        };
        let pairs = cx.collect(self.matched(&mut left)?.into_iter().zip(self.matched(&mut right)?));
        let rel = cx.rel(MatchCopies {
            kind,
            pairs,
            left: left.rows.plan(cx),
            right: right.rows.plan(cx),
        });
        Ok(Relation::new(Rows::new(rel), names.into_iter().zip(left.scope.cols())))
    }

    /// Gives each branch all the columns that any has, in one order. Those that it lacks are NULL.
    fn align_by_name(&self, branches: &mut [Relation<'a>]) -> Result<()> {
        let cx = self.cx;
        let names: IndexSet<&str> = branches.iter().flat_map(Relation::names).collect();
        for Relation { rows, scope } in branches {
            if let Some(name) = scope.visible().map(|it| it.name).duplicates().next() {
                return refuse!("BY NAME needs different names, but `{name}` is there twice");
            }
            let own: foldhash::HashMap<_, _> =
                scope.visible().map(|it| (it.name, it.col)).collect();
            let mut null = || rows.column(cx, cx.literal(Value::Null, Type::Null), "padding");
            *scope = names
                .iter()
                .map(|name| Named::new(name, own.get(name).copied().unwrap_or_else(&mut null)))
                .collect();
        }
        Ok(())
    }

    /// Casts the columns to these types.
    pub(super) fn convert(
        &self,
        Relation { rows, scope }: &mut Relation<'a>,
        types: &[Type],
    ) -> Result<()> {
        let cx = self.cx;
        let converted = |(column, ty): (&Named<'a>, &Type)| {
            let value = self.engine.cast(cx.read(column.col), *ty, false)?;
            Ok(Named::new(column.name, rows.column(cx, value, column.name)))
        };
        *scope = scope.visible().zip(types).map(converted).collect::<Result<_>>()?;
        Ok(())
    }

    /// The columns in a form in which equal rows match.
    fn matchable(&self, Relation { mut rows, scope }: Relation<'a>) -> Relation<'a> {
        let cx = self.cx;
        let key = |it: &Named<'a>| Named {
            col: rows.column(cx, self.engine.grouping_key(cx.read(it.col)), "key"),
            ..*it
        };
        let scope = scope.visible().map(key).collect();
        Relation { rows, scope }
    }

    /// The columns by which rows are matched: an interval's length, and any other column itself.
    fn matched(&self, Relation { rows, scope }: &mut Relation<'a>) -> Result<Vec<Col>> {
        let cx = self.cx;
        let key = |col: Col| match self.engine.kind(cx.column_type(col)) {
            Kind::Interval => Ok(rows.column(cx, self.engine.sort_key(cx.read(col))?, "length")),
            _ => Ok(col),
        };
        scope.cols().into_iter().map(key).collect()
    }

    /// DISTINCT. `carried` are further columns, which the visible ones determine.
    pub(super) fn distinct(&self, input: Relation<'a>, carried: &[Col]) -> Result<Relation<'a>> {
        let cx = self.cx;
        let Relation { mut rows, mut scope } = self.matchable(input);
        for column in scope.edit() {
            let value = representative(cx, self.engine, &mut rows, cx.read(column.col))?;
            column.col = rows.column(cx, value, "key");
        }
        rows.aggregate(cx, &[&scope.cols(), carried].concat(), &[]);
        Ok(Relation { rows, scope })
    }
}
