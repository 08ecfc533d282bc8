//! Generates TPC-H as Parquet files, once for each scale factor.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use datafusion::arrow::array::RecordBatchReader;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;
use indicatif::{ProgressBar, ProgressStyle};
use tpchgen::generators as rows;
use tpchgen_arrow as arrow;

/// The rows of all tables at scale factor 1.
const ROWS: f64 = 8_661_245.0;
const ROW_GROUP_ROWS: usize = 122_880;

/// The folder that holds the tables, under `WEIR_CACHE` or the user's cache.
pub fn generated(scale: f64) -> Result<PathBuf> {
    ensure!((0.001..=10_000.0).contains(&scale), "the scale factor must be from 0.001 to 10000");
    let cache = crate::cache_folder()?;
    let folder = cache.join(format!("tpch-{scale}"));
    if !folder.is_dir() {
        std::fs::create_dir_all(&cache).with_context(|| cache.display().to_string())?;
        // A run that is interrupted must not leave half the tables where the next would take them.
        let draft = tempfile::tempdir_in(&cache)?;
        generate(scale, draft.path())?;
        std::fs::rename(draft.path(), &folder)
            .or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })?;
    }
    Ok(folder)
}

fn generate(scale: f64, folder: &Path) -> Result<()> {
    let style = ProgressStyle::with_template("Generating TPC-H {wide_bar} {percent}% {eta}")?;
    let progress = &ProgressBar::new((ROWS * scale) as u64).with_style(style);
    macro_rules! tables {
        ($scope:ident: $($name:literal $arrow:ident $rows:ident,)*) => {
            [$($scope.spawn(move || write(&folder.join($name), arrow::$arrow::new(rows::$rows::new(scale, 1, 1)), progress))),*]
        };
    }
    std::thread::scope(|scope| {
        let writers = tables!(scope:
            "lineitem.parquet" LineItemArrow LineItemGenerator,
            "orders.parquet" OrderArrow OrderGenerator,
            "partsupp.parquet" PartSuppArrow PartSuppGenerator,
            "part.parquet" PartArrow PartGenerator,
            "customer.parquet" CustomerArrow CustomerGenerator,
            "supplier.parquet" SupplierArrow SupplierGenerator,
            "nation.parquet" NationArrow NationGenerator,
            "region.parquet" RegionArrow RegionGenerator,
        );
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().ok().context("the generator stopped")?)
    })?;
    progress.finish_and_clear();
    Ok(())
}

fn write(path: &Path, batches: impl RecordBatchReader, progress: &ProgressBar) -> Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    let mut writer =
        ArrowWriter::try_new(File::create(path)?, batches.schema(), Some(properties.build()))?;
    for batch in batches {
        let batch = batch?;
        writer.write(&batch)?;
        progress.inc(batch.num_rows() as u64);
    }
    writer.close()?;
    Ok(())
}
