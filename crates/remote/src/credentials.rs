//! What a caller proves itself with.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use portcullis_capability::Credential;
use portcullis_gate_core::Millis;

use crate::RemoteError;
use crate::wire::{KEY_PREFIX, POSSESSION_HEADER, signed_call};

/// An API key, or a capability with its holder's key.
pub enum Credentials {
    /// Sent as it is.
    Key(String),
    /// Its token is sent with a new proof for each request. Its key is never sent.
    Capability(Box<Credential>),
}

impl Credentials {
    /// The API key or capability in a file.
    pub fn from_file(path: &Path) -> Result<Self, RemoteError> {
        let text = std::fs::read_to_string(path).map_err(|error| error.to_string());
        text.and_then(|text| Self::parse(&text).map_err(|error| error.to_string()))
            .map_err(|cause| RemoteError::Setup(format!("{}: {cause}", path.display())))
    }

    /// An API key, or the text of a capability file.
    pub fn parse(text: &str) -> Result<Self, RemoteError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.starts_with(KEY_PREFIX) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(Self::Key(text.into()));
        }
        let credential = Credential::parse(text).map_err(|_| {
            RemoteError::Setup("the credentials are neither an API key nor a capability".into())
        })?;
        Ok(Self::Capability(Box::new(credential)))
    }

    /// The headers that authenticate one request. `target` is its path at the gate, and its query.
    pub fn headers(
        &self,
        method: &str,
        target: &str,
        body: &[u8],
    ) -> Result<Vec<(&'static str, String)>, RemoteError> {
        match self {
            Self::Key(key) => Ok(vec![("authorization", format!("Bearer {key}"))]),
            Self::Capability(credential) => {
                let proof = credential.prove(&signed_call(method, target, body), now(), random()?);
                let token = credential.token().as_str();
                Ok(vec![
                    ("authorization", format!("Capability {token}")),
                    (POSSESSION_HEADER, proof.to_string()),
                ])
            }
        }
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], RemoteError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|error| RemoteError::Setup(format!("no random bytes are to be had: {error}")))?;
    Ok(bytes)
}

fn now() -> Millis {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    Millis::try_from(elapsed.unwrap_or_default().as_millis()).unwrap_or(Millis::MAX)
}
