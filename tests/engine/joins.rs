//! Colocate groups, and the strategy that each join gets.

use crate::db::Db;

fn table(name: &str, key_type: &str, buckets: u32, group: &str) -> String {
    format!(
        "CREATE TABLE {name} (k {key_type}, j INT, v INT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS {buckets} PROPERTIES ('colocate_with' = '{group}');
         INSERT INTO {name} SELECT nullif(value % 50, 0), value % 7, value FROM range(200);\n"
    )
}

fn tables() -> Db {
    let all = [
        ("a", "INT", 4, "g"),
        ("b", "INT", 4, "g"),
        ("c", "INT", 4, "g"),
        ("other", "INT", 4, "h"),
        ("wide", "BIGINT", 4, "w"),
        ("alone", "INT", 3, ""),
    ];
    Db::after(
        &all.map(|(name, key_type, buckets, group)| table(name, key_type, buckets, group)).concat(),
    )
}

#[test]
fn a_group_refuses_another_layout() {
    let mut db = tables();
    for (layout, message) in [
        (
            "HASH(k) BUCKETS 5 PROPERTIES (",
            "same bucket number: the group `g` has 4, but `t` has 5",
        ),
        (
            "HASH(k) BUCKETS 4 PROPERTIES ('replication_num' = '3',",
            "same replication number: the group `g` has 1, but `t` has 3",
        ),
        (
            "HASH(k, w) BUCKETS 4 PROPERTIES (",
            "same number of bucket columns: the group `g` has 1, but `t` has 2",
        ),
        (
            "HASH(w) BUCKETS 4 PROPERTIES (",
            "same bucket column types: the group `g` has (INT), but `t` has (BIGINT)",
        ),
    ] {
        let create = format!("CREATE TABLE t (k INT, w BIGINT) DISTRIBUTED BY {layout}");
        let message = format!("Colocate tables should have {message}");
        db.fails(&format!("{create} 'colocate_with' = 'g')"), &message);
        db.run(&format!("{create} 'colocate_with' = '')"));
        db.fails("ALTER TABLE t SET (\"colocate_with\" = \"g\")", &message);
        db.run("DROP TABLE t");
    }
    db.run("CREATE TABLE p (id INT) PARTITION BY RANGE(id) () DISTRIBUTED BY HASH(id) PROPERTIES ('colocate_with' = 'g')");
    db.fails(
        "ALTER TABLE p ADD PARTITION x VALUES LESS THAN (9) DISTRIBUTED BY HASH(id) BUCKETS 8",
        "same bucket number",
    );
    db.fails(
        "ALTER TABLE p ADD PARTITION x VALUES LESS THAN (9) ('replication_num' = '2')",
        "same replication number",
    );
    assert!(db.run("SHOW COLOCATE GROUP").starts_with("g a, b, c, p 4 1 INT 1."));
}

#[test]
fn a_table_joins_and_leaves_a_group() {
    let mut db = tables();
    let query = "SELECT count(*) FROM a JOIN other o ON a.k = o.k JOIN alone l ON o.k = l.k";
    let answer = db.run(query);
    db.run("ALTER TABLE other SET ('colocate_with' = 'g'); ALTER TABLE alone DISTRIBUTED BY HASH(k) PROPERTIES ('colocate_with' = 'g')");
    db.lacks(query, "colocate: false");
    assert_eq!(db.run(query), answer);
    db.run("ALTER TABLE other SET ('colocate_with' = '')");
    db.shows(query, "`other` is in no colocate group");
}

#[test]
fn explain_says_why_a_join_is_not_colocated() {
    let mut db = tables();
    for kind in ["", "LEFT", "RIGHT", "FULL"] {
        let query = format!("SELECT a.v, b.v FROM a {kind} JOIN b ON a.k = b.k AND a.j = b.j");
        db.shows(&query, "JOIN (COLOCATE) colocate: true");
        assert_eq!(db.plan(&query).matches("Exchange").count(), 1, "only the gather");
    }
    for (rest, reason) in [
        ("wide ON a.k = wide.k", "a key is a cast"),
        ("b ON a.k + 1 = b.k", "a key is"),
        ("b ON a.k = b.j", "it is on other keys than the bucket columns"),
        ("other ON a.k = other.k", "is in another group"),
        ("alone ON a.k = alone.k", "`alone` is in no colocate group"),
        ("b ON a.k < b.k", "it has no equality"),
    ] {
        let query = format!("SELECT a.v FROM a JOIN {rest}");
        db.shows(&query, "colocate: false, reason: ");
        db.shows(&query, reason);
    }
    db.run("SET disable_colocate_join = true");
    db.shows("SELECT a.v FROM a JOIN b ON a.k = b.k", "reason: disable_colocate_join is set");
}

#[test]
fn buckets_outlast_equalities_but_not_padding() {
    let mut db = tables();
    db.run("SET enable_local_shuffle_agg = false");
    db.lacks(
        "SELECT b.k, count(*) FROM a JOIN b ON a.k = b.k JOIN c ON b.k = c.k GROUP BY b.k",
        "to=Hash",
    );
    db.lacks(
        "SELECT c.v FROM a LEFT JOIN b ON a.k = b.k LEFT JOIN c ON b.k = c.k",
        "colocate: false",
    );
    db.shows(
        "SELECT b.k, count(*) FROM a LEFT JOIN [colocate] b ON a.k = b.k GROUP BY b.k",
        "to=Hash",
    );
    db.shows(
        "SELECT a.k, count(*) FROM a FULL JOIN [colocate] b ON a.k = b.k GROUP BY a.k",
        "to=Hash",
    );
}

#[test]
fn hints_force_each_strategy_and_method() {
    let mut db = tables();
    for kind in ["", "LEFT", "RIGHT", "FULL"] {
        let query = |hint: &str| {
            format!(
                "SELECT count(*), sum(a.v), sum(s.v) FROM a {kind} JOIN {hint} (SELECT * FROM b WHERE v > 120) s USING (k)"
            )
        };
        let answer = db.run(&query(""));
        for (strategy, shown) in [
            ("broadcast", "BROADCAST"),
            ("SHUFFLE", "PARTITIONED"),
            ("bucket", "BUCKET_SHUFFLE"),
            ("colocate", "COLOCATE"),
        ] {
            for (method, operator) in [("hash", "HashJoin"), ("merge", "MergeJoin")] {
                let query = query(&format!("[{strategy}, {method}]"));
                if (strategy, method) == ("broadcast", "merge") && matches!(kind, "RIGHT" | "FULL")
                {
                    db.fails(&query, "cannot broadcast");
                    continue;
                }
                db.shows(&query, &format!("({shown})"));
                db.shows(&query, operator);
                assert_eq!(db.run(&query), answer, "{query}");
            }
        }
        db.shows(&query("[nestloop]"), "NestedLoopJoin");
    }
    db.fails("SELECT 1 FROM a JOIN [colocate] other ON a.k = other.k", "in another group");
    db.fails("SELECT 1 FROM a JOIN [bucket] b ON a.j = b.k", "do not cover the bucket columns");
    db.fails("SELECT 1 FROM a JOIN [shufle] b ON a.k = b.k", "did you mean `shuffle`");
    db.fails("SET join_implementation_mode = 'sort'", "one of auto, hash, merge, nestloop");
}

/// Only `t2` moves, and nothing is exchanged between the join and the aggregate.
#[test]
fn both_plans_of_the_worked_example() {
    let mut db = Db::after(
        "CREATE TABLE t1 (a BIGINT) DISTRIBUTED BY HASH(a) BUCKETS 8 AS SELECT value % 20000 FROM range(100000);
         CREATE TABLE t2 AS SELECT value AS b FROM range(10)",
    );
    let query = "SELECT t1.a, count(*) FROM t1 JOIN t2 ON t1.a = t2.b GROUP BY t1.a";
    insta::assert_snapshot!("worked_example_small_t2", db.plan(query), query);
    db.run("INSERT INTO t2 SELECT value % 20000 FROM range(40000); SET broadcast_row_count_limit = 1000");
    insta::assert_snapshot!("worked_example_large_t2", db.plan(query), query);
}

#[test]
fn a_merge_join_wins_on_sorted_inputs_or_past_the_memory_limit() {
    let big = |name| {
        format!(
            "CREATE TABLE {name} (k BIGINT, v BIGINT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2 PROPERTIES ('colocate_with' = 'g') AS SELECT value, value AS v FROM range(200000);\n"
        )
    };
    let mut db = Db::after(&(big("a") + &big("b")));
    let sorted = "SELECT sum(a.v - b.v) FROM a JOIN b ON a.k = b.k";
    let unsorted = "SELECT sum(a.k - b.k) FROM a JOIN b ON a.v = b.v";
    db.lacks(unsorted, "MergeJoin");
    db.run("SET cbo_memory_cost_weight = 20");
    db.shows(sorted, "MergeJoin");
    db.lacks(sorted, "Sort");
    db.run("SET cbo_memory_cost_weight = 2; SET query_mem_limit = 1000000");
    db.shows(unsorted, "MergeJoin");
    assert_eq!([db.run(sorted), db.run(unsorted)], ["0", "0"]);
}
