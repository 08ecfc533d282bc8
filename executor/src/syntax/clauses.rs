//! Refuses the clauses that the parser reads and DataFusion's binder would pass over.
//!
//! Each node is taken apart without `..`, so that a field that a later parser adds must be looked at.
//! A field that is `_` is only spelling, or one that the binder itself obeys or refuses.

use std::ops::ControlFlow;

use datafusion::common::format::ExplainFormat;
use datafusion::common::{DataFusionError, Result, not_impl_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::ast::{
    Expr, FunctionArg, FunctionArgumentClause, FunctionArguments, GroupByExpr, OrderByExpr,
    PipeOperator, SelectItem, SetExpr, TableFactor, TableWithJoins, VisitorMut, WindowType,
};
use itertools::Itertools;

use super::{flow, normalized, visit};

/// Refuses the first of these clauses that is present.
fn refuse<const N: usize>(clauses: [(bool, &str); N]) -> Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => not_impl_err!("{clause} is not supported"),
        None => Ok(()),
    }
}

struct Checker<'s> {
    state: &'s SessionState,
    /// The queries that have been entered.
    queries: usize,
    /// Whether the statement is a query, whose outermost SELECT may have INTO.
    takes_into: bool,
}

pub(super) fn check(state: &SessionState, statement: &mut Statement) -> Result<()> {
    match statement {
        Statement::Explain(explain) => {
            let format = explain.options.format.as_ref();
            refuse([(
                format.is_some_and(|it| *it != ExplainFormat::Indent),
                "EXPLAIN with FORMAT",
            )])?;
            return check(state, &mut explain.statement);
        }
        Statement::CopyTo(CopyToStatement { stored_as: Some(format), .. })
            if state.get_file_format_factory(format).is_none() =>
        {
            return not_impl_err!("STORED AS {format} is not supported");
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
        }
        _ => {}
    }
    let takes_into =
        matches!(statement, Statement::Statement(it) if matches!(**it, ast::Statement::Query(_)));
    let outcome = visit(statement, &mut Checker { state, queries: 0, takes_into });
    outcome.break_value().map_or(Ok(()), Err)
}

fn check_order<'o>(keys: impl IntoIterator<Item = &'o OrderByExpr>) -> Result<()> {
    keys.into_iter().try_for_each(|OrderByExpr { expr: _, options: _, with_fill }| {
        refuse([(with_fill.is_some(), "WITH FILL")])
    })
}

fn check_alias(alias: Option<&ast::TableAlias>) -> Result<()> {
    let Some(ast::TableAlias { explicit: _, name: _, columns, at }) = alias else { return Ok(()) };
    refuse([
        (columns.iter().any(|column| column.data_type.is_some()), "a type in an alias"),
        (at.is_some(), "AT in an alias"),
    ])
}

fn check_items(items: &[SelectItem]) -> Result<()> {
    items.iter().try_for_each(|item| match item {
        SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) => {
            refuse([(options.opt_ilike.is_some(), "`*` with ILIKE")])
        }
        _ => Ok(()),
    })
}

fn check_joins<'j>(joins: impl IntoIterator<Item = &'j ast::Join>) -> Result<()> {
    joins.into_iter().try_for_each(|ast::Join { relation: _, global, join_operator: _ }| {
        refuse([(*global, "GLOBAL JOIN")])
    })
}

fn check_pipe(pipe: &PipeOperator) -> Result<()> {
    match pipe {
        PipeOperator::OrderBy { exprs } => check_order(exprs),
        PipeOperator::Select { exprs } | PipeOperator::Extend { exprs } => check_items(exprs),
        PipeOperator::Join(join) => check_joins([join]),
        PipeOperator::Aggregate { full_table_exprs, group_by_expr } => {
            let mut all = full_table_exprs.iter().chain(group_by_expr);
            refuse([(all.any(|it| it.order_by != Default::default()), "an order in AGGREGATE")])
        }
        _ => Ok(()),
    }
}

/// The SELECTs of a query's body that no parentheses enclose.
fn selects(body: &SetExpr) -> impl Iterator<Item = &ast::Select> {
    let mut open = vec![body];
    std::iter::from_fn(move || {
        loop {
            match open.pop()? {
                SetExpr::Select(select) => return Some(&**select),
                SetExpr::SetOperation { left, right, .. } => open.extend([&**left, &**right]),
                _ => {}
            }
        }
    })
}

fn check_query(query: &ast::Query, takes_into: bool) -> Result<()> {
    let ast::Query {
        with,
        body,
        order_by,
        limit_clause: _,
        fetch: _,
        locks,
        for_clause,
        settings,
        format_clause,
        pipe_operators,
    } = query;
    let is_select = body.as_select().is_some();
    let has_into = selects(body).any(|select| select.into.is_some());
    refuse([
        (!locks.is_empty(), "FOR UPDATE or FOR SHARE"),
        (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (has_into && !(takes_into && is_select), "INTO within a query"),
    ])?;
    for cte in with.iter().flat_map(|with| &with.cte_tables) {
        // A CTE has one value whether it is MATERIALIZED or not.
        let ast::Cte { alias, query: _, from, materialized: _, closing_paren_token: _ } = cte;
        refuse([(from.is_some(), "FROM after a CTE")])?;
        check_alias(Some(alias))?;
    }
    match order_by.as_ref().map(|order| &order.kind) {
        Some(ast::OrderByKind::Expressions(keys)) => check_order(keys)?,
        Some(ast::OrderByKind::All(_)) => {
            refuse([(!is_select, "ORDER BY ALL of a set operation")])?
        }
        None => {}
    }
    pipe_operators.iter().try_for_each(check_pipe)
}

fn check_select(select: &ast::Select) -> Result<()> {
    let ast::Select {
        select_token: _,
        // They are comments.
        optimizer_hints: _,
        distinct: _,
        select_modifiers,
        top: _,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from,
        lateral_views: _,
        prewhere,
        selection: _,
        connect_by,
        group_by: GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers),
        cluster_by: _,
        // It says only where rows are computed.
        distribute_by: _,
        sort_by: _,
        having: _,
        named_window: _,
        qualify: _,
        window_before_qualify: _,
        value_table_mode,
        flavor: _,
    } = select;
    if let Some(modifier) = modifiers.first() {
        return not_impl_err!("`{modifier}` is not supported here");
    }
    refuse([
        (select_modifiers.is_some(), "a modifier after SELECT"),
        (exclude.is_some(), "EXCLUDE without `*`"),
        (into.as_ref().is_some_and(|into| into.temporary), "TEMPORARY"),
        (into.as_ref().is_some_and(|into| into.unlogged), "UNLOGGED"),
        (prewhere.is_some(), "PREWHERE"),
        (!connect_by.is_empty(), "CONNECT BY"),
        (value_table_mode.is_some(), "SELECT AS STRUCT or AS VALUE"),
    ])?;
    check_items(projection)?;
    check_joins(from.iter().flat_map(|from| &from.joins))
}

fn check_table(table: &TableFactor) -> Result<()> {
    match table {
        TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_hints,
        } => {
            refuse([
                (args.as_ref().is_some_and(|args| args.settings.is_some()), "SETTINGS"),
                (args.is_some() && name.0.len() > 1, "a qualified table function"),
                (!with_hints.is_empty() || !index_hints.is_empty(), "a hint on a table"),
                (version.is_some(), "a version of a table"),
                (*with_ordinality, "WITH ORDINALITY"),
                // Where it can be obeyed, it has become a filter.
                (!partitions.is_empty(), "PARTITION of anything but a stored table"),
                (json_path.is_some(), "a path into a table"),
                (sample.is_some(), "TABLESAMPLE"),
            ])?;
            check_alias(alias.as_ref())
        }
        TableFactor::Derived { lateral: _, subquery: _, alias, sample } => {
            refuse([(sample.is_some(), "TABLESAMPLE")])?;
            check_alias(alias.as_ref())
        }
        TableFactor::Function { lateral: _, name: _, args, with_ordinality, alias } => {
            let is_named = |arg| !matches!(arg, &FunctionArg::Unnamed(_));
            refuse([
                (*with_ordinality, "WITH ORDINALITY"),
                (args.iter().any(is_named), "a named argument of a table function"),
            ])?;
            check_alias(alias.as_ref())
        }
        TableFactor::NestedJoin { table_with_joins, alias } => {
            check_joins(&table_with_joins.joins)?;
            check_alias(alias.as_ref())
        }
        TableFactor::UNNEST { alias, .. } => check_alias(alias.as_ref()),
        // The binder refuses every other kind.
        _ => Ok(()),
    }
}

/// The table of a DELETE or UPDATE.
fn check_target(target: &TableWithJoins) -> Result<()> {
    let renames = matches!(
        &target.relation,
        TableFactor::Table { alias: Some(alias), .. } if !alias.columns.is_empty()
    );
    refuse([
        (!target.joins.is_empty(), "a join in DELETE or UPDATE"),
        (
            matches!(target.relation, TableFactor::Table { args: Some(_), .. }),
            "changing a function",
        ),
        (renames, "renaming columns in DELETE or UPDATE"),
    ])
}

fn check_update(update: &ast::Update) -> Result<()> {
    check_target(&update.table)?;
    let TableFactor::Table { name, alias, .. } = &update.table.relation else { return Ok(()) };
    let table = alias.as_ref().map(|alias| &alias.name).or_else(|| name.0.last()?.as_ident());
    let mut assigned = foldhash::HashSet::default();
    for assignment in &update.assignments {
        // The binder takes the last part of a name for the column, and drops the rest.
        let ast::AssignmentTarget::ColumnName(target) = &assignment.target else { continue };
        let mut parts = target.0.iter().rev().filter_map(|part| part.as_ident());
        if !assigned.insert(parts.next().map(|column| &column.value)) {
            return plan_err!("`{target}` is assigned twice");
        }
        if parts.next().is_some_and(|owner| Some(normalized(owner)) != table.map(normalized)) {
            return plan_err!("`{target}` is not a column of `{name}`");
        }
    }
    Ok(())
}

fn check_view(view: &ast::CreateView) -> Result<()> {
    let ast::CreateView {
        or_alter,
        or_replace: _,
        materialized: _,
        secure,
        name: _,
        name_before_not_exists: _,
        columns,
        query: _,
        options: _,
        cluster_by: _,
        comment: _,
        with_no_schema_binding: _,
        if_not_exists: _,
        temporary,
        copy_grants: _,
        to: _,
        params,
    } = view;
    refuse([
        (*or_alter, "OR ALTER"),
        (*secure, "SECURE"),
        (*temporary, "TEMPORARY"),
        (params.is_some(), "ALGORITHM, DEFINER or SQL SECURITY"),
        (columns.iter().any(|column| column.data_type.is_some()), "a type for a view's column"),
    ])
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
        ast::Statement::Update(update) => check_update(update),
        ast::Statement::Delete(delete) => {
            let (ast::FromTable::WithFromKeyword(from) | ast::FromTable::WithoutKeyword(from)) =
                &delete.from;
            refuse([(delete.limit.is_some(), "LIMIT in DELETE")])?;
            from.iter().try_for_each(check_target)
        }
        ast::Statement::CreateView(view) => check_view(view),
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

impl Checker<'_> {
    fn check_call(&self, call: &ast::Function) -> Result<()> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            filter,
            null_treatment,
            over,
            within_group,
        } = call;
        refuse([
            (*parameters != FunctionArguments::None, "a second list of arguments"),
            (matches!(args, FunctionArguments::Subquery(_)), "a bare subquery as arguments"),
        ])?;
        let list = if let FunctionArguments::List(list) = args { Some(list) } else { None };
        let clauses = list.map_or(&[][..], |list| &list.clauses);
        let distinct = list.is_some_and(|list| {
            list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)
        });
        check_order(within_group)?;
        for clause in clauses {
            if let FunctionArgumentClause::OrderBy(keys) = clause {
                check_order(keys)?;
            }
        }
        if let Some(WindowType::WindowSpec(window)) = over {
            check_order(&window.order_by)?;
        }
        let of_aggregates = [
            (distinct, "DISTINCT"),
            (filter.is_some(), "FILTER"),
            (over.is_some(), "OVER"),
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (!within_group.is_empty(), "WITHIN GROUP"),
            (!clauses.is_empty(), "clause among its arguments"),
        ];
        let Some((_, clause)) = of_aggregates.iter().find(|(present, _)| *present) else {
            return Ok(());
        };
        let bare = name.0.iter().filter_map(|part| part.as_ident()).map(normalized).join(".");
        // The binder looks for a scalar function first.
        let is_scalar = self.state.scalar_functions().contains_key(&bare)
            || self.state.higher_order_functions().contains_key(&bare)
            || ["unnest", "unnest_outer", "make_map"].contains(&bare.as_str());
        if is_scalar {
            return plan_err!(
                "`{name}` is not an aggregate or window function, so it takes no {clause}"
            );
        }
        Ok(())
    }
}

impl VisitorMut for Checker<'_> {
    type Break = DataFusionError;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Self::Break> {
        flow(check_statement(statement))
    }

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Self::Break> {
        self.queries += 1;
        flow(check_query(query, self.takes_into && self.queries == 1))
    }

    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Self::Break> {
        flow(check_select(select))
    }

    fn pre_visit_table_factor(&mut self, table: &mut TableFactor) -> ControlFlow<Self::Break> {
        // A session's own planners of relations may obey such clauses.
        flow(if self.state.relation_planners().is_empty() { check_table(table) } else { Ok(()) })
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        flow(if let Expr::Function(call) = expr { self.check_call(call) } else { Ok(()) })
    }
}
