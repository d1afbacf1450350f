//! Requests to one gate.

use std::path::Path;
use std::time::Duration;

use portcullis_gate_core::text::{clip, printable};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::Request;

use crate::wire::Failure;
use crate::{Credentials, RemoteError, http};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY: u64 = 256 << 20;
const MAX_ERROR_LENGTH: usize = 1000;

/// A gate that runs elsewhere. Share it between threads: it keeps its connections open.
pub struct Client {
    agent: Agent,
    base: String,
    credentials: Credentials,
    timeout: Duration,
}

impl Client {
    /// A client of the gate at `url`. `authority` is a PEM file with the certificates to trust in
    /// place of the public ones. Nothing is sent yet.
    pub fn new(
        url: &str,
        credentials: Credentials,
        authority: Option<&Path>,
    ) -> Result<Self, RemoteError> {
        let url = http::confidential_url(url)?;
        let base = format!("{}{}", url.origin().ascii_serialization(), url.path());
        if base != url.as_str() {
            return Err(RemoteError::Setup(
                "the gate's URL takes no user name, query or fragment".into(),
            ));
        }
        Ok(Self {
            agent: http::agent(authority)?,
            base: base.trim_end_matches('/').into(),
            credentials,
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// Sets how long a request may take, beyond its wait on a hold. The default is 15 seconds.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The gate's URL.
    pub fn url(&self) -> &str {
        &self.base
    }

    /// Reads a route.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, RemoteError> {
        self.send("GET", path, Vec::new(), Duration::ZERO)
    }

    /// Sends `body` to a route, which may take `wait` longer than usual to answer.
    pub fn post<T: DeserializeOwned>(
        &self,
        path: &str,
        body: &impl Serialize,
        wait: Duration,
    ) -> Result<T, RemoteError> {
        self.send("POST", path, serde_json::to_vec(body).map_err(setup)?, wait)
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: &str,
        path: &str,
        body: Vec<u8>,
        wait: Duration,
    ) -> Result<T, RemoteError> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.base))
            .header("content-type", "application/json");
        for (name, value) in self.credentials.headers(method, path, &body)? {
            request = request.header(name, value);
        }
        let request = self
            .agent
            .configure_request(request.body(body).map_err(setup)?)
            .timeout_global(Some(self.timeout.saturating_add(wait)))
            .build();
        let unreachable = |error: ureq::Error| RemoteError::Unreachable(error.to_string());
        let mut response = self.agent.run(request).map_err(unreachable)?;
        let status = response.status().as_u16();
        let reply = response.body_mut().with_config().limit(MAX_REPLY);
        read(status, &reply.read_to_vec().map_err(unreachable)?)
    }
}

fn setup(error: impl ToString) -> RemoteError {
    RemoteError::Setup(error.to_string())
}

fn read<T: DeserializeOwned>(status: u16, reply: &[u8]) -> Result<T, RemoteError> {
    let shown = |text: &str| printable(&clip(text, MAX_ERROR_LENGTH)).into_owned();
    // serde would also read a struct from a list of its fields.
    if !reply.trim_ascii_start().starts_with(b"{") {
        return Err(RemoteError::Malformed(format!(
            "status {status}, without a JSON object"
        )));
    }
    if status == 200 {
        return serde_json::from_slice(reply)
            .map_err(|error| RemoteError::Malformed(shown(&error.to_string())));
    }
    Err(match serde_json::from_slice(reply) {
        Ok(Failure { error }) => RemoteError::Refused {
            status,
            message: shown(&error),
        },
        Err(_) => RemoteError::Malformed(format!("status {status}")),
    })
}
