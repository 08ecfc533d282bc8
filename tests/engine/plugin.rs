//! Weir inside a DataFusion session that someone else set up.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use datafusion::arrow::array::Int64Array;
use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::expr_fn::sum;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::prelude::{JoinType, SessionContext, col, lit};
use weir_executor::optimizer::Optimizer;

use crate::{block_on, cells};

async fn context() -> SessionContext {
    let context = SessionContext::new();
    for sql in [
        "CREATE TABLE a (k INT, x INT) AS VALUES (1, 10), (2, 20), (3, 30)",
        "CREATE TABLE b (k INT, y INT) AS VALUES (2, 5), (3, 6), (3, 7), (4, 8)",
    ] {
        context.sql(sql).await.unwrap();
    }
    let optimizer = Optimizer::default().with_rules(&my_rules::RULES).unwrap();
    weir_executor::install_with(&context, optimizer);
    context
}

async fn rows(context: &SessionContext, sql: &str) -> String {
    cells(&context.sql(sql).await.unwrap().collect().await.unwrap())
        .iter()
        .map(|row| row.join(" "))
        .collect::<Vec<_>>()
        .join("; ")
}

#[test]
fn sql_runs_subqueries_that_the_analyzer_refuses() {
    block_on(async {
        let context = context().await;
        let query = "SELECT k, (SELECT y FROM b WHERE b.k >= a.k ORDER BY y DESC LIMIT 1 OFFSET 2) FROM a ORDER BY k";
        assert_eq!(rows(&context, query).await, "1 6; 2 6; 3 6");
        assert_eq!(
            rows(&context, "SELECT k, a.k IS NULL FROM a RIGHT JOIN b USING (k) ORDER BY y").await,
            "2 false; 3 false; 3 false; 4 true"
        );
        assert_eq!(
            rows(&context, "SELECT k FROM b EXCEPT ALL SELECT k FROM a ORDER BY k").await,
            "3; 4"
        );
        assert!(
            rows(&context, "EXPLAIN SELECT count(k) FROM a WHERE k > 1").await.contains("count()")
        );
    });
}

#[test]
fn dataframes_keep_their_order_and_schema() {
    block_on(async {
        let context = context().await;
        let joined = context
            .table("a")
            .await
            .unwrap()
            .join(context.table("b").await.unwrap(), JoinType::Left, &["k"], &["k"], None)
            .unwrap();
        let totals = joined
            .aggregate(vec![col("x")], vec![sum(col("y")).alias("total")])
            .unwrap()
            .sort(vec![col("x").sort(false, false)])
            .unwrap();
        let frame =
            totals.filter(col("x").gt(lit(10))).unwrap().select_columns(&["total"]).unwrap();
        assert_eq!(frame.clone().count().await.unwrap(), 2);
        let batches = frame.collect().await.unwrap();
        assert_eq!(
            (batches[0].schema().field(0).name().as_str(), cells(&batches).concat()),
            ("total", vec!["13".to_owned(), "5".to_owned()])
        );
    });
}

#[test]
fn statements_still_change_the_sessions_tables() {
    block_on(async {
        let context = context().await;
        for sql in [
            "INSERT INTO a SELECT k, y FROM b",
            "DELETE FROM a WHERE x > 7",
            "UPDATE a SET x = x + 1 WHERE k = 2",
            "EXPLAIN DELETE FROM a",
            "CREATE VIEW v AS SELECT x FROM a",
        ] {
            rows(&context, sql).await;
        }
        assert_eq!(rows(&context, "SELECT * FROM v ORDER BY x").await, "6; 6; 7");
    });
}

#[test]
fn a_volatile_function_is_called_exactly_once_for_each_row() {
    block_on(async {
        let context = context().await;
        let calls = Arc::new(AtomicI64::new(0));
        let counter = calls.clone();
        let next = move |args: &[ColumnarValue]| {
            let rows = ColumnarValue::values_to_arrays(args)?[0].len();
            Ok(ColumnarValue::Array(Arc::new(
                (0..rows).map(|_| counter.fetch_add(1, Ordering::SeqCst)).collect::<Int64Array>(),
            )))
        };
        context.register_udf(create_udf(
            "tick",
            vec![DataType::Int32],
            DataType::Int64,
            Volatility::Volatile,
            Arc::new(next),
        ));
        let queries = [
            ("SELECT count(*) FROM (SELECT tick(k) AS t FROM a) WHERE t >= 0 AND t < 100", "3", 3),
            ("SELECT count(*) FROM a WHERE tick(k) BETWEEN 0 AND 100", "3", 3),
            ("SELECT count(coalesce(tick(k), 0)) FROM a", "3", 3),
            (
                "SELECT count(*) FROM (SELECT k, tick(k) FROM a) s JOIN b ON s.k = b.k AND y = 5",
                "1",
                3,
            ),
            ("SELECT count(*) FROM a, b WHERE tick(a.k) >= 0", "12", 12),
            (
                "WITH c AS (SELECT tick(k) AS t FROM a) SELECT count(*) FROM c JOIN c d ON c.t = d.t",
                "3",
                3,
            ),
        ];
        for (query, answer, expected) in queries {
            calls.store(0, Ordering::SeqCst);
            assert_eq!(
                (rows(&context, query).await.as_str(), calls.load(Ordering::SeqCst)),
                (answer, expected),
                "{query}"
            );
        }
    });
}
