//! Materialized views.

use crate::db::Db;

const TOTALS: &str = "SELECT k, sum(v) AS total FROM t WHERE v > 0 AND k < 9 GROUP BY k";

fn with_view() -> Db {
    Db::after(&format!(
        "CREATE TABLE t (k INT, v INT); INSERT INTO t VALUES (1, 1), (1, 2), (2, 9); CREATE MATERIALIZED VIEW totals AS {TOTALS}"
    ))
}

#[test]
fn a_fresh_view_replaces_a_query_or_subquery() {
    let mut db = with_view();
    for (query, rows) in [
        (
            "select x.K, SUM(x.v) s from T x where k < 9 and v > 0 group by 1 order by s desc"
                .to_owned(),
            "2 9 | 1 3",
        ),
        (format!("SELECT max(total) FROM ({TOTALS}) WHERE k = 1"), "3"),
        (format!("WITH s AS ({TOTALS}) SELECT a.k FROM s a JOIN s b ON a.total > b.total"), "2"),
    ] {
        db.shows(&query, "table=totals");
        db.lacks(&query, "table=t ");
        assert_eq!(db.run(&query), rows);
    }
    db.lacks(&TOTALS.replace("> 0", "> 1"), "totals");
    db.fails("INSERT INTO totals VALUES (1, 1)", "is a materialized view");
    db.run("DROP MATERIALIZED VIEW totals");
    db.lacks(TOTALS, "totals");
}

#[test]
fn a_stale_view_is_not_used_until_it_is_refreshed() {
    let mut db = with_view();
    let sum = format!("SELECT sum(total) FROM ({TOTALS})");
    db.run("ALTER TABLE t COMPACT");
    db.shows(&sum, "totals");
    for (change, total) in [
        ("INSERT INTO t VALUES (3, 8)", "20"),
        ("DELETE FROM t WHERE k = 1", "17"),
        ("CREATE OR REPLACE TABLE t (k INT, v INT) AS VALUES (1, 1)", "1"),
    ] {
        db.run(change);
        db.lacks(&sum, "totals");
        assert!(db.run("SHOW MATERIALIZED VIEWS").starts_with("totals false"));
        assert_eq!(db.run(&sum), total);
        db.run("REFRESH MATERIALIZED VIEW totals");
        db.shows(&sum, "totals");
        assert_eq!(db.run(&sum), total);
    }
}

#[test]
fn a_view_is_stale_once_a_view_or_file_under_it_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f.csv");
    let mut db = with_view();
    std::fs::write(&path, "n\n1\n").unwrap();
    let query = format!("SELECT sum(n * v) FROM '{}', some", path.display());
    db.run(&format!(
        "CREATE VIEW some AS SELECT v FROM t WHERE k = 1; CREATE MATERIALIZED VIEW m AS {query}"
    ));
    db.shows(&query, "table=m ");
    assert_eq!(
        db.run(&format!("CREATE OR REPLACE VIEW some AS SELECT v FROM t WHERE k = 2; {query}")),
        "9"
    );
    db.run("REFRESH MATERIALIZED VIEW m");
    std::fs::write(&path, "n\n20\n").unwrap();
    assert_eq!(db.run(&query), "180");
}

#[test]
fn a_view_that_is_volatile_or_reads_the_clock_is_never_used() {
    let mut db = with_view();
    for value in ["random()", "extract(year FROM current_date())"] {
        let query = format!("SELECT k, max({value}) AS m FROM t GROUP BY k");
        db.run(&format!("CREATE OR REPLACE MATERIALIZED VIEW changing AS {query}"));
        db.lacks(&query, "changing");
    }
}

#[test]
fn a_view_is_stale_after_a_change_that_no_plan_displays() {
    let rates = |last: u32| {
        format!(
            "CREATE OR REPLACE VIEW rates AS SELECT * FROM (VALUES (3, 1), (4, 1), (5, 1), (6, 1), (1, 1), (2, {last})) r(k, rate)"
        )
    };
    let mut db = with_view();
    let query = "SELECT sum(v * rate) AS total FROM t JOIN above USING (k)";
    db.run(&format!(
        "{}; CREATE VIEW above AS SELECT * FROM rates; CREATE MATERIALIZED VIEW m AS {query}",
        rates(1)
    ));
    db.shows(query, "table=m ");
    assert_eq!(db.run(&format!("{}; {query}", rates(100))), "903");
}

#[test]
fn a_view_is_stale_under_a_setting_that_changes_its_meaning() {
    let mut db = with_view();
    let query = "SELECT nullif(v, 9) AS v FROM t ORDER BY 1 LIMIT 1";
    db.run(&format!("CREATE MATERIALIZED VIEW m AS {query}; SET datafusion.sql_parser.default_null_ordering = 'nulls_first'"));
    assert!(db.run("SHOW MATERIALIZED VIEWS").starts_with("m false"));
}

#[test]
fn a_prepared_statement_reads_what_its_names_mean_now() {
    let mut db =
        Db::after("CREATE VIEW v AS SELECT 1 AS x; PREPARE p(INT) AS SELECT x + $1 FROM v");
    assert_eq!(db.run("EXECUTE p(10)"), "11");
    assert_eq!(db.run("CREATE OR REPLACE VIEW v AS SELECT 2 AS x; EXECUTE p(10)"), "12");
}
