//! Times a query for each physical rule with that rule on and off, at two sizes.

use std::path::Path;
use std::time::Instant;

use futures::TryStreamExt;
use weir_executor::datafusion::arrow::util::pretty::pretty_format_batches;
use weir_executor::datafusion::error::Result;
use weir_executor::{Session, SessionOptions};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 5;

/// `{n}` is the number of rows.
const TABLES: [&str; 7] = [
    "CREATE TABLE facts (k BIGINT, g BIGINT, v BIGINT, r BIGINT, place TEXT, kind TEXT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 32 AS
     SELECT value / 4, value % 50, value % 997, value * 7919 % ({n} / 4), 'the place numbered ' || (value % 40), 'kind ' || (value % 7) FROM range({n})",
    "CREATE TABLE heap AS SELECT * FROM facts",
    "CREATE TABLE unsorted DISTRIBUTED BY HASH(r) BUCKETS 32 AS SELECT r, v FROM facts",
    "CREATE TABLE lump DISTRIBUTED BY HASH(r) BUCKETS 1 AS SELECT r, v FROM facts",
    "CREATE TABLE skewed AS SELECT CASE WHEN v % 20 = 0 THEN g END AS g, r FROM facts",
    "CREATE TABLE sums (k BIGINT, g BIGINT, v BIGINT SUM) AGGREGATE KEY(k, g) DISTRIBUTED BY HASH(k) BUCKETS 4 AS SELECT k, g, v FROM facts WHERE v % 2 = 0",
    "INSERT INTO sums SELECT k, g, v FROM facts WHERE v % 2 = 1",
];

/// The rule, a rule that is off in both runs or a setting that is on in both, and the query.
const ROWS: [(&str, &str, &str); 17] = [
    ("SplitAggregate", "PushPartialAggregate", "SELECT g, sum(v) FROM heap GROUP BY g"),
    ("SplitDistinctAggregate", "", "SELECT k, sum(DISTINCT v), max(r) FROM heap GROUP BY k"),
    (
        "SplitSkewedDistinctCount",
        "enable_distinct_column_bucketization",
        "SELECT g, count(DISTINCT r) FROM skewed GROUP BY g",
    ),
    ("PushPartialAggregate", "SplitAggregate", "SELECT g, sum(v) FROM heap GROUP BY g"),
    (
        "PushPartialAggregateIntoUnion",
        "",
        "SELECT place, count(*) FROM (SELECT place FROM facts UNION ALL SELECT place FROM heap) GROUP BY place",
    ),
    ("AddIntermediateAggregate", "enable_intermediate_aggregations", "SELECT sum(v) FROM heap"),
    ("PreAggregateTurnOn", "", "SELECT g, sum(v) FROM sums GROUP BY g"),
    ("ExchangeSortToMerge", "", "SELECT r FROM heap ORDER BY r"),
    ("PruneAggregateNode", "", "SELECT r, count(DISTINCT v, r) FROM unsorted GROUP BY r"),
    (
        "PruneShuffleColumn",
        "",
        "SELECT count(*) FROM heap a LEFT JOIN [shuffle] (SELECT * FROM heap WHERE v = 1) b ON a.place = b.place AND a.kind = b.kind AND a.k = b.k",
    ),
    ("PruneShuffleDistributionNode", "", "SELECT g, sum(v) FROM facts WHERE k < 200 GROUP BY g"),
    (
        "JoinLocalShuffle",
        "",
        "SELECT sum(a.v * b.v) FROM lump a JOIN [colocate] lump b ON a.r = b.r",
    ),
    ("UseSortAggregate", "UsePerBucketAggregate", "SELECT k, sum(v) FROM facts GROUP BY k"),
    ("UsePerBucketAggregate", "", "SELECT r, sum(v) FROM unsorted GROUP BY r"),
    (
        "AddDecodeNodeForDictString",
        "",
        "SELECT place, kind, count(*) FROM heap GROUP BY place, kind",
    ),
    (
        "ScalarOperatorsReuse",
        "",
        "SELECT sum(ln(v + r + 1)) AS a, max(ln(v + r + 1)) AS b, min(ln(v + r + 1)) AS c FROM heap",
    ),
    (
        "PredicateReorder",
        "",
        "SELECT count(*) FROM (SELECT k, g, max(r) OVER () AS m FROM heap) WHERE abs(k * g - m) * abs(k + m) > 5 AND g = 3",
    ),
];

/// Milliseconds to the last row.
async fn time(session: &mut Session, off: &str, query: &str) -> Result<f64> {
    session.set("disable_rules", off)?;
    let start = Instant::now();
    if let Some(mut rows) = session.prepare(query).await?.execute()? {
        while rows.try_next().await?.is_some() {}
    }
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// The rows that the query's lowest exchange moves, as EXPLAIN ANALYZE shows them.
async fn shuffled(session: &mut Session, off: &str, query: &str) -> Result<String> {
    session.set("disable_rules", off)?;
    let shown =
        pretty_format_batches(&session.sql(&format!("EXPLAIN ANALYZE VERBOSE {query}")).await?)?
            .to_string();
    let exchanges = shown
        .lines()
        .filter(|line| line.contains("RepartitionExec") || line.contains("CoalescePartitionsExec"));
    let mut rows =
        exchanges.filter_map(|line| line.split_once("output_rows=")?.1.split(',').next());
    Ok(rows.next_back().unwrap_or("0").to_owned())
}

/// The least memory limit, as a power of two in KiB, under which the query runs without spilling.
async fn least_memory(db: &Path, off: &str, query: &str) -> Result<usize> {
    for kib in (6..22).map(|power| 1 << power) {
        let mut session = Session::new(SessionOptions {
            db: Some(db.to_owned()),
            memory_limit: Some(kib << 10),
            ..Default::default()
        })?;
        // Only DataFusion's hash aggregate counts its spills.
        session.set("disable_rules", &format!("{off},PackGroupKeys"))?;
        let Ok(analysis) = session.sql(&format!("EXPLAIN ANALYZE VERBOSE {query}")).await else {
            continue;
        };
        if pretty_format_batches(&analysis)?
            .to_string()
            .split("spill_count=")
            .skip(1)
            .all(|count| count.starts_with('0'))
        {
            return Ok(kib);
        }
    }
    Ok(usize::MAX)
}

#[tokio::main]
async fn main() -> Result<()> {
    for rows in [500_000, 5_000_000] {
        let db = tempfile::tempdir()?;
        let mut session =
            Session::new(SessionOptions { db: Some(db.path().to_owned()), ..Default::default() })?;
        for table in TABLES {
            session.sql(&table.replace("{n}", &rows.to_string())).await?;
        }
        println!("{rows} rows{:>30}{:>9}{:>7}", "on ms", "off ms", "gain");
        for (rule, both, query) in ROWS {
            let (setting, on) = if both.contains('_') { (Some(both), "") } else { (None, both) };
            setting.map(|name| session.set(name, "true")).transpose()?;
            let off = format!("{on},{rule}");
            let mut best = [f64::MAX; 2];
            for _ in 0..RUNS {
                best = [
                    best[0].min(time(&mut session, on, query).await?),
                    best[1].min(time(&mut session, &off, query).await?),
                ];
            }
            let note = match rule {
                "PushPartialAggregate" => format!(
                    "rows moved: {} and {}",
                    shuffled(&mut session, on, query).await?,
                    shuffled(&mut session, &off, query).await?
                ),
                "UseSortAggregate" => format!(
                    "KiB needed: {} and {}",
                    least_memory(db.path(), on, query).await?,
                    least_memory(db.path(), &off, query).await?
                ),
                _ => String::new(),
            };
            println!(
                "{rule:<32}{:>9.2}{:>9.2}{:>7.2}  {note}",
                best[0],
                best[1],
                best[1] / best[0]
            );
            setting.map(|name| session.set(name, "false")).transpose()?;
        }
    }
    Ok(())
}
