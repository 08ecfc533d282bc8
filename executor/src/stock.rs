//! The statements without a query, which DataFusion parses and binds. A clause that it would pass over is refused.
//!
//! Each node is taken apart without `..`, so that a field that a later parser adds must be looked at.

use std::ops::ControlFlow;

use datafusion::common::format::ExplainFormat;
use datafusion::common::{Result, not_impl_err, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{Visit, Visitor};
use datafusion::sql::sqlparser::dialect::{GenericDialect, dialect_from_str};
use itertools::Itertools;
use weir_sql::{MAX_EXPRESSION_DEPTH, MAX_PARENTHESES};

/// DataFusion's own plan for a statement.
pub(crate) async fn plan(state: &SessionState, sql: &str) -> Result<LogicalPlan> {
    state.statement_to_plan(parse(state, sql)?).await
}

pub(crate) fn parse(state: &SessionState, sql: &str) -> Result<Statement> {
    let dialect = dialect_from_str(state.config_options().sql_parser.dialect)
        .unwrap_or_else(|| Box::new(GenericDialect));
    let mut parser = DFParserBuilder::new(sql)
        .with_dialect(&*dialect)
        .with_recursion_limit(MAX_PARENTHESES)
        .build()?;
    let statements = parser.parse_statements().map_err(|error| {
        if error.to_string().contains("RecursionLimitExceeded") {
            plan_datafusion_err!(
                "the statement is nested deeper than the limit of {MAX_PARENTHESES}"
            )
        } else {
            error
        }
    })?;
    let Ok(mut statement) = statements.into_iter().exactly_one() else {
        return plan_err!("expected exactly one statement");
    };
    check(state, &mut statement).map(|()| statement)
}

/// Refuses the first of these clauses that is present.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    weir_sql::unsupported(clauses).or_else(|error| not_impl_err!("{error}"))
}

fn check(state: &SessionState, statement: &mut Statement) -> Result<()> {
    match statement {
        Statement::Explain(explain) => {
            let format = explain.options.format.as_ref();
            refuse([(
                format.is_some_and(|it| *it != ExplainFormat::Indent),
                "EXPLAIN with FORMAT",
            )])?;
            check(state, &mut explain.statement)
        }
        Statement::CopyTo(copy) => {
            // The parser leaves a name in its quotes.
            copy.partitioned_by
                .iter_mut()
                .for_each(|name| *name = name.trim_matches('"').to_owned());
            match &copy.stored_as {
                Some(format) if state.get_file_format_factory(format).is_none() => {
                    not_impl_err!("STORED AS {format} is not supported")
                }
                _ => Ok(()),
            }
        }
        Statement::CreateExternalTable(table) => {
            refuse([(table.temporary, "TEMPORARY")])?;
            for option in table.columns.iter().flat_map(|column| &column.options) {
                use ast::ColumnOption::{Default, NotNull, Null, PrimaryKey, Unique};
                if !matches!(option.option, Null | NotNull | Default(_) | PrimaryKey(_) | Unique(_))
                {
                    return not_impl_err!("`{option}` is not supported");
                }
            }
            check_depth(&table.columns)
        }
        Statement::Statement(statement) => {
            check_depth(statement).and_then(|()| check_statement(statement))
        }
        Statement::Reset(_) => Ok(()),
    }
}

/// The binder recurses into expressions.
fn check_depth(node: &impl Visit) -> Result<()> {
    struct Depth(usize);

    impl Visitor for Depth {
        type Break = ();

        fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
            self.0 += 1;
            if self.0 > MAX_EXPRESSION_DEPTH {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }

        fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
            self.0 -= 1;
            ControlFlow::Continue(())
        }
    }

    if node.visit(&mut Depth(0)).is_break() {
        return plan_err!(
            "an expression is nested deeper than the limit of {MAX_EXPRESSION_DEPTH}"
        );
    }
    Ok(())
}

/// Refuses a statement that says more than its plain form does.
fn check_plain(statement: &ast::Statement, plain: String) -> Result<()> {
    match statement.to_string().strip_prefix(&plain).map(str::trim) {
        Some("") => Ok(()),
        Some(rest) => not_impl_err!("`{rest}` is not supported"),
        None => not_impl_err!("`{statement}` is not supported"),
    }
}

fn check_statement(statement: &ast::Statement) -> Result<()> {
    let if_absent = |given: &bool| if *given { "IF NOT EXISTS " } else { "" };
    match statement {
        ast::Statement::CreateIndex(_) => not_impl_err!("CREATE INDEX is not supported"),
        ast::Statement::CreateSchema { schema_name, if_not_exists, .. } => {
            refuse([(!matches!(schema_name, ast::SchemaName::Simple(_)), "AUTHORIZATION")])?;
            check_plain(
                statement,
                format!("CREATE SCHEMA {}{schema_name}", if_absent(if_not_exists)),
            )
        }
        ast::Statement::CreateDatabase { db_name, if_not_exists, .. } => {
            check_plain(statement, format!("CREATE DATABASE {}{db_name}", if_absent(if_not_exists)))
        }
        // RESTRICT is what DROP does, and PURGE too: no dropped table is kept.
        ast::Statement::Drop {
            object_type,
            if_exists: _,
            names: _,
            cascade,
            restrict: _,
            purge: _,
            temporary,
            table,
        } => refuse([
            (*cascade && *object_type != ast::ObjectType::Schema, "CASCADE"),
            (*temporary, "TEMPORARY"),
            (table.is_some(), "ON in DROP"),
        ]),
        ast::Statement::Analyze(ast::Analyze {
            table_name: _,
            partitions,
            for_columns,
            columns,
            cache_metadata,
            noscan,
            compute_statistics: _,
            has_table_keyword: _,
        }) => refuse([
            (partitions.is_some(), "PARTITION in ANALYZE"),
            (*for_columns || !columns.is_empty(), "a list of columns in ANALYZE"),
            (*cache_metadata, "CACHE METADATA"),
            (*noscan, "NOSCAN"),
        ]),
        ast::Statement::Explain { query_plan, estimate, format, options, .. } => refuse([
            (*query_plan || *estimate, "this form of EXPLAIN"),
            (format.is_some() || options.is_some(), "an option of this EXPLAIN"),
        ]),
        ast::Statement::ExplainTable { hive_format, .. } => {
            refuse([(hive_format.is_some(), "EXTENDED or FORMATTED")])
        }
        _ => Ok(()),
    }
}
