//! The stages of aggregates, and the post-rules: each must show in the operators that run, and keep the answer.

use crate::db::Db;

fn tables() -> Db {
    Db::after(
        "CREATE TABLE t (k BIGINT, g INT, v BIGINT, f DOUBLE, s TEXT) DUPLICATE KEY(k, g) DISTRIBUTED BY HASH(k) BUCKETS 6;
         INSERT INTO t SELECT value % 9000, nullif(value % 5, 0), nullif(value % 311, 7), value % 4, nullif('w' || (value % 4), 'w0') FROM range(30000);
         INSERT INTO t SELECT value * 3, 1, 2, -0e0, 'a new word' FROM range(100);
         CREATE TABLE words (s TEXT, n INT); INSERT INTO words VALUES ('w1', 1), ('W2', 2), ('w3', 3), (NULL, 4);
         CREATE TABLE sums (k INT, j INT, n BIGINT SUM) AGGREGATE KEY(k, j); INSERT INTO sums VALUES (1, 1, 5), (1, 2, 1); INSERT INTO sums VALUES (1, 1, -5)",
    )
}

fn operators(db: &mut Db, query: &str) -> String {
    let all = db.attempt(&format!("EXPLAIN VERBOSE {query}")).unwrap();
    all[all.find("\noperators ").unwrap()..].to_owned()
}

#[test]
fn each_number_of_stages_can_be_forced() {
    let mut db = tables();
    let calls = "count(DISTINCT v) AS a, sum(v) AS b, avg(f) AS c, min(s) AS d, count(*) FILTER (WHERE v > 9) AS e";
    let several = "count(DISTINCT v) AS a, sum(DISTINCT v % 7) FILTER (WHERE g > 2) AS b, count(DISTINCT f) AS c, max(v) AS d";
    for calls in [calls, several] {
        for rest in ["", "WHERE v < 0", "GROUP BY g ORDER BY g"] {
            let query = format!("SELECT {calls} FROM t {rest}");
            let answer = db.run(&format!("SET new_planner_agg_stage = 0; {query}"));
            for stages in 1..=4 {
                assert_eq!(
                    db.run(&format!("SET new_planner_agg_stage = {stages}; {query}")),
                    answer,
                    "{stages} stages: {query}"
                );
                assert_eq!(
                    operators(&mut db, &query).matches("AggregateExec").count(),
                    stages,
                    "{query}"
                );
            }
        }
    }
}

#[test]
fn a_distinct_count_of_several_columns_skips_rows_with_a_null() {
    let mut db = tables();
    for stages in 0..=4 {
        assert_eq!(
            db.run(&format!(
                "SET new_planner_agg_stage = {stages}; SELECT count(DISTINCT g, s) FROM t"
            )),
            "13"
        );
    }
}

#[test]
fn the_gate_keeps_one_stage_from_above_an_exchange() {
    let mut db = tables();
    let query = "SELECT k + v AS a, k - v AS b, count(*) FROM t GROUP BY 1, 2";
    db.shows(query, "step=Single");
    db.run("SET enable_local_shuffle_agg = false");
    db.lacks(query, "step=Single");
    db.shows("SELECT k, v, count(*) FROM t GROUP BY 1, 2", "step=Single");
}

#[test]
fn each_rule_changes_what_runs_and_not_the_answer() {
    let mut db = tables();
    db.run("CREATE TABLE wide AS SELECT value AS a, value % 9 AS b FROM range(250000); CREATE TABLE one (k BIGINT) DISTRIBUTED BY HASH(k) BUCKETS 1 AS SELECT value FROM range(20000)");
    db.run("CREATE TABLE skewed AS SELECT CASE WHEN value % 10 = 0 THEN value % 3 END AS g, value AS d FROM range(30000)");
    let fragment = regex::Regex::new(r"  \[fragment \d+\]").unwrap();
    for (rule, setting, query, sign) in [
        ("PreAggregateTurnOn", "", "SELECT k, sum(n) FROM sums GROUP BY k", "PREAGGREGATION: ON"),
        ("ExchangeSortToMerge", "", "SELECT v FROM t ORDER BY v", "to=OrderedGather"),
        (
            "PushPartialAggregate",
            "SplitAggregate",
            "SELECT g, sum(v) FROM t GROUP BY g ORDER BY g",
            "HashAgg step=Partial",
        ),
        (
            "PushPartialAggregateIntoUnion",
            "",
            "SELECT s, count(*) FROM (SELECT s FROM t UNION ALL SELECT s FROM words) GROUP BY s ORDER BY s",
            "keys=[s_code]",
        ),
        (
            "AddIntermediateAggregate",
            "enable_intermediate_aggregations = true",
            "SELECT avg(v) FROM t",
            "step=Intermediate",
        ),
        (
            "PruneAggregateNode",
            "",
            "SELECT k, count(DISTINCT v, g) FROM t GROUP BY k ORDER BY k",
            "HashAgg step=Single",
        ),
        (
            "PruneShuffleDistributionNode",
            "",
            "SELECT g, sum(v) FROM t GROUP BY g ORDER BY g",
            "sum(sum_state)] packed=true\n          Exchange to=Gather",
        ),
        (
            "PruneShuffleColumn",
            "",
            "SELECT count(*) FROM wide x JOIN [shuffle] wide y ON x.b = y.b AND x.a = y.a",
            "to=Hash([a])",
        ),
        (
            "JoinLocalShuffle",
            "",
            "SELECT count(*) FROM one x JOIN [colocate, hash] one y ON x.k = y.k",
            "local_shuffle=true",
        ),
        (
            "UseSortAggregate",
            "",
            "SELECT k, g, sum(v), median(f) FROM t GROUP BY g, k ORDER BY k, g",
            "SortAgg",
        ),
        (
            "UsePerBucketAggregate",
            "",
            "SELECT k, v, count(*) FROM t GROUP BY k, v ORDER BY k, v",
            "PerBucket",
        ),
        (
            "AddDecodeNodeForDictString",
            "",
            "SELECT upper(s) AS u, count(*) FROM t GROUP BY 1 ORDER BY 1",
            "keys=[key_code]",
        ),
        (
            "LiftDecodeOverJoin",
            "AddRuntimeFilters",
            "SELECT t.s, sum(n) FROM t JOIN words w ON t.s = lower(w.s) GROUP BY 1 ORDER BY 1",
            "keys=[s_code]",
        ),
        (
            "ScalarOperatorsReuse",
            "",
            "SELECT sum(v * k + 1) AS a, max(v * k + 2) AS b FROM t",
            "shared",
        ),
        (
            "PredicateReorder",
            "",
            "SELECT count(*) FROM (SELECT * FROM t ORDER BY k, g, v LIMIT 20000) WHERE k > 5 AND v = 3",
            "Filter preds=[v = 3]",
        ),
        (
            "SplitSkewedDistinctCount",
            "enable_distinct_column_bucketization = true; SET planned_nodes = 8",
            "SELECT g, count(DISTINCT d) FROM skewed GROUP BY g ORDER BY g",
            "hash_bucket",
        ),
    ] {
        let (off, setting) =
            if setting.contains('=') { ("", setting) } else { (setting, "cbo_cte_reuse = true") };
        let on = (
            db.run(&format!("SET {setting}; SET disable_rules = '{off}'; {query}")),
            operators(&mut db, query),
        );
        let shape = |db: &mut Db| fragment.replace_all(&db.plan(query), "").into_owned();
        assert!(shape(&mut db).contains(sign), "{rule}: no `{sign}` in\n{}", shape(&mut db));
        assert_eq!(db.run(&format!("SET disable_rules = '{off},{rule}'; {query}")), on.0, "{rule}");
        assert!(
            !shape(&mut db).contains(sign) && operators(&mut db, query) != on.1,
            "{rule} changed nothing"
        );
    }
}

#[test]
fn a_dictionary_stays_right_as_words_arrive_and_overflow() {
    let mut db = tables();
    let query = "SELECT s, count(*) FROM words WHERE n > 0 GROUP BY s ORDER BY s LIMIT 3";
    assert_eq!(db.run(query), "W2 1 | w1 1 | w3 1");
    assert_eq!(
        db.run(&format!("INSERT INTO words VALUES ('A', 1), ('w1', 1); {query}")),
        "A 1 | W2 1 | w1 2"
    );
    db.shows(query, "Decode");
    assert_eq!(
        db.run(&format!("INSERT INTO words SELECT 'x' || value, 1 FROM range(300); {query}")),
        "A 1 | W2 1 | w1 2"
    );
    db.lacks(query, "Decode");
}

#[test]
fn no_rule_raises_an_error_that_the_query_guards_against() {
    let mut db = Db::after(
        "CREATE TABLE t (s TEXT, n BIGINT); INSERT INTO t VALUES ('1', 1), ('x', 0), ('2', 9223372036854775807)",
    );
    assert_eq!(db.run("SELECT sum(CASE WHEN n <> 0 THEN CAST(s AS INT) END) FROM t"), "3");
    assert_eq!(db.run("SELECT sum(CAST(s AS INT)) FROM t WHERE s <> 'x'"), "3");
    assert_eq!(db.run("SELECT max(CASE WHEN n < 9 THEN n * 2 END) AS a, min(CASE WHEN n < 5 THEN n * 2 END) AS b FROM t"), "2 0");
}

#[test]
fn totals_over_the_same_rows_read_them_once() {
    let mut db = Db::after("CREATE TABLE t AS SELECT value AS v FROM range(9)");
    let total = |call, least| format!("(SELECT {call}(v) FROM t WHERE v > {least})");
    let query = format!("SELECT {}, {}, {}", total("sum", 2), total("min", 5), total("count", 2));
    assert_eq!(
        (db.run(&query), db.plan(&query).matches("TableScan").count()),
        ("33 6 6".into(), 2)
    );
}

#[test]
fn explain_shows_the_fragments() {
    insta::assert_snapshot!(
        tables().plan(
            "SELECT t.s, count(*) FROM t JOIN words w ON t.g = w.n GROUP BY t.s ORDER BY t.s"
        )
    );
}
