//! `COPY table FROM 'path'`: loads a CSV or Parquet file, or a folder of them.

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, make_comparator};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};

use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::Expr;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;
use weir_formats::csv::{CsvLoad, CsvOptions};
use weir_formats::listing::{DataFile, data_files, is_parquet};
use weir_formats::parquet::ParquetTable;
use weir_formats::version::Version;
use weir_lowering::import::has_expr;
use weir_storage::Column;

use super::write::{Origin, conformed, refusal};
use super::{Commands, draft_of, layout};
use crate::grammar::Load;

enum Format {
    Csv(CsvLoad),
    Parquet(Arc<ParquetTable>),
}

struct File {
    version: Version,
    format: Format,
    /// The table's column for each of the file's.
    fields: Vec<FieldRef>,
    /// The columns that its folders' names give.
    keys: Vec<(FieldRef, ScalarValue)>,
}

struct Files {
    files: Vec<File>,
    schema: SchemaRef,
    /// For a column that a file lacks.
    defaults: Vec<ScalarValue>,
    /// The number of the first row of each file read so far.
    starts: Mutex<Vec<u64>>,
}

impl File {
    fn open(
        DataFile { version, keys }: DataFile,
        columns: &[FieldRef],
        load: &Load,
    ) -> Result<Self> {
        let column_of = |name: &str| {
            let exact = columns.iter().find(|it| it.name() == name);
            exact
                .or_else(|| columns.iter().find(|it| it.name().eq_ignore_ascii_case(name)))
                .cloned()
        };
        let key = |(name, value): (String, _)| Some((column_of(&name)?, ScalarValue::Utf8(value)));
        let keys = keys.into_iter().filter_map(key).collect_vec();
        if !load.parquet.unwrap_or_else(|| is_parquet(&version.path)) {
            let given = keys.iter().map(|(field, _)| field.clone()).collect_vec();
            let csv = CsvLoad::open(version.clone(), columns, &given, &load.csv)?;
            return Ok(Self {
                version,
                fields: csv.fields.clone(),
                format: Format::Csv(csv),
                keys,
            });
        } else if load.csv != CsvOptions::default() {
            return Err(version.error("HEADER, DELIMITER and NULL are for CSV files"));
        }
        let alone = DataFile { version: version.clone(), keys: Vec::new() };
        let table = ParquetTable::open("", vec![alone], None)?;
        let field = |own: &FieldRef| {
            column_of(own.name()).ok_or_else(|| {
                version.error(format!(
                    "it has the column `{}`, which the table does not have",
                    own.name()
                ))
            })
        };
        let fields: Vec<_> = table.schema.fields().iter().map(field).try_collect()?;
        match fields.iter().duplicates().next() {
            Some(twice) => {
                Err(version.error(format!("it has the column `{}` twice", twice.name())))
            }
            None => Ok(Self { fields, version, format: Format::Parquet(table), keys }),
        }
    }

    fn key(&self, column: &FieldRef) -> Option<&ScalarValue> {
        self.keys.iter().find(|(field, _)| field == column).map(|(_, value)| value)
    }

    fn read(&self, mut take: impl FnMut(Vec<ArrayRef>) -> bool) -> Result<()> {
        let table = match &self.format {
            Format::Csv(csv) => return csv.read(take),
            Format::Parquet(table) => table,
        };
        for batch in table.batches()? {
            if !take(batch?.columns().to_vec()) {
                break;
            }
        }
        Ok(())
    }
}

impl Files {
    /// Gives `take` the table's columns for each few thousand rows, until it returns false.
    fn read(&self, mut take: impl FnMut(Result<Vec<ArrayRef>>) -> bool) -> Result<()> {
        let mut seen = 0;
        let mut more = true;
        self.starts.lock().clear();
        for file in &self.files {
            self.starts.lock().push(seen);
            file.read(|given| {
                let rows = given.first().map_or(0, |column| column.len());
                let column = |(field, default): (&FieldRef, &ScalarValue)| match file
                    .fields
                    .iter()
                    .position(|it| it == field)
                {
                    Some(at) => Ok(given[at].clone()),
                    None => file.key(field).unwrap_or(default).to_array_of_size(rows),
                };
                let all = self
                    .schema
                    .fields()
                    .iter()
                    .zip(&self.defaults)
                    .map(column)
                    .collect::<Result<Vec<_>>>();
                more = take(all.and_then(|all| {
                    conformed(&self.schema, &all, seen)
                        .map_err(|bad| refusal(self, &self.schema, bad))
                }));
                seen += rows as u64;
                more
            })?;
            if !more {
                break;
            }
        }
        Ok(())
    }
}

impl Origin for Files {
    fn place(&self, row: u64) -> String {
        let starts = self.starts.lock().clone();
        let at = starts.partition_point(|start| *start <= row).saturating_sub(1);
        let file = &self.files[at];
        let row = row - starts[at];
        let line = if let Format::Csv(csv) = &file.format { csv.line_of(row).ok() } else { None };
        match line {
            Some(line) => format!("{}: line {line}", file.version.path.display()),
            None => format!("{}: row {}", file.version.path.display(), row + 1),
        }
    }

    fn find(&self, columns: &[usize], values: &RecordBatch) -> Option<u64> {
        let mut seen = 0;
        let mut found = None;
        let search = |rows: Result<Vec<ArrayRef>>| {
            let Ok(rows) = rows else { return false };
            let orders = columns
                .iter()
                .zip(values.columns())
                .flat_map(|(at, value)| make_comparator(&rows[*at], value, Default::default()))
                .collect_vec();
            let last =
                (0..rows[0].len()).rfind(|row| orders.iter().all(|order| order(*row, 0).is_eq()));
            found = last.map(|row| seen + row as u64).or(found);
            seen += rows[0].len() as u64;
            true
        };
        self.read(search).ok().and(found)
    }
}

impl Commands<'_> {
    async fn default_value(&self, field: &FieldRef, column: &Column) -> Result<ScalarValue> {
        let query = self.default_of(field, column).await?;
        if has_expr(&query, Expr::is_volatile_node)? {
            return plan_err!(
                "the default of `{}` differs for each row: load with INSERT .. SELECT .. FROM 'file'",
                field.name()
            );
        }
        let rows = self.query(&query).await?.try_next().await?;
        rows.map_or(Ok(ScalarValue::Null), |rows| ScalarValue::try_from_array(rows.column(0), 0))
    }

    pub(super) async fn load(&self, name: &str, load: &Load) -> Result<()> {
        let transaction = self.begin().await?;
        let mut table = draft_of(&transaction, name, "table")?;
        layout::keep_schedule(&mut table)?;
        let schema = table.schema.clone();
        let listed = layout::positions(&table, &load.columns)?;
        let columns = if listed.is_empty() {
            schema.fields().to_vec()
        } else {
            listed.iter().map(|at| schema.fields()[*at].clone()).collect()
        };
        let files: Vec<_> = data_files(Path::new(&load.path))?
            .into_iter()
            .map(|file| File::open(file, &columns, load))
            .try_collect()?;
        if files.is_empty() {
            return plan_err!("{}: there is no CSV or Parquet file there", load.path);
        }
        let mut defaults = Vec::new();
        for (field, column) in schema.fields().iter().zip(&table.definition.columns) {
            let is_missing =
                files.iter().any(|file| !file.fields.contains(field) && file.key(field).is_none());
            let is_needed = is_missing && column.default.is_some();
            defaults.push(if is_needed {
                self.default_value(field, column).await?
            } else {
                ScalarValue::Null
            });
        }
        let files = Arc::new(Files { files, schema, defaults, starts: Mutex::default() });
        // The files are read on a thread of their own while the rows before are sorted and written.
        let (sender, mut receiver) = tokio::sync::mpsc::channel(32);
        let source = files.clone();
        let reader =
            std::thread::spawn(move || source.read(|rows| sender.blocking_send(rows).is_ok()));
        let ending = futures::stream::once(async move {
            reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).err().map(Err)
        });
        let rows = futures::stream::poll_fn(move |task| receiver.poll_recv(task))
            .chain(ending.filter_map(std::future::ready));
        self.append(&transaction, &mut table, rows.boxed(), &*files).await?;
        self.finish_write(transaction, table, false).await
    }
}
