//! Every clause is obeyed or refused.

use crate::db::Db;

fn months() -> Db {
    Db::after(
        "CREATE TABLE f (day DATE, v INT) PARTITION BY date_trunc('month', day);
         INSERT INTO f VALUES ('2024-01-05', 1), ('2024-02-05', 2), ('2024-03-05', 3), (NULL, 4)",
    )
}

const VALUES: &str = "SELECT v FROM f ORDER BY v";

#[test]
fn a_statement_reaches_only_the_partitions_that_it_names() {
    for (statement, values) in [
        ("DELETE FROM f PARTITION (p202401)", "2 | 3 | 4"),
        ("DELETE FROM f PARTITION (p202401) WHERE v = 1 OR v = 2", "2 | 3 | 4"),
        ("DELETE FROM f PARTITION (pnull, P202402)", "1 | 3"),
        ("UPDATE f PARTITION (p202403) SET v = 0", "0 | 1 | 2 | 4"),
        ("DELETE FROM f WHERE v - 1 IN (SELECT v FROM f PARTITION (p202401))", "1 | 3 | 4"),
        ("INSERT INTO f PARTITION (p202401) VALUES ('2024-01-06', 5)", "1 | 2 | 3 | 4 | 5"),
        ("INSERT OVERWRITE f PARTITION (p202401) VALUES ('2024-01-06', 5)", "2 | 3 | 4 | 5"),
    ] {
        assert_eq!(months().run(&format!("{statement}; {VALUES}")), values, "{statement}");
    }
}

#[test]
fn a_query_reads_only_the_partitions_that_it_names() {
    let mut db = months();
    db.shows("SELECT v FROM f PARTITION (p202402)", "partitions=[2]");
    let padded = "SELECT count(*), count(b.v) FROM f a LEFT JOIN f PARTITION (p202402) b USING (v)";
    assert_eq!(db.run(padded), "4 1");
    db.run("CREATE TABLE r (k INT) PARTITION BY RANGE(k) (PARTITION low VALUES LESS THAN (0), PARTITION high VALUES LESS THAN (9))");
    db.run("INSERT INTO r VALUES (NULL), (-1), (0), (8)");
    assert_eq!(db.run("SELECT * FROM r PARTITION (low) ORDER BY k"), "-1 | NULL");
}

#[test]
fn a_partition_clause_that_cannot_be_obeyed_changes_nothing() {
    let mut db = months();
    db.run("CREATE VIEW whole AS SELECT * FROM f; CREATE TABLE plain (v INT)");
    for (statement, cause) in [
        ("DELETE FROM f PARTITION (absent)", "no partition `absent`"),
        ("SELECT * FROM plain PARTITION (p)", "no partition `p`"),
        ("SELECT * FROM whole PARTITION (p202401)", "takes a stored table"),
        ("WITH f AS (SELECT 1) SELECT * FROM f PARTITION (p202401)", "takes a stored table"),
        (
            "INSERT OVERWRITE f PARTITION (p202401) VALUES ('2024-02-06', 5)",
            "`p202402`, which is not named",
        ),
    ] {
        db.fails(statement, cause);
    }
    assert_eq!(db.run(VALUES), "1 | 2 | 3 | 4");
}

#[test]
fn totals_can_follow_the_keys() {
    let mut db = months();
    for grouping in ["v % 2 WITH ROLLUP", "v % 2 WITH CUBE", "1 WITH ROLLUP", "ROLLUP (1)"] {
        let query = format!("SELECT v % 2 AS odd, sum(v) FROM f GROUP BY {grouping} ORDER BY odd");
        assert_eq!(db.run(&query), "0 6 | 1 4 | NULL 10", "{grouping}");
    }
}

#[test]
fn a_clause_that_would_be_dropped_is_refused() {
    let mut db = months();
    for (statement, clause) in [
        ("SELECT * FROM f TABLESAMPLE BERNOULLI (1) REPEATABLE (7)", "seed"),
        ("SELECT * FROM (SELECT * FROM f) s TABLESAMPLE BERNOULLI (1) REPEATABLE (7)", "seed"),
        ("SELECT v FROM f PREWHERE v > 2", "PREWHERE"),
        ("SELECT v FROM f GROUP BY v WITH TOTALS", "WITH TOTALS"),
        ("SELECT v FROM f ORDER BY v WITH FILL", "WITH FILL"),
        ("SELECT v FROM f FOR UPDATE", "FOR UPDATE"),
        ("SELECT v FROM f SETTINGS a = 1", "SETTINGS"),
        ("SELECT v FROM f START WITH v = 1 CONNECT BY v = PRIOR v", "CONNECT BY"),
        ("SELECT * ILIKE 'v%' FROM f", "ILIKE"),
        ("SELECT * FROM f WITH ORDINALITY", "WITH ORDINALITY"),
        ("SELECT abs(DISTINCT v) FROM f", "takes no DISTINCT"),
        ("SELECT abs(v) FILTER (WHERE v > 1) FROM f", "FILTER"),
        ("SELECT lag(DISTINCT v) OVER (ORDER BY v) FROM f", "takes no DISTINCT"),
        ("CREATE TEMPORARY TABLE kept (v INT)", "emporary"),
        ("CREATE TEMPORARY VIEW kept AS SELECT 1", "TEMPORARY"),
        ("CREATE TABLE kept (v INT UNIQUE DEFERRABLE)", "DEFERRABLE"),
        ("CREATE TABLE kept (v INT DEFAULT 1 DEFAULT 2)", "DEFAULT is given twice"),
        ("CREATE INDEX i ON f (v)", "CREATE INDEX"),
        ("DELETE FROM f LIMIT 1", "LIMIT"),
        ("UPDATE f SET v = 1, v = 2", "written twice"),
        ("UPDATE f SET other.v = 1", "is not a column of `f`"),
        ("DROP TABLE f CASCADE", "CASCADE"),
        ("BEGIN", "BEGIN"),
        ("START TRANSACTION", "Transaction"),
        ("ROLLBACK", "Transaction"),
    ] {
        db.fails(statement, clause);
    }
    assert_eq!(db.run(VALUES), "1 | 2 | 3 | 4");
    assert_eq!(db.run("SHOW TABLES"), "f table 4");
}
