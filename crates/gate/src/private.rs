//! What is kept beside a decision's receipt until it expires.

use portcullis_gate_core::Digest;
use portcullis_gate_core::json;
use portcullis_receipt::Opening;
use portcullis_store::StoreError;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;

/// A call's arguments and facts, with the salt that opens its receipt's commitment.
#[derive(Clone, Debug)]
pub struct Private {
    /// The salt.
    pub salt: [u8; 32],
    /// The arguments.
    pub arguments: Value,
    /// The decision's [`portcullis_judge::Facts`].
    pub facts: Value,
    /// The part of the reason that may quote values.
    pub detail: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Stored<V, S> {
    salt: Digest,
    arguments: V,
    facts: V,
    detail: Option<S>,
}

impl Private {
    /// The salt and values together.
    pub fn opening(&self) -> Opening<'_> {
        Opening {
            salt: self.salt,
            arguments: &self.arguments,
            facts: &self.facts,
        }
    }

    pub(crate) fn encode(
        Opening {
            salt,
            arguments,
            facts,
        }: &Opening<'_>,
        detail: Option<&str>,
    ) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Stored {
            salt: Digest(*salt),
            arguments,
            facts,
            detail,
        })
        .map_err(StoreError::damaged)?)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let stored: Stored<&RawValue, String> =
            serde_json::from_slice(bytes).map_err(StoreError::damaged)?;
        // serde_json's own reader would take an object with its private marker key for a number.
        let read = |raw: &RawValue| json::parse(raw.get().as_bytes()).map_err(StoreError::damaged);
        Ok(Self {
            salt: stored.salt.0,
            arguments: read(stored.arguments)?,
            facts: read(stored.facts)?,
            detail: stored.detail,
        })
    }
}
