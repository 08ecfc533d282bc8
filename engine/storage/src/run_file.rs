//! Writes one run.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use datafusion::parquet::file::writer::SerializedFileWriter;
use weir_formats::parquet::{ChunkChecksums, checksum};
use weir_kernels::batch::reinterpreted;
use weir_kernels::parallel::in_parallel;

use crate::files::{Runs, at, step_done};
use crate::run::Run;
use crate::stored_type::file_type;
use crate::transaction::Transaction;

pub(crate) const ROW_GROUP_ROWS: usize = 122_880;
/// A row group of wide rows ends sooner.
pub(crate) const ROW_GROUP_BYTES: usize = 32 << 20;

/// It keeps no file open between row groups, since a write may have thousands under way.
pub(crate) struct RunFile {
    run: Run,
    path: PathBuf,
    schema: SchemaRef,
    encoder: SerializedFileWriter<Vec<u8>>,
    columns: ArrowRowGroupWriterFactory,
    checksums: ChunkChecksums,
    durable: bool,
}

impl RunFile {
    pub fn create(transaction: &Transaction, schema: &Schema, bucket: usize) -> Result<Self> {
        let fields = schema
            .fields()
            .iter()
            .map(|field| field.as_ref().clone().with_data_type(file_type(field.data_type())));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        // Pages are not compressed, and a dictionary stays small enough for the processor's cache:
        // a scan costs little more than a copy.
        let properties = WriterProperties::builder()
            .set_dictionary_page_size_limit(96 << 10)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let (encoder, columns) =
            ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties.build()))
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(|error| exec_datafusion_err!("a column cannot be stored: {error}"))?;
        let (file, path) = transaction.new_file(Runs::path)?;
        let run = Run { file, bucket, rows: 0, mask: None, checksum: None, footer: Arc::default() };
        File::create_new(&path).map_err(at(&path))?;
        let durable = transaction.folder.is_durable();
        Ok(Self { run, path, schema, encoder, columns, checksums: Default::default(), durable })
    }

    /// Adds a row group, given a way to get each of its columns.
    pub fn append(
        &mut self,
        rows: usize,
        threads: usize,
        column: impl Fn(usize) -> Result<ArrayRef> + Sync,
    ) -> Result<()> {
        let leaves = self.columns.create_column_writers(self.encoder.flushed_row_groups().len())?;
        let mut writers: Vec<_> = self.schema.fields().iter().map(|_| Vec::new()).collect();
        for (leaf, writer) in leaves.into_iter().enumerate() {
            writers[self.encoder.schema_descr().get_column_root_idx(leaf)].push(writer);
        }
        let chunks = in_parallel(threads, writers.into_iter().enumerate(), |(at, writers)| {
            let field = self.schema.field(at);
            let leaves = compute_leaves(field, &reinterpreted(column(at)?, field.data_type())?)?;
            let encoded = writers
                .into_iter()
                .zip(leaves)
                .map(|(mut writer, leaf)| writer.write(&leaf).and_then(|()| writer.close()));
            Ok(encoded.collect::<Result<Vec<_>, _>>()?)
        })?;
        let mut group = self.encoder.next_row_group()?;
        chunks.into_iter().flatten().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        let group = group.close()?;
        self.run.rows += rows as u64;
        self.encoder.flush()?;
        let bytes = std::mem::take(self.encoder.inner_mut());
        let offset = self.encoder.bytes_written() - bytes.len();
        self.checksums.add(&group, &bytes, offset as u64);
        self.write(&bytes).map(drop)
    }

    fn write(&self, bytes: &[u8]) -> Result<File> {
        let mut file = File::options().append(true).open(&self.path).map_err(at(&self.path))?;
        file.write_all(bytes).map_err(at(&self.path))?;
        step_done();
        Ok(file)
    }

    /// It has had a row group, so all that is left to write is the footer.
    pub fn finish(mut self) -> Result<Run> {
        self.encoder.append_key_value_metadata(self.checksums.for_footer());
        self.encoder.finish()?;
        let footer = std::mem::take(self.encoder.inner_mut());
        let file = self.write(&footer)?;
        if self.durable {
            file.sync_all().map_err(at(&self.path))?;
        }
        Ok(Run { checksum: Some(checksum(&footer)), ..self.run })
    }
}
