//! Rules that skip work, each against the plan that does it all.

use crate::db::Db;
use crate::packed::{COLUMNS, joins, small_tables, table};

/// The keys of every type that has ranks.
fn ranked() -> impl Iterator<Item = &'static str> {
    let columns = COLUMNS.into_iter().map(|(name, _)| name).filter(|name| *name != "flag");
    columns.chain(["share"])
}

#[track_caller]
fn agrees(db: &mut Db, rule: &str, query: &str, sign: &str) {
    let short = db.run(&format!("SET disable_rules = ''; {query}"));
    db.shows(query, sign);
    assert_eq!(short, db.run(&format!("SET disable_rules = '{rule}'; {query}")), "{query}");
}

/// Several row groups, and a float that has both zeros, NaN and both infinities.
fn tables() -> Db {
    let mut db = small_tables();
    for name in ["a", "b"] {
        let share = "CAST(small AS DOUBLE) * 0e0 + CAST(price AS DOUBLE) % 3 / (id % 9)";
        let part = |at| format!("SELECT *, {share} AS share FROM {name} WHERE id / 100 % 4 = {at}");
        db.run(&format!("CREATE TABLE parts AS {}", part(0)));
        (1..4).for_each(|at| _ = db.run(&format!("INSERT INTO parts {}", part(at))));
        db.run(&format!("DROP TABLE {name}; ALTER TABLE parts RENAME {name}"));
    }
    db
}

#[test]
fn shortlists_keep_the_first_rows_and_their_ties() {
    let mut db = tables();
    for key in ranked() {
        for way in ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"] {
            let top = format!("SELECT id FROM a ORDER BY {key} {way}, id LIMIT 9 OFFSET 3");
            agrees(&mut db, "ShortlistTopRows", &top, "probes");
            let ranks = format!("rank() OVER (PARTITION BY flag ORDER BY {key} {way}) AS n");
            let best =
                format!("SELECT id, n FROM (SELECT id, {ranks} FROM a) WHERE n < 9 ORDER BY id");
            agrees(&mut db, "ShortlistRankedRows", &best, "Shortlist");
        }
    }
    let joined = "SELECT a.id, b.id FROM a LEFT JOIN [broadcast] b ON a.up = b.up ORDER BY a.id DESC, b.id LIMIT 5";
    agrees(&mut db, "ShortlistTopRows", joined, "Shortlist");
    let first = "SELECT DISTINCT ON (small) small, id FROM a ORDER BY small, day DESC, id";
    agrees(&mut db, "ShortlistRankedRows", first, "Shortlist");
}

#[test]
fn a_sort_cuts_its_rows_down_to_a_large_limit() {
    let mut db = Db::after("CREATE TABLE t AS SELECT value * 7919 % 60000 AS v FROM range(60000)");
    let query = "SELECT v FROM t ORDER BY v DESC LIMIT 2 OFFSET 5000";
    db.shows(query, "packed");
    assert_eq!(db.run(query), "54999 | 54998");
}

#[test]
fn inequalities_narrow_joins_of_each_kind() {
    let mut db = tables();
    for (key, op) in ranked().zip(["<", ">=", ">", "<="].into_iter().cycle()) {
        let on = format!("a.{key} {op} b.{key} AND a.id BETWEEN b.id * 4 AND b.id * 5 + 30");
        for query in joins(&on, "") {
            agrees(&mut db, "SearchJoinBands", &query, "bands");
        }
    }
    for query in joins("a.flag = b.flag AND a.price > b.price AND a.day <= b.day", "") {
        agrees(&mut db, "PackJoinKeys", &query, "bands");
    }
}

#[test]
fn a_join_on_alternatives_gives_each_pair_once() {
    let mut db = Db::after(&format!("{}; {}", table("a", 700, 1), table("b", 500, 2)));
    let on = "a.up = b.up OR a.word = b.word AND a.flag OR a.small = b.id";
    agrees(&mut db, "SplitJoinOnOr", &joins(on, "")[0], "Union");
}

#[test]
fn a_shortcut_for_a_join_does_not_overflow_on_rows_that_never_meet() {
    let mut db = Db::after("CREATE TABLE a AS SELECT value AS id, value % 3 AS g FROM range(900)");
    let vast = "a.id * 9223372036854775807";
    for (on, pairs) in [
        (format!("a.g = b.g + 5 AND {vast} > b.id"), "0"),
        (format!("a.id < b.id - 898 AND {vast} < b.id"), "1"),
    ] {
        assert_eq!(db.run(&format!("SELECT count(*) FROM a JOIN a b ON {on}")), pairs);
    }
    db.lacks(
        &format!("SELECT 1 FROM a JOIN a b ON a.g < 0 AND {vast} = b.id OR a.id = b.id"),
        "Union",
    );
}

#[test]
fn extremes_come_from_footers_only_while_those_are_right() {
    let mut db = tables();
    let all = |key| format!("SELECT min({key}), max({key}), count(*) FROM a");
    for key in ranked() {
        agrees(&mut db, "FoldExtremes", &all(key), "Output");
    }
    db.run("SET disable_rules = ''");
    db.lacks("SELECT min(id), max(day), max(price), min(moment) FROM a", "TableScan");
    assert_eq!(db.run(&format!("DELETE FROM a WHERE id IN (0, 699); {}", all("id"))), "1 698 698");
    let sums = "CREATE TABLE s (k INT, v INT SUM) AGGREGATE KEY(k); INSERT INTO s VALUES (1, 2)";
    assert_eq!(db.run(&format!("{sums}; INSERT INTO s VALUES (1, 3); SELECT max(v) FROM s")), "5");
}

#[test]
fn a_limit_alone_gives_the_first_rows() {
    let mut db = Db::after("CREATE TABLE t AS SELECT value AS v FROM range(300000)");
    db.lacks("SELECT v FROM t LIMIT 3", "parallel");
    db.shows("SELECT v FROM t WHERE v % 9 = 0 LIMIT 3", "parallel");
}
