//! The demo's data as Weir's own tables.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressIterator, ProgressStyle};
use weir_executor::Session;

/// Each table, and for a large one its key and colocate group.
const TABLES: [(&str, Option<(&str, &str)>); 8] = [
    ("lineitem", Some(("l_orderkey", "orders"))),
    ("orders", Some(("o_orderkey", "orders"))),
    ("partsupp", Some(("ps_partkey", "parts"))),
    ("part", Some(("p_partkey", "parts"))),
    ("customer", None),
    ("supplier", None),
    ("nation", None),
    ("region", None),
];

/// Copies each table of the data folder that is not stored yet.
pub async fn load(session: &mut Session) -> Result<()> {
    let progress = ProgressBar::new(TABLES.len() as u64)
        .with_style(ProgressStyle::with_template("Loading tables {wide_bar} {pos}/{len}")?);
    for (name, layout) in TABLES.into_iter().progress_with(progress) {
        let clauses = layout.map(|(key, group)| format!("DUPLICATE KEY({key}) DISTRIBUTED BY HASH({key}) BUCKETS 8 PROPERTIES ('colocate_with' = '{group}')"));
        session
            .sql(&format!(
                "CREATE TABLE IF NOT EXISTS {name} {} AS SELECT * FROM data.{name}",
                clauses.unwrap_or_default()
            ))
            .await?;
    }
    Ok(())
}
