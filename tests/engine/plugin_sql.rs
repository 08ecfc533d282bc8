//! `weir_executor::sql`: Weir's dialect in a DataFusion session.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::{DataFrame, SessionContext, col, lit};
use weir_executor::sql;

use crate::{block_on, cells};

async fn shown(frame: DataFrame) -> String {
    cells(&frame.collect().await.unwrap())
        .iter()
        .map(|row| row.join(" "))
        .collect::<Vec<_>>()
        .join("; ")
}

/// The rows of the last of some statements.
async fn run(context: &SessionContext, script: &str) -> String {
    let mut last = String::new();
    for statement in script.split("; ") {
        last = shown(sql(context, statement).await.expect(statement)).await;
    }
    last
}

async fn context() -> SessionContext {
    let context = SessionContext::new();
    weir_executor::install(&context);
    run(&context, "CREATE TABLE a (k INT PRIMARY KEY, x INT DEFAULT 7) AS VALUES (1, 9.6), (2, 20), (3, NULL)").await;
    context
}

#[test]
fn each_kind_of_statement_is_in_weirs_dialect() {
    block_on(async {
        let context = context().await;
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a.csv").display().to_string();
        for (script, rows) in [
            ("SELECT *, k, 2 ^ k FROM a WHERE x < 20", "1 10 1 2.0"),
            ("INSERT INTO a VALUES (3.6, DEFAULT); FROM a ORDER BY ALL DESC LIMIT 1", "4 7"),
            ("CREATE VIEW v (half) AS SELECT (k / 2.0)::INT FROM a WHERE k = 3; FROM v", "2"),
            ("CREATE VIEW IF NOT EXISTS v AS SELECT 0; FROM v", "2"),
            ("SELECT k ^ 2 AS square INTO b FROM a; SELECT max(square) FROM b", "16.0"),
            ("CREATE OR REPLACE TABLE b AS FROM a WHERE k = 1; FROM b", "1 10"),
            ("PREPARE p (INT) AS SELECT x FROM a WHERE k = $1; EXECUTE p (2)", "20"),
            ("DEALLOCATE p; PREPARE p AS SELECT $1 + 1; EXECUTE p (2)", "3"),
            ("DELETE FROM a WHERE x IS DISTINCT FROM 10 AND k > 3; SELECT count(*) FROM a", "3"),
            ("UPDATE a SET x = k + 1 WHERE x ISNULL; SELECT x FROM a WHERE k = 3", "4"),
            (&format!("COPY (FROM a) TO '{file}'"), "3"),
        ] {
            assert_eq!(run(&context, script).await, rows, "{script}");
        }
        assert!(run(&context, "EXPLAIN FROM a WHERE k > 1 + 1").await.contains("k > 2"));
        for (statement, cause) in [
            ("SELECT nowhere FROM a WHERE k = $1", "there is no column"),
            ("UPDATE a SET x = 1, x = 2", "written twice"),
            ("DELETE FROM a TABLESAMPLE (1)", "not supported"),
            ("DROP TABLE a CASCADE", "CASCADE"),
        ] {
            let error = sql(&context, statement).await.unwrap_err().to_string();
            assert!(error.contains(cause), "{statement}: {error}");
        }
    });
}

#[test]
fn its_data_frame_takes_parameters_and_further_steps() {
    block_on(async {
        let context = context().await;
        let frame =
            sql(&context, "SELECT k, $2 AS note FROM a WHERE k > $1 ORDER BY k").await.unwrap();
        assert!(frame.clone().collect().await.unwrap_err().to_string().contains("has no value"));
        let frame = frame.with_param_values(vec![ScalarValue::from(1), "n".into()]).unwrap();
        assert_eq!(shown(frame).await, "2 n; 3 n");

        let frame = sql(&context, "SELECT x FROM a WHERE k = $key").await.unwrap();
        assert_eq!(
            shown(frame.with_param_values(vec![("key", ScalarValue::from(2))]).unwrap()).await,
            "20"
        );

        let frame = sql(&context, "SELECT * FROM a l JOIN a r ON l.k + 1 = r.k").await.unwrap();
        let frame = frame.filter(col("l.k").eq(lit(1))).unwrap().select([col("r.x")]).unwrap();
        assert_eq!(shown(frame).await, "20");
    });
}

#[test]
fn a_view_has_the_time_of_the_query_that_reads_it() {
    block_on(async {
        let script = "CREATE VIEW v AS SELECT now() AS at; SELECT at = now() FROM v";
        assert_eq!(run(&context().await, script).await, "true");
    });
}

/// Hides the rows of `a` whose key is not 1.
#[derive(Debug)]
struct OnlyFirst;

impl AnalyzerRule for OnlyFirst {
    fn name(&self) -> &str {
        "only_first"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        use datafusion::common::tree_node::{Transformed, TreeNode};
        let filtered = plan.transform_up(|node| match node {
            LogicalPlan::TableScan(_) => LogicalPlanBuilder::from(node)
                .filter(col("k").eq(lit(1)))?
                .build()
                .map(Transformed::yes),
            other => Ok(Transformed::no(other)),
        });
        filtered.map(|it| it.data)
    }
}

#[test]
fn a_sessions_own_analyzer_rules_are_never_passed_over() {
    block_on(async {
        let context = context().await;
        context.add_analyzer_rule(Arc::new(OnlyFirst));
        weir_executor::install(&context);
        assert_eq!(run(&context, "SELECT k FROM a").await, "1");
        let error = sql(&SessionContext::new(), "SELECT 1").await.unwrap_err();
        assert!(error.to_string().contains("call `install` first"));
    });
}
