//! The service's configuration file.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use portcullis_schema::Catalogue;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::ServiceError;
use super::mount::McpConfig;
use super::webhooks::WebhookConfig;

const FORMAT_VERSION: u32 = 1;
/// For a secret that was written in place, which the usual message would repeat.
const SECRET_FORMS: &str = r#"write { env = "NAME" }, { file = "PATH" } or { plain = "TEXT" }"#;
const DEFAULT_PORT: u16 = 8787;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_CONNECTIONS: u32 = 1_000_000;

/// How a service is set up. Paths are relative to [`Self::folder`].
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    version: u32,
    /// The address, if not port 8787 of the loopback interface.
    pub listen: Option<SocketAddr>,
    /// The policy file, or `shipped:NAME`.
    pub policy: Option<PathBuf>,
    /// `$PROJECT` in the policy.
    pub project: Option<PathBuf>,
    /// A `tools/list` result, against which the calls of the decisions API are checked.
    pub tools: Option<PathBuf>,
    /// The names by which the service may be reached, beside `localhost` and any IP address.
    #[serde(default)]
    pub hosts: Vec<String>,
    /// The web origins whose requests are taken, beside the service's own.
    #[serde(default)]
    pub origins: Vec<String>,
    /// The certificate with which it serves HTTPS.
    pub tls: Option<Tls>,
    /// Allows plain HTTP on a network address, where something in front provides TLS.
    #[serde(default)]
    pub behind_tls_proxy: bool,
    /// Limits on clients.
    #[serde(default)]
    pub limits: Limits,
    /// Who is told of holds, denials and policy errors.
    #[serde(default)]
    pub webhook: Vec<WebhookConfig>,
    /// The MCP servers behind the gate.
    #[serde(default)]
    pub mcp: McpConfig,
    /// The folder of the configuration file. It is empty without one.
    #[serde(skip)]
    pub folder: PathBuf,
}

/// Two PEM files.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

/// What one client can make the service spend.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The largest request body, in bytes.
    pub body: usize,
    /// How many connections may be open.
    pub connections: u32,
    /// How long a client may be idle, take over a handshake, a head or a body, or leave a reply unread.
    #[serde(deserialize_with = "duration")]
    pub client_timeout: Duration,
    /// How long requests in flight get to finish when the service stops.
    #[serde(deserialize_with = "duration")]
    pub drain: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body: 16 << 20,
            connections: 4096,
            client_timeout: Duration::from_secs(30),
            drain: Duration::from_secs(20),
        }
    }
}

impl Config {
    /// Reads a configuration file.
    pub fn read(path: &Path) -> Result<Self, ServiceError> {
        let text = std::fs::read_to_string(path).map_err(ServiceError::file(path))?;
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            // The error's own form would quote the line, which may hold a secret.
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            let message = match error.message() {
                message if message.contains("expected one of `env`") => SECRET_FORMS,
                message => message,
            };
            ServiceError::file(path)(format!("line {line}: {message}"))
        })?;
        config.check().map_err(ServiceError::file(path))?;

        let file = std::path::absolute(path).map_err(ServiceError::file(path))?;
        config.folder = file.with_file_name("");
        let is_file = |policy: &&mut PathBuf| !policy.to_string_lossy().starts_with("shipped:");
        let policy = config.policy.as_mut().filter(is_file);
        let tls = config.tls.iter_mut();
        let paths = [policy, config.project.as_mut(), config.tools.as_mut()]
            .into_iter()
            .flatten()
            .chain(tls.flat_map(|tls| [&mut tls.certificate, &mut tls.key]));
        for path in paths {
            *path = config.folder.join(&path);
        }
        Ok(config)
    }

    /// The files that hold the secrets of upstreams and webhooks, and the TLS key.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let upstreams = self.mcp.upstream.values();
        let files = upstreams
            .flat_map(|upstream| upstream.secret_files())
            .chain(self.webhook.iter().flat_map(WebhookConfig::secret_files))
            .chain(self.tls.iter().map(|tls| tls.key.as_path()));
        files.map(|file| self.folder.join(file)).collect()
    }

    fn check(&self) -> Result<(), String> {
        if self.version != FORMAT_VERSION {
            return Err(format!("`version` must be {FORMAT_VERSION}"));
        }
        if self.limits.body == 0 || !(1..=MOST_CONNECTIONS).contains(&self.limits.connections) {
            return Err(format!(
                "`limits.body` must be above 0, and `limits.connections` from 1 to {MOST_CONNECTIONS}"
            ));
        }
        let is_name = |host: &&String| !host.contains('*') && url::Host::parse(host).is_ok();
        if let Some(host) = self.hosts.iter().find(|host| !is_name(host)) {
            return Err(format!(
                "`{host}` in `hosts` must be one name, without a scheme or port"
            ));
        }
        let is_origin = |origin: &&String| {
            let url = url::Url::parse(origin);
            url.is_ok_and(|url| {
                url.origin()
                    .ascii_serialization()
                    .eq_ignore_ascii_case(origin)
            }) && !origin.contains('*')
        };
        match self.origins.iter().find(|origin| !is_origin(origin)) {
            Some(origin) => Err(format!(
                "`{origin}` in `origins` must be written like `https://app.example.com`"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn address(&self) -> Result<SocketAddr, ServiceError> {
        let default = (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into();
        let address = self.listen.unwrap_or(default);
        if address.ip().is_loopback() || self.tls.is_some() || self.behind_tls_proxy {
            return Ok(address);
        }
        Err(ServiceError::Invalid(format!(
            "{address} is not a loopback address, so keys would cross the network in the clear; \
             add `[tls]` to the configuration, or `behind_tls_proxy = true`"
        )))
    }

    pub(super) fn catalogue(&self) -> Result<Option<Catalogue>, ServiceError> {
        let read = |path: &Path| {
            let text = std::fs::read_to_string(path).map_err(ServiceError::file(path))?;
            Catalogue::parse(&text).map_err(ServiceError::file(path))
        };
        self.tools.as_deref().map(read).transpose()
    }
}

/// Reads a span of time such as `30s`.
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let span = humantime::parse_duration(&String::deserialize(deserializer)?);
    Some(span.map_err(D::Error::custom)?)
        .filter(|span| !span.is_zero() && *span <= LONGEST_TIMEOUT)
        .ok_or_else(|| D::Error::custom("a time must be above 0s, and at most 24h"))
}
