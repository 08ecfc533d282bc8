//! Relations that are named once and read several times: CTEs and views. Each has one value.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchemaRef, Result, plan_datafusion_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::LogicalPlan;
use foldhash::{HashMap, HashSet};
use weir_plan::{Col, Cx, Recursive, Rel, Type, WorkTable};
use weir_sql::build::Shared;

use super::opaque::hidden_query;
use super::sql::sql_query;
use super::{Importer, Relation, Scope};

/// An alias that marks a view, which a bound plan does not tell from a subquery.
pub const NAMED_ONCE: &str = "named once";

/// What tells the references to one CTE from subqueries that only look alike.
///
/// The binder copies a CTE for each reference and gives it no id, but all copies share the string of
/// its name. Rewrites, such as that which puts in parameters, make new nodes and schemas but pass the
/// name on. One may have changed a copy and not another, so the queries must be equal too.
#[derive(Clone, PartialEq, Eq)]
struct Identity {
    name: usize,
    query: Arc<LogicalPlan>,
}

impl std::hash::Hash for Identity {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

fn identity(alias: &df::SubqueryAlias) -> Identity {
    Identity { name: alias.alias.table().as_ptr().addr(), query: alias.input.clone() }
}

/// Shows each node once, within subqueries and views too, and each further reference to a CTE.
pub fn visit(plan: &LogicalPlan, mut see: impl FnMut(&LogicalPlan)) -> Result<()> {
    fn within(
        plan: &LogicalPlan,
        seen: &mut HashSet<Identity>,
        see: &mut dyn FnMut(&LogicalPlan),
    ) -> Result<()> {
        see(plan);
        match plan {
            LogicalPlan::SubqueryAlias(alias) if !seen.insert(identity(alias)) => return Ok(()),
            LogicalPlan::TableScan(scan) => scan
                .source
                .get_logical_plan()
                .iter()
                .try_for_each(|view| within(view, seen, see))?,
            _ => sql_query(plan)
                .into_iter()
                .flat_map(|query| query.plans())
                .try_for_each(|part| within(part, seen, see))?,
        }
        plan.apply_subqueries(|subquery| {
            within(subquery, seen, see).map(|()| TreeNodeRecursion::Continue)
        })?;
        plan.inputs()
            .into_iter()
            .chain(hidden_query(plan))
            .try_for_each(|input| within(input, seen, see))
    }
    within(plan, &mut HashSet::default(), &mut see)
}

#[derive(Default)]
pub(super) struct Ctes<'a> {
    references: HashMap<Identity, usize>,
    /// The CTEs with several readers that have no `With` yet, each after those that it reads.
    shared: indexmap::IndexMap<Identity, Shared<'a>>,
    /// The recursive CTEs being imported: name, id and column types.
    recursing: Vec<(String, Col, Vec<Type>)>,
}

impl<'a> Ctes<'a> {
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let mut references = HashMap::default();
        visit(plan, |node| {
            if let LogicalPlan::SubqueryAlias(alias) = node {
                *references.entry(identity(alias)).or_default() += 1;
            }
        })?;
        Ok(Self { references, shared: Default::default(), recursing: Vec::new() })
    }

    pub fn around(&self, cx: &Cx<'a>, body: Rel<'a>) -> Rel<'a> {
        self.shared.values().rev().fold(body, |body, shared| shared.around(cx, body))
    }
}

impl<'a> Importer<'a, '_> {
    pub(super) fn alias(&mut self, alias: &df::SubqueryAlias) -> Result<Relation<'a>> {
        let cx = self.cx;
        let key = identity(alias);
        if !self.ctes.shared.contains_key(&key) {
            let mut input = self.relation(&alias.input)?;
            // Each round of a recursion reads it again.
            let is_repeated = !self.ctes.recursing.is_empty() && alias.alias.table() == NAMED_ONCE;
            if !is_repeated && self.ctes.references.get(&key).is_none_or(|count| *count < 2) {
                return Ok(Relation {
                    scope: Scope::new(&alias.schema, input.scope.cols()),
                    ..input
                });
            }
            let shared =
                Shared::new(cx, alias.alias.table(), input.plan(cx), input.scope.cols().collect());
            self.ctes.shared.insert(key.clone(), shared);
        }
        let (rel, cols) = self.ctes.shared[&key].reader(cx, |at| alias.schema.field(at).name());
        Ok(Relation::new(rel, Scope::new(&alias.schema, cols)))
    }

    /// Puts around a subquery or a recursion's step the CTEs that read what only it can see. Those
    /// have one value for each of its runs.
    pub(super) fn with_own_ctes(&mut self, mut body: Relation<'a>) -> Relation<'a> {
        let Ctes { shared, recursing, .. } = &mut self.ctes;
        let is_in_sight = |col: Col| {
            self.outer.iter().any(|outer| outer.has(col)) || recursing.iter().any(|it| it.1 == col)
        };
        let mut ids = Vec::new();
        let is_own = |_: &Identity, cte: &mut Shared<'a>| {
            let is_own = !cte.def.outer().iter().all(is_in_sight)
                || ids.iter().any(|id| cte.def.shared().contains(*id));
            ids.extend(is_own.then_some(cte.id));
            is_own
        };
        let own: Vec<_> = shared.extract_if(.., is_own).collect();
        for (_, cte) in own.iter().rev() {
            body.rel = cte.around(self.cx, body.plan(self.cx));
        }
        body
    }

    pub(super) fn recursive(&mut self, query: &df::RecursiveQuery) -> Result<Relation<'a>> {
        let cx = self.cx;
        let mut start = self.relation(&query.static_term)?;
        let id = cx.column(&query.name, Type::Token);
        let types = start.scope.cols().map(|col| cx.column_type(col)).collect::<Vec<_>>();
        self.ctes.recursing.push((query.name.clone(), id, types.clone()));
        let step = self.relation(&query.recursive_term)?;
        self.ctes.recursing.pop();
        let mut step = self.with_own_ctes(step);
        let seeds = cx.collect(start.scope.cols());
        let grown = self.converted(&mut step, &types)?;
        let cols = cx
            .collect(seeds.iter().map(|col| cx.column(cx.column_name(*col), cx.column_type(*col))));
        let rel = cx.rel(Recursive {
            id,
            distinct: query.is_distinct,
            cols,
            seeds,
            grown,
            start: start.plan(cx),
            step: step.plan(cx),
        });
        Ok(Relation::new(rel, Scope::new(&query.schema, cols.iter().copied())))
    }

    pub(super) fn work_table(
        &self,
        scan: &df::TableScan,
        schema: &DFSchemaRef,
    ) -> Result<Relation<'a>> {
        let cx = self.cx;
        let name = scan.table_name.table();
        let found = self
            .ctes
            .recursing
            .iter()
            .rfind(|(other, ..)| other.eq_ignore_ascii_case(name))
            .or(self.ctes.recursing.last());
        let (_, id, types) =
            found.ok_or_else(|| plan_datafusion_err!("`{name}` cannot be read here: a recursive CTE must read itself in FROM, not only in a subquery"))?;
        let cols = cx.collect(
            schema.fields().iter().zip(types).map(|(field, ty)| cx.column(field.name(), *ty)),
        );
        Ok(Relation::new(
            cx.rel(WorkTable { id: *id, cols }),
            Scope::new(schema, cols.iter().copied()),
        ))
    }
}
