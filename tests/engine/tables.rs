//! The statements that make and change stored tables.

use crate::db::Db;

const SALES: &str = r#"CREATE TABLE sales (day DATE NOT NULL, shop BIGINT NOT NULL, total BIGINT SUM DEFAULT "1")
AGGREGATE KEY(day, shop)
PARTITION BY RANGE(day) (PARTITION p1 VALUES LESS THAN ("2026-02-01"), PARTITION p2 VALUES [("2026-03-01"), ("2026-04-01")))
DISTRIBUTED BY HASH(shop) BUCKETS 16
PROPERTIES ("replication_num" = "1", "colocate_with" = "shops")"#;

#[test]
fn tables_and_views_are_there_for_the_next_process() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::at(folder.path());
    db.run(SALES);
    db.run("INSERT INTO sales VALUES ('2026-01-05', 1, 10), ('2026-03-01', 2, 5); INSERT INTO sales (day, shop) VALUES ('2026-01-05', 1)");
    db.run("CREATE VIEW big (s) AS SELECT shop FROM sales WHERE total > 10");
    db.run("CREATE TABLE odd AS SELECT INTERVAL '1 month 3 seconds' AS i, [INTERVAL '2 days'] AS l, {a: 1, b: 'x'} AS s, NULL AS n, arrow_cast('d', 'Dictionary(Int32, Utf8)') AS d");
    let mut db = Db::at(folder.path());
    assert_eq!(db.run("SELECT * FROM sales ORDER BY shop"), "2026-01-05 1 11 | 2026-03-01 2 5");
    assert_eq!(db.run("SELECT s FROM big"), "1");
    assert_eq!(
        db.run("SELECT * FROM odd WHERE i > INTERVAL '1 month'"),
        "1 mons 3.000000000 secs [2 days] {a: 1, b: x} NULL d"
    );
    assert_eq!(db.run("SHOW TABLES"), "big view (empty) | odd table 1 | sales table 3");
}

#[test]
fn show_create_table_gives_a_statement_that_makes_the_same_table() {
    let odd = r#"CREATE TABLE "My ""t" ("from" INT PRIMARY KEY, "A b" VARCHAR(3) DEFAULT 'it''s' COMMENT "c", at DATETIME, up INT REFERENCES "My ""t") COMMENT 'x' PARTITION BY date_trunc('month', at)"#;
    for (name, sql) in [
        ("sales", SALES),
        (r#""My ""t""#, odd),
        (
            "c",
            "CREATE TABLE c AS SELECT 1 AS a, 'x' AS b, 1.5 AS c, DATE '2020-01-01' AS d, true AS e",
        ),
    ] {
        let shown = |sql: &str| {
            let text = Db::after(sql).attempt(&format!("SHOW CREATE TABLE {name}")).unwrap();
            text[text.find("CREATE").unwrap()..].to_owned()
        };
        assert_eq!(shown(&shown(sql)), shown(sql));
    }
    insta::assert_snapshot!(Db::after(SALES).attempt("SHOW CREATE TABLE sales").unwrap());
}

#[test]
fn a_definition_that_does_not_fit_is_refused() {
    let mut db = Db::after(
        "CREATE TABLE t (a INT); CREATE VIEW v AS SELECT * FROM t; CREATE VIEW w AS SELECT * FROM v",
    );
    for (rest, cause) in [
        ("(a INT, b INT) AGGREGATE KEY(a)", "`b` needs SUM"),
        ("(a INT, b INT SUM)", "not a value column"),
        ("(a INT, b TEXT SUM) AGGREGATE KEY(a)", "cannot be summed"),
        (
            "(a INT, b INT SUM) AGGREGATE KEY(a) DISTRIBUTED BY HASH(b)",
            "Distribution column[b] is not key column",
        ),
        ("(a INT, b INT SUM) AGGREGATE KEY(a) PARTITION BY RANGE(b) ()", "not a key column"),
        ("(a DOUBLE) DISTRIBUTED BY HASH(a)", "cannot be a key or bucket column"),
        ("(a INT) DISTRIBUTED BY HASH(b)", "no column `b`"),
        ("(a INT) DISTRIBUTED BY HASH(a) BUCKETS 0", "BUCKETS must be"),
        ("(a INT) PROPERTIES ('colocate_width' = 'g')", "did you mean `colocate_with`"),
        (
            "(a INT) PARTITION BY RANGE(a) (PARTITION p VALUES [(1), (5)), PARTITION q VALUES [(4), (9)))",
            "would overlap `p`",
        ),
        ("(a INT) PARTITION BY RANGE(a) (PARTITION p VALUES LESS THAN ('x'))", "not a value"),
        (
            "(a INT) PARTITION BY RANGE(a) (START (0) END (2000000000) EVERY (1))",
            "at most 10000 partitions",
        ),
        ("(a INT) PARTITION BY date_trunc('day', a)", "cannot be partitioned"),
        ("(a INT REFERENCES t (a))", "primary or unique key"),
        ("(a INT CHECK (a > 1))", "not supported"),
    ] {
        db.fails(&format!("CREATE TABLE bad {rest}"), cause);
    }
    db.fails("CREATE TABLE t (b INT)", "already exists");
    db.fails("DROP TABLE v", "is a view");
    db.fails("CREATE OR REPLACE VIEW v AS SELECT * FROM w", "reads itself");
    assert_eq!(
        db.run("CREATE TABLE IF NOT EXISTS t (b INT); DROP TABLE IF EXISTS bad; SHOW TABLES"),
        "t table 0 | v view (empty) | w view (empty)"
    );
}

#[test]
fn rows_can_be_deleted_updated_and_replaced() {
    let mut db = Db::after(
        "CREATE TABLE t (k INT, v INT) DISTRIBUTED BY HASH(k) BUCKETS 3; INSERT INTO t VALUES (1, 0), (2, 5), (3, NULL); PREPARE total AS SELECT sum(v) FROM t",
    );
    assert_eq!(
        db.run("UPDATE t SET v = 10 / v, k = k + 10 WHERE v > 0; SELECT * FROM t ORDER BY k"),
        "1 0 | 3 NULL | 12 2"
    );
    assert_eq!(db.run("EXECUTE total"), "2");
    assert_eq!(db.run("DELETE FROM t WHERE v < 1; SELECT k FROM t ORDER BY k"), "3 | 12");
    assert_eq!(db.run("INSERT OVERWRITE t SELECT k, 7 FROM t WHERE k = 3; SELECT * FROM t"), "3 7");
    assert_eq!(db.run("CREATE TABLE u AS SELECT * FROM t; TRUNCATE TABLE t; SELECT (SELECT count(*) FROM t) AS n, count(*) FROM u"), "0 1");
    assert_eq!(
        db.run("DROP TABLE t; ALTER TABLE u RENAME t; DELETE FROM t; SHOW TABLES"),
        "t table 0"
    );
}

#[test]
fn partitions_take_their_ranges_and_no_other_row() {
    let mut db = Db::after(SALES);
    db.fails(
        "INSERT INTO sales VALUES ('2026-01-31', 1, 1), ('2026-02-01', 1, 1)",
        "row 2, column `day`: no partition takes `2026-02-01`",
    );
    db.fails("INSERT INTO sales VALUES ('2026-01-31', NULL, 1)", "NOT NULL");
    db.run("ALTER TABLE sales ADD PARTITION feb VALUES LESS THAN ('2026-03-01'); INSERT INTO sales VALUES ('2026-01-31', 1, 1), ('2026-02-01', 1, 2), ('2026-03-31', 1, 4)");
    assert_eq!(db.run("ALTER TABLE sales DROP PARTITION p1; TRUNCATE TABLE sales PARTITION (p2); SELECT sum(total) FROM sales"), "2");
    db.run("CREATE TABLE log (at TIMESTAMP) PARTITION BY date_trunc('day', at); INSERT INTO log VALUES ('1969-12-31 23:00:00'), (NULL), ('2026-01-01 10:00:00')");
    assert_eq!(
        db.run("SHOW PARTITIONS FROM log"),
        "pnull NULL 1 1 1 | p19691231 [('1969-12-31T00:00:00'), ('1970-01-01T00:00:00')) 1 1 1 | p20260101 [('2026-01-01T00:00:00'), ('2026-01-02T00:00:00')) 1 1 1"
    );
    for (test, partitions, count) in [
        ("at IS NULL", "[0]", "1"),
        ("CAST(at AS DATE) = DATE '2026-01-01'", "[2]", "1"),
        ("extract(year FROM at) < 2000", "[1]", "1"),
    ] {
        let query = format!("SELECT count(*) FROM log WHERE {test}");
        db.shows(&query, &format!("partitions={partitions}"));
        assert_eq!(db.run(&query), count);
    }
    db.lacks("SELECT count(*) FROM log WHERE extract(month FROM at) = 1", "partitions=");
}

#[test]
fn dynamic_partitions_follow_the_clock_and_keep_the_layout() {
    let mut db = Db::after(
        "CREATE TABLE t (day DATE, k INT) PARTITION BY RANGE(day) (PARTITION old VALUES LESS THAN ('2001-01-01')) DISTRIBUTED BY HASH(k) BUCKETS 3
         PROPERTIES ('colocate_with' = 'g', 'dynamic_partition.time_unit' = 'DAY', 'dynamic_partition.end' = '3')",
    );
    assert_eq!(db.run("INSERT INTO t VALUES ('2000-01-01', 1), (current_date() + 2, 2); SELECT count(*) FROM t"), "2");
    assert_eq!(
        db.run("ALTER TABLE t SET ('dynamic_partition.start' = '-7'); SELECT k FROM t"),
        "2"
    );
    db.fails(
        "ALTER TABLE t SET ('dynamic_partition.buckets' = '4')",
        "Colocate tables should have same bucket number",
    );
}

#[test]
fn a_write_that_would_overflow_a_total_is_refused() {
    for (data_type, large) in
        [("INT", "2000000000"), ("TINYINT", "-100"), ("DECIMAL(3, 1)", "60.0")]
    {
        let mut db = Db::after(&format!(
            "CREATE TABLE t (k INT, n {data_type} SUM) AGGREGATE KEY(k); INSERT INTO t VALUES (1, {large}); INSERT INTO t VALUES (2, {large})"
        ));
        db.fails(&format!("INSERT INTO t VALUES (1, {large})"), "`n` overflows");
        db.fails("UPDATE t SET k = 1", "`n` overflows");
        assert_eq!(db.run("SELECT * FROM t ORDER BY k"), format!("1 {large} | 2 {large}"));
    }
}

#[test]
fn keys_are_checked_on_every_write() {
    let mut db = Db::after(
        "CREATE TABLE shop (id INT PRIMARY KEY, code TEXT UNIQUE); CREATE TABLE sale (shop INT REFERENCES shop, n INT);
         INSERT INTO shop VALUES (1, NULL), (2, NULL), (3, 'c'); INSERT INTO sale VALUES (1, 5), (NULL, 6); ALTER TABLE shop RENAME TO store",
    );
    db.fails("INSERT INTO store VALUES (4, 'd'), (4, 'e')", "`4` would be in the unique key twice");
    db.fails("INSERT INTO store VALUES (4, 'c')", "`c` would be in the unique key twice");
    db.fails("INSERT INTO store VALUES (NULL, 'e')", "NOT NULL");
    db.fails("INSERT INTO sale VALUES (9, 1)", "`9` breaks a foreign key");
    for sql in [
        "DELETE FROM store WHERE id = 1",
        "UPDATE store SET id = id + 10",
        "TRUNCATE store",
        "DROP TABLE store",
        "CREATE OR REPLACE TABLE store (id INT)",
    ] {
        db.fails(sql, "a foreign key of `sale` refers to it");
    }
    assert_eq!(db.run("DELETE FROM store WHERE id = 2; SELECT id FROM store ORDER BY id"), "1 | 3");
    for (query, rows) in [
        ("SELECT id, n FROM sale JOIN store ON shop = id", "1 5"),
        ("SELECT n FROM sale LEFT JOIN store ON shop = id ORDER BY n", "5 | 6"),
    ] {
        db.lacks(query, "store");
        assert_eq!(db.run(query), rows);
    }
    db.shows("SELECT n FROM sale JOIN store ON shop = id WHERE code = 'c'", "store");
    assert_eq!(db.run("INSERT INTO store VALUES (7, NULL); SELECT count(*) FROM (SELECT DISTINCT code FROM store)"), "2");
}

#[test]
fn compaction_keeps_the_rows_and_bounds_the_runs() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::at(folder.path());
    db.run("CREATE TABLE t (k INT, n BIGINT SUM, last INT REPLACE, low TEXT MIN) AGGREGATE KEY(k)");
    for round in 1..=40 {
        db.run(&format!(
            "INSERT INTO t VALUES ({}, 1, 0, NULL), ({0}, 1, {round}, 'w{round}')",
            round % 2
        ));
    }
    let files = || folder.path().join("runs").read_dir().unwrap().count();
    let rows = "0 40 40 w10 | 1 40 39 w1";
    assert!((2..16).contains(&files()), "{} files", files());
    assert_eq!(db.run("SELECT * FROM t ORDER BY k"), rows);
    assert_eq!(
        (db.run("ALTER TABLE t COMPACT; SELECT * FROM t ORDER BY k").as_str(), files()),
        (rows, 1)
    );
    db.run("DROP TABLE t");
    assert_eq!(files(), 0);
}

#[test]
fn a_write_larger_than_memory_still_gives_one_sorted_run_to_a_bucket() {
    let mut db = Db::with(weir_executor::SessionOptions {
        memory_limit: Some(2 << 20),
        ..Default::default()
    });
    db.run("CREATE TABLE t (k BIGINT, n BIGINT SUM) AGGREGATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2; INSERT INTO t SELECT value * 7919 % 20000, 1 FROM range(300000)");
    assert_eq!(db.run("SHOW PARTITIONS FROM t"), "t [(MINVALUE), (MAXVALUE)) 2 2 20000");
    assert_eq!(db.run("SELECT min(n), max(n) FROM t"), "15 15");
}

#[test]
fn no_name_reaches_outside_the_folder() {
    let outer = tempfile::tempdir().unwrap();
    let mut db = Db::at(&outer.path().join("db"));
    db.run(r#"CREATE TABLE "../../x" (k INT) PARTITION BY RANGE(k) (PARTITION "../../y" VALUES LESS THAN MAXVALUE); INSERT INTO "../../x" VALUES (1)"#);
    assert_eq!(db.run(r#"ALTER TABLE "../../x" RENAME "/z'--"; SELECT * FROM "/z'--""#), "1");
    assert_eq!(outer.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_stored_table_wins_the_name_of_a_data_file() {
    let data = tempfile::tempdir().unwrap();
    std::fs::write(data.path().join("t.csv"), "a\n1\n2\n").unwrap();
    let mut db = Db::with(weir_executor::SessionOptions {
        data: Some(data.path().to_owned()),
        ..Default::default()
    });
    assert_eq!(db.run("CREATE TABLE t AS SELECT a * 10 AS a FROM t; SELECT sum(a), (SELECT sum(a) FROM data.t) FROM t"), "30 3");
}

#[test]
fn the_bucket_hash_is_fixed() {
    let mut db = Db::after("");
    for (types, key, bucket) in [
        ("a INT", "a = 1", 269),
        ("a BIGINT", "a = -7", 930),
        ("a TEXT", "a = 'weir'", 94),
        ("a INT", "a IS NULL", 364),
        ("a DATE", "a = DATE '2024-01-01'", 698),
        ("a DECIMAL(9, 2)", "a = 12.50", 346),
        ("a INT, b TEXT", "a = 1 AND b = 'weir'", 870),
        ("a TIMESTAMP", "a = TIMESTAMP '2024-01-01 00:00:00'", 839),
        ("a TIMESTAMP(9)", "a = TIMESTAMP '2024-01-01 00:00:00'", 204),
    ] {
        let columns = if types.contains("b TEXT") { "a, b" } else { "a" };
        db.run(&format!("CREATE OR REPLACE TABLE t ({types}) DISTRIBUTED BY HASH({columns}) BUCKETS 1000; INSERT INTO t (a) VALUES (NULL)"));
        db.shows(&format!("SELECT * FROM t WHERE {key}"), &format!("buckets=[{bucket}]"));
    }
}
