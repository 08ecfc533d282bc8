//! A node that runs the fragments that coordinators send it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use weir_lowering::added::Operators;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion::execution::SessionStateBuilder;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{
    BroadcastExec, DistributedExt, NetworkBoundaryExt, WorkerPlanRewriteEvent,
    WorkerPlanRewriteEventResponse, WorkerQueryContext,
};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};
use weir_kernels::operator::Plan;
use weir_kernels::runtime;
use weir_kernels::runtime::tune;

use crate::access::{Connector, Credentials, PING, SILENCE, version};
use crate::boundary::is_fragment;
use crate::fragment::{Codec, Receiver};
use crate::shipped::Roots;

/// How a [`Worker`] is set up.
#[derive(Clone, Default)]
pub struct WorkerOptions {
    /// The folder of stored tables that it may read.
    pub db: Option<PathBuf>,
    /// The folder of Parquet files that it may read.
    pub data: Option<PathBuf>,
    /// The bytes that its operators may hold.
    pub memory_limit: Option<usize>,
    /// The secret that callers must have, and what it needs to call other workers.
    pub credentials: Credentials,
    /// In PEM, its certificate and that certificate's key. With them it speaks TLS.
    pub identity: Option<(String, String)>,
    /// The operators of your own that it can run.
    pub operators: Operators,
    /// Also runs DataFusion's own plans, which can read and write any file. For comparing planners.
    pub trust_any_plan: bool,
}

/// A node that is listening.
pub struct Worker {
    incoming: TcpIncoming,
    server: Server,
    options: WorkerOptions,
}

/// DataFusion's other operators could reach any file.
fn only_fragments(event: WorkerPlanRewriteEvent) -> Result<WorkerPlanRewriteEventResponse> {
    let known = |node: &Plan| {
        is_fragment(node)
            || node.is_network_boundary()
            || node.is::<RepartitionExec>()
            || node.is::<BroadcastExec>()
    };
    if event.plan.exists(|node| Ok(!known(node)))? {
        exec_err!("a worker runs only Weir's plans")
    } else {
        Ok(WorkerPlanRewriteEventResponse::new(event.plan))
    }
}

impl Worker {
    /// Any address but loopback needs TLS, and a secret that is given rather than the user's own.
    pub async fn listen(address: SocketAddr, mut options: WorkerOptions) -> Result<Self> {
        let has_secret = options.credentials.secret.is_some();
        let is_secured =
            has_secret && options.identity.is_some() && options.credentials.authority.is_some();
        if !address.ip().is_loopback() && !is_secured {
            return exec_err!(
                "{address} is not loopback, so it needs a secret, and a certificate, key and authority for TLS"
            );
        }
        options.credentials = options.credentials.with_secret()?;
        let mut server = Server::builder()
            .http2_keepalive_interval(Some(PING))
            .http2_keepalive_timeout(Some(SILENCE));
        server = server
            .max_concurrent_streams(None)
            .http2_max_pending_accept_reset_streams(Some(1 << 16));
        if let Some((certificate, key)) = &options.identity {
            let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
            server = server.tls_config(tls).map_err(|error| {
                exec_datafusion_err!("the certificate or its key cannot be used: {error:?}")
            })?;
        }
        let incoming = TcpIncoming::bind(address)
            .map_err(|error| exec_datafusion_err!("{address}: {error}"))?;
        Ok(Self { incoming: incoming.with_nodelay(Some(true)), server, options })
    }

    /// What a coordinator calls it by.
    pub fn url(&self) -> Result<String> {
        Ok(format!(
            "{}://{}",
            if self.options.identity.is_some() { "https" } else { "http" },
            self.incoming.local_addr()?
        ))
    }

    /// Runs until the process ends.
    pub async fn serve(mut self) -> Result<()> {
        let WorkerOptions {
            db, data, memory_limit, credentials, operators, trust_any_plan, ..
        } = self.options;
        let mut state = SessionStateBuilder::new().with_default_features().build();
        state.config_mut().set_extension(Arc::new(operators));
        let receiver =
            Arc::new(Receiver { roots: Roots { db, data }, state, opened: Default::default() });
        let connector = Connector::new(credentials.clone());
        let session = move |query: WorkerQueryContext| {
            let mut builder = query
                .builder
                .with_distributed_channel_resolver(connector.clone())
                .with_distributed_user_codec(Codec(Some(receiver.clone())));
            if !trust_any_plan {
                builder.set_distributed_worker_plan_rewrite_handler(only_fragments);
            }
            builder.config().iter_mut().for_each(|config| tune(config.options_mut()));
            // Fragments bring their own functions, and building DataFusion's for each task is slow.
            if !trust_any_plan {
                let runtime = builder.runtime_env().take();
                builder = SessionStateBuilder::new()
                    .with_config(builder.config().take().unwrap_or_default());
                *builder.runtime_env() = runtime;
            }
            std::future::ready(Ok(builder.build()))
        };
        let worker = datafusion_distributed::Worker::from_session_builder(session)
            .with_runtime_env(runtime::runtime(memory_limit)?);
        let admit = move |request: tonic::Request<()>| {
            credentials.admit(request.metadata()).map(|()| request)
        };
        let service =
            InterceptedService::new(worker.with_version(version()).into_worker_server(), admit);
        self.server
            .add_service(service)
            .serve_with_incoming(self.incoming)
            .await
            .map_err(|error| exec_datafusion_err!("{error}"))
    }
}
