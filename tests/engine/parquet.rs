//! Weir's Parquet scan against stock DataFusion's, over files written in many ways.

use std::fs::File;

use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::{WriterProperties, WriterVersion};
use datafusion::prelude::{ParquetReadOptions, SessionContext};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{block_on, cells, session_on};

const TESTS: [&str; 12] = [
    "i % 7 = 3",
    "i IS NULL",
    "id > 2500",
    "id = 77",
    "n < 40",
    "s = 'value 5'",
    "s LIKE '%3%'",
    "d > -20.5",
    "wide < 100",
    "coalesce(i, 1) < n",
    "day > DATE '1970-03-01'",
    "n IN (SELECT id FROM t WHERE id % 1000 < 4)",
];

fn table(spread: u32, nulls: u32) -> String {
    let holed =
        |value: &str, salt| format!("CASE WHEN value * {salt} % 101 >= {nulls} THEN {value} END");
    let mixed = format!("(value * 7919 % {spread})");
    let columns = [
        ("i", format!("CAST({mixed} AS INT)")),
        ("n", "value / 37".to_owned()),
        ("s", format!("repeat('long ', CAST({mixed} % 2 * 3 AS INT)) || 'value ' || {mixed}")),
        ("d", format!("CAST({mixed} - 50 AS DECIMAL(7, 2))")),
        ("wide", format!("CAST({mixed} - 9 AS DECIMAL(30, 3))")),
        ("f", format!("CAST({mixed} AS DOUBLE)")),
        ("day", format!("CAST(CAST({mixed} AS INT) AS DATE)")),
        ("flag", format!("{mixed} > 3")),
        ("list", format!("[value, {mixed}]")),
    ];
    let columns: Vec<_> = columns
        .iter()
        .zip(3..)
        .map(|((name, value), salt)| format!("{} AS {name}", holed(value, salt)))
        .collect();
    format!("SELECT value AS id, {} FROM range(3000) ORDER BY id", columns.join(", "))
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(11), failure_persistence: None, max_shrink_iters: 20, ..Config::default() })]

    #[test]
    fn scans_agree_with_datafusion(
        (spread, nulls) in (prop::sample::select(vec![1, 9, 300, 100_003]), prop::sample::select(vec![0, 4, 60, 101])),
        (page_rows, group_rows, batch_rows) in (1..700usize, 500..4000usize, 50..900usize),
        (dictionary_bytes, second_version) in (prop::sample::select(vec![0, 200, 1 << 20]), any::<bool>()),
        tests in prop::sample::subsequence(TESTS.to_vec(), 0..=3),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.parquet");
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_writer_version(if second_version { WriterVersion::PARQUET_2_0 } else { WriterVersion::PARQUET_1_0 })
            .set_dictionary_enabled(dictionary_bytes > 0)
            .set_dictionary_page_size_limit(dictionary_bytes)
            .set_write_batch_size(page_rows)
            .set_data_page_row_count_limit(page_rows)
            .set_max_row_group_row_count(Some(group_rows));
        let query = format!("SELECT * FROM t WHERE {} ORDER BY id", [&["true"], &tests[..]].concat().join(" AND "));
        let (ours, stored, theirs) = block_on(async {
            let stock = SessionContext::new();
            let batches = stock.sql(&table(spread, nulls)).await.unwrap().collect().await.unwrap();
            let mut writer = ArrowWriter::try_new(File::create(&path).unwrap(), batches[0].schema(), Some(properties.build())).unwrap();
            batches.iter().for_each(|batch| writer.write(batch).unwrap());
            writer.close().unwrap();
            stock.register_parquet("t", path.to_str().unwrap(), ParquetReadOptions::new()).await.unwrap();
            let mut session = session_on(folder.path());
            session.set("single_stream_row_limit", "0").unwrap();
            session.set("datafusion.execution.batch_size", &batch_rows.to_string()).unwrap();
            let ours = session.sql(&query).await.unwrap();
            session.sql("CREATE TABLE t AS SELECT * FROM data.t").await.unwrap();
            (ours, session.sql(&query).await.unwrap(), stock.sql(&query).await.unwrap().collect().await.unwrap())
        });
        prop_assert!(cells(&ours) == cells(&theirs) && cells(&stored) == cells(&theirs), "{}", query);
    }
}

#[test]
fn a_damaged_page_is_an_error_or_goes_unnoticed_but_never_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = session_on(folder.path());
    let path = folder.path().join("t.parquet");
    block_on(async {
        let source = "SELECT value % 50 AS a, nullif(value, 7) AS b, 'text ' || (value % 9) AS c FROM range(200)";
        session
            .sql(&format!(
                "COPY ({source}) TO '{}' OPTIONS (compression uncompressed)",
                path.display()
            ))
            .await
            .unwrap();
        let whole = std::fs::read(&path).unwrap();
        let mut errors = 0;
        for at in (4..whole.len() * 3 / 4).step_by(7) {
            let mut damaged = whole.clone();
            damaged[at] ^= 0xff;
            std::fs::write(&path, damaged).unwrap();
            let outcome = session.sql("SELECT * FROM t WHERE a < 20").await;
            errors +=
                usize::from(outcome.is_err_and(|error| error.to_string().contains("t.parquet")));
        }
        assert!(errors > 0);
    });
}
