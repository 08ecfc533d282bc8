//! What a session's or a worker's operators share: memory, and files to spill to.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::memory_pool::GreedyMemoryPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

pub fn runtime(memory_limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    // A listing that is kept would miss the files that other programs add to an external table.
    let mut runtime = RuntimeEnvBuilder::new().with_object_list_cache_limit(0);
    if let Some(bytes) = memory_limit {
        runtime = runtime.with_memory_pool(Arc::new(GreedyMemoryPool::new(bytes)));
    }
    let disk = DiskManagerBuilder::default();
    #[cfg(unix)]
    let disk = disk.with_temp_file_factory(Arc::new(unnamed::Factory));
    runtime.with_disk_manager_builder(disk).build_arc()
}

/// Spill files that have no name, so that the system frees them however the process ends.
#[cfg(unix)]
mod unnamed {
    use std::fs::File;
    use std::io::{self, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileExt;
    use std::path::{Path, PathBuf};
    use std::pin::Pin;
    use std::sync::Arc;

    use bytes::Bytes;
    use datafusion::common::{Result, exec_datafusion_err};
    use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
    use futures::Stream;

    /// What DataFusion reads of its own files at a time.
    const READ_BYTES: usize = 128 << 10;

    pub(super) struct Factory;

    struct Spill {
        file: Arc<File>,
        /// That of its descriptor, by which this process can open it again.
        path: PathBuf,
    }

    struct Writer(Arc<File>);

    impl TempFileFactory for Factory {
        fn create_temp_file(&self, description: &str) -> Result<Arc<dyn SpillFile>> {
            let file = tempfile::tempfile().map_err(|error| {
                exec_datafusion_err!("{description}: {}: {error}", std::env::temp_dir().display())
            })?;
            let path = format!("/dev/fd/{}", file.as_raw_fd()).into();
            Ok(Arc::new(Spill { file: Arc::new(file), path }))
        }
    }

    impl SpillFile for Spill {
        fn path(&self) -> Option<&Path> {
            Some(&self.path)
        }

        fn size(&self) -> Option<u64> {
            self.file.metadata().ok().map(|metadata| metadata.len())
        }

        fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
            let start = (self.file.clone(), 0);
            Ok(Box::pin(futures::stream::try_unfold(start, async |(file, offset)| {
                let mut bytes = vec![0; READ_BYTES];
                let count = file.read_at(&mut bytes, offset)?;
                bytes.truncate(count);
                Ok((count > 0).then(|| (bytes.into(), (file, offset + count as u64))))
            })))
        }

        fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
            Ok(Box::new(Writer(self.file.clone())))
        }
    }

    impl Write for Writer {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl SpillWriter for Writer {
        fn finish(&mut self) -> Result<()> {
            Ok(())
        }
    }
}

pub fn tune(options: &mut ConfigOptions) {
    // The keys of one stream are a sparse part of their range, and an array still beats a hash table there.
    let density = &mut options.execution.perfect_hash_join_min_key_density;
    *density = density.min(0.04);
}
