//! What the binder needs to know of a stored table or view.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::{Result, TableReference, exec_datafusion_err};
use datafusion::datasource::provider_as_source;
use datafusion::execution::SessionState;
use datafusion::logical_expr as df;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use itertools::Itertools;
use weir_lowering::import::{Resolved, Target, planning_error};
use weir_sql::{TableName, upgrade};
use weir_storage::{Column, Dialect, Draft, Edge, Partition, StoredTable, View};

use crate::grammar;
use crate::namespace::Namespace;

/// What a name means, if it is that of a stored table or view. A view's version joins `views`.
pub(crate) async fn resolve(
    state: &SessionState,
    name: &TableName,
    reference: &TableReference,
    views: &mut Vec<Option<u64>>,
) -> Result<Option<Resolved>> {
    let Ok(schema) = state.schema_for_ref(reference.clone()) else { return Ok(None) };
    let Some(namespace) = schema.downcast_ref::<Namespace>() else { return Ok(None) };
    let Some(stored) = namespace.store.snapshot().get(reference.table()).cloned() else {
        return Ok(None);
    };
    if let Some(view) = stored.entry.definition.view.as_ref().filter(|view| !view.materialized) {
        if !name.partitions.is_empty() {
            return Ok(None);
        }
        views.push(Some(stored.version));
        return namespace.unbound_view(state, &stored.name, view).await.map(Some);
    }
    let source = provider_as_source(Arc::new(namespace.handle(stored.clone())));
    if name.partitions.is_empty() {
        return Ok(Some(Resolved::Table(source, primary_keys(&stored))));
    }
    let rows = LogicalPlanBuilder::scan(reference.clone(), source, None)?;
    Ok(Some(Resolved::Part(within(rows, &stored.draft()?, &name.partitions)?)))
}

/// The keys that are never NULL.
fn primary_keys(table: &StoredTable) -> Vec<Vec<usize>> {
    let definition = &table.entry.definition;
    let is_present =
        |key: &&Vec<usize>| key.iter().all(|at| !table.schema.field(*at).is_nullable());
    let merged = definition.aggregate.then_some(&definition.key);
    definition.unique_keys.iter().filter(is_present).chain(merged).cloned().collect()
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

/// A column's default in Weir's dialect, if it has one.
pub(crate) fn default_text(column: &Column) -> Result<Option<String>> {
    match (&column.default, column.dialect) {
        (Some(text), Dialect::DataFusion) => {
            upgrade::expression(text).map(Some).map_err(planning_error)
        }
        (text, _) => Ok(text.clone()),
    }
}

/// A table to write, with the defaults of these columns.
pub(crate) fn with_defaults(target: Target, columns: &[Column]) -> Result<Target> {
    let parsed = |column| {
        let Some(text) = default_text(column)? else { return Ok(None) };
        let default =
            weir_sql::parse(&text, &Default::default(), |parser| parser.parse_expr().map(Some));
        Ok(default.map_err(planning_error)?.map(|(default, _)| default))
    };
    Ok(Target { defaults: columns.iter().map(parsed).collect::<Result<_>>()?, ..target })
}

/// The statement that makes a view, in Weir's dialect.
pub(crate) async fn view_text(state: &SessionState, view: &View) -> Result<String> {
    if view.dialect == Dialect::Weir {
        return Ok(view.sql.clone());
    }
    let (start, query) = grammar::split_at_query(&view.sql)
        .ok_or_else(|| exec_datafusion_err!("the catalog's entry for a view is damaged"))?;
    // The rewrite cannot wait for a table, so its first run only gathers its questions.
    let mut names = HashMap::new();
    let mut ask = |part: &str| names.entry(part.to_owned()).or_insert(None).clone();
    upgrade::query(query, &mut ask).map_err(planning_error)?;
    for (part, answer) in &mut names {
        *answer = stock_names(state, part).await.ok();
    }
    let query = upgrade::query(query, &mut |part| names.get(part)?.clone());
    Ok(format!("{start}{}", query.map_err(planning_error)?))
}

/// The names that DataFusion's binder gives the columns of a query.
async fn stock_names(state: &SessionState, query: &str) -> Result<Vec<String>> {
    let plan = state.create_logical_plan(query).await?;
    Ok(plan.schema().fields().iter().map(|field| field.name().clone()).collect())
}
