//! `t PARTITION (p, ..)`. Partitions are ranges that do not overlap, so the clause becomes a filter,
//! by which the rules then skip the other partitions.

use std::ops::ControlFlow;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, SetExpr, TableFactor, VisitorMut};
use itertools::Itertools;
use weir_storage::{Draft, Edge, Handle, Partition};

use super::using::template;
use super::{flow, normalized, visit};

/// Turns each PARTITION clause of a stored table into a filter, and leaves any other.
pub(super) async fn to_filters(state: &SessionState, statement: &mut Statement) -> Result<()> {
    let mut names = Vec::new();
    _ = visit(statement, &mut Partitioned(&mut names));
    let mut tables = Vec::new();
    for name in names {
        let normalizes = state.config_options().sql_parser.enable_ident_normalization;
        let reference = object_name_to_table_reference(name.clone(), normalizes)?;
        let table = state.schema_for_ref(reference.clone())?.table(reference.table()).await?;
        if let Some(stored) = table.as_ref().and_then(|table| table.downcast_ref::<Handle>()) {
            tables.push((name, stored.bound.draft()?));
        }
    }
    if tables.is_empty() {
        return Ok(());
    }
    let outcome = visit(statement, &mut Filters { tables, ctes: Vec::new() });
    outcome.break_value().map_or(Ok(()), Err)
}

/// Gathers the names of the tables that have the clause.
struct Partitioned<'n>(&'n mut Vec<ast::ObjectName>);

impl VisitorMut for Partitioned<'_> {
    type Break = ();

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, partitions, .. } = table
            && !partitions.is_empty()
            && !self.0.contains(name)
        {
            self.0.push(name.clone());
        }
        ControlFlow::Continue(())
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::Nested(Box::new(Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }))
}

/// The test of whether a row is in a partition.
fn holds(partition: &Partition, column: &Expr, data_type: &DataType) -> Expr {
    let is_null = Expr::IsNull(Box::new(column.clone()));
    if partition.only_null {
        return is_null;
    }
    let compared = |edge: &Option<Edge>, op| {
        let text = edge.as_ref()?.show(data_type);
        let value = if data_type.is_integer() {
            ast::Value::Number(text, false)
        } else {
            ast::Value::SingleQuotedString(text)
        };
        Some(binary(column.clone(), op, Expr::value(value)))
    };
    let from = compared(&partition.low, BinaryOperator::GtEq);
    let until = compared(&partition.high, BinaryOperator::Lt);
    match (from, until) {
        (Some(from), Some(until)) => binary(from, BinaryOperator::And, until),
        (Some(from), None) => from,
        (None, Some(until)) => binary(until, BinaryOperator::Or, is_null),
        (None, None) => Expr::value(ast::Value::Boolean(true)),
    }
}

struct Filters {
    tables: Vec<(ast::ObjectName, Draft)>,
    /// The names of the CTEs of each enclosing query, which hide tables.
    ctes: Vec<Vec<String>>,
}

impl Filters {
    /// Takes the clause from a stored table, and gives the test that stands for it.
    fn take(&self, table: &mut TableFactor) -> Result<Option<Expr>> {
        let TableFactor::Table { name, partitions, args: None, .. } = table else {
            return Ok(None);
        };
        let is_cte = matches!(&name.0[..], [ast::ObjectNamePart::Identifier(bare)]
            if self.ctes.iter().flatten().contains(&normalized(bare)));
        let Some((_, stored)) = self.tables.iter().find(|(known, _)| known == name && !is_cte)
        else {
            return Ok(None);
        };
        let position = stored.definition.partitioning.map_or(0, |by| by.column);
        let field = stored.schema.field(position);
        let column = Expr::Identifier(ast::Ident::with_quote('"', field.name()));
        let mut tests = Vec::new();
        for name in partitions.drain(..) {
            let partition = &stored.partitions[stored.partition_named(&normalized(&name))?];
            tests.push(holds(partition, &column, field.data_type()));
        }
        Ok(tests.into_iter().tree_reduce(|a, b| binary(a, BinaryOperator::Or, b)))
    }

    /// Adds the test to the WHERE of a DELETE or UPDATE.
    fn narrow(&self, table: &mut TableFactor, selection: &mut Option<Expr>) -> Result<()> {
        if let Some(test) = self.take(table)? {
            let written = selection.take().map(|written| Expr::Nested(Box::new(written)));
            *selection =
                Some(written.into_iter().fold(test, |a, b| binary(a, BinaryOperator::And, b)));
        }
        Ok(())
    }

    /// Makes the table a subquery with the test, under the same name.
    fn filter(&self, table: &mut TableFactor) -> Result<()> {
        let Some(test) = self.take(table)? else { return Ok(()) };
        let TableFactor::Table { name, alias, .. } = table else { return Ok(()) };
        let own_name = name.0.last().and_then(|part| part.as_ident()).cloned();
        let own_alias = own_name.map(|name| ast::TableAlias {
            explicit: true,
            name,
            columns: Vec::new(),
            at: None,
        });
        let alias = alias.take().or(own_alias);
        let mut subquery = Box::new(template("SELECT * FROM t"));
        if let SetExpr::Select(select) = &mut *subquery.body {
            select.from[0].relation = table.clone();
            select.selection = Some(test);
        }
        *table = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
        Ok(())
    }
}

impl VisitorMut for Filters {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Self::Break> {
        flow(match statement {
            ast::Statement::Update(update) => {
                self.narrow(&mut update.table.relation, &mut update.selection)
            }
            ast::Statement::Delete(delete) => {
                let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) =
                    &mut delete.from;
                from.iter_mut()
                    .try_for_each(|from| self.narrow(&mut from.relation, &mut delete.selection))
            }
            _ => Ok(()),
        })
    }

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Self::Break> {
        let ctes = query.with.iter().flat_map(|with| &with.cte_tables);
        self.ctes.push(ctes.map(|cte| normalized(&cte.alias.name)).collect());
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Self::Break> {
        self.ctes.pop();
        ControlFlow::Continue(())
    }

    fn post_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        flow(self.filter(table))
    }
}
