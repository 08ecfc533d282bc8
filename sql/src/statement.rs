//! A parsed statement that gives rows, and what must be looked up before it can be bound.

use foldhash::fast::RandomState;
use std::ops::ControlFlow;

use indexmap::{IndexMap, IndexSet};
use sqlparser::ast;
use sqlparser::ast::{Expr, SetExpr, TableFactor, Visit, Visitor};
use weir_plan::Type;

use crate::error::{Error, Result};
use crate::parse::{Marks, Options};
use crate::refuse;

/// The deepest expression accepted. Each operator of a chain such as `a + b + c` counts.
pub const MAX_EXPRESSION_DEPTH: usize = 2_000;
/// The most set operations accepted in one chain.
pub const MAX_SET_OPERATIONS: usize = 10_000;

/// What a statement computes.
#[derive(Debug)]
pub enum Body {
    /// The rows of a query.
    Query(Box<ast::Query>),
    /// The rows that an INSERT adds, with a value for each column of its table.
    Insert {
        /// The columns that it names, if any.
        columns: Vec<ast::Ident>,
        /// Whether the query's own names choose the columns.
        by_name: bool,
        /// None for `DEFAULT VALUES`.
        source: Option<Box<ast::Query>>,
    },
    /// The rows that an UPDATE or DELETE changes: their new values, if any, and then their numbers.
    Change(Box<Change>),
}

/// The clauses of an UPDATE or DELETE.
#[derive(Debug)]
pub struct Change {
    /// The CTEs before it.
    pub with: Option<ast::With>,
    /// The table, with its alias.
    pub table: TableFactor,
    /// What an UPDATE sets. A DELETE has none.
    pub assignments: Vec<ast::Assignment>,
    /// The tables of FROM or USING.
    pub others: Vec<ast::TableWithJoins>,
    /// WHERE.
    pub selection: Option<Expr>,
}

/// A column of the table that a statement writes.
pub struct TargetColumn<'t> {
    /// Its name.
    pub name: &'t str,
    /// Its type.
    pub ty: Type,
    /// Its default, if that is SQL text.
    pub default: Option<&'t Expr>,
}

/// A name in FROM, normalized.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableName {
    /// Its catalog and schema, if they are written, and then the name itself.
    pub parts: Vec<String>,
    /// The partitions that it names, if any.
    pub partitions: Vec<String>,
}

impl TableName {
    /// The name as it is written.
    pub fn of(
        name: &ast::ObjectName,
        partitions: &[ast::Ident],
        options: &Options,
    ) -> Result<Self> {
        let part = |part: &ast::ObjectNamePart| match part.as_ident() {
            Some(ident) => Ok(options.name(ident).into_owned()),
            None => refuse!("`{name}` is not a name"),
        };
        Ok(Self {
            parts: name.0.iter().map(part).collect::<Result<_>>()?,
            partitions: partitions.iter().map(|it| options.name(it).into_owned()).collect(),
        })
    }

    pub(crate) fn of_table_command(table: &ast::Table, options: &Options) -> Self {
        let ast::Table { table_name, schema_name } = table;
        let parts = schema_name.iter().chain(table_name).map(|it| options.name(it).into_owned());
        Self { parts: parts.collect(), partitions: Vec::new() }
    }
}

/// A statement that is within the limits of nesting.
#[derive(Debug)]
pub struct Statement {
    /// What it computes.
    pub body: Body,
    pub(crate) marks: Marks,
    /// Each name in a FROM, which may be a CTE's, with how often it is written.
    pub tables: IndexMap<TableName, usize, RandomState>,
    /// Whether a FROM calls a function.
    pub calls_table_function: bool,
    /// The names of its parameters, without the `$`.
    pub parameters: IndexSet<String>,
}

impl Statement {
    /// Checks the limits, and notes the names in each FROM.
    pub fn new(body: Body, marks: Marks, options: &Options) -> Result<Self> {
        let mut survey = Survey {
            options,
            depth: 0,
            tables: IndexMap::default(),
            calls_table_function: false,
            parameters: IndexSet::new(),
        };
        if let ControlFlow::Break(error) = survey.all_of(&body) {
            return Err(error);
        }
        let Survey { tables, calls_table_function, parameters, .. } = survey;
        Ok(Self { body, marks, tables, calls_table_function, parameters })
    }
}

struct Survey<'o> {
    options: &'o Options,
    depth: usize,
    tables: IndexMap<TableName, usize, RandomState>,
    calls_table_function: bool,
    parameters: IndexSet<String>,
}

fn flow<T>(result: Result<T>) -> ControlFlow<Error, T> {
    result.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

impl Survey<'_> {
    fn all_of(&mut self, body: &Body) -> ControlFlow<Error> {
        match body {
            Body::Query(query) => query.visit(self),
            Body::Insert { source, .. } => source.visit(self),
            Body::Change(change) => {
                change.with.visit(self)?;
                change.table.visit(self)?;
                change.assignments.visit(self)?;
                change.others.visit(self)?;
                change.selection.visit(self)
            }
        }
    }
}

impl Visitor for Survey<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &ast::Query) -> ControlFlow<Error> {
        let mut operations = 0;
        let mut open = vec![&*query.body];
        while let Some(body) = open.pop() {
            if let SetExpr::SetOperation { left, right, .. } = body {
                operations += 1;
                open.extend([&**left, &**right]);
            } else if let SetExpr::Table(table) = body {
                *self
                    .tables
                    .entry(TableName::of_table_command(table, self.options))
                    .or_default() += 1;
            }
        }
        if operations > MAX_SET_OPERATIONS {
            return flow(refuse!(
                "the query has more than the limit of {MAX_SET_OPERATIONS} set operations"
            ));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        match table {
            TableFactor::Table { name, args: None, partitions, .. } => {
                *self
                    .tables
                    .entry(flow(TableName::of(name, partitions, self.options))?)
                    .or_default() += 1;
            }
            TableFactor::Table { .. } | TableFactor::Function { .. } => {
                self.calls_table_function = true
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        if let Expr::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) = expr {
            self.parameters.extend(name.get(1..).map(str::to_owned));
        }
        self.depth += 1;
        if self.depth > MAX_EXPRESSION_DEPTH {
            return flow(refuse!(
                "an expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH}"
            ));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, _: &Expr) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }
}
