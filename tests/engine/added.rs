//! What another crate adds: rules that build calls, and DataFusion's extension nodes.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchemaRef, Result};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use datafusion::prelude::{DataFrame, SessionContext, col, lit};
use weir_executor::SessionOptions;
use weir_executor::optimizer::Optimizer;

use crate::{block_on, cells, rows};

weir::rules!("tests/added");

fn under_rule(rule: &str, query: &str) -> Result<String, String> {
    let program = weir::Program::default().rules(&RULES);
    block_on(async {
        let mut session = program.session(SessionOptions::default()).unwrap();
        rows(&mut session, &format!("SET added_rule = '{rule}'")).await?;
        rows(&mut session, query).await
    })
}

#[test]
fn a_date_part_that_a_rule_builds_is_evaluated() {
    let days = "(VALUES (DATE '2020-01-01'), (DATE '2021-01-01')) t(day)";
    let query = format!("SELECT day = DATE '2024-02-29', day = DATE '2024-03-01' FROM {days}");
    assert_eq!(under_rule("month", &query).unwrap(), "true false\ntrue false");
}

#[test]
fn midnight_is_known_in_timestamps_of_each_precision() {
    for ty in ["DATE", "TIMESTAMP", "TIMESTAMP(3)", "TIMESTAMP(9)", "TIMESTAMPTZ"] {
        let days = format!("(VALUES ('2020-01-01'::{ty}), ('2021-01-01'::{ty})) t(day)");
        let tests = "date_trunc('month', day) = DATE '2024-02-01', \
                     date_trunc('month', day) = TIMESTAMP '2024-02-01 00:00:01'";
        let query = format!("SELECT {tests} FROM {days}");
        assert_eq!(under_rule("midnight", &query).unwrap(), "true false\ntrue false", "{ty}");
    }
}

#[test]
fn an_estimate_that_asks_for_itself_is_an_error() {
    let error = under_rule("circular", "SELECT * FROM range(9) LIMIT 7").unwrap_err();
    assert!(error.contains("`Circular` depends on itself"), "{error}");
}

#[test]
fn an_aggregate_that_a_rule_puts_in_a_window_runs_with_the_default_frame() {
    let query = "SELECT rank() OVER (ORDER BY x) AS n FROM (VALUES (5), (5), (7)) t(x) ORDER BY n";
    assert_eq!(under_rule("count", query).unwrap(), "2\n2\n3");
}

#[test]
fn a_column_that_is_defined_twice_is_blamed_on_its_rule() {
    let error = under_rule("twice", "SELECT value + 1 FROM range(3)").unwrap_err();
    assert!(error.contains("DefineTwice") && error.contains("twice"), "{error}");
}

/// The first row of its input.
#[derive(Debug, PartialEq, Eq, PartialOrd, Hash)]
struct FirstRow(LogicalPlan);

impl UserDefinedLogicalNodeCore for FirstRow {
    fn name(&self) -> &str {
        "FirstRow"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.0]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.0.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("FirstRow")
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Ok(Self(inputs.remove(0)))
    }
}

#[derive(Debug)]
struct Planner;

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        _: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        Ok(Some(Arc::new(GlobalLimitExec::new(inputs[0].clone(), 0, Some(1)))))
    }
}

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]);
        planner.create_physical_plan(plan, session).await
    }
}

#[test]
fn an_extension_node_goes_to_the_sessions_planner_unless_a_rule_replaces_it() {
    for (rule, is_kept) in [("", true), ("first", false)] {
        block_on(async {
            let state = SessionStateBuilder::new().with_default_features();
            let context =
                SessionContext::new_with_state(state.with_query_planner(Arc::new(Planner)).build());
            let mut optimizer = Optimizer::default().with_rules(&RULES).unwrap();
            optimizer.set("added_rule", rule).unwrap();
            weir_executor::install_with(&context, optimizer);

            let sorted = "SELECT value AS x, value % 7 AS y FROM range(100000) ORDER BY x DESC";
            let (state, input) = context.sql(sorted).await.unwrap().into_parts();
            let first = LogicalPlan::Extension(Extension { node: Arc::new(FirstRow(input)) });
            let frame = DataFrame::new(state, first).select([col("y"), col("x") + lit(1)]).unwrap();
            assert_eq!(cells(&frame.clone().collect().await.unwrap()), [["4", "100000"]]);
            // A filter must not pass the node, whose meaning is unknown.
            let filtered = frame.clone().filter(col("y").eq(lit(0))).unwrap();
            assert_eq!(filtered.count().await.unwrap(), 0);
            let plan = cells(&frame.explain(false, false).unwrap().collect().await.unwrap());
            assert_eq!(plan.concat().concat().contains("Extension"), is_kept, "{plan:?}");
        });
    }
}
