//! Turns DataFusion's bound plan into Weir's, with types coerced. `docs/architecture.md` lists
//! the few choices that it has to make.

mod aggregate;
mod call;
mod cte;
mod frame;
mod join;

mod opaque;
mod relation;
mod scalar;
mod sql;
mod subquery;
mod time;
mod window;

use std::rc::Rc;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchemaRef, Result, TableReference, plan_err};
use datafusion::logical_expr as df;
use datafusion::logical_expr::{LogicalPlan, TableSource};
use weir_formats::file_columns::FileColumn;
use weir_kernels::scalars::has_floats;
use weir_plan::{Agg, Col, Cx, Expr, Key, Output, Rel, Table, Type, Value};
use weir_sql::build::Rows;
use weir_sql::{MAX_PLAN_DEPTH, SortKey};

use self::cte::Ctes;
pub use self::cte::{NAMED_ONCE, visit};
pub use self::opaque::{OpaqueQuery, hidden_query};
pub use self::sql::{
    Resolved, SqlQuery, Target, in_sql_terms, is_about_a_name, planning_error, sql_query, sql_type,
};
pub use self::subquery::is_subquery;
use crate::functions::Functions;

/// What a position of DataFusion's schema stands for.
#[derive(Clone, Copy)]
struct Binding {
    col: Col,
    /// The same, except for the shared column of a right or full join: then its own side's value.
    qualified: Col,
}

impl From<Col> for Binding {
    fn from(col: Col) -> Self {
        Self { col, qualified: col }
    }
}

/// The names in sight at one place.
#[derive(Clone)]
struct Scope {
    schema: DFSchemaRef,
    bindings: Rc<[Binding]>,
    /// Those that a projection or aggregation left out, which a subquery may still read.
    hidden: Option<Rc<Scope>>,
}

impl Scope {
    fn new(schema: &DFSchemaRef, cols: impl IntoIterator<Item = impl Into<Binding>>) -> Self {
        Self {
            schema: schema.clone(),
            bindings: cols.into_iter().map(Into::into).collect(),
            hidden: None,
        }
    }

    fn cols(&self) -> impl Iterator<Item = Col> + '_ {
        self.bindings.iter().map(|binding| binding.col)
    }

    fn has(&self, col: Col) -> bool {
        self.bindings.iter().any(|it| it.col == col || it.qualified == col)
            || self.hidden.as_ref().is_some_and(|hidden| hidden.has(col))
    }

    fn find(&self, column: &Column) -> Option<Binding> {
        match self.schema.maybe_index_of_column(column) {
            Some(at) => self.bindings.get(at).copied(),
            None => self.hidden.as_ref()?.find(column),
        }
    }
}

/// A relation being built. Importing an expression over it may add to it.
#[derive(Clone)]
struct Relation<'a> {
    rows: Rows<'a>,
    scope: Scope,
    /// Where an aggregate goes that a subquery takes over this query's rows.
    block: Option<Block<'a>>,
}

#[derive(Clone, Copy)]
enum Block<'a> {
    /// The query's own aggregation.
    Grouped(Rel<'a>),
    /// The rows under its select list.
    Rows(Rel<'a>),
}

impl<'a> Relation<'a> {
    fn new(rel: Rel<'a>, scope: Scope) -> Self {
        Self { rows: Rows::new(rel), scope, block: None }
    }
}

impl<'a> std::ops::Deref for Relation<'a> {
    type Target = Rows<'a>;

    fn deref(&self) -> &Rows<'a> {
        &self.rows
    }
}

impl<'a> std::ops::DerefMut for Relation<'a> {
    fn deref_mut(&mut self) -> &mut Rows<'a> {
        &mut self.rows
    }
}

/// Finds the table behind a scan.
pub type Tables<'a, 't> = &'t dyn Fn(&Arc<dyn TableSource>) -> Option<Table<'a>>;

struct Importer<'a, 'c> {
    cx: &'c Cx<'a>,
    functions: &'c Functions<'c>,
    tables: Tables<'a, 'c>,
    /// The queries around the one being imported, innermost last.
    outer: Vec<Scope>,

    /// The arguments of the function whose rewritten form is being imported.
    arguments: Vec<Expr<'a>>,
    /// Aggregates that read only enclosing queries, and so belong to one of those.
    lifted: Vec<Agg<'a>>,
    ctes: Ctes<'a>,
    /// The columns that scans give beyond those of their tables.
    file_columns: Vec<(FileColumn, Col)>,
    started: chrono::DateTime<chrono::Utc>,
    depth: usize,
}

/// An `Output`, and the names of its columns.
pub fn import<'a>(
    cx: &Cx<'a>,
    functions: &Functions,
    tables: Tables<'a, '_>,
    plan: &LogicalPlan,
) -> Result<(Rel<'a>, Vec<String>)> {
    let now = chrono::Utc::now();
    if let Some(query) = sql_query(plan) {
        return query.output(cx, functions, tables, now);
    }
    let result = Importer::new(cx, functions, tables, now).whole(plan)?;
    let output = cx.rel(Output {
        cols: cx.collect(result.scope.cols()),
        order: result.order,
        input: result.rel,
    });
    Ok((output, plan.schema().fields().iter().map(|field| field.name().clone()).collect()))
}

/// Whether any expression of a plan, or any part of one, passes a test.
pub fn has_expr(plan: &LogicalPlan, mut test: impl FnMut(&df::Expr) -> bool) -> Result<bool> {
    let mut found = false;
    cte::visit(plan, |node| {
        found = found || sql_query(node).is_some_and(|query| query.calls().iter().any(&mut test));
        _ = node.apply_expressions(|expr| {
            found = found || expr.exists(|part| Ok(test(part)))?;
            Ok(TreeNodeRecursion::Continue)
        });
    })?;
    Ok(found)
}

/// Every table that a plan scans.
pub fn sources(plan: &LogicalPlan) -> Result<Vec<(TableReference, Arc<dyn TableSource>)>> {
    let mut found = Vec::new();
    cte::visit(plan, |node| {
        if let LogicalPlan::TableScan(scan) = node {
            found.push((scan.table_name.clone(), scan.source.clone()));
        }
        found.extend(sql_query(node).into_iter().flat_map(SqlQuery::sources));
    })?;
    Ok(found)
}

impl<'a, 'c> Importer<'a, 'c> {
    fn new(
        cx: &'c Cx<'a>,
        functions: &'c Functions<'c>,
        tables: Tables<'a, 'c>,
        started: chrono::DateTime<chrono::Utc>,
    ) -> Self {
        Self {
            cx,
            functions,
            tables,
            outer: Vec::new(),
            arguments: Vec::new(),
            lifted: Vec::new(),
            ctes: Ctes::default(),
            file_columns: Vec::new(),
            started,
            depth: 0,
        }
    }

    /// A plan that reads nothing from outside, with its CTEs around it.
    fn whole(&mut self, plan: &LogicalPlan) -> Result<Relation<'a>> {
        self.ctes = Ctes::of(plan)?;
        let mut result = self.relation(plan)?;
        result.rel = self.ctes.around(self.cx, result.plan(self.cx));
        Ok(result)
    }

    fn relation(&mut self, plan: &LogicalPlan) -> Result<Relation<'a>> {
        self.depth += 1;
        if self.depth > MAX_PLAN_DEPTH {
            return plan_err!("the plan is deeper than the limit of {MAX_PLAN_DEPTH} operators");
        }
        let relation = self.operator(plan);
        self.depth -= 1;
        relation
    }

    /// Imports a plan that may read the columns of `around`.
    fn nested(&mut self, around: &Scope, plan: &LogicalPlan) -> Result<Relation<'a>> {
        self.outer.push(around.clone());
        let relation = self.relation(plan);
        self.outer.pop();
        relation.map(|relation| self.with_own_ctes(relation))
    }

    fn keys(&mut self, input: &mut Relation<'a>, sorts: &[df::SortExpr]) -> Result<&'a [Key]> {
        let keys = self.sort_keys(input, sorts)?;
        self.key_columns(input, &keys)
    }

    fn sort_keys(
        &mut self,
        input: &mut Relation<'a>,
        sorts: &[df::SortExpr],
    ) -> Result<Vec<SortKey<'a>>> {
        let key = |sort: &df::SortExpr| {
            Ok(SortKey {
                expr: self.expr(input, &sort.expr)?,
                descending: !sort.asc,
                nulls_first: sort.nulls_first,
            })
        };
        sorts.iter().map(key).collect()
    }

    fn key_columns(&self, input: &mut Rows<'a>, sorts: &[SortKey<'a>]) -> Result<&'a [Key]> {
        let mut keys: Vec<Key> = Vec::new();
        for &SortKey { expr, descending, nulls_first } in sorts {
            let key = self.one_zero(input.guarded(self.cx, expr))?;
            let col = input.column(self.cx, key, "key");
            if keys.iter().all(|key| key.col != col) {
                keys.push(Key { col, descending, nulls_first });
            }
        }
        Ok(self.cx.list(&keys))
    }

    /// The columns, in a form whose equal values have equal bits, so that whole rows can be matched.
    fn matchable(&self, input: &mut Relation<'a>, cols: &[Col]) -> Vec<Col> {
        let matchable = |col: &Col| self.one_zero_within(self.cx.read(*col));
        cols.iter().map(|col| input.column(self.cx, matchable(col), "key")).collect()
    }

    /// Sorts and DISTINCT arguments tell -0 from 0 by their bits. Adding 0 leaves only the one.
    fn one_zero(&self, expr: Expr<'a>) -> Result<Expr<'a>> {
        match expr.ty() {
            ty @ Type::Float(_) => self.binary(
                df::Operator::Plus,
                expr,
                self.cast(self.cx.literal(Value::Int(0), Type::Int(64)), ty)?,
            ),
            _ => Ok(self.one_zero_within(expr)),
        }
    }

    /// The same for the floats in a list or struct, which even a comparison tells apart by their bits.
    fn one_zero_within(&self, expr: Expr<'a>) -> Expr<'a> {
        if !matches!(expr.ty(), Type::Other(_)) || !has_floats(&self.functions.data_type(expr.ty()))
        {
            return expr;
        }
        let func = weir_plan::resolve(self.cx, "one_zero", self.cx.list(&[expr.ty()]));
        self.cx.expr(weir_plan::Call { func, args: self.cx.list(&[expr]) })
    }
}
