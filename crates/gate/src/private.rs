//! What is kept beside a decision's receipt until it expires.

use std::io::Write;

use portcullis_gate_core::Digest;
use portcullis_gate_core::json;
use portcullis_judge::{Facts, Standing};
use portcullis_receipt::{ArgumentHashes, Opening};
use portcullis_store::StoreError;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::home::keyring;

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

#[derive(Deserialize)]
struct Stored<'a> {
    salt: Digest,
    #[serde(borrow)]
    arguments: &'a RawValue,
    facts: &'a RawValue,
    detail: Option<String>,
}

/// A call's values on their way to being kept. The work that grows with the arguments is done
/// here, before the write lock is taken.
pub(crate) struct Keeping {
    hashes: ArgumentHashes,
    facts: Value,
    /// The start of a [`Stored`].
    bytes: Vec<u8>,
}

impl Keeping {
    pub fn new(arguments: &Value, facts: &Facts) -> Result<Self> {
        let salt = keyring::random()?;
        let mut bytes = Vec::with_capacity(512);
        write!(bytes, r#"{{"salt":"{}","arguments":"#, Digest(salt)).map_err(StoreError::Io)?;
        serde_json::to_writer(&mut bytes, arguments).map_err(StoreError::damaged)?;
        let facts = serde_json::to_value(facts).map_err(StoreError::damaged)?;
        Ok(Self {
            hashes: ArgumentHashes::new(salt, arguments),
            facts,
            bytes,
        })
    }

    /// The commitment and the bytes to keep, once the store has had its say.
    pub fn finish(
        mut self,
        standing: &Standing,
        detail: Option<&str>,
    ) -> Result<(Digest, Vec<u8>)> {
        let standing = serde_json::to_value(standing).map_err(StoreError::damaged)?;
        *self
            .facts
            .get_mut("standing")
            .ok_or_else(|| StoreError::damaged("facts have no standing"))? = standing;
        let (facts, detail) = (json::canonical(&self.facts), Value::from(detail));
        write!(self.bytes, r#","facts":{facts},"detail":{detail}}}"#).map_err(StoreError::Io)?;
        Ok((self.hashes.commitment(&facts), self.bytes))
    }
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

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let stored: Stored<'_> = serde_json::from_slice(bytes).map_err(StoreError::damaged)?;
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
