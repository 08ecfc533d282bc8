//! Looks up what the names of a statement mean, so that Weir's binder can bind it without waiting.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::config::Dialect;
use datafusion::common::{Constraint, Result, TableReference, plan_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr as df;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use itertools::Itertools;
use weir_lowering::import::{Resolved, SqlQuery, planning_error};
use weir_plan::nearest;
use weir_sql::{Body, Marks, Options, Statement, TableName};
use weir_storage::{Draft, Edge, Handle, Partition};

use crate::namespace::Namespace;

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

pub(crate) fn reference(name: &TableName) -> Result<TableReference> {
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
    if let Some(Handle { bound, .. }) = table.downcast_ref() {
        let definition = &bound.entry.definition;
        let is_present =
            |key: &&Vec<usize>| key.iter().all(|at| !bound.schema.field(*at).is_nullable());
        return definition
            .unique_keys
            .iter()
            .filter(is_present)
            .chain(definition.aggregate.then_some(&definition.key))
            .cloned()
            .collect();
    }
    let primary = |constraint: &Constraint| {
        if let Constraint::PrimaryKey(key) = constraint { Some(key.clone()) } else { None }
    };
    table.constraints().iter().flat_map(|all| all.iter().filter_map(primary)).collect()
}

/// The rows of a stored table that are in these partitions, or all. Partitions are ranges that do not
/// overlap, so the clause becomes a filter, by which the rules then skip the others.
pub(crate) fn within(
    rows: LogicalPlanBuilder,
    table: &Draft,
    partitions: &[String],
) -> Result<LogicalPlan> {
    let field = table.schema.field(table.definition.partitioning.map_or(0, |by| by.column));
    let column = || df::ident(field.name());
    let value =
        |edge: &Edge| df::cast(df::lit(edge.show(field.data_type())), field.data_type().clone());
    let holds = |Partition { only_null, low, high, .. }: &Partition| match (low, high) {
        _ if *only_null => column().is_null(),
        (Some(low), Some(high)) => column().gt_eq(value(low)).and(column().lt(value(high))),
        (Some(low), None) => column().gt_eq(value(low)),
        (None, Some(high)) => column().lt(value(high)).or(column().is_null()),
        (None, None) => df::lit(true),
    };
    let tests: Vec<_> = partitions
        .iter()
        .map(|name| table.partition_named(name).map(|at| holds(&table.partitions[at])))
        .try_collect()?;
    tests
        .into_iter()
        .tree_reduce(df::or)
        .into_iter()
        .try_fold(rows, LogicalPlanBuilder::filter)?
        .build()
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
    let schema = state.schema_for_ref(reference.clone()).ok();
    let namespace = schema.as_ref().and_then(|schema| schema.downcast_ref::<Namespace>());
    if let Some(namespace) = namespace.filter(|_| name.partitions.is_empty())
        && let Some(view) = namespace.stored_view(state, reference.table(), views).await?
    {
        return Ok(view);
    }
    let table = provider(state, &reference).await?;
    let source = provider_as_source(table.clone());
    match table.downcast_ref::<Handle>() {
        _ if name.partitions.is_empty() && table.get_logical_plan().is_none() => {
            Ok(Resolved::Table(source, primary_keys(&*table)))
        }
        _ if name.partitions.is_empty() => {
            views.push(None);
            LogicalPlanBuilder::scan(reference, source, None)?.build().map(Resolved::Planned)
        }
        Some(stored) => within(
            LogicalPlanBuilder::scan(reference, source, None)?,
            &stored.bound.draft()?,
            &name.partitions,
        )
        .map(Resolved::Part),
        None => plan_err!("PARTITION takes a stored table, which `{reference}` is not"),
    }
}

/// The statement as a plan that has its columns, for whatever takes a plan.
pub(crate) fn checked(state: &SessionState, mut query: SqlQuery) -> Result<LogicalPlan> {
    query.check(state).map(|()| query.into_plan())
}

/// The statement as a whole plan. It is bound an extra time only if that finds more to look up.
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
