//! How the gate's own HTTP clients are set up.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
pub use ureq::Agent;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use url::{Host, Url};

use crate::RemoteError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Well below the time after which a gate closes an idle connection.
const MAX_IDLE_AGE: Duration = Duration::from_secs(4);
const MAX_IDLE_CONNECTIONS: usize = 64;

/// Parses a URL to which a secret may be sent: `https`, or `http` on this machine.
pub fn confidential_url(text: &str) -> Result<Url, RemoteError> {
    let bad = |cause: &str| RemoteError::Setup(format!("the URL {cause}"));
    let url = Url::parse(text.trim()).map_err(|error| bad(&format!("is not valid: {error}")))?;
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if url.scheme() == "https" || (url.scheme() == "http" && is_local) {
        Ok(url)
    } else {
        Err(bad(
            "must start with `https://`, or with `http://` for a loopback address",
        ))
    }
}

/// A client that follows no redirect and uses no proxy from the environment, which an agent may
/// control. It trusts the certificates in the PEM file `authority`, or else the public authorities.
pub fn agent(authority: Option<&Path>) -> Result<Agent, RemoteError> {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(cryptography())
        .root_certs(authority.map_or(Ok(RootCerts::WebPki), roots)?);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .user_agent(concat!("portcullis/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .max_idle_age(MAX_IDLE_AGE)
        .max_idle_connections(MAX_IDLE_CONNECTIONS)
        .max_idle_connections_per_host(MAX_IDLE_CONNECTIONS);
    Ok(config.build().into())
}

/// The cryptography behind TLS, for clients and for the service.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds without a large C library"
)]
pub fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn roots(path: &Path) -> Result<RootCerts, RemoteError> {
    let bad = |cause: String| RemoteError::Setup(format!("{}: {cause}", path.display()));
    let pem = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
    let mut certificates = Vec::new();
    for item in parse_pem(&pem) {
        if let PemItem::Certificate(certificate) = item.map_err(|error| bad(error.to_string()))? {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        return Err(bad("it holds no PEM certificate".into()));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}
