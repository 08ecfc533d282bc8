//! Small random tables with the names, columns and designs of those in examples.

use fastrand::Rng;
use itertools::Itertools;
use weir_executor::datafusion::error::Result;
use weir_executor::{Session, SessionOptions, Workbench};

use crate::volatility;

pub const NAMES: [&str; 7] = ["a", "b", "c", "d", "f", "e", "g"];
pub const COLUMNS: [&str; 5] = ["k", "x", "y", "i", "s"];
pub const NUMBERS: [i64; 16] = [0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 9, 100, -1];
pub const WORDS: [&str; 4] = ["'east'", "'north'", "'west'", "'West'"];

/// Each row as its table's name and its values in SQL.
pub type TableRows = Vec<(&'static str, String)>;

pub struct Database {
    pub rows: TableRows,
    pub workbench: Workbench,
    /// It owns the files.
    _session: Session,
}

pub fn definition(table: &str) -> String {
    let plain = "k BIGINT NOT NULL, x BIGINT, y BIGINT, i INT, s TEXT";
    let buckets = "DISTRIBUTED BY HASH(k) BUCKETS 8";
    let grouped = format!("{buckets} PROPERTIES ('colocate_with' = 'main')");
    let rest = match table {
        "e" => format!(
            "({plain}, FOREIGN KEY (x) REFERENCES f(k)) DUPLICATE KEY(k) PARTITION BY RANGE(x) \
             (PARTITION p0 VALUES LESS THAN (100), PARTITION p1 VALUES LESS THAN (200), \
             PARTITION p2 VALUES LESS THAN (MAXVALUE)) {grouped}"
        ),
        "f" => format!("({plain}, UNIQUE (k)) DUPLICATE KEY(k) {grouped}"),
        "g" => format!(
            "(k BIGINT NOT NULL, x BIGINT, y BIGINT SUM, i INT MAX, s TEXT REPLACE) AGGREGATE KEY(k, x) {buckets}"
        ),
        _ => format!("({plain})"),
    };
    format!("CREATE TABLE {table} {rest}")
}

pub fn random_rows(rng: &mut Rng) -> TableRows {
    let mut keys = vec![0, 1, 2, 3, 9, 99, 100, 199, 200];
    rng.shuffle(&mut keys);
    keys.truncate(rng.usize(4..9));
    let mut rows = Vec::new();
    for table in NAMES {
        let count = if rng.usize(..10) == 0 { 0 } else { rng.usize(2..9) };
        for at in 0..if table == "f" { keys.len() } else { count } {
            let mut number = || NUMBERS[rng.usize(..NUMBERS.len())];
            let k = number();
            let x = number();
            let y = number();
            let i = number();
            let (k, x) = match table {
                "f" => (keys[at], x),
                "e" => (k, keys[rng.usize(..keys.len())]),
                "g" => (k % 3, x % 2),
                // Past 32 bits, for casts.
                _ if rng.usize(..16) == 0 => (k, 5_000_000_000),
                _ => (k, x),
            };
            let word = WORDS[rng.usize(..WORDS.len())].to_owned();
            let rest = [x.to_string(), y.to_string(), i.to_string(), word];
            let rest =
                rest.map(|value| if rng.usize(..5) == 0 { "NULL".to_owned() } else { value });
            rows.push((table, format!("({k}, {})", rest.join(", "))));
        }
    }
    rows
}

impl Database {
    pub fn new(rows: TableRows) -> Result<Self> {
        let mut session = Session::new(SessionOptions { threads: Some(1), ..Default::default() })?;
        session.configure(|context| context.register_udf(volatility::random()));
        let workbench = crate::trial::runtime().block_on(async {
            for table in NAMES {
                session.sql(&definition(table)).await?;
                let own = rows.iter().filter(|row| row.0 == table).map(|row| &row.1).collect_vec();
                // Two writes, so that a bucket can have two runs.
                for part in own.chunks(own.len().div_ceil(2).max(1)) {
                    let values = part.iter().join(", ");
                    session.sql(&format!("INSERT INTO {table} VALUES {values}")).await?;
                }
            }
            session.sql("CREATE TABLE v AS SELECT y AS k, count(*) AS x FROM a GROUP BY y").await?;
            session.workbench(&[&NAMES[..], &["v"]].concat()).await
        })?;
        Ok(Self { rows, workbench, _session: session })
    }
}
