//! `CREATE EXTERNAL TABLE` in a session. DataFusion lists and reads such a table's files, so one whose
//! rows it would lose or mix up is refused.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider, TableProviderFactory};
use datafusion::common::{Result, exec_err};
use datafusion::datasource::listing_table_factory::ListingTableFactory;
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::logical_expr::CreateExternalTable;
use datafusion::object_store::local::LocalFileSystem;
use datafusion::physical_plan::ExecutionPlan;

use crate::csv::common_header;
use crate::listing::visible_files;

const HAS_HEADER: &str = "format.has_header";

#[derive(Debug)]
pub struct ExternalTables;

/// The local files that a scan reads.
fn files_read(scan: &dyn ExecutionPlan) -> BTreeSet<PathBuf> {
    let source = scan.downcast_ref::<DataSourceExec>().map(|scan| scan.data_source());
    let config = source.and_then(|source| source.downcast_ref::<FileScanConfig>());
    let files = config.into_iter().flat_map(|it| &it.file_groups).flat_map(|group| group.iter());
    let store = LocalFileSystem::new();
    files.filter_map(|file| store.path_to_filesystem(&file.object_meta.location).ok()).collect()
}

/// The files that are not empty at some locations, if none of those is a URL or a pattern.
fn files_at(locations: &[String]) -> Result<Option<BTreeSet<PathBuf>>> {
    let mut files = BTreeSet::new();
    for location in locations.iter().map(Path::new) {
        if !location.exists() {
            return Ok(None);
        }
        for file in visible_files(location)? {
            if file.metadata()?.len() > 0 {
                files.insert(file.canonicalize()?);
            }
        }
    }
    Ok(Some(files))
}

#[async_trait]
impl TableProviderFactory for ExternalTables {
    async fn create(
        &self,
        session: &dyn Session,
        statement: &CreateExternalTable,
    ) -> Result<Arc<dyn TableProvider>> {
        let factory = ListingTableFactory::new();
        let Some(present) = files_at(&statement.locations)?.filter(|_| !statement.unbounded) else {
            return factory.create(session, statement).await;
        };
        let mut statement = statement.clone();
        if statement.file_type == "CSV" && statement.options.is_empty() {
            let has_header = common_header(present.iter().cloned())?;
            statement.options.extend(has_header.map(|it| (HAS_HEADER.to_owned(), it.to_string())));
        }
        let table = factory.create(session, &statement).await?;
        let read = files_read(&*table.scan(session, None, &[], None).await?);
        let read: BTreeSet<_> =
            read.iter().map(|file| file.canonicalize()).collect::<Result<_, _>>()?;
        let (path, fault) =
            match (present.difference(&read).next(), read.difference(&present).next()) {
                (Some(path), _) => (path, "pass over this file"),
                (_, Some(path)) => (path, "read this hidden file"),
                (None, None) => return Ok(table),
            };
        exec_err!(
            "{}: an external table would {fault}; give LOCATION a pattern, or query the folder as 'path/'",
            path.display()
        )
    }
}
