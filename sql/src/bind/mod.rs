//! Resolves the names and types of a syntax tree, and builds its plan.
//!
//! Each node of the tree is taken apart without `..`, so that a field is either used or refused.

mod aggregate;
mod block;
mod call;
mod column;
mod comparison;
mod expr;
mod from;
mod group;
mod join;
mod literal;
mod nested;
mod order;
mod pipe;
mod pivot;
mod query;
mod scope;
mod select;
mod set;
mod table_function;
mod types;
mod wildcard;
mod with;
mod write;

use foldhash::HashMap;
use indexmap::IndexMap;
use sqlparser::ast;
use weir_plan::{Col, Cx, Expr, Output, Rel, Type};

use self::block::{Block, Place};
use self::call::Parameters;
pub(crate) use self::call::STOCK_SCHEMA;
pub use self::literal::text_of;
use self::scope::{Relation, Wanted};
use self::with::{Cte, Reused};
use crate::build::Rows;
use crate::engine::{Catalog, Engine};
use crate::error::Result;
use crate::parse::Options;
use crate::refuse;
use crate::statement::{Body, Statement, TableName, TargetColumn};

/// The deepest plan accepted. Each join of a chain counts, but a chain of `UNION ALL` counts once.
pub const MAX_PLAN_DEPTH: usize = 1_000;
/// More than the longest statement can have. Only aliases that repeat each other come to more.
const MAX_BOUND_EXPRESSIONS: usize = 20_000_000;

/// All that a statement is bound against.
#[derive(Clone, Copy)]
pub struct Environment<'a, 's> {
    /// Where the plan is built.
    pub cx: &'s Cx<'a>,
    /// Types and functions.
    pub engine: &'s dyn Engine<'a>,
    /// Tables and views.
    pub catalog: &'s dyn Catalog<'a>,
    /// The settings.
    pub options: &'s Options,
    /// How often each name stands in a FROM, in the statement and all the views that it reads.
    pub references: &'s HashMap<TableName, usize>,
    /// The values of parameters, by their names without the `$`.
    pub arguments: &'s HashMap<&'s str, Expr<'a>>,
    /// The columns of the table that the statement writes, if any.
    pub target: &'s [TargetColumn<'s>],
}

/// The plan of a statement.
pub struct Bound<'a> {
    /// An `Output`.
    pub plan: Rel<'a>,
    /// The name of each of its columns. They need not differ.
    pub names: Vec<&'a str>,
    /// Every table and subquery of a FROM with its name there, each after those within it.
    pub tables: Vec<(&'a str, Rel<'a>)>,
    /// For an UPDATE or DELETE, the positions of the columns by which it chooses rows, if it chooses
    /// by those alone.
    pub chooses_by: Option<Vec<usize>>,
    /// For an UPDATE, the positions of the columns that it sets.
    pub assigns: Vec<usize>,
}

struct Binder<'a, 's> {
    cx: &'s Cx<'a>,
    engine: &'s dyn Engine<'a>,
    environment: Environment<'a, 's>,
    /// The statement or view whose text is being bound.
    text: &'s Statement,
    /// The enclosing selects, innermost last.
    blocks: Vec<Block<'a, 's>>,
    /// The CTEs in sight, by name. The innermost of each name is last.
    ctes: HashMap<String, Vec<Cte<'a>>>,
    /// The views that are computed once, each after those that it reads.
    views: IndexMap<Vec<String>, Reused<'a>>,
    /// The views being bound, outermost first.
    open_views: Vec<*const Statement>,
    /// How many steps of recursive CTEs enclose what is being bound.
    recursions: usize,
    /// Those of the enclosing lambdas and library functions, innermost last.
    parameters: Vec<Parameters<'a>>,
    /// Every table and subquery of a FROM so far, with its name there.
    tables: Vec<(&'a str, Rel<'a>)>,
    expressions: usize,
}

/// Binds a statement.
pub fn bind<'a, 's>(
    statement: &'s Statement,
    environment: Environment<'a, 's>,
) -> Result<Bound<'a>> {
    let cx = environment.cx;
    let mut binder = Binder {
        cx,
        engine: environment.engine,
        environment,
        text: statement,
        blocks: Vec::new(),
        ctes: HashMap::default(),
        views: IndexMap::new(),
        open_views: Vec::new(),
        recursions: 0,
        parameters: Vec::new(),
        tables: Vec::new(),
        expressions: 0,
    };
    let mut chooses_by = None;
    let mut assigns = Vec::new();
    let mut result = match &statement.body {
        Body::Query(query) => binder.query(query)?,
        Body::Insert { columns, by_name, source } => {
            binder.insert(columns, *by_name, source.as_deref())?
        }
        Body::Change(change) => {
            let changed = binder.change(change)?;
            chooses_by = changed.chooses_by;
            assigns = changed.assigns;
            changed.rows
        }
    };
    let input =
        binder.views.values().rev().fold(result.rows.plan(cx), |body, view| view.around(cx, body));
    let plan =
        cx.rel(Output { cols: cx.list(&result.scope.cols()), order: result.rows.order, input });
    check_depth(depth(plan))?;
    Ok(Bound { plan, names: result.names(), tables: binder.tables, chooses_by, assigns })
}

/// The plan's type for one that SQL writes.
pub fn bind_type(written: &ast::DataType, engine: &dyn Engine, options: &Options) -> Result<Type> {
    types::bind(written, engine, options)
}

/// The levels of a plan, or some number past the limit.
fn depth(plan: Rel) -> usize {
    if plan.size() as usize <= MAX_PLAN_DEPTH {
        return plan.size() as usize;
    }
    let mut level = vec![plan];
    let mut depth = 0;
    while !level.is_empty() && depth <= MAX_PLAN_DEPTH {
        level = level.iter().flat_map(|rel| rel.inputs()).copied().collect();
        depth += 1;
    }
    depth
}

fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_PLAN_DEPTH {
        return refuse!("the plan is deeper than the limit of {MAX_PLAN_DEPTH} operators");
    }
    Ok(())
}

impl<'a, 's> Binder<'a, 's> {
    /// The innermost select.
    fn block(&mut self) -> &mut Block<'a, 's> {
        self.blocks.last_mut().expect("expressions are bound within a block")
    }

    /// The rows that the expression being bound is evaluated for.
    fn rows(&mut self) -> &mut Rows<'a> {
        self.block().rows()
    }

    /// Runs `bind` with the columns of `input` in sight, and gives the block that it has left.
    fn within<T>(
        &mut self,
        input: Relation<'a>,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Block<'a, 's>, T)> {
        self.blocks.push(Block::new(self.cx, input, clause));
        let result = bind(self);
        let block = self.blocks.pop().expect("each block is popped once");
        Ok((block, result?))
    }

    /// The same for expressions that have no aggregates: gives `input` with all that they added.
    fn over<T>(
        &mut self,
        input: Relation<'a>,
        clause: &'static str,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Relation<'a>, T)> {
        self.within(input, clause, bind).map(|(block, result)| (block.into_input(), result))
    }

    /// Runs `bind` at another place of the innermost select.
    fn at<T>(&mut self, place: Place, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.block().place, place);
        let result = bind(self);
        self.block().place = outer;
        result
    }

    /// One row and no columns.
    fn unit(&self) -> Relation<'a> {
        Relation::new(Rows::unit(self.cx), None::<(&str, Col)>)
    }

    /// The name that an identifier stands for.
    fn name(&self, ident: &ast::Ident) -> &'a str {
        self.cx.text(&self.environment.options.name(ident))
    }

    fn wanted(&self, ident: &ast::Ident) -> Wanted<'a> {
        let is_quoted = ident.quote_style.is_some() || !self.environment.options.lowers_names;
        Wanted { text: self.name(ident), is_quoted }
    }

    fn wanted_path(&self, name: &ast::ObjectName) -> Result<Vec<Wanted<'a>>> {
        let part = |part: &ast::ObjectNamePart| match part.as_ident() {
            Some(ident) => Ok(self.wanted(ident)),
            None => refuse!("`{name}` is not a name"),
        };
        name.0.iter().map(part).collect()
    }

    fn once(&mut self, expr: Expr<'a>) -> Expr<'a> {
        let cx = self.cx;
        self.rows().once(cx, expr)
    }

    fn count_expression(&mut self) -> Result<()> {
        self.expressions += 1;
        if self.cx.evaluator.is_interrupted() {
            return refuse!("{}", weir_plan::INTERRUPTED);
        }
        if self.expressions > MAX_BOUND_EXPRESSIONS {
            return refuse!(
                "with its aliases spelled out, the statement has more than the limit of {MAX_BOUND_EXPRESSIONS} expressions"
            );
        }
        Ok(())
    }
}
