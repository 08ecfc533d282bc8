//! Which materialized views are fresh: nothing that they read has changed since their rows were computed.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};
use twox_hash::XxHash64;

use crate::planner::{Planner, QueryTables};
use crate::store::{StoredTable, View};
use crate::tables::Source;

pub(crate) struct FreshView {
    pub table: Arc<StoredTable>,
    /// Its position among the query's tables.
    pub source: usize,
    pub query: LogicalPlan,
}

/// A hash of what a bound query computes, unless it is volatile or reads the clock.
fn digest(state: &SessionState, query: &LogicalPlan) -> Result<Option<u64>> {
    let varies = |expr: &Expr| {
        let signature = match expr {
            Expr::ScalarFunction(call) => call.func.signature(),
            Expr::AggregateFunction(call) => call.func.signature(),
            _ => return Ok(matches!(expr, Expr::ScalarVariable(..))),
        };
        Ok(signature.volatility != Volatility::Immutable)
    };
    let (mut text, mut steady) =
        (format!("{:?}", state.config_options().execution.time_zone), true);
    crate::import::visit(query, |node| {
        text += &node.display().to_string();
        let stop = |expr: &Expr| {
            Ok(if expr.exists(varies)? {
                TreeNodeRecursion::Stop
            } else {
                TreeNodeRecursion::Continue
            })
        };
        steady &= node.apply_expressions(stop).is_ok_and(|end| end != TreeNodeRecursion::Stop);
    })?;
    Ok(steady.then(|| XxHash64::oneshot(0, text.as_bytes())))
}

impl Planner {
    /// A view's record of what its rows would now be computed from.
    pub(crate) async fn as_of_now(
        &self,
        state: &SessionState,
        view: &View,
        query: &LogicalPlan,
        tables: &mut QueryTables,
    ) -> Result<View> {
        let read = self.find_tables(state, query, tables).await?;
        let stamps =
            read.into_iter().map(|at| tables.sources[at].stamp()).collect::<Option<Vec<_>>>();
        let (sources, digest) = stamps.zip(digest(state, query)?).unwrap_or_default();
        Ok(View { sources, digest, ..view.clone() })
    }

    /// The bound definition of a materialized view, if it is fresh.
    pub(crate) async fn if_fresh(
        &self,
        state: &SessionState,
        table: &StoredTable,
        tables: &mut QueryTables,
    ) -> Option<LogicalPlan> {
        let view = table.entry.definition.view.as_ref().filter(|view| !view.sources.is_empty())?;
        // One that no longer binds is as good as stale.
        let query = self.namespace.as_ref()?.bind(state, &table.name, view).await.ok()?;
        let now = self.as_of_now(state, view, &query, tables).await.ok()?;
        (now.sources == view.sources && now.digest == view.digest).then_some(query)
    }

    /// The fresh views that read only tables of a query. They join its tables.
    pub(crate) async fn fresh_views(
        &self,
        session: &dyn Session,
        tables: &mut QueryTables,
    ) -> Result<Vec<FreshView>> {
        let (Some(namespace), Some(state)) = (&self.namespace, session.as_any().downcast_ref())
        else {
            return Ok(Vec::new());
        };
        let (mut fresh, mut stamps) = (Vec::new(), None);
        for table in namespace.store.snapshot().values() {
            let Some(view) = table.entry.definition.view.as_ref().filter(|view| view.materialized)
            else {
                continue;
            };
            let stamps: &Vec<_> = stamps.get_or_insert_with(|| {
                tables.sources.iter().filter_map(|source| source.stamp()).collect()
            });
            if view.sources.iter().all(|stamp| stamps.contains(stamp))
                && let Some(query) = self.if_fresh(state, table, tables).await
            {
                fresh.push(FreshView {
                    table: table.clone(),
                    source: tables.add(Source::stored(table.clone())?),
                    query,
                });
            }
        }
        Ok(fresh)
    }
}
