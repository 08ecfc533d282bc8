//! Writes rows to standard output.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use datafusion::arrow::{csv, json};
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    /// One object to a line.
    Json,
}

#[derive(Args)]
pub struct Output {
    /// How rows are written.
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// In CSV, leave out the column names.
    #[arg(long)]
    no_header: bool,
    /// In CSV, the text for NULL.
    #[arg(long, value_name = "TEXT", default_value = "", allow_hyphen_values = true)]
    null: String,
}

/// Arrow's CSV writer refuses lists and structs, so they become text first.
fn flattened(batch: &RecordBatch) -> Result<RecordBatch> {
    let as_text = |column: &ArrayRef| -> Result<ArrayRef> {
        let formatter = ArrayFormatter::try_new(column, &FormatOptions::new().with_null("NULL"))?;
        Ok(Arc::new(
            (0..column.len())
                .map(|row| column.is_valid(row).then(|| formatter.value(row).to_string()))
                .collect::<StringArray>(),
        ))
    };
    let columns = batch.columns().iter().map(|column| {
        if column.data_type().is_nested() { as_text(column) } else { Ok(column.clone()) }
    });
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    Ok(RecordBatch::try_from_iter(names.zip(columns.collect::<Result<Vec<_>>>()?))?)
}

impl Output {
    /// Calls `starting` before it writes anything.
    pub async fn write(
        &self,
        mut rows: SendableRecordBatchStream,
        starting: impl FnOnce(),
    ) -> Result<()> {
        let mut out = io::stdout().lock();
        let empty = RecordBatch::new_empty(rows.schema());
        if let Format::Table = self.format {
            let mut batches = vec![empty];
            batches.extend(rows.try_collect::<Vec<_>>().await?);
            starting();
            return Ok(writeln!(
                out,
                "{}",
                pretty_format_batches_with_options(
                    &batches,
                    &FormatOptions::new().with_null("NULL")
                )?
            )?);
        }
        // Nothing is written before the first rows, so a query that fails at once writes nothing.
        let mut next = Some(rows.try_next().await?.unwrap_or(empty));
        let mut header = !self.no_header;
        starting();
        while let Some(batch) = next {
            let mut text = Vec::new();
            if let Format::Csv = self.format {
                csv::WriterBuilder::new()
                    .with_header(std::mem::take(&mut header))
                    .with_null(self.null.clone())
                    .build(&mut text)
                    .write(&flattened(&batch)?)?;
            } else {
                json::WriterBuilder::new()
                    .with_explicit_nulls(true)
                    .build::<_, json::writer::LineDelimited>(&mut text)
                    .write(&batch)?;
            }
            out.write_all(&text)?;
            next = rows.try_next().await?;
        }
        Ok(out.flush()?)
    }
}
