//! Compares results with TPC-H's answers at scale factor 1.

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;

/// The published amounts are rounded to two places, and some were computed in floating point.
fn same(got: &str, published: &str) -> bool {
    let got = got.trim();
    let published = published.trim();
    let amounts = got
        .parse::<f64>()
        .ok()
        .zip(published.parse::<f64>().ok())
        .filter(|_| published.contains('.'));
    got == published
        || amounts.is_some_and(|(a, b)| (a - b).abs() <= 0.0051_f64.max(b.abs() * 2e-7))
}

pub fn are_published(query: i32, batches: &[RecordBatch]) -> Result<bool> {
    let mut published =
        tpchgen::q_and_a::answers_sf1::answer(query).unwrap_or_default().trim().lines().skip(1);
    for batch in batches {
        for row in 0..batch.num_rows() {
            let mut cells = batch
                .columns()
                .iter()
                .map(|column| array_value_to_string(column, row))
                .collect::<Result<Vec<_>, _>>()?;
            // In `tpchgen`'s copy of this answer, each part key lacks its last two digits.
            if let (11, Some(key)) = (query, cells.first_mut()) {
                key.truncate(key.len().saturating_sub(2));
            }
            let wanted: Vec<_> = published.next().unwrap_or_default().split('|').collect();
            if cells.len() != wanted.len()
                || !cells.iter().zip(wanted).all(|(got, wanted)| same(got, wanted))
            {
                return Ok(false);
            }
        }
    }
    Ok(published.next().is_none())
}
