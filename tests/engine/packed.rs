//! Weir's own join, aggregate, sort and window against DataFusion's, in memory and spilled.

use futures::StreamExt;
use weir_executor::SessionOptions;

use crate::db::Db;

const OWN: &str = "PackJoinKeys,PackGroupKeys,PackSortKeys,UseBatchWindow";

/// Narrow and wide ranges, ranges that grow up and down, and every type that packs.
pub const COLUMNS: [(&str, &str); 12] = [
    ("small", "CAST(v % 7 - 3 AS TINYINT)"),
    ("up", "v / 3"),
    ("down", "CAST(-v / 2 AS INT)"),
    (
        "far",
        "CASE v % 5 WHEN 0 THEN -9223372036854775807 - 1 WHEN 1 THEN 9223372036854775807 ELSE v % 90 * 1000000007 END",
    ),
    ("huge", "CAST(v % 40 AS BIGINT UNSIGNED) * CAST(400000000000000000 AS BIGINT UNSIGNED)"),
    ("flag", "v % 3 = 0"),
    ("day", "CAST(CAST(19000 + v % 50 AS INT) AS DATE)"),
    ("moment", "to_timestamp(v % 30 * 86400)"),
    ("price", "CAST(v % 60 - 30 AS DECIMAL(9, 2))"),
    (
        "vast",
        "CAST(v % 20 - 10 AS DECIMAL(38, 0)) * CAST(CASE WHEN v > 300 THEN '10000000000000000000000' ELSE '1' END AS DECIMAL(24, 0))",
    ),
    ("word", "repeat('long ', CAST(v % 2 * 3 AS INT)) || (v % 400)"),
    ("unknown", "CASE WHEN v > 500 THEN v % 4 END"),
];

const KEYS: [&str; 6] = [
    "small, flag",
    "up, down",
    "far, huge, up",
    "word, day, unknown",
    "vast, price",
    "moment, word",
];

pub fn table(name: &str, rows: usize, step: usize) -> String {
    let holed = |((name, value), salt)| {
        format!("CASE WHEN id * {salt} % 23 > 1 THEN {value} END AS {name}")
    };
    let columns: Vec<_> = COLUMNS.into_iter().zip(2..).map(holed).collect();
    let numbers = format!("SELECT value AS id, value * {step} AS v FROM range({rows})");
    format!("CREATE TABLE {name} AS SELECT id, {} FROM ({numbers})", columns.join(", "))
}

fn key_sets() -> impl Iterator<Item = &'static str> {
    COLUMNS.into_iter().map(|(name, _)| name).chain(KEYS)
}

pub fn small_tables() -> Db {
    let mut db = Db::after(&format!("{}; {}", table("a", 700, 1), table("b", 120, 7)));
    db.run("SET single_stream_row_limit = 0; SET datafusion.execution.batch_size = 50");
    db
}

#[track_caller]
fn agrees(db: &mut Db, query: &str, sign: &str) {
    let ours = db.run(&format!("SET disable_rules = ''; {query}"));
    db.shows(query, sign);
    assert_eq!(ours, db.run(&format!("SET disable_rules = '{OWN}'; {query}")), "{query}");
}

pub fn joins(on: &str, hint: &str) -> Vec<String> {
    let both = "count(*), count(a.id), count(b.id), sum(a.id * 7 + b.id), sum(a.id), sum(b.id)";
    let pairs = ["INNER", "LEFT", "RIGHT", "FULL"]
        .map(|kind| format!("SELECT {both} FROM a {kind} JOIN {hint} b ON {on}"));
    let alone = [("a", "b"), ("b", "a")].into_iter().flat_map(|(outer, inner)| {
        let exists = format!("EXISTS (SELECT 1 FROM {inner} WHERE {on})");
        [exists.clone(), format!("NOT {exists}"), format!("{exists} OR {outer}.id % 9 = 0")]
            .map(|test| format!("SELECT count(*), sum(id) FROM {outer} WHERE {test}"))
    });
    pairs.into_iter().chain(alone).collect()
}

#[test]
fn groups_and_sorts_agree_for_each_type_of_key() {
    let mut db = small_tables();
    for keys in key_sets() {
        let calls = "count(*), sum(price), avg(up), min(id), count(DISTINCT small)";
        let query = format!("SELECT {keys}, {calls} FROM a GROUP BY {keys} ORDER BY min(id)");
        agrees(&mut db, &query, "packed");
    }
    for keys in key_sets().chain(["CAST(price AS DOUBLE) / (id % 9)", "CAST(small AS REAL)"]) {
        for way in ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"] {
            agrees(&mut db, &format!("SELECT id FROM a ORDER BY {keys} {way}, id DESC"), "packed");
        }
    }
}

#[test]
fn long_strings_sort_by_their_bytes_and_then_their_length() {
    let text = "repeat('é', CAST(value % 19 AS INT)) || repeat(chr(0), CAST(value % 3 AS INT)) || left('ba', CAST(value % 5 AS INT))";
    let mut db =
        Db::after(&format!("CREATE TABLE t AS SELECT value AS id, {text} AS s FROM range(600)"));
    agrees(&mut db, "SELECT id FROM t ORDER BY s, id", "packed");
}

#[test]
fn joins_agree_for_each_kind_and_type_of_key() {
    let mut db = small_tables();
    for (at, keys) in key_sets().chain(["id"; 4]).enumerate() {
        let equals = if at % 2 == 0 { "=" } else { "IS NOT DISTINCT FROM" };
        let pairs: Vec<_> =
            keys.split(", ").map(|key| format!("(a.{key} {equals} b.{key})")).collect();
        let rest = if at % 3 == 0 { " AND (a.id + b.id) % 4 > 0" } else { "" };
        let strategy = if at % 4 < 2 { "broadcast" } else { "shuffle" };
        db.run(&format!("SET join_distribution_mode = '{strategy}'"));
        for query in joins(&(pairs.join(" AND ") + rest), "") {
            agrees(&mut db, &query, "packed");
        }
    }
}

#[test]
fn windows_agree_across_batches() {
    let mut db = small_tables();
    let rows = ", id ROWS UNBOUNDED PRECEDING";
    let whole = " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
    for partition in ["", "PARTITION BY flag", "PARTITION BY word, small"] {
        for frame in ["", rows, whole] {
            let calls = [
                "rank()",
                "dense_rank()",
                "count(*)",
                "count(word)",
                "sum(price)",
                "min(up)",
                "max(vast)",
            ];
            let calls =
                calls.map(|call| format!("{call} OVER ({partition} ORDER BY day DESC{frame})"));
            agrees(
                &mut db,
                &format!("SELECT id, {} FROM a ORDER BY id", calls.join(", ")),
                "batched",
            );
        }
        let calls =
            format!("row_number() OVER ({partition} ORDER BY id), avg(price) OVER ({partition})");
        agrees(&mut db, &format!("SELECT id, {calls} FROM a ORDER BY id"), "batched");
    }
}

#[test]
fn frames_of_nearby_rows_agree_across_batches() {
    let mut db = small_tables();
    let frames = [
        "3 PRECEDING AND CURRENT ROW",
        "70 PRECEDING AND 120 FOLLOWING",
        "9 PRECEDING AND 4 PRECEDING",
        "2 FOLLOWING AND UNBOUNDED FOLLOWING",
    ];
    let calls = "count(*);count(word);sum(price);avg(up);sum(CAST(small AS DOUBLE));min(word);max(day);first_value(far);last_value(flag)";
    let shifts = "lag(word);lead(up, 60);lag(price, 0);lag(day, -2);lead(down, 3, 7);lag(id, 900);first_value(word);rank()";
    for partition in ["", "PARTITION BY flag", "PARTITION BY word, small"] {
        let framed = frames.map(|frame| (calls, format!("ROWS BETWEEN {frame}")));
        for (calls, frame) in framed.into_iter().chain([(shifts, String::new())]) {
            let over = |call| format!("{call} OVER ({partition} ORDER BY id {frame})");
            let calls: Vec<_> = calls.split(';').map(over).collect();
            agrees(
                &mut db,
                &format!("SELECT id, {} FROM a ORDER BY id", calls.join(", ")),
                "batched",
            );
        }
    }
}

#[test]
fn a_frame_of_nearby_rows_does_not_hold_its_partition() {
    let folder = tempfile::tempdir().unwrap();
    Db::at(folder.path())
        .run("CREATE TABLE t DUPLICATE KEY(k) AS SELECT value AS k FROM range(400000)");
    let db = Some(folder.path().to_owned());
    let memory_limit = Some(3 << 20);
    let mut tight = Db::with(SessionOptions { db, memory_limit, ..Default::default() });
    let steps = "SELECT k - lag(k, 2) OVER w + first_value(k) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS step FROM t WINDOW w AS (ORDER BY k)";
    assert_eq!(tight.run(&format!("SELECT sum(step) FROM ({steps})")), "799996");
}

#[test]
fn an_operator_that_has_failed_gives_nothing_more() {
    let sums = "SELECT sum(9223372036854775807 - value) OVER (ROWS 1 PRECEDING) FROM range(3)";
    let outcomes = crate::block_on(async {
        let options = SessionOptions { threads: Some(1), ..Default::default() };
        let mut session = weir_executor::Session::new(options).unwrap();
        let rows = session.prepare(sums).await.unwrap().execute().unwrap().unwrap();
        rows.map(|rows| rows.is_ok()).collect::<Vec<_>>().await
    });
    assert_eq!(outcomes, [false]);
}

#[test]
fn ordered_aggregates_agree_with_those_of_one_group() {
    let mut db = small_tables();
    let calls = "string_agg(word, ',' ORDER BY [day], id DESC) FILTER (WHERE flag), array_agg(up ORDER BY price NULLS FIRST, id)";
    let each = |small| db.run(&format!("SELECT {calls} FROM a WHERE small = {small}"));
    let expected = (-3..=3).map(each).collect::<Vec<_>>().join(" | ");
    db.run("CREATE TABLE sorted DUPLICATE KEY(small) DISTRIBUTED BY HASH(small) BUCKETS 2 AS SELECT * FROM a");
    for (table, stages) in [("a", 1), ("a", 2), ("sorted", 0)] {
        let query =
            format!("SELECT {calls} FROM {table} WHERE small > -9 GROUP BY small ORDER BY small");
        assert_eq!(db.run(&format!("SET new_planner_agg_stage = {stages}; {query}")), expected);
    }
}

#[test]
fn what_outgrows_the_memory_limit_spills() {
    let numbers = |name, rows| {
        let columns =
            "value AS id, nullif(value % 30000, 5) AS k, 'a string of some length ' || value AS s";
        format!("CREATE TABLE {name} AS SELECT {columns} FROM range({rows})")
    };
    let folder = tempfile::tempdir().unwrap();
    let mut roomy = Db::at(folder.path());
    roomy.run(&format!("{}; {}", numbers("a", 40_000), numbers("b", 70_000)));
    let limited = |bytes| {
        let db = Some(folder.path().to_owned());
        let memory_limit = Some(bytes);
        Db::with(SessionOptions { db, memory_limit, ..Default::default() })
    };
    let mut tight = limited(1 << 20);
    tight.run("SET join_implementation_mode = 'hash'");
    let groups =
        "SELECT count(*), sum(n), max(s) FROM (SELECT s, count(*) AS n FROM b GROUP BY s, k)";
    let queries =
        [joins("a.k = b.k", "[broadcast]"), joins("a.s = b.s AND a.id + b.k > 9", "[shuffle]")];
    let ordered =
        "SELECT max(l) FROM (SELECT string_agg(s, '' ORDER BY id DESC) AS l FROM b GROUP BY k)";
    for query in queries.concat().iter().map(String::as_str).chain([groups, ordered]) {
        assert_eq!(tight.run(query), roomy.run(query), "{query}");
    }
    tight.run("SET disable_rules = 'PackJoinKeys'");
    tight.fails(&queries[0][0], "Resources exhausted");
    // A merge of sorted streams needs room for a batch of each.
    let mut tight = limited(5 << 20);
    let mostly_null = "a.id = CASE WHEN b.id % 10 = 0 THEN b.id END";
    for query in [
        "SELECT id, [s] FROM b ORDER BY k DESC, id",
        "SELECT id FROM b ORDER BY CAST(k - 99 AS DOUBLE), s, id * 99999999999999",
        &format!("SELECT count(*), max(b.s) FROM a FULL JOIN [broadcast] b ON {mostly_null}"),
    ] {
        assert!(tight.run(query) == roomy.run(query), "{query}");
    }
}

#[test]
fn like_finds_its_pieces_in_order() {
    let mut db = Db::after(
        "CREATE TABLE t (s TEXT); INSERT INTO t VALUES ('aba'), ('abba'), ('éab'), ('ba'), (NULL)",
    );
    for (pattern, kept) in
        [("ab%ba", "abba"), ("%a%b%", "aba | abba | éab"), ("é%%b", "éab"), ("%b%b%a", "abba")]
    {
        assert_eq!(db.run(&format!("SELECT s FROM t WHERE s LIKE '{pattern}' ORDER BY s")), kept);
    }
    assert_eq!(db.run("SELECT s FROM t WHERE s NOT LIKE '%a%b%'"), "ba");
}
