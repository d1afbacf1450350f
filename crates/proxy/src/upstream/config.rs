//! Upstreams as an operator writes them, and the reading of their secrets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use portcullis_remote::http::confidential_url;
use serde::Deserialize;
use url::Url;

use super::secrets::{MIN_LENGTH, Secrets};
use super::{Place, Program, Remote, Upstream};

const MAX_NAME: usize = 32;
const DEFAULT_MAX_PROCESSES: usize = 64;

/// One server: either a `url` or a `command`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpstreamConfig {
    /// Where a Streamable HTTP server listens.
    pub url: Option<String>,
    /// Sent to it as `Authorization: Bearer …`.
    pub bearer: Option<SecretConfig>,
    /// Further headers for it.
    pub headers: BTreeMap<String, SecretConfig>,
    /// The command that starts a stdio server.
    pub command: Vec<String>,
    /// Its environment.
    pub env: BTreeMap<String, SecretConfig>,
    /// How many copies of it may run at once.
    pub max_processes: Option<usize>,
}

/// Where a value comes from.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretConfig {
    /// A secret in this variable of the gate's environment.
    Env(String),
    /// A secret in this file.
    File(PathBuf),
    /// This text, which is no secret and is not redacted.
    Plain(String),
}

/// Why the upstreams cannot be used. No text quotes a secret or a URL.
#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    /// One of them is wrongly configured.
    #[error("upstream `{name}`: {fault}")]
    Invalid {
        /// Its name.
        name: String,
        /// What is wrong.
        fault: Fault,
    },
    /// The secrets cannot be redacted.
    #[error("the upstreams' secrets are too large to be searched for in results")]
    TooLarge,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("with several upstreams, a name is 1 to {MAX_NAME} letters, digits, `_` or `-`")]
    Name,
    #[error(
        "give either `url` (with `bearer` or `headers`) or `command` (with `env` or `max_processes`)"
    )]
    Kind,
    #[error("the URL must be a whole `http://` or `https://` one, with no user name or password")]
    Url,
    #[error("its secrets would cross the network in the clear; use `https://`")]
    Cleartext,
    #[error(
        "`{0}` cannot be sent as a header; its name or value is invalid, or it is the protocol's own"
    )]
    Header(String),
    #[error("the variable `{0}` is not set, or is not text")]
    Unset(String),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error(
        "the secret in `{0}` is under {MIN_LENGTH} bytes, too short to redact; if it is no secret, use `plain`"
    )]
    Short(String),
    #[error("cannot load the system's trusted certificates: {0}")]
    Roots(io::Error),
}

impl SecretConfig {
    /// The file that holds it, if one does.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Env(_) | Self::Plain(_) => None,
        }
    }

    /// The value. A relative path starts at `folder`.
    pub fn read(&self, folder: &Path) -> Result<String, Fault> {
        let (origin, text) = match self {
            Self::Plain(text) => return Ok(text.clone()),
            Self::Env(name) => {
                let text = env::var(name).map_err(|_| Fault::Unset(name.clone()))?;
                (name.clone(), text)
            }
            Self::File(path) => {
                let path = folder.join(path);
                match fs::read_to_string(&path) {
                    Ok(text) => (path.display().to_string(), text),
                    Err(cause) => return Err(Fault::Unreadable { path, cause }),
                }
            }
        };
        let secret = text.trim_start_matches('\u{feff}').trim();
        if secret.len() < MIN_LENGTH {
            return Err(Fault::Short(origin));
        }
        Ok(secret.to_owned())
    }
}

impl UpstreamConfig {
    /// The files that hold its secrets.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let values = self.headers.values().chain(self.env.values());
        values.chain(&self.bearer).filter_map(SecretConfig::file)
    }

    /// The default name of the server at `url`: its host and port. The rest may be secret.
    pub fn name_for(url: &str) -> String {
        let url = Url::parse(url).ok();
        let host = url.as_ref().and_then(Url::host_str).unwrap_or("upstream");
        match url.as_ref().and_then(Url::port) {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        }
    }
}

impl Upstream {
    /// Checks the configuration and reads its secrets. Relative paths start at `folder`.
    pub fn load(
        configs: &BTreeMap<String, UpstreamConfig>,
        folder: &Path,
    ) -> Result<Vec<Self>, UpstreamError> {
        let mut reader = Reader {
            folder,
            secrets: Vec::new(),
        };
        let mut places = Vec::new();
        for (name, config) in configs {
            let place = if configs.len() == 1 || is_prefix(name) {
                reader.place(config)
            } else {
                Err(Fault::Name)
            };
            let invalid = |fault| UpstreamError::Invalid {
                name: name.clone(),
                fault,
            };
            places.push((name.clone(), place.map_err(invalid)?));
        }
        let secrets = Arc::new(Secrets::new(&reader.secrets).ok_or(UpstreamError::TooLarge)?);
        let upstream = |(name, place)| Self {
            name,
            place,
            secrets: Arc::clone(&secrets),
        };
        Ok(places.into_iter().map(upstream).collect())
    }
}

/// Whether a name can start a tool's name.
fn is_prefix(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_allowed)
}

struct Reader<'a> {
    folder: &'a Path,
    secrets: Vec<String>,
}

impl Reader<'_> {
    fn place(&mut self, config: &UpstreamConfig) -> Result<Place, Fault> {
        let for_remote = config.bearer.is_some() || !config.headers.is_empty();
        let for_program = !config.env.is_empty() || config.max_processes.is_some();
        match (&config.url, config.command.split_first()) {
            (Some(url), None) if !for_program => {
                Ok(Place::Remote(self.remote(url, config)?.into()))
            }
            (None, Some((program, arguments))) if !for_remote => {
                let mut env = Vec::new();
                for (variable, source) in &config.env {
                    env.push((variable.clone(), self.read(source)?));
                }
                Ok(Place::Program(Arc::new(Program {
                    program: program.clone(),
                    arguments: arguments.to_vec(),
                    folder: self.folder.to_owned(),
                    env,
                    max_processes: config.max_processes.unwrap_or(DEFAULT_MAX_PROCESSES),
                    running: Arc::default(),
                })))
            }
            _ => Err(Fault::Kind),
        }
    }

    fn remote(&mut self, url: &str, config: &UpstreamConfig) -> Result<Remote, Fault> {
        let url = Url::parse(url).map_err(|_| Fault::Url)?;
        let is_tls = url.scheme() == "https";
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || !(is_tls || url.scheme() == "http") {
            return Err(Fault::Url);
        }
        let known = self.secrets.len();
        let mut headers = HeaderMap::new();
        if let Some(source) = &config.bearer {
            let value = format!("Bearer {}", self.read(source)?);
            add_header(&mut headers, AUTHORIZATION.as_str(), &value)?;
        }
        for (name, source) in &config.headers {
            add_header(&mut headers, name, &self.read(source)?)?;
        }
        if self.secrets.len() > known && confidential_url(url.as_str()).is_err() {
            return Err(Fault::Cleartext);
        }
        let uri = url.as_str().parse().map_err(|_| Fault::Url)?;
        Remote::new(uri, headers, is_tls).map_err(Fault::Roots)
    }

    fn read(&mut self, source: &SecretConfig) -> Result<String, Fault> {
        let value = source.read(self.folder)?;
        if !matches!(source, SecretConfig::Plain(_)) {
            self.secrets.push(value.clone());
        }
        Ok(value)
    }
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Fault> {
    let fault = || Fault::Header(name.to_owned());
    let name = HeaderName::try_from(name).map_err(|_| fault())?;
    let reserved = [
        "mcp-",
        "content-",
        "accept",
        "transfer-encoding",
        "last-event-id",
    ];
    if headers.contains_key(&name) || reserved.iter().any(|it| name.as_str().starts_with(it)) {
        return Err(fault());
    }
    let mut value = HeaderValue::try_from(value).map_err(|_| fault())?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_each_fault_without_quoting_a_secret() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("token"), "hunter2-hunter2\r\n").unwrap();
        fs::write(folder.path().join("short"), "hunter2").unwrap();
        let local = "a.url = 'http://localhost/mcp'";
        for (config, cause) in [
            ("a = {}".to_owned(), "either `url`"),
            (format!("{local}\na.command = ['x']"), "either `url`"),
            (
                "a.url = 'https://me:hunter2@example.com'".into(),
                "no user name",
            ),
            (
                "a.url = 'http://example.com'\na.bearer.file = 'token'".into(),
                "in the clear",
            ),
            (format!("{local}\na.bearer.file = 'short'"), "too short"),
            (format!("{local}\na.bearer.file = 'absent'"), "cannot read"),
            (
                format!("{local}\na.bearer.env = 'NO_SUCH_VARIABLE'"),
                "not set",
            ),
            (
                format!("{local}\na.headers.Mcp-Name.file = 'token'"),
                "protocol's own",
            ),
            (format!("{local}\n'b c'.command = ['x']"), "a name is"),
        ] {
            let loaded = Upstream::load(&toml::from_str(&config).unwrap(), folder.path());
            let text = loaded.err().unwrap().to_string();
            assert!(text.contains(cause) && !text.contains("hunter2"), "{text}");
        }
    }
}
