//! Lets a sink's files appear only once all of them are whole.
//!
//! A sink finishes its files even when its input ends in an error. So it writes under a hidden folder
//! beside its target, from which the files are moved if it succeeds.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::datasource::listing::ListingTableUrl;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::{
    DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::local::LocalFileSystem;
use datafusion::object_store::path::Path;
use datafusion::object_store::prefix::PrefixStore;
use datafusion::object_store::{ObjectStore, ObjectStoreExt};
use futures::{StreamExt, TryStreamExt};
use weir_kernels::batch::Batches;
use weir_kernels::operator::{Operator, Plan, Run, plan, unordered};

use super::folders::FolderNames;
use crate::scratch::Scratch;

/// Readers pass over a name that starts with a point.
const PREFIX: &str = ".weir-writing-";
/// The folder of the sink's files, within the hidden one.
const FILES: &str = "files";

#[derive(Clone)]
struct Staged {
    target: ListingTableUrl,
    folders: FolderNames,
}

pub(super) fn staged(sink: Plan, target: ListingTableUrl, folders: FolderNames) -> Plan {
    let properties = unordered(sink.schema(), 1);
    plan(Staged { target, folders }, vec![sink], properties)
}

async fn files_under(store: &dyn ObjectStore, folder: &Path) -> Result<Vec<Path>> {
    Ok(store.list(Some(folder)).map_ok(|file| file.location).try_collect().await?)
}

/// Puts a file in the place of another, with its permissions, and behind any links to it.
fn replace(new: &std::path::Path, old: &std::path::Path) -> std::io::Result<()> {
    let old = old.canonicalize()?;
    // After a loss of power, the name must not be that of a file whose bytes never arrived.
    std::fs::File::open(new)?.sync_all()?;
    std::fs::set_permissions(new, old.metadata()?.permissions())?;
    std::fs::rename(new, old)
}

impl Staged {
    /// The hidden folder. A local one is on the target's file system, and goes when it is dropped.
    fn stage(&self) -> Result<(Path, Option<Scratch>)> {
        if self.target.object_store() != ObjectStoreUrl::local_filesystem() {
            let beside = self.target.prefix().parent().unwrap_or_default();
            return Ok((beside.join(format!("{PREFIX}{}", uuid::Uuid::new_v4())), None));
        }
        let target =
            <_ as AsRef<url::Url>>::as_ref(&self.target).to_file_path().unwrap_or_default();
        let target = target.canonicalize().unwrap_or(target);
        if target.exists() && !target.is_file() && !target.is_dir() {
            return exec_err!("{}: only a regular file can be replaced", target.display());
        }
        let nearest = target.ancestors().find(|path| path.is_dir()).unwrap_or(&target);
        let folder = Scratch::new(nearest, PREFIX)
            .map_err(|error| exec_datafusion_err!("{}: {error}", nearest.display()))?;
        Ok((Path::from_absolute_path(folder.path())?.join(FILES), Some(folder)))
    }

    /// Moves the files to their places, or takes back those moved if one cannot be.
    async fn publish(&self, store: &dyn ObjectStore, stage: &Path, is_local: bool) -> Result<()> {
        let mut moves = Vec::new();
        for file in files_under(store, stage).await? {
            let parts = file.prefix_match(stage).into_iter().flatten();
            let names: Result<Vec<_>> =
                parts.map(|part| self.folders.true_name(part.as_ref())).collect();
            moves.push((Path::parse(names?.join("/"))?, file));
        }
        for (done, (place, file)) in moves.iter().enumerate() {
            let on_disk = |path| LocalFileSystem::new().path_to_filesystem(path);

            if is_local && on_disk(place)?.exists() {
                replace(&on_disk(file)?, &on_disk(place)?)?;
                continue;
            }
            if let Err(error) = store.rename(file, place).await {
                for (place, _) in &moves[..done] {
                    _ = store.delete(place).await;
                }
                return Err(error.into());
            }
        }
        Ok(())
    }

    async fn write(self, sink: Plan, context: Arc<TaskContext>) -> Result<Vec<RecordBatch>> {
        let address = self.target.object_store();
        let store = context.runtime_env().object_store(&address)?;
        let (stage, local) = self.stage()?;
        let stores = DefaultObjectStoreRegistry::new();
        stores.register_store(
            address.as_ref(),
            Arc::new(PrefixStore::new(store.clone(), stage.clone())),
        );
        let runtime = RuntimeEnvBuilder::from_runtime_env(&context.runtime_env());
        let runtime = runtime.with_object_store_registry(Arc::new(stores)).build_arc()?;
        let written = async {
            // Only the sink is turned aside: its input may read the very files that it replaces.
            let rows =
                sink.children().into_iter().map(|input| within(context.clone(), input.clone()));
            let sink = datafusion::physical_plan::replace_children_if_necessary(
                sink.clone(),
                rows.collect(),
            )?;
            let aside =
                TaskContext::default().with_session_config(context.session_config().clone());
            let counts =
                datafusion::physical_plan::collect(sink, Arc::new(aside.with_runtime(runtime)))
                    .await?;
            self.publish(&*store, &stage, local.is_some()).await.map(|()| counts)
        };
        let outcome = written.await;
        if outcome.is_err() && local.is_none() {
            for file in files_under(&*store, &stage).await.unwrap_or_default() {
                _ = store.delete(&file).await;
            }
        }
        outcome
    }
}

impl Operator for Staged {
    fn name(&self) -> &'static str {
        "StagedWriteExec"
    }

    fn run(&self, run: Run) -> Result<Batches> {
        let counts = self.clone().write(run.inputs[0].clone(), run.context);
        let counts = futures::stream::once(counts).map_ok(|all| futures::stream::iter(all).map(Ok));
        Ok(counts.try_flatten().boxed())
    }
}

/// Runs its input in a context of its own, whichever it is given.
struct Within(Arc<TaskContext>);

fn within(context: Arc<TaskContext>, input: Plan) -> Plan {
    let properties = input.properties().clone();
    plan(Within(context), vec![input], properties)
}

impl Operator for Within {
    fn name(&self) -> &'static str {
        "WithinContextExec"
    }

    fn run(&self, mut run: Run) -> Result<Batches> {
        run.context = self.0.clone();
        Ok(run.input()?.boxed())
    }
}
