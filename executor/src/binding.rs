//! Looks up what the names of a statement mean, so that Weir's binder can bind it without waiting.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::config::Dialect;
use datafusion::common::{Constraint, Result, TableReference, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;

use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use weir_lowering::import::{Resolved, SqlQuery, planning_error};
use weir_plan::nearest;
use weir_sql::sqlparser::ast::ObjectName;
use weir_sql::{Body, Marks, Options, Statement, TableName};

/// The settings of a session that the binder reads.
pub(crate) fn options(state: &SessionState) -> Options {
    let parser = &state.config_options().sql_parser;
    let nulls = parser.default_null_ordering.as_str();
    Options {
        dialect: (parser.dialect != Dialect::Generic).then(|| parser.dialect.to_string()),
        lowers_names: parser.enable_ident_normalization,
        exact_numbers: parser.parse_float_as_decimal,
        nulls_first_ascending: matches!(nulls, "nulls_min" | "nulls_first"),
        nulls_first_descending: !matches!(nulls, "nulls_min" | "nulls_last"),
    }
}

/// The table that a written name refers to.
pub(crate) fn reference_to(state: &SessionState, name: &ObjectName) -> Result<TableReference> {
    reference(&TableName::of(name, &[], &options(state)).map_err(planning_error)?)
}

fn reference(name: &TableName) -> Result<TableReference> {
    Ok(match &name.parts[..] {
        [table] => TableReference::bare(table.as_str()),
        [schema, table] => TableReference::partial(schema.as_str(), table.as_str()),
        [catalog, schema, table] => {
            TableReference::full(catalog.as_str(), schema.as_str(), table.as_str())
        }
        parts => {
            return plan_err!(
                "`{}` has more parts than a catalog, a schema and a table",
                parts.join(".")
            );
        }
    })
}

/// The table of a name. If there is none, the error has the name most like it.
pub(crate) async fn provider(
    state: &SessionState,
    name: &TableReference,
) -> Result<Arc<dyn TableProvider>> {
    let Ok(schema) = state.schema_for_ref(name.clone()) else {
        return plan_err!("there is no table `{name}`, nor such a schema");
    };
    if let Some(found) = schema.table(name.table()).await? {
        return Ok(found);
    }
    match nearest(name.table(), schema.table_names().iter().map(String::as_str)) {
        Some(near) => plan_err!("there is no table `{name}`; did you mean `{near}`?"),
        None => plan_err!("there is no table `{name}`"),
    }
}

/// The keys that are never NULL.
fn primary_keys(table: &dyn TableProvider) -> Vec<Vec<usize>> {
    let primary = |constraint: &Constraint| {
        if let Constraint::PrimaryKey(key) = constraint { Some(key.clone()) } else { None }
    };
    table.constraints().iter().flat_map(|all| all.iter().filter_map(primary)).collect()
}

/// A statement with its names looked up.
pub(crate) struct Looked {
    pub query: SqlQuery,
    /// The version of each view that it reads, at any depth. None for one that is not stored.
    pub views: Vec<Option<u64>>,
}

/// Looks up the names of a statement, and those of the views that it reads.
pub(crate) async fn look_up(state: &SessionState, body: Body, marks: Marks) -> Result<Looked> {
    let options = options(state);
    let statement = Arc::new(Statement::new(body, marks, &options).map_err(planning_error)?);
    let mut looked = Looked { query: SqlQuery::new(statement.clone(), options), views: Vec::new() };
    let mut open = vec![statement];
    while let Some(statement) = open.pop() {
        for (name, count) in &statement.tables {
            *looked.query.references.entry(name.clone()).or_default() += count;
            if looked.query.tables.contains_key(name) {
                continue;
            }
            let found = resolve(state, name, &mut looked.views).await;
            let found = found.unwrap_or_else(|error| {
                Resolved::Missing(error.find_root().message().into_owned())
            });
            if let Resolved::View(view, _) = &found {
                open.push(view.clone());
            }
            looked.query.tables.insert(name.clone(), found);
        }
    }
    Ok(looked)
}

async fn resolve(
    state: &SessionState,
    name: &TableName,
    views: &mut Vec<Option<u64>>,
) -> Result<Resolved> {
    let reference = reference(name)?;
    #[cfg(feature = "storage")]
    if let Some(found) = crate::stored::resolve(state, name, &reference, views).await? {
        return Ok(found);
    }
    let table = provider(state, &reference).await?;
    check_no_partitions(&reference, &name.partitions)?;
    let source = provider_as_source(table.clone());
    if table.get_logical_plan().is_none() {
        return Ok(Resolved::Table(source, primary_keys(&*table)));
    }
    views.push(None);
    LogicalPlanBuilder::scan(reference, source, None)?.build().map(Resolved::Planned)
}

/// Refuses PARTITION after a table that is not stored.
pub(crate) fn check_no_partitions(table: &TableReference, partitions: &[String]) -> Result<()> {
    if !partitions.is_empty() {
        return plan_err!("PARTITION takes a stored table, which `{table}` is not");
    }
    Ok(())
}

/// The statement as a plan that has its columns, for whatever takes a plan.
pub(crate) fn checked(state: &SessionState, mut query: SqlQuery) -> Result<LogicalPlan> {
    query.check(state).map(|()| query.into_plan())
}

/// The statement as a whole plan. It is bound an extra time only if that finds more to look up.
#[cfg(feature = "storage")]
pub(crate) fn whole(state: &SessionState, query: SqlQuery) -> Result<LogicalPlan> {
    let finds_more = |found: &Resolved| match found {
        Resolved::View(view, _) => view.calls_table_function,
        // Its scan may have to give the names of its files.
        Resolved::Table(table, _) => datafusion::datasource::source_as_provider(table)
            .is_ok_and(|it| it.is::<datafusion::datasource::listing::ListingTable>()),
        Resolved::Part(_) | Resolved::Planned(_) | Resolved::Missing(_) => false,
    };
    if query.statement.calls_table_function || query.tables.values().any(finds_more) {
        return checked(state, query);
    }
    Ok(query.into_plan())
}
