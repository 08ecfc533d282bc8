//! The machine's memory, and a guard for what the memory limit does not count.

use std::time::Duration;

use anyhow::{Error, anyhow};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// What the process may have beside twice the limit.
const SLACK: u64 = 2 << 30;

/// The bytes of the machine, or of the container.
pub fn of_machine() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    Some(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory))
}

fn resident() -> Option<u64> {
    let mut system = System::new().ok()?;
    let own = sysinfo::get_current_pid().ok()?;
    let memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    Some(system.process(own)?.memory())
}

/// Ends once the process is far past its limit, or near to being killed. Some of DataFusion's
/// aggregates leave strings out of their count, and a result for a table is not counted at all.
pub async fn exhausted(limit: Option<u64>) -> Error {
    tokio::time::sleep(LOOK_EVERY).await;
    let beyond = limit.map(|limit| limit.saturating_mul(2).saturating_add(SLACK));
    let most = of_machine().map(|bytes| bytes / 8 * 7).into_iter().chain(beyond).min();
    loop {
        // What an earlier statement freed may not have gone back yet.
        let is_over = || resident().zip(most).filter(|(held, most)| held > most);
        if let Some((held, _)) =
            is_over().inspect(|_| mimalloc::collect(true)).and_then(|_| is_over())
        {
            return anyhow!("the statement is out of memory: the process holds {} MiB", held >> 20);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
