//! Compares results with TPC-H's answers at scale factor 1.

use anyhow::Result;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::util::display::array_value_to_string;

/// The published numbers are rounded to two places.
fn same(got: &str, published: &str) -> bool {
    let (got, published) = (got.trim(), published.trim());
    got == published
        || got
            .parse::<f64>()
            .ok()
            .zip(published.parse::<f64>().ok())
            .is_some_and(|(a, b)| (a - b).abs() <= 0.0051)
}

pub fn are_published(query: i32, batches: &[RecordBatch]) -> Result<bool> {
    let mut published =
        tpchgen::q_and_a::answers_sf1::answer(query).unwrap_or_default().trim().lines().skip(1);
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells = batch
                .columns()
                .iter()
                .map(|column| array_value_to_string(column, row))
                .collect::<Result<Vec<_>, _>>()?;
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
