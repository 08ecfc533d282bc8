//! SQL that was stored for DataFusion's binder gives, once it is rewritten, what it gives with that binder.

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::{SessionConfig, SessionContext};
use weir_sql::upgrade;

use crate::{block_on, cells};

const TABLE: &str = "CREATE TABLE t (k BIGINT, i INT, price DECIMAL(6, 2), wide DECIMAL(38, 12), f DOUBLE, s TEXT,
        day DATE, at TIMESTAMP, span INTERVAL, list INT[]) AS VALUES
    (1, 7, 2.75, 1.000000000001, 2.5, 'it''s', '2026-01-31', '2026-01-01 10:00:01.123456789', INTERVAL '36 hours', [1, 2, 1]),
    (2, -3, -0.5, 3, -1.7, 'a$b', '2024-02-29', '2026-06-01 00:00:00', INTERVAL '1 year', [NULL, 3]),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)";

/// Each is the select list of a query over `t`.
const ITEMS: &str = r#"
    price::INT, CAST(f AS BIGINT), TRY_CAST(price AS SMALLINT) AS small, TRY_CAST(s AS INT), 2.7::INT, - -i
    6 ^ 3, i ^ 1 + 2, i + 1 ^ 2, 'x' || s || i, at || '', span::TEXT, at::TEXT AS text, list || list
    price / 3, 1.0 * 7 / 1000000, wide * wide, (price * 2) / (i + 0.5), i / 2, f / 2
    day + INTERVAL '36 hours', day - span, day + 1, at - span, at - at, day - day
    span > INTERVAL '1 day', span BETWEEN INTERVAL '1 day' AND INTERVAL '400 days', span = INTERVAL '1 day 12 hours'
    TIMESTAMP '2026-01-01 10:00:00+03', '2026-01-01 11:00:00+03'::TIMESTAMP, k::TIMESTAMP AS seconds, day::TIMESTAMPTZ, at::TIMESTAMP(3)
    at AT TIME ZONE 'Europe/Paris', arrow_typeof(now()), arrow_typeof(current_timestamp) AS now, to_timestamp(k)
    extract(second FROM at), date_part('epoch', span), extract(hour FROM at - TIMESTAMP '2025-12-30'), date_trunc('month', day)
    to_char(at, 'YYYY %Y'), to_char(day, 'DD'), concat(at, '!'), concat_ws('-', span, s), ceil(price), floor(price)
    regexp_replace(s, '(a)', '$1$1'), s SIMILAR TO 'a', s NOT SIMILAR TO 'i.', 'a''''b', 'c\''d'
    array_remove(list, 1), array_replace(list, 1, 9), array_length(list), cardinality(list), array_position(list, 2)
    5 = ANY(list), 2 > ANY(list), 3 <> ANY(list), (i, s) = (i, s), (i, s) IS NULL
    row_number() OVER (ORDER BY k), (rank() OVER (ORDER BY k) - 1) / 3, avg(price) OVER (), lag(i, 1, 0) OVER (ORDER BY k)
"#;

const QUERIES: [&str; 7] = [
    "SELECT avg(price), sum(i), count(*), approx_distinct(s) FROM t",
    "SELECT price::INT, count(*) FROM t GROUP BY price::INT ORDER BY 1",
    "SELECT -k AS k, i FROM t ORDER BY k + 1",
    "SELECT k % 2 AS odd, sum(k) AS k FROM t GROUP BY 1 ORDER BY k DESC",
    r#"SELECT "sum(t.k)" + 1 FROM (SELECT sum(k) FROM t)"#,
    r#"WITH c AS (SELECT k FROM t), d AS (SELECT max(k), min(k) FROM c) SELECT *, "max(c.k)" * 2 FROM d"#,
    "SELECT k + 1, *, k + 2 FROM (SELECT k FROM t) s TABLESAMPLE (0) ORDER BY k",
];

async fn context() -> SessionContext {
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let context = SessionContext::new_with_config(config);
    context.sql(TABLE).await.unwrap();
    weir_executor::install(&context);
    context
}

fn upgraded(context: &SessionContext, query: &str) -> String {
    let mut old_names = |part: &str| {
        let plan = futures::executor::block_on(context.state().create_logical_plan(part)).ok()?;
        Some(plan.schema().fields().iter().map(|field| field.name().clone()).collect())
    };
    upgrade::query(query, &mut old_names).unwrap()
}

/// The names, types and values.
fn described(batches: &[RecordBatch]) -> (Vec<String>, Vec<Vec<String>>) {
    let schema = batches[0].schema();
    (
        schema.fields().iter().map(|it| format!("{} {}", it.name(), it.data_type())).collect(),
        cells(batches),
    )
}

#[test]
fn a_rewritten_query_has_its_old_names_types_and_values() {
    block_on(async {
        let context = context().await;
        let lists = ITEMS.trim().lines().map(|items| format!("SELECT {items} FROM t ORDER BY k"));
        for query in lists.chain(QUERIES.map(str::to_owned)) {
            let old = context.sql(&query).await.expect(&query).collect().await.expect(&query);
            let text = upgraded(&context, &query);
            let new = weir_executor::sql(&context, &text)
                .await
                .expect(&text)
                .collect()
                .await
                .expect(&text);
            assert_eq!(described(&new), described(&old), "{text}");
        }
    });
}

#[test]
fn text_that_means_the_same_stays_and_hints_survive() {
    let unnamed = |query| upgrade::query(query, &mut |_| None).unwrap();
    let plain =
        " select k,  sum(i + 1) AS n -- by key\n from t JOIN [shuffle] u USING (k) group by k";
    assert_eq!(unnamed(plain), plain);
    assert_eq!(
        unnamed("SELECT k ^ 1 AS x FROM t JOIN [shuffle, merge] u USING (k) JOIN v USING (k)"),
        " SELECT (k # 1) AS x FROM t JOIN [shuffle, merge] u USING(k) JOIN v USING(k)"
    );
}
