//! Writes a row of only NULLs as `"",""`. As `,` it would be an empty row, which readers pass over.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, is_not_null};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::common::runtime::SpawnedTask;
use datafusion::datasource::file_format::csv::{CsvSerializer, CsvSink};
use datafusion::datasource::file_format::write::demux::DemuxedStreamReceiver;
use datafusion::datasource::file_format::write::{BatchSerializer, orchestration};
use datafusion::datasource::physical_plan::{FileSink, FileSinkConfig};
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::object_store::ObjectStore;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType};
use itertools::Itertools;
use weir_kernels::batch::true_rows;
use weir_kernels::operator::Plan;

#[derive(Debug)]
struct Sink(CsvSink);

/// The same plan with such a sink, if it writes CSV.
pub(super) fn keeping_empty_rows(plan: Plan) -> Plan {
    let Some(writer) = plan.downcast_ref::<DataSinkExec>() else { return plan };
    let Some(csv) = writer.sink().downcast_ref::<CsvSink>() else { return plan };
    let sink = Sink(CsvSink::new(csv.config().clone(), csv.writer_options().clone()));
    Arc::new(DataSinkExec::new(writer.input().clone(), Arc::new(sink), writer.sort_order().clone()))
}

struct Serializer {
    plain: CsvSerializer,
    /// It puts every cell in quotes.
    quoting: CsvSerializer,
}

/// The rows with a cell that is neither NULL nor blank text.
fn rows_with_values(rows: &RecordBatch) -> Result<BooleanBuffer> {
    let mut filled = BooleanBuffer::new_unset(rows.num_rows());
    for column in rows.columns() {
        if filled.count_set_bits() == rows.num_rows() {
            break;
        }
        let own = if column.data_type().is_string() {
            let text = cast(column, &DataType::Utf8View)?;
            text.as_string_view()
                .iter()
                .map(|cell| cell.is_some_and(|it| !it.trim().is_empty()))
                .collect()
        } else {
            true_rows(&is_not_null(column)?)
        };
        filled = &filled | &own;
    }
    Ok(filled)
}

impl BatchSerializer for Serializer {
    fn serialize(&self, rows: RecordBatch, is_first: bool) -> Result<Bytes> {
        let filled = rows_with_values(&rows)?;
        if filled.count_set_bits() == rows.num_rows() {
            return self.plain.serialize(rows, is_first);
        }
        let mut text = self.plain.serialize(rows.slice(0, 0), is_first)?.to_vec();
        let mut start = 0;
        for (count, has_values) in filled.iter().dedup_with_count() {
            let serializer = if has_values { &self.plain } else { &self.quoting };
            text.extend(serializer.serialize(rows.slice(start, count), false)?);
            start += count;
        }
        Ok(text.into())
    }
}

#[async_trait]
impl FileSink for Sink {
    fn config(&self) -> &FileSinkConfig {
        self.0.config()
    }

    async fn spawn_writer_tasks_and_join(
        &self,
        context: &Arc<TaskContext>,
        splitter: SpawnedTask<Result<()>>,
        files: DemuxedStreamReceiver,
        store: Arc<dyn ObjectStore>,
    ) -> Result<u64> {
        let options = self.0.writer_options();
        let serializer = |format: datafusion::arrow::csv::WriterBuilder| {
            CsvSerializer::new().with_header(format.header()).with_builder(format)
        };
        let format = options.writer_options.clone();
        let quoting = serializer(format.clone().with_quote_style(csv::QuoteStyle::Always));
        let serializer = Arc::new(Serializer { plain: serializer(format), quoting });
        let compression = options.compression.into();
        let level = options.compression_level;
        orchestration::spawn_writer_tasks_and_join(
            context,
            serializer,
            compression,
            level,
            store,
            splitter,
            files,
        )
        .await
    }
}

#[async_trait]
impl DataSink for Sink {
    fn schema(&self) -> &SchemaRef {
        self.0.schema()
    }

    async fn write_all(
        &self,
        rows: SendableRecordBatchStream,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        FileSink::write_all(self, rows, context).await
    }
}

impl DisplayAs for Sink {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt_as(format, f)
    }
}
