//! Who may talk to a worker, and how a connection to one is made.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use datafusion::common::{Result, exec_datafusion_err, exec_err};
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{ChannelResolver, WorkerChannel};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request};
use tonic::metadata::MetadataMap;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use tower::ServiceExt;
use twox_hash::XxHash64;
use url::{Host, Url};

use crate::secret::of_user;

const SECRET: &str = "weir-secret";
const VERSION: &str = "weir-version";
/// A peer that answers no ping for this long is dead.
pub(crate) const SILENCE: Duration = Duration::from_secs(20);
pub(crate) const PING: Duration = Duration::from_secs(5);

/// What nodes must share. Plans are sent as this build declares them, and hashes differ between processors.
pub fn version() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let operators = weir_plan::compiled::RULES
            .sources
            .iter()
            .fold(0, |hash, (_, text)| XxHash64::oneshot(hash, text.as_bytes()));
        format!("{}+{:08x}.{}", env!("CARGO_PKG_VERSION"), operators as u32, std::env::consts::ARCH)
    });
    &NAME
}

/// What a node shows to a worker, and how it knows the worker.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The secret that all nodes share. By default it is the user's own, which is kept in the file
    /// `weir/secret` of their configuration folder.
    pub secret: Option<String>,
    /// In PEM, the certificate that has signed those of the workers.
    pub authority: Option<String>,
}

pub(crate) fn url_of(text: &str) -> Result<Url> {
    let whole = if text.contains("://") {
        text.trim().to_owned()
    } else {
        format!("http://{}", text.trim())
    };
    let url = Url::parse(&whole).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| {
        exec_datafusion_err!("`{text}` is not a worker's address, such as http://127.0.0.1:7400")
    })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::from(address).is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

impl Credentials {
    /// The same with the user's own secret, unless one is given.
    pub(super) fn with_secret(self) -> Result<Self> {
        let secret = self.secret.map_or_else(of_user, Ok)?;
        if secret.is_empty() || HeaderValue::from_str(&secret).is_err() {
            return exec_err!("the secret must be one line of printable characters");
        }
        Ok(Self { secret: Some(secret), ..self })
    }

    fn header(&self) -> Result<Option<HeaderValue>> {
        let secret = self.clone().with_secret()?.secret;
        Ok(secret.and_then(|secret| HeaderValue::from_str(&secret).ok()))
    }

    /// Lets a request in if it has the secret and comes from this version.
    pub(super) fn admit(&self, request: &MetadataMap) -> Result<(), Status> {
        let given = |name| request.get(name).map_or(&[][..], |value| value.as_bytes());
        if self
            .secret
            .as_ref()
            .is_none_or(|secret| !bool::from(secret.as_bytes().ct_eq(given(SECRET))))
        {
            return Err(Status::unauthenticated("the secret is missing or wrong"));
        } else if given(VERSION) != version().as_bytes() {
            let theirs = String::from_utf8_lossy(given(VERSION));
            return Err(Status::failed_precondition(format!(
                "this worker runs Weir {}, but the caller runs Weir {theirs}",
                version()
            )));
        }
        Ok(())
    }
}

/// Makes connections to workers, and keeps them.
#[derive(Clone)]
pub struct Connector {
    credentials: Credentials,
    channels: Arc<Mutex<HashMap<Url, Channel>>>,
}

impl Connector {
    /// One that has no connection yet.
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, channels: Arc::default() }
    }

    /// It connects when it is first used, and again after a failure.
    fn channel(&self, url: &Url) -> Result<Channel> {
        if let Some(channel) = self.channels.lock().get(url) {
            return Ok(channel.clone());
        }
        let failed = |error: &dyn std::error::Error| exec_datafusion_err!("{error}");
        let endpoint = Channel::from_shared(url.to_string()).map_err(|error| failed(&error))?;
        let endpoint = match (url.scheme(), &self.credentials.authority) {
            ("https", Some(authority)) => {
                let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority));
                endpoint.tls_config(tls).map_err(|error| failed(&error))?
            }
            ("https", None) => {
                return exec_err!(
                    "an https address needs the certificate of the workers' authority"
                );
            }
            _ if is_loopback(url) => endpoint,
            _ => return exec_err!("an address other than loopback needs https"),
        };
        let endpoint = endpoint
            .connect_timeout(PROBE_TIME)
            .http2_keep_alive_interval(PING)
            .keep_alive_timeout(SILENCE);
        // One slow reader must not use up the window that the connection's other streams share.
        let endpoint = endpoint
            .initial_stream_window_size(1 << 20)
            .initial_connection_window_size(i32::MAX as u32);
        Ok(self.channels.lock().entry(url.clone()).or_insert(endpoint.connect_lazy()).clone())
    }
}

#[async_trait]
impl ChannelResolver for Connector {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        let secret = self.credentials.header()?;
        let signed = self.channel(url)?.map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(VERSION, HeaderValue::from_static(version()));
            secret.clone().map(|secret| request.headers_mut().insert(SECRET, secret));
            request
        });
        Ok(create_worker_client(BoxCloneSyncChannel::new(signed)))
    }
}

/// It never shows the secret.
impl std::fmt::Debug for Connector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Connector")
    }
}

/// How long a worker has to say that it is there.
pub(crate) const PROBE_TIME: Duration = Duration::from_secs(5);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_version_is_refused_by_name() {
        let mut request = MetadataMap::new();
        request.insert(VERSION, "0.0.9".parse().unwrap());
        request.insert(SECRET, "shared".parse().unwrap());
        let refusal = Credentials { secret: Some("shared".to_owned()), authority: None }
            .admit(&request)
            .unwrap_err();
        assert_eq!(
            refusal.message(),
            format!("this worker runs Weir {}, but the caller runs Weir 0.0.9", version())
        );
    }
}
