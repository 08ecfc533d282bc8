//! The plans chosen, as EXPLAIN shows them. `INSTA_UPDATE=always` refreshes them.

use weir_executor::{Session, SessionOptions};

use crate::{block_on, rows};

const TABLES: [&str; 3] = [
    "CREATE TABLE sales AS SELECT value AS id, value % 1000 AS item, value % 20 AS shop, value % 97 AS amount FROM range(100000)",
    "CREATE TABLE items AS SELECT value AS item, value % 50 AS brand FROM range(1000)",
    "CREATE TABLE shops AS SELECT value AS shop, value % 4 AS region FROM range(20)",
];

const QUERIES: [(&str, &str); 7] = [
    (
        "star",
        "SELECT region, sum(amount) FROM shops, items, sales WHERE sales.item = items.item AND sales.shop = shops.shop AND brand = 7 GROUP BY region",
    ),
    ("sort", "SELECT id FROM sales ORDER BY amount"),
    ("top", "SELECT id FROM sales ORDER BY amount LIMIT 3 OFFSET 2"),
    (
        "correlated",
        "SELECT item FROM items i WHERE brand = 1 AND 40 < (SELECT avg(amount) FROM sales s WHERE s.item = i.item)",
    ),
    (
        "costly_cte",
        "WITH t AS (SELECT item, sum(amount) AS total FROM sales GROUP BY item) SELECT item FROM t WHERE total = (SELECT max(total) FROM t)",
    ),
    (
        "cheap_cte",
        "WITH t AS (SELECT 1 AS side, id FROM sales UNION ALL SELECT 2, item FROM items) SELECT a.id FROM t a JOIN t b ON a.id = b.id WHERE a.side = 1 AND b.side = 2",
    ),
    ("rollup", "SELECT shop, amount, count(*) FROM sales GROUP BY ROLLUP (shop, amount)"),
];

async fn session() -> Session {
    let mut session =
        Session::new(SessionOptions { threads: Some(4), ..Default::default() }).unwrap();
    for table in TABLES {
        session.sql(table).await.unwrap();
    }
    session
}

#[test]
fn chosen_plans() {
    block_on(async {
        let mut session = session().await;
        // Estimates come from samples, whose rows depend on how threads took turns.
        let estimate = regex::Regex::new(r"  \(\d+ rows\)").unwrap();
        for (name, query) in QUERIES {
            let plan = rows(&mut session, &format!("EXPLAIN {query}")).await.unwrap();
            let shape = estimate.replace_all(plan.trim_start_matches("physical_plan "), "");
            insta::assert_snapshot!(name, shape, query);
        }
    });
}

#[test]
fn out_of_time_the_search_gives_the_best_plan_so_far_and_says_so() {
    block_on(async {
        let mut session = session().await;
        let query = format!("{} ORDER BY region", QUERIES[0].1);
        let answer = rows(&mut session, &query).await.unwrap();
        session.set("new_planner_optimize_timeout", "0").unwrap();
        assert!(
            rows(&mut session, &format!("EXPLAIN {query}"))
                .await
                .unwrap()
                .contains("stopped at its time or size limit")
        );
        assert_eq!(rows(&mut session, &query).await.unwrap(), answer);
    });
}

#[test]
fn turning_off_any_one_rule_keeps_the_answer_or_says_what_cannot_run() {
    block_on(async {
        let mut session = session().await;
        let query = "SELECT item FROM items i WHERE brand = 1 AND 40 < (SELECT avg(amount) FROM sales s WHERE s.item = i.item AND id < 3000) ORDER BY 1";
        let answer = rows(&mut session, query).await.unwrap();
        for rule in weir_executor::optimizer::Optimizer::default().rules() {
            session.set("disable_rules", rule.name).unwrap();
            match rows(&mut session, query).await {
                Ok(rows) => assert_eq!(rows, answer, "without {}", rule.name),
                Err(error) => assert!(
                    error.contains("no enabled rule can run"),
                    "without {}: {error}",
                    rule.name
                ),
            }
        }
    });
}
