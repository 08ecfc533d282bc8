//! Lists, structs and maps: their constants, their parts, and `unnest` in an expression.

use itertools::Itertools;
use sqlparser::ast;
use sqlparser::ast::{AccessExpr, Subscript};
use weir_plan::{Col, Expr, Rel, Type};

use super::Binder;
use super::block::{Place, Stage};
use super::call::plain_arguments;
use super::literal::text_of;
use super::scope::Wanted;
use crate::build::{Rows, replaced};
use crate::engine::{Call, Expansion, Kind, Modifiers, SortKey};
use crate::error::{Error, Result};
use crate::refuse;

/// The calls of `unnest` that are needed before the select list, as by GROUP BY, and expand side by side.
pub(super) struct EarlyUnnest<'a> {
    stage: Stage,
    /// The rows that hold the lists.
    input: Rows<'a>,
    lists: Vec<Expansion>,
    /// The operator that expands them.
    plan: Rel<'a>,
}

/// The argument, if the expression is a call of `unnest`.
pub(super) fn unnest_argument(expr: &ast::Expr) -> Option<&ast::Expr> {
    let ast::Expr::Function(call) = expr else { return None };
    let [ast::ObjectNamePart::Identifier(name)] = &call.name.0[..] else { return None };
    let is_unnest = ["unnest", "unnest_outer"].iter().any(|it| name.value.eq_ignore_ascii_case(it));
    is_unnest.then(|| plain_arguments(call)?.into_iter().exactly_one().ok()).flatten()
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn list(&mut self, items: &[Expr<'a>]) -> Result<Expr<'a>> {
        self.built_in("make_array", items)
    }

    /// A map of keys and values in turn.
    pub(super) fn map(&mut self, entries: &[Expr<'a>]) -> Result<Expr<'a>> {
        if !entries.len().is_multiple_of(2) {
            return refuse!("a map needs a value for each key");
        }
        let (keys, values): (Vec<_>, Vec<_>) = entries.iter().copied().tuples().unzip();
        let args = [self.list(&keys)?, self.list(&values)?];
        self.engine.scalar(
            self.rows(),
            Call { name: "map", built_in: true, is_stock: false, args: &args, labels: &[] },
        )
    }

    /// `STRUCT(1 AS a, 2)`.
    pub(super) fn record(&mut self, values: &'s [ast::Expr]) -> Result<Expr<'a>> {
        if !values.iter().any(|value| matches!(value, ast::Expr::Named { .. })) {
            return self.syntax("struct", values);
        }
        let mut args = Vec::new();
        for (at, value) in values.iter().enumerate() {
            args.extend(match value {
                ast::Expr::Named { expr, name } => [self.string(&name.value), self.expr(expr)?],
                _ => [self.string(&format!("c{at}")), self.expr(value)?],
            });
        }
        self.built_in("named_struct", &args)
    }

    /// `{'a': 1}`.
    pub(super) fn dictionary(&mut self, fields: &'s [ast::DictionaryField]) -> Result<Expr<'a>> {
        let mut args = Vec::new();
        for ast::DictionaryField { key, value } in fields {
            args.extend([self.string(&key.value), self.expr(value)?]);
        }
        self.built_in("named_struct", &args)
    }

    /// `||` with a list on at least one side.
    pub(super) fn concatenated(&mut self, a: Expr<'a>, b: Expr<'a>) -> Result<Expr<'a>> {
        let levels = |value: Expr| {
            std::iter::successors(Some(value.ty()), |ty| self.engine.item_type(*ty)).count()
        };
        let function = match levels(a).cmp(&levels(b)) {
            std::cmp::Ordering::Less => "array_prepend",
            std::cmp::Ordering::Equal => "array_concat",
            std::cmp::Ordering::Greater => "array_append",
        };
        self.built_in(function, &[a, b])
    }

    pub(super) fn field(&mut self, record: Expr<'a>, name: Wanted) -> Result<Expr<'a>> {
        let names = self.engine.field_names(record.ty());
        let found = match self.engine.kind(record.ty()) {
            Kind::Map | Kind::Null => Some(name.text),
            _ => name.among(names.iter().map(String::as_str)).map(|at| names[at].as_str()),
        };
        let missing = || {
            Error::new(format!(
                "{} has no field `{}`",
                self.engine.type_name(record.ty()),
                name.text
            ))
        };
        let name = self.string(found.ok_or_else(missing)?);
        self.built_in("get_field", &[record, name])
    }

    /// A chain of `.name`, `[index]`, `[from:to]` and `.function(..)`.
    pub(super) fn access(
        &mut self,
        root: &'s ast::Expr,
        mut chain: &'s [AccessExpr],
    ) -> Result<Expr<'a>> {
        let mut value = match root {
            // The first names may be a table's and its column's.
            ast::Expr::Identifier(first) => {
                let mut path = vec![first.clone()];
                while let [AccessExpr::Dot(ast::Expr::Identifier(name)), rest @ ..] = chain {
                    path.push(name.clone());
                    chain = rest;
                }
                self.path(&path)?
            }
            other => self.expr(other)?,
        };
        for step in chain {
            value = match step {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => {
                    self.field(value, self.wanted(name))?
                }
                AccessExpr::Dot(index @ ast::Expr::Value(_))
                | AccessExpr::Subscript(Subscript::Index { index }) => {
                    let index = self.expr(index)?;
                    self.element(value, index)?
                }
                AccessExpr::Dot(other) => return refuse!("`.{other}` is not the name of a field"),
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    let mut end = |written: &'s Option<ast::Expr>, open| match written {
                        Some(end) => self.expr(end),
                        None => Ok(self.integer(open)),
                    };
                    let mut args = vec![value, end(lower_bound, 1)?, end(upper_bound, -1)?];
                    args.extend(self.exprs(stride)?);
                    self.built_in("array_slice", &args)?
                }
            };
        }
        Ok(value)
    }

    fn element(&mut self, container: Expr<'a>, index: Expr<'a>) -> Result<Expr<'a>> {
        match (self.engine.kind(container.ty()), text_of(index)) {
            (Kind::Struct | Kind::Null, Some(text)) => {
                self.field(container, Wanted { text, is_quoted: false })
            }
            (Kind::Map, _) => self.built_in("[]", &[container, index]),
            _ => self.built_in("array_element", &[container, index]),
        }
    }

    /// `ARRAY(subquery)`: its values in its order, or an empty list.
    pub(super) fn collected(&mut self, query: &'s ast::Query) -> Result<Expr<'a>> {
        let cx = self.cx;
        let (mut rows, value) = self.single_column(query)?;
        let order = rows.order.iter().map(|key| SortKey {
            expr: cx.read(key.col),
            descending: key.descending,
            nulls_first: key.nulls_first,
        });
        let modifiers = Modifiers { order: order.collect(), ..Modifiers::default() };
        let call = Call {
            name: "array_agg",
            built_in: true,
            is_stock: false,
            args: &[value],
            labels: &[],
        };
        let call = self.engine.aggregate(&mut rows, call, &modifiers)?.call;
        rows.aggregate(cx, &[], &[call]);
        let lists = [self.rows().scalar(cx, rows, cx.read(call.col)), self.list(&[])?];
        self.coalesced(&lists)
    }

    /// Makes a list a column of the current rows, and a new column for its items at a depth.
    pub(super) fn expansion(
        &mut self,
        list: Expr<'a>,
        depth: usize,
        name: &str,
    ) -> Result<Expansion> {
        let cx = self.cx;
        let Some(ty) = (0..depth).try_fold(list.ty(), |ty, _| self.engine.item_type(ty)) else {
            return refuse!(
                "`unnest` takes a list or a struct, not {}",
                self.engine.type_name(list.ty())
            );
        };
        Ok(Expansion {
            list: self.block().column(cx, list, "list"),
            depth,
            item: cx.column(name, ty),
        })
    }

    /// A call of `unnest` within another goes a level deeper.
    pub(super) fn unnest(
        &mut self,
        mut argument: &'s ast::Expr,
        keeps_empty: bool,
    ) -> Result<Expr<'a>> {
        let mut calls = 1;
        while let Some(inner) = unnest_argument(argument) {
            argument = inner;
            calls += 1;
        }
        self.items_of(calls, keeps_empty, |binder| binder.expr(argument))
    }

    /// The items of a list, this many levels down. All the lists of a select list expand side by side.
    pub(super) fn items_of(
        &mut self,
        calls: usize,
        keeps_empty: bool,
        list: impl FnOnce(&mut Self) -> Result<Expr<'a>>,
    ) -> Result<Expr<'a>> {
        let cx = self.cx;
        let place = self.block().place;
        if ["WHERE", "ON", "HAVING", "QUALIFY", "VALUES", "SET"].contains(&place.clause)
            || self.rows().in_lambda
        {
            return refuse!(
                "a function that gives rows, as `unnest` does, is not allowed here: put it in FROM"
            );
        }
        let is_last = place.stage == Stage::Output;
        let stage = if is_last { Stage::Windowed } else { place.stage };
        self.at(Place { stage, ..place }, |binder| {
            let value = list(binder)?;
            let levels = std::iter::successors(Some(value.ty()), |ty| binder.engine.item_type(*ty));
            let levels: Vec<Type> = levels.take(calls + 1).collect();
            let depth = levels.len() - 1;
            let opens_struct =
                depth + 1 == calls && binder.engine.kind(levels[depth]) == Kind::Struct;
            let depth = if opens_struct { depth } else { calls };
            let mut result = value;
            if depth > 0 {
                let block = binder.block();
                let has_expanded = !block.expansions.is_empty() || block.early_unnest.is_some();
                if has_expanded && block.keeps_empty != keeps_empty {
                    return refuse!("`unnest` and `unnest_outer` cannot be in one select list");
                }
                block.keeps_empty = keeps_empty;
                let item = if is_last {
                    let new = binder.expansion(value, depth, "unnest")?;
                    listed(&mut binder.block().expansions, new)
                } else {
                    binder.unnest_early(value, depth)?
                };
                binder.block().made.insert(item);
                result = cx.read(item);
            }
            if opens_struct {
                binder.block().structs.insert(result);
            }
            Ok(result)
        })
    }

    /// Expands a list in the current rows: beside the lists before it, unless it comes from them.
    fn unnest_early(&mut self, list: Expr<'a>, depth: usize) -> Result<Col> {
        let cx = self.cx;
        let stage = self.block().place.stage;
        let earlier = self.block().early_unnest.take().filter(|earlier| {
            let is_below = |col| earlier.input.has(col) || !self.rows().has(col);
            earlier.stage == stage && list.cols().iter().all(is_below)
        });
        let above = self.rows().plan(cx);
        let (mut lists, old) = match earlier {
            Some(EarlyUnnest { stage: _, input, lists, plan }) => {
                self.rows().rel = input.rel;
                (lists, plan)
            }
            None => (Vec::new(), above),
        };
        let item = listed(&mut lists, self.expansion(list, depth, "unnest")?);
        let input = Rows::new(self.rows().plan(cx));
        let mut expanded = input.clone();
        self.engine.unnest(&mut expanded, &lists, self.block().keeps_empty);
        self.rows().rel = replaced(cx, above, old, expanded.rel);
        self.block().early_unnest = Some(EarlyUnnest { stage, input, lists, plan: expanded.rel });
        Ok(item)
    }
}

/// The column for the items of a list, which is added unless it is there.
fn listed(lists: &mut Vec<Expansion>, new: Expansion) -> Col {
    match lists.iter().find(|it| it.list == new.list && it.depth == new.depth) {
        Some(known) => known.item,
        None => lists.push_mut(new).item,
    }
}
