//! Common table expressions. The binder clones one for each reference, but the clones
//! share the schema of their alias, which two look-alike subqueries do not.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchemaRef, Result, plan_datafusion_err};
use datafusion::logical_expr::{self as df, LogicalPlan};
use foldhash::{HashMap, HashSet};
use weir_plan::{Col, CteScan, Cx, Def, Recursive, Rel, Type, With, WorkTable};

use super::{Importer, Relation, Scope};

fn identity(alias: &df::SubqueryAlias) -> usize {
    Arc::as_ptr(&alias.schema).addr()
}

/// Shows each node once, within subqueries and views too, and each further reference to a CTE.
pub(crate) fn visit(plan: &LogicalPlan, mut see: impl FnMut(&LogicalPlan)) -> Result<()> {
    fn within(
        plan: &LogicalPlan,
        seen: &mut HashSet<usize>,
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
            _ => {}
        }
        plan.apply_subqueries(|subquery| {
            within(subquery, seen, see).map(|()| TreeNodeRecursion::Continue)
        })?;
        plan.inputs()
            .into_iter()
            .chain(crate::plugin::unsealed(plan))
            .try_for_each(|input| within(input, seen, see))
    }
    within(plan, &mut HashSet::default(), &mut see)
}

struct Shared<'a> {
    written: Arc<LogicalPlan>,
    id: Col,
    def: Rel<'a>,
    cols: Vec<Col>,
}

pub(super) struct Ctes<'a> {
    references: HashMap<usize, usize>,
    /// The CTEs with several readers, each after those that it reads.
    shared: indexmap::IndexMap<usize, Shared<'a>>,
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
        self.shared.values().rev().fold(body, |body, &Shared { id, def, .. }| {
            cx.rel(With { id, optional: false, body, def })
        })
    }
}

impl<'a> Importer<'a, '_> {
    pub(super) fn alias(&mut self, alias: &df::SubqueryAlias) -> Result<Relation<'a>> {
        let (cx, key) = (self.cx, identity(alias));
        // An analyzer rule may have rewritten one clone and not another.
        let known = self.ctes.shared.get(&key).map(|shared| shared.written == alias.input);
        if known != Some(true) {
            let mut input = self.relation(&alias.input)?;
            // One that reads an enclosing query differs from row to row, so each reference has its own.
            if known.is_some()
                || self.ctes.references.get(&key).is_none_or(|count| *count < 2)
                || !input.plan(cx).outer().is_empty()
            {
                return Ok(Relation {
                    scope: Scope::new(&alias.schema, input.scope.cols()),
                    ..input
                });
            }
            let id = cx.column(alias.alias.table(), Type::Token);
            self.ctes.shared.insert(
                key,
                Shared {
                    written: alias.input.clone(),
                    id,
                    def: input.rel,
                    cols: input.scope.cols().collect(),
                },
            );
        }
        let Shared { id, cols: defined, .. } = &self.ctes.shared[&key];
        let mut own: indexmap::IndexMap<Col, Col> = Default::default();
        let named = defined.iter().zip(alias.schema.fields());
        let cols: Vec<_> = named
            .map(|(from, field)| {
                *own.entry(*from).or_insert_with(|| cx.column(field.name(), cx.column_type(*from)))
            })
            .collect();
        let rel = cx.rel(CteScan {
            id: *id,
            cols: cx.collect(own.iter().map(|(&from, &col)| Def { col, expr: cx.read(from) })),
        });
        Ok(Relation::new(rel, Scope::new(&alias.schema, cols)))
    }

    pub(super) fn recursive(&mut self, query: &df::RecursiveQuery) -> Result<Relation<'a>> {
        let (cx, mut start) = (self.cx, self.relation(&query.static_term)?);
        let (id, types) = (
            cx.column(&query.name, Type::Token),
            start.scope.cols().map(|col| cx.column_type(col)).collect::<Vec<_>>(),
        );
        self.ctes.recursing.push((query.name.clone(), id, types.clone()));
        let mut step = self.relation(&query.recursive_term)?;
        self.ctes.recursing.pop();
        let (seeds, grown) = (cx.collect(start.scope.cols()), self.converted(&mut step, &types)?);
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
        let (cx, name) = (self.cx, scan.table_name.table());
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
