//! The names of the folders that `COPY .. PARTITIONED BY` makes.
//!
//! DataFusion writes a NULL as 0 or as empty text, and refuses the name that stands for one. So it is
//! given the keys as text under other names, and its folders get their true names when they move.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::Session;
use datafusion::common::{Result, exec_err, plan_datafusion_err, plan_err};
use datafusion::logical_expr::dml::CopyTo;
use datafusion::logical_expr::{self as df, Expr, LogicalPlanBuilder};
use datafusion::object_store::path::PathPart;

use crate::tables::NULL_FOLDER;

const KEEPS_COLUMNS: &str = "execution.keep_partition_by_columns";
/// Starts the text of a key that is not NULL. That of a NULL is empty.
const PRESENT: char = 'v';

/// For each key, the name that DataFusion is given and the true one.
#[derive(Clone, Default)]
pub(super) struct FolderNames(Vec<(String, String)>);

impl FolderNames {
    /// Changes the statement to write under stand-in names.
    pub fn take_over(copy: &mut CopyTo, session: &dyn Session) -> Result<Self> {
        let keeps = match copy.options.get(KEEPS_COLUMNS).map(|text| text.trim()) {
            _ if copy.partition_by.is_empty() => return Ok(Self::default()),
            None => session.config_options().execution.keep_partition_by_columns,
            Some(text) => text.parse().map_err(|_| {
                plan_datafusion_err!("`{KEEPS_COLUMNS}` takes true or false, not `{text}`")
            })?,
        };
        let token = uuid::Uuid::new_v4().simple();
        let names: Vec<_> = (0..)
            .zip(&copy.partition_by)
            .map(|(at, name)| (format!("{token}{at}"), name.clone()))
            .collect();
        let columns = copy.input.schema().columns().into_iter();
        let mut written: Vec<_> = columns
            .filter(|it| keeps || !copy.partition_by.contains(&it.name))
            .map(Expr::from)
            .collect();
        if written.is_empty() {
            return plan_err!("PARTITIONED BY leaves no column for the files");
        }
        for (stand_in, name) in &names {
            let text = df::cast(df::ident(name), DataType::Utf8);
            let marked =
                df::binary_expr(df::lit(PRESENT.to_string()), df::Operator::StringConcat, text);
            written.push(
                df::when(df::ident(name).is_null(), df::lit("")).otherwise(marked)?.alias(stand_in),
            );
        }
        copy.input =
            Arc::new(LogicalPlanBuilder::from(copy.input.clone()).project(written)?.build()?);
        copy.partition_by = names.iter().map(|(stand_in, _)| stand_in.clone()).collect();
        copy.options.insert(KEEPS_COLUMNS.to_owned(), false.to_string());
        Ok(Self(names))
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
