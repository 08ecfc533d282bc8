//! The names of the folders that a write to a partitioned target makes.
//!
//! DataFusion writes a NULL as 0 or as empty text, and refuses the name that stands for one. So it is
//! given the keys as text under other names, and its folders get their true names when they move.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Column, Result, exec_err, plan_datafusion_err, plan_err};
use datafusion::datasource::listing::{ListingTable, ListingTableConfig};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr as df;
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{DmlStatement, Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::object_store::path::PathPart;

use crate::listing::NULL_FOLDER;

const KEEPS_COLUMNS: &str = "execution.keep_partition_by_columns";
/// Starts the text of a key that is not NULL. That of a NULL is empty.
const PRESENT: char = 'v';

/// For each key, the name that DataFusion is given and the true one.
#[derive(Clone, Default)]
pub(super) struct FolderNames(Vec<(String, String)>);

impl FolderNames {
    fn for_keys<'k>(keys: impl Iterator<Item = &'k str>) -> Self {
        let token = uuid::Uuid::new_v4().simple();
        Self((0..).zip(keys).map(|(at, key)| (format!("{token}{at}"), key.to_owned())).collect())
    }

    fn stand_ins(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(stand_in, _)| stand_in.clone())
    }

    /// The rows with their stand-in keys at the end, and with the true keys only if `keeps`.
    fn marked(&self, rows: &Arc<LogicalPlan>, keeps: bool) -> Result<Arc<LogicalPlan>> {
        let is_written =
            |column: &Column| keeps || self.0.iter().all(|(_, key)| *key != column.name);
        let columns = rows.schema().columns().into_iter();
        let mut written: Vec<_> = columns.filter(is_written).map(Expr::from).collect();
        if written.is_empty() {
            return plan_err!("PARTITIONED BY leaves no column for the files");
        }
        for (stand_in, name) in &self.0 {
            let text = df::cast(df::ident(name), DataType::Utf8);
            let marked =
                df::binary_expr(df::lit(PRESENT.to_string()), df::Operator::StringConcat, text);
            written.push(
                df::when(df::ident(name).is_null(), df::lit("")).otherwise(marked)?.alias(stand_in),
            );
        }
        Ok(Arc::new(LogicalPlanBuilder::from(rows.clone()).project(written)?.build()?))
    }

    /// Changes an INSERT to write to a table like its own, with stand-in names.
    pub fn of_insert(
        insert: &mut DmlStatement,
        table: &ListingTable,
        session: &dyn Session,
    ) -> Result<Self> {
        let keys = &table.options().table_partition_cols;
        if keys.is_empty() {
            return Ok(Self::default());
        } else if session.config_options().execution.keep_partition_by_columns {
            return plan_err!("an INSERT into a partitioned table needs `{KEEPS_COLUMNS}` off");
        }
        let names = Self::for_keys(keys.iter().map(|(name, _)| name.as_str()));
        let stand_ins = names.stand_ins().map(|name| (name, DataType::Utf8)).collect();
        let schema = table.schema();
        let in_files: Vec<_> = (0..schema.fields().len() - keys.len()).collect();
        let config = ListingTableConfig::new_with_multi_paths(table.table_paths().clone())
            .with_listing_options(table.options().clone().with_table_partition_cols(stand_ins))
            .with_schema(Arc::new(schema.project(&in_files)?));
        insert.target = provider_as_source(Arc::new(ListingTable::try_new(config)?));
        insert.input = names.marked(&insert.input, false)?;
        Ok(names)
    }

    /// Changes a COPY to write under stand-in names.
    pub fn of_copy(copy: &mut CopyTo, session: &dyn Session) -> Result<Self> {
        let keeps = match copy.options.get(KEEPS_COLUMNS).map(|text| text.trim()) {
            _ if copy.partition_by.is_empty() => return Ok(Self::default()),
            None => session.config_options().execution.keep_partition_by_columns,
            Some(text) => text.parse().map_err(|_| {
                plan_datafusion_err!("`{KEEPS_COLUMNS}` takes true or false, not `{text}`")
            })?,
        };
        let names = Self::for_keys(copy.partition_by.iter().map(String::as_str));
        copy.input = names.marked(&copy.input, keeps)?;
        copy.partition_by = names.stand_ins().collect();
        copy.options.insert(KEEPS_COLUMNS.to_owned(), false.to_string());
        Ok(names)
    }

    /// The true name of a folder or file that was written.
    pub fn true_name(&self, written: &str) -> Result<String> {
        let key = written.split_once('=').and_then(|(stand_in, marked)| {
            self.0.iter().find(|(known, _)| known == stand_in).map(|(_, name)| (name, marked))
        });
        let Some((name, marked)) = key else { return Ok(written.to_owned()) };
        let value = match marked.strip_prefix(PRESENT) {
            Some(NULL_FOLDER) => {
                return exec_err!("`{NULL_FOLDER}` in `{name}` would be read back as NULL");
            }
            Some(value) => value,
            None => NULL_FOLDER,
        };
        let name = PathPart::from(name.as_str()).as_ref().replace('=', "%3D");
        Ok(format!("{name}={value}"))
    }
}
