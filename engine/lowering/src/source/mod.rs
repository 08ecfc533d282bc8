//! Tables: where their rows are, and what is known about them.

mod resolve;
mod statistics;
mod stored;

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::Result;
use weir_formats::csv::CsvTable;
use weir_formats::listing::DataFile;
use weir_formats::parquet::ParquetTable;
use weir_plan::{ColumnStats, Design, Table, TableFacts};

pub use self::resolve::{Sources, is_work_table};
pub use self::statistics::Statistics;
pub use self::stored::{STORED_ORDER, Stored, Tablet, TabletScan};

#[derive(Clone)]
pub enum Storage {
    /// Local files, which Weir reads itself.
    Parquet(Arc<ParquetTable>),
    Stored(Arc<dyn Stored>),
    Provider(Arc<dyn TableProvider>),
}

/// A table of one query.
pub struct Source {
    name: String,
    pub schema: SchemaRef,
    pub storage: Storage,
    statistics: Arc<Statistics>,
    /// On a worker, the dictionaries that the coordinator planned with.
    words: Option<std::collections::HashMap<usize, Vec<String>>>,
}

impl Source {
    pub fn table(&self) -> Table<'_> {
        Table(self)
    }

    pub fn stored(table: Arc<dyn Stored>) -> Result<Self> {
        Ok(Self {
            name: table.name().to_owned(),
            schema: table.schema(),
            statistics: table.statistics()?,
            storage: Storage::Stored(table),
            words: None,
        })
    }

    /// A table that is only to be scanned, as a plan that was made elsewhere says.
    pub fn shipped(
        name: String,
        schema: SchemaRef,
        storage: Storage,
        words: std::collections::HashMap<usize, Vec<String>>,
    ) -> Self {
        let statistics = Arc::new(Statistics::of_batches(&schema, Vec::new()));
        Self { name, schema, storage, statistics, words: Some(words) }
    }

    /// A number that changes whenever its rows do, if it is a table for which that can be told.
    pub fn stamp(&self) -> Option<u64> {
        match &self.storage {
            Storage::Stored(table) => Some(table.rows_version()),
            Storage::Parquet(table) => Some(DataFile::stamp_of(&table.files)),
            Storage::Provider(provider) => provider.downcast_ref().map(CsvTable::stamp),
        }
    }

    /// Whether two scans read the same rows in the same way.
    pub fn is(&self, other: &Self) -> bool {
        match (&self.storage, &other.storage) {
            (Storage::Stored(a), Storage::Stored(b)) => Arc::ptr_eq(a, b),
            (Storage::Parquet(a), Storage::Parquet(b)) => Arc::ptr_eq(a, b),
            (Storage::Provider(a), Storage::Provider(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl TableFacts for Source {
    fn name(&self) -> &str {
        &self.name
    }

    fn column_name(&self, index: usize) -> Option<&str> {
        self.schema.fields().get(index).map(|field| field.name().as_str())
    }

    fn never_null(&self, index: usize) -> bool {
        !self.schema.field(index).is_nullable()
            || match &self.storage {
                Storage::Parquet(table) => table.null_count(index) == Some(0),
                Storage::Stored(table) => table.has_no_null(index),
                Storage::Provider(_) => false,
            }
    }

    fn range(&self, index: usize) -> Option<(i64, i64)> {
        match &self.storage {
            Storage::Parquet(table) => table.range(index),
            Storage::Stored(table) => table.range(index),
            Storage::Provider(_) => None,
        }
    }

    fn bounds(&self, index: usize) -> Option<(i64, i64)> {
        match &self.storage {
            Storage::Parquet(table) => table.bounds(index),
            Storage::Stored(table) => table.bounds(index),
            Storage::Provider(_) => None,
        }
    }

    fn is_guessed(&self) -> bool {
        self.statistics.is_guessed
    }

    fn dictionary(&self, index: usize) -> Option<&[String]> {
        match &self.storage {
            _ if let Some(words) = &self.words => words.get(&index).map(Vec::as_slice),
            Storage::Stored(table) => table.dictionary(index),
            Storage::Parquet(table)
                if self.schema.field(index).data_type() == &DataType::Utf8View =>
            {
                table.dictionary(index, weir_plan::MOST_WORDS)
            }
            _ => None,
        }
    }

    fn provider(&self) -> Option<&dyn std::any::Any> {
        if let Storage::Provider(provider) = &self.storage { Some(&**provider) } else { None }
    }

    fn design(&self) -> &Design {
        if let Storage::Stored(table) = &self.storage { table.design() } else { Design::none() }
    }

    fn rows(&self) -> f64 {
        self.statistics.rows
    }

    fn stats(&self, index: usize) -> &ColumnStats {
        self.statistics.column(index)
    }

    fn distinct(&self, indexes: &[usize]) -> f64 {
        self.statistics.distinct(indexes)
    }
}
