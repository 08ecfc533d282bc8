//! Small random tables with the names, columns and designs of those in examples.

use fastrand::Rng;
use itertools::Itertools;
use std::sync::Arc;
use weir_executor::datafusion::error::Result;
use weir_executor::datafusion::prelude::SessionContext;
use weir_executor::{Session, SessionOptions, Workbench};
use weir_plan::Type;
use weir_sql::example::{Declared, DeclaredColumn};
use weir_sql::quoted;

use crate::volatility;

pub const NAMES: [&str; 7] = ["a", "b", "c", "d", "f", "e", "g"];
pub const COLUMNS: [&str; 5] = ["k", "x", "y", "i", "s"];
pub const NUMBERS: [i64; 16] = [0, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 4, 6, 9, 100, -1];
pub const WORDS: [&str; 4] = ["'east'", "'north'", "'west'", "'West'"];

/// Each row as its table's name and its values in SQL.
pub type TableRows = Vec<(String, String)>;

/// A program's change to each session, which adds its functions, tables and operators.
pub type Setup = Arc<dyn Fn(&SessionContext) -> Result<()> + Send + Sync>;

/// What a program adds to the verifier's tables.
#[derive(Clone)]
pub struct Additions {
    pub setup: Setup,
    /// Those of its tables that examples read. Their rows are taken as they are.
    pub tables: Vec<String>,
}

pub struct Database {
    pub additions: Additions,
    /// The tables that examples declare.
    pub declared: Vec<Declared>,
    pub rows: TableRows,
    pub workbench: Workbench,
    /// It owns the files.
    _session: Session,
}

fn declaration(table: &Declared) -> String {
    let column = |it: &DeclaredColumn| {
        format!(
            "{} {}{}",
            quoted(&it.name, '"'),
            it.written_type,
            if it.not_null { " NOT NULL" } else { "" }
        )
    };
    let key = |key: &Vec<usize>| {
        format!(
            "UNIQUE ({})",
            key.iter().map(|at| quoted(&table.columns[*at].name, '"')).join(", ")
        )
    };
    let mut elements = table.columns.iter().map(column).chain(table.keys.iter().map(key));
    format!("CREATE TABLE {} ({})", quoted(&table.name, '"'), elements.join(", "))
}

fn fixed_definition(table: &str) -> String {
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

/// The name of each table, and the statement that makes it.
pub fn definitions(declared: &[Declared]) -> Vec<(&str, String)> {
    let fixed = NAMES.map(|table| (table, fixed_definition(table)));
    fixed
        .into_iter()
        .chain(declared.iter().map(|table| (table.name.as_str(), declaration(table))))
        .collect()
}

/// A value of a declared column, as SQL.
fn random_value(column: &DeclaredColumn, rng: &mut Rng) -> String {
    let small = NUMBERS[rng.usize(..NUMBERS.len())];
    let mut one_of = |values: &[&str]| values[rng.usize(..values.len())].to_owned();
    let value = match column.ty {
        Type::Int(_) => small.to_string(),
        Type::UInt(_) => small.abs().to_string(),
        Type::Bool => one_of(&["true", "false"]),
        Type::Decimal(digits, scale) if digits == scale => one_of(&["0", "0.5", "-0.5", "0.01"]),
        Type::Decimal(..) | Type::Float(_) => one_of(&["0", "1", "0.5", "-0.5", "0.01", "2.5"]),
        Type::Text(_) => one_of(&WORDS),
        Type::Date | Type::Timestamp(_) => one_of(&[
            "'2023-12-31'",
            "'2024-01-01'",
            "'2024-02-29'",
            "'2024-12-31'",
            "'2025-01-01'",
        ]),
        _ if column.written_type == "TIME" => one_of(&["'00:00:00'", "'12:30:00'"]),
        _ => one_of(&["'1 day'", "'1 hour'"]),
    };
    if !column.not_null && rng.usize(..5) == 0 { "NULL".to_owned() } else { value }
}

pub fn random_rows(declared: &[Declared], rng: &mut Rng) -> TableRows {
    let mut all = fixed_rows(rng);
    for table in declared {
        let mut rows = Vec::<Vec<String>>::new();
        for _ in 0..rng.usize(..9) {
            let row = table.columns.iter().map(|column| random_value(column, rng)).collect_vec();
            // Two numbers can round to one, so a key of decimals is not sure to differ by its text.
            let is_same = |other: &Vec<String>, at: usize| {
                other[at] == row[at] || matches!(table.columns[at].ty, Type::Decimal(..))
            };
            if !table
                .keys
                .iter()
                .any(|key| rows.iter().any(|other| key.iter().all(|at| is_same(other, *at))))
            {
                rows.push(row);
            }
        }
        all.extend(rows.iter().map(|row| (table.name.clone(), format!("({})", row.join(", ")))));
    }
    all
}

fn fixed_rows(rng: &mut Rng) -> TableRows {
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
            rows.push((table.to_owned(), format!("({k}, {})", rest.join(", "))));
        }
    }
    rows
}

impl Database {
    pub fn new(declared: Vec<Declared>, rows: TableRows, additions: Additions) -> Result<Self> {
        let mut session = Session::new(SessionOptions { threads: Some(1), ..Default::default() })?;
        session.configure(|context| context.register_udf(volatility::random()));
        session.configure(|context| (additions.setup)(context))?;
        let workbench = crate::trial::runtime().block_on(async {
            let tables = definitions(&declared);
            for &(table, ref definition) in &tables {
                session.sql(definition).await?;
                let own = rows.iter().filter(|row| row.0 == table).map(|row| &row.1).collect_vec();
                // Two writes, so that a bucket can have two runs.
                for part in own.chunks(own.len().div_ceil(2).max(1)) {
                    let values = part.iter().join(", ");
                    session
                        .sql(&format!("INSERT INTO {} VALUES {values}", quoted(table, '"')))
                        .await?;
                }
            }
            session.sql("CREATE TABLE v AS SELECT y AS k, count(*) AS x FROM a GROUP BY y").await?;
            let added = additions.tables.iter().map(String::as_str);
            session
                .workbench(
                    &tables.iter().map(|(name, _)| *name).chain(["v"]).chain(added).collect_vec(),
                )
                .await
        })?;
        Ok(Self { additions, declared, rows, workbench, _session: session })
    }
}
