//! Which materialized views are fresh: nothing that they read has changed since their rows were computed.

use std::collections::BTreeMap;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility, WindowFunctionDefinition};
use weir_kernels::builtin::Function;
use weir_lowering::import::has_expr;
use weir_lowering::source::Source;
use weir_storage::{StoredTable, View};

use crate::namespace::{BoundView, Namespace};
use crate::planner::{FreshView, MaterializedViews, Planner, QueryTables};

/// Whether an expression may give another value at another time, though no table has changed. A
/// program may register another function under the name of one of its own.
fn may_change(expr: &Expr) -> bool {
    let (is_built_in, signature) = match expr {
        Expr::ScalarFunction(call) => (call.func.is_built_in(), call.func.signature()),
        Expr::AggregateFunction(call) => (call.func.is_built_in(), call.func.signature()),
        Expr::WindowFunction(call) => match &call.fun {
            WindowFunctionDefinition::AggregateUDF(udf) => (udf.is_built_in(), udf.signature()),
            WindowFunctionDefinition::WindowUDF(udf) => (udf.is_built_in(), udf.signature()),
        },
        _ => return matches!(expr, Expr::ScalarVariable(..)),
    };
    !is_built_in || signature.volatility != Volatility::Immutable
}

/// The settings that decide what a query means.
fn settings_of(state: &SessionState, query: &LogicalPlan) -> Result<BTreeMap<String, String>> {
    let options = state.config_options();
    let parser = &options.sql_parser;
    let mut settings = BTreeMap::new();
    let mut note = |name: &str, value: &dyn ToString, usual: &str| {
        if value.to_string() != usual {
            settings.insert(name.to_owned(), value.to_string());
        }
    };
    note("dialect", &parser.dialect, "generic");
    note("default_null_ordering", &parser.default_null_ordering, "nulls_max");
    note("enable_ident_normalization", &parser.enable_ident_normalization, "true");
    note("parse_float_as_decimal", &parser.parse_float_as_decimal, "true");
    note("enable_ansi_mode", &options.execution.enable_ansi_mode, "false");
    if has_expr(query, |it| {
        matches!(it, Expr::ScalarFunction(_) | Expr::Cast(_) | Expr::TryCast(_))
    })? {
        settings.insert(
            "time_zone".to_owned(),
            options.execution.time_zone.clone().unwrap_or_default(),
        );
    }
    Ok(settings)
}

impl Planner {
    /// A view's record of what its rows would now be computed from.
    pub(crate) async fn as_of_now(
        &self,
        state: &SessionState,
        view: &View,
        BoundView { query, views }: &BoundView,
        tables: &mut QueryTables,
    ) -> Result<View> {
        let read = self.find_tables(state, query, tables).await?;
        let of_tables = read.into_iter().map(|at| tables.sources[at].stamp());
        let versions: Option<Vec<_>> = of_tables.chain(views.iter().copied()).collect();
        let sources = if has_expr(query, may_change)? { None } else { versions };
        let settings = settings_of(state, query)?;
        Ok(View { sources: sources.unwrap_or_default(), settings, ..view.clone() })
    }

    /// The bound definition of a materialized view, if it is fresh.
    pub(crate) async fn if_fresh(
        &self,
        namespace: &Namespace,
        state: &SessionState,
        table: &StoredTable,
        tables: &mut QueryTables,
    ) -> Option<LogicalPlan> {
        let view = table.entry.definition.view.as_ref().filter(|view| !view.sources.is_empty())?;
        // One that no longer binds is as good as stale.
        let bound = namespace.bind(state, &table.name, view).await.ok()?;
        let now = self.as_of_now(state, view, &bound, tables).await.ok()?;
        (now.sources == view.sources && now.settings == view.settings).then_some(bound.query)
    }
}

#[async_trait]
impl MaterializedViews for Namespace {
    async fn fresh(
        &self,
        planner: &Planner,
        session: &dyn Session,
        tables: &mut QueryTables,
    ) -> Result<Vec<FreshView>> {
        let Some(state) = session.as_any().downcast_ref() else {
            return Ok(Vec::new());
        };
        let mut fresh = Vec::new();
        let mut stamps = None;
        let snapshot = self.store.snapshot();
        for table in snapshot.values() {
            let Some(view) = table.entry.definition.view.as_ref().filter(|view| view.materialized)
            else {
                continue;
            };
            let stamps: &Vec<_> = stamps.get_or_insert_with(|| {
                let views = snapshot.values().filter(|it| it.is_plain_view()).map(|it| it.version);
                tables.sources.iter().filter_map(|source| source.stamp()).chain(views).collect()
            });
            if view.sources.iter().all(|stamp| stamps.contains(stamp))
                && let Some(query) = planner.if_fresh(self, state, table, tables).await
            {
                fresh.push(FreshView { source: tables.add(Source::stored(table.clone())?), query });
            }
        }
        Ok(fresh)
    }
}
