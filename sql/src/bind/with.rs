//! Relations that are named once and read by that name: CTEs and views.

use sqlparser::ast;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};
use weir_plan::{Col, Cx, Recursive, Rel, Type, WorkTable};

use super::scope::Relation;
use super::{Binder, check_depth};
use crate::build::{Rows, Shared, renamed};
use crate::engine::Found;
use crate::error::{Error, Result, unsupported};
use crate::refuse;
use crate::statement::{Body, Statement, TableName};

/// A relation that has a name, and how it has been read.
pub(super) struct Reused<'a> {
    relation: Relation<'a>,
    /// Whether it has been read in place.
    is_inlined: bool,
    shared: Option<Shared<'a>>,
}

pub(super) enum Cte<'a> {
    /// With the number of recursions that enclose its definition.
    Defined(Box<Reused<'a>>, usize),
    /// Within its own recursive step, it means the rows of the last round.
    Recursing { id: Col, columns: Vec<(&'a str, Type)> },
}

/// The same rows in new columns.
pub(super) fn copy<'a>(cx: &Cx<'a>, mut relation: Relation<'a>) -> Relation<'a> {
    let rel = relation.rows.plan(cx);
    let defined = rel.nodes().flat_map(|node| node.defines(cx).iter());
    let pairs =
        cx.collect(defined.map(|col| (col, cx.column(cx.column_name(col), cx.column_type(col)))));
    relation.rows.rel = renamed(cx, rel, pairs);
    relation.rows.order = weir_plan::any_rename(cx, relation.rows.order, pairs);
    relation.scope.keys.clear();
    for column in relation.scope.edit() {
        column.col = weir_plan::any_rename(cx, column.col, pairs);
    }
    relation
}

impl<'a> Reused<'a> {
    fn new(relation: Relation<'a>) -> Self {
        Self { relation, is_inlined: false, shared: None }
    }

    /// Its only reader gets its own plan, and with that its order.
    fn read(&mut self, cx: &Cx<'a>, name: &str, is_only_reader: bool) -> Relation<'a> {
        if is_only_reader && self.shared.is_none() && !std::mem::replace(&mut self.is_inlined, true)
        {
            return self.relation.clone();
        }
        let names = self.relation.names();
        let shared = self.shared.get_or_insert_with(|| {
            // A clause that an alias repeats is bound twice, though it is written once.
            let mut own = if self.is_inlined {
                copy(cx, self.relation.clone())
            } else {
                self.relation.clone()
            };
            Shared::new(cx, name, own.rows.plan(cx), own.scope.cols())
        });
        let (rel, cols) = shared.reader(cx, |at| names[at]);
        Relation::new(Rows::new(rel), names.into_iter().zip(cols))
    }

    pub fn around(&self, cx: &Cx<'a>, body: Rel<'a>) -> Rel<'a> {
        self.shared.as_ref().map_or(body, |shared| shared.around(cx, body))
    }
}

impl<'a, 's> Binder<'a, 's> {
    /// Runs `bind` with the CTEs in sight.
    pub(super) fn with(
        &mut self,
        with: Option<&'s ast::With>,
        bind: impl FnOnce(&mut Self) -> Result<Relation<'a>>,
    ) -> Result<Relation<'a>> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = with else {
            return bind(self);
        };
        let cx = self.cx;
        let mut names = indexmap::IndexSet::new();
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in cte_tables {
            unsupported([(from.is_some(), "FROM after a CTE")])?;
            let name = self.name(&alias.name);
            if !names.insert(name) {
                return Err(
                    Error::new(format!("WITH defines `{name}` twice")).or_at(|| alias.name.span)
                );
            }
            let rows = if *recursive { self.recursive(alias, query)? } else { self.query(query)? };
            let rows = self.aliased(rows, Some(alias))?;
            let cte = Cte::Defined(Box::new(Reused::new(rows)), self.recursions);
            self.ctes.entry(name.to_owned()).or_default().push(cte);
        }
        let mut body = bind(self)?;
        for name in names.into_iter().rev() {
            if let Some(Cte::Defined(cte, _)) = self.ctes.get_mut(name).and_then(Vec::pop) {
                body.rows.rel = cte.around(cx, body.rows.plan(cx));
            }
        }
        Ok(body)
    }

    /// The query of a CTE that may read itself.
    fn recursive(
        &mut self,
        alias: &'s ast::TableAlias,
        query: &'s ast::Query,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } =
            &*query.body
        else {
            return self.query(query);
        };
        self.query_with(query, |binder, _, order| {
            let name = binder.name(&alias.name);
            let start = binder.body(left)?;
            let mut start = binder.aliased(start, Some(alias))?;
            let id = cx.column(name, Type::Token);
            let columns: Vec<_> =
                start.scope.visible().map(|it| (it.name, cx.column_type(it.col))).collect();
            binder
                .ctes
                .entry(name.to_owned())
                .or_default()
                .push(Cte::Recursing { id, columns: columns.clone() });
            binder.recursions += 1;
            let mut step = binder.body(right)?;
            binder.recursions -= 1;
            binder.ctes.get_mut(name).and_then(Vec::pop);
            let rows = if step.rows.plan(cx).outer().contains(id) {
                let distinct = match set_quantifier {
                    SetQuantifier::All => false,
                    SetQuantifier::None | SetQuantifier::Distinct => true,
                    by_name => return refuse!("a recursive CTE takes no UNION {by_name}"),
                };
                if step.names().len() != columns.len() {
                    return refuse!(
                        "the two queries of `{name}` must have the same number of columns"
                    );
                }
                binder
                    .convert(&mut step, &columns.iter().map(|(_, ty)| *ty).collect::<Vec<_>>())?;
                let cols = cx.collect(columns.iter().map(|(name, ty)| cx.column(name, *ty)));
                let seeds = cx.list(&start.scope.cols());
                let grown = cx.list(&step.scope.cols());
                let rel = cx.rel(Recursive {
                    id,
                    distinct,
                    cols,
                    seeds,
                    grown,
                    start: start.rows.plan(cx),
                    step: step.rows.plan(cx),
                });
                Relation::new(Rows::new(rel), start.names().into_iter().zip(cols.iter().copied()))
            } else {
                binder.set_operation((SetOperator::Union, *set_quantifier), vec![start, step])?
            };
            match order {
                Some(_) => {
                    binder.select_over(rows, super::select::Clauses::default().ordered_by(order)?)
                }
                None => Ok(rows),
            }
        })
    }

    /// The CTE, table or view of a name.
    pub(super) fn named_table(&mut self, name: &TableName) -> Result<Relation<'a>> {
        let cx = self.cx;
        let is_written_once = self.environment.references.get(name).is_none_or(|count| *count <= 1);
        let cte = match &name.parts[..] {
            [bare] => self.ctes.get_mut(bare).and_then(|all| all.last_mut()),
            _ => None,
        };
        let own_name = name.parts.last().map_or("", String::as_str);
        match cte {
            Some(_) if !name.partitions.is_empty() => {
                refuse!("PARTITION takes a stored table, which `{own_name}` is not")
            }
            // Each round of a recursion would compute it again.
            Some(Cte::Defined(cte, recursions)) => {
                Ok(cte.read(cx, own_name, is_written_once && *recursions == self.recursions))
            }
            Some(Cte::Recursing { id, columns }) => {
                let cols = cx.collect(columns.iter().map(|(name, ty)| cx.column(name, *ty)));
                let rows = Rows::new(cx.rel(WorkTable { id: *id, cols }));
                Ok(Relation::new(
                    rows,
                    columns.iter().map(|(name, _)| *name).zip(cols.iter().copied()),
                ))
            }
            None => self.stored(name, is_written_once && self.recursions == 0),
        }
    }

    /// A table or view. A view has one value within a statement, unless it is volatile.
    fn stored(&mut self, name: &TableName, is_only_reader: bool) -> Result<Relation<'a>> {
        let cx = self.cx;
        let own_name = name.parts.last().map_or("", String::as_str);
        if !self.views.contains_key(&name.parts) {
            let mut rows = match self.environment.catalog.table(name)? {
                Found::Table(table) => return Ok(table.into()),
                Found::Planned(view) => view.into(),
                Found::View(view, names) => {
                    let mut rows = self.view_query(own_name, view)?;
                    for (column, name) in rows.scope.edit().iter_mut().zip(names) {
                        column.name = cx.text(name);
                    }
                    rows
                }
            };
            if rows.rows.plan(cx).volatile() {
                return Ok(rows);
            }
            self.views.insert(name.parts.clone(), Reused::new(rows));
        }
        Ok(self.views[&name.parts].read(cx, own_name, is_only_reader))
    }

    /// Binds a view's query, which sees nothing of the statement that reads it.
    fn view_query(&mut self, name: &str, view: &'s Statement) -> Result<Relation<'a>> {
        let Body::Query(query) = &view.body else {
            return refuse!("the view `{name}` is not a query");
        };
        if self.open_views.contains(&std::ptr::from_ref(view)) {
            return refuse!("the view `{name}` reads itself");
        }
        self.open_views.push(view);
        check_depth(self.open_views.len())?;
        let text = std::mem::replace(&mut self.text, view);
        let blocks = std::mem::take(&mut self.blocks);
        let ctes = std::mem::take(&mut self.ctes);
        let parameters = std::mem::take(&mut self.parameters);
        let recursions = std::mem::take(&mut self.recursions);
        let rows = self.query(query);
        self.text = text;
        self.blocks = blocks;
        self.ctes = ctes;
        self.parameters = parameters;
        self.recursions = recursions;
        self.open_views.pop();
        rows.map_err(|error| match error.place {
            Some(_) => Error::new(format!("in the view `{name}`: {error}")),
            None => error,
        })
    }
}
