//! The workers of a session, and which of them are alive.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{ChannelResolver, DistributedExt, GetWorkerInfoRequest};
use itertools::Itertools;
use url::Url;

use crate::access;
use crate::access::{Connector, Credentials, PROBE_TIME};
use crate::fragment::{Codec, Job};
use crate::shipped::Roots;

/// A worker, as a coordinator knows it.
#[derive(Clone, Debug)]
pub struct Member {
    /// Buckets are placed by this, so a worker that keeps its name keeps its buckets.
    pub name: String,
    /// Where it listens.
    pub url: String,
}

#[derive(Debug)]
pub struct Peer {
    name: String,
    pub url: Url,
    alive: AtomicBool,
}

/// The workers of a session.
#[derive(Debug)]
pub struct Cluster {
    pub peers: Vec<Peer>,
    connector: Connector,
    probing: AtomicBool,
    pub roots: Roots,
}

impl Cluster {
    /// Every worker must answer now, so that a wrong address, secret or version is not taken for a death.
    pub async fn connect(
        members: &[Member],
        credentials: Credentials,
        roots: Roots,
    ) -> Result<Arc<Self>> {
        let peer = |member: &Member| {
            Ok(Peer {
                name: member.name.clone(),
                url: access::url_of(&member.url)?,
                alive: true.into(),
            })
        };
        let peers = members.iter().map(peer).collect::<Result<Vec<_>>>()?;
        if peers.is_empty()
            || !peers.iter().map(|peer| &peer.url).all_unique()
            || !peers.iter().map(|peer| &peer.name).all_unique()
        {
            return exec_err!("a cluster takes at least one worker, and each only once");
        }
        let connector = Connector::new(credentials.with_secret()?);
        let cluster = Self { peers, connector, probing: false.into(), roots };
        futures::future::try_join_all(cluster.peers.iter().map(|peer| cluster.greet(peer))).await?;
        Ok(Arc::new(cluster))
    }

    async fn greet(&self, peer: &Peer) -> Result<()> {
        let ask = async {
            self.connector
                .get_worker_client_for_url(&peer.url)
                .await?
                .get_worker_info(GetWorkerInfoRequest {})
                .await
        };
        let answer = tokio::time::timeout(PROBE_TIME, ask)
            .await
            .unwrap_or_else(|_| exec_err!("it does not answer"));
        answer.map(drop).map_err(|error| {
            exec_datafusion_err!("the worker {}: {}", peer.url, error.find_root().message())
        })
    }

    /// Finds out which workers are alive.
    pub async fn probe(&self) {
        let probe =
            async |peer: &Peer| peer.alive.store(self.greet(peer).await.is_ok(), Ordering::Relaxed);
        futures::future::join_all(self.peers.iter().map(probe)).await;
    }

    pub fn is_alive(&self, peer: usize) -> bool {
        self.peers[peer].alive.load(Ordering::Relaxed)
    }

    /// The positions of the workers for the next statement. Dead ones are asked meanwhile whether they are back.
    pub async fn alive(self: &Arc<Self>) -> Result<Vec<usize>> {
        let alive = || (0..self.peers.len()).filter(|peer| self.is_alive(*peer)).collect_vec();
        if alive().is_empty() {
            self.probe().await;
        } else if alive().len() < self.peers.len() && !self.probing.swap(true, Ordering::Relaxed) {
            let cluster = self.clone();
            tokio::spawn(async move {
                cluster.probe().await;
                cluster.probing.store(false, Ordering::Relaxed);
            });
        }
        Some(alive()).filter(|alive| !alive.is_empty()).ok_or_else(|| {
            exec_datafusion_err!(
                "no worker is alive: {}",
                self.peers.iter().map(|peer| &peer.url).join(", ")
            )
        })
    }

    /// The job of a query that is planned for these workers.
    pub fn job(&self, peers: &[usize]) -> Job<'_> {
        Job::new(self.names(peers), &self.roots)
    }

    pub fn names(&self, peers: &[usize]) -> Vec<String> {
        peers.iter().map(|peer| self.peers[*peer].name.clone()).collect()
    }

    /// The configuration under which stages go to these workers. Each has the task of its position,
    /// and one that is alive takes that of a dead one.
    pub fn configure(self: &Arc<Self>, config: &SessionConfig, peers: &[usize]) -> SessionConfig {
        let alive = peers.iter().copied().filter(|peer| self.is_alive(*peer)).collect_vec();
        let runner = |(task, peer): (usize, &usize)| {
            if self.is_alive(*peer) || alive.is_empty() { *peer } else { alive[task % alive.len()] }
        };
        let urls = peers
            .iter()
            .enumerate()
            .map(runner)
            .map(|peer| self.peers[peer].url.clone())
            .collect_vec();
        let turns = std::sync::atomic::AtomicUsize::new(0);
        let mut config = config.clone();
        config.set_distributed_channel_resolver(self.connector.clone());
        config.set_distributed_user_codec(Codec(None));
        config.set_distributed_route_tasks_handler(
            move |stage: datafusion_distributed::RouteTasksEvent| {
                let first = if stage.task_count == 1 {
                    turns.fetch_add(1, Ordering::Relaxed) % urls.len()
                } else {
                    0
                };
                Some(Ok(datafusion_distributed::RouteTasksEventResponse::new(
                    urls.iter().skip(first).take(stage.task_count).cloned().collect(),
                )))
            },
        );
        config
    }
}
