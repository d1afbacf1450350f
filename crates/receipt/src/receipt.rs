//! One signed entry of the log.

use base64::prelude::{BASE64_STANDARD, Engine};
use portcullis_gate_core::signing::{Domain, PublicKey, SecretKey, Signature};
use portcullis_gate_core::{Digest, Millis};
use serde::{Deserialize, Serialize};

use crate::{Event, VERSION, compact, tree};

/// A receipt's line is these three pieces around its bytes and its signature.
pub(crate) const LINE_START: &[u8] = br#"{"receipt":"#;
const LINE_MIDDLE: &[u8] = br#","signature":""#;
const LINE_END: &[u8] = br#""}"#;
const SIGNATURE_IN_BASE64: usize = 88;

/// A receipt as it is stored. Its bytes are what is signed, hashed and verified, so a later
/// change to [`Body`] cannot invalidate it.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Receipt {
    /// A [`Body`] in compact JSON.
    pub bytes: Vec<u8>,
    /// The log's signature over the bytes.
    pub signature: Signature,
}

/// What a receipt says.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Body {
    /// The format's version.
    pub v: u32,
    /// Its number in its log, from 0.
    pub seq: u64,
    /// The id of the receipt before it; zero for the first.
    pub prev: Digest,
    /// The gate's clock.
    pub time: Millis,
    /// What happened.
    pub event: Event,
}

/// Why a receipt's bytes could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BadBody {
    /// They are not text.
    #[error("it is not a receipt: {0}")]
    Encoding(#[from] std::str::Utf8Error),
    /// They are not a [`Body`].
    #[error("it is not a receipt: {0}")]
    Malformed(#[from] serde_json::Error),
    /// They follow another version of the format.
    #[error("it has format version {0}, and this program reads version {VERSION}")]
    Version(u32),
}

/// A receipt's bytes before they are signed. Its id is known already, so a chain can be laid first
/// and signed side by side.
#[derive(Clone, Debug)]
pub struct Unsigned(Vec<u8>);

impl Unsigned {
    /// The receipt that follows `prev`.
    pub fn new(seq: u64, prev: Digest, time: Millis, event: Event) -> Self {
        let body = Body {
            v: VERSION,
            seq,
            prev,
            time,
            event,
        };
        let mut bytes = Vec::with_capacity(768);
        #[expect(
            clippy::expect_used,
            reason = "a body holds no map, and a Vec takes every write"
        )]
        serde_json::to_writer(&mut bytes, &body).expect("a body always serialises");
        Self(bytes)
    }

    /// The id that it will have.
    pub fn id(&self) -> Digest {
        Digest::of(&self.0)
    }

    /// Signs it.
    pub fn sign(self, key: &SecretKey) -> Receipt {
        Receipt {
            signature: key.sign(Domain::Receipt, &self.0),
            bytes: self.0,
        }
    }
}

impl Receipt {
    /// Signs the receipt that follows `prev`.
    pub fn sign(seq: u64, prev: Digest, time: Millis, event: Event, key: &SecretKey) -> Self {
        Unsigned::new(seq, prev, time, event).sign(key)
    }

    /// Its content address, which the next receipt cites.
    pub fn id(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// Its hash in the Merkle tree. That covers the signature, so a checkpoint vouches for both.
    pub fn leaf(&self) -> Digest {
        leaf(&self.id(), &self.signature)
    }

    /// What it says.
    pub fn body(&self) -> Result<Body, BadBody> {
        Body::parse(&self.bytes)
    }

    /// Whether this key signed it.
    #[must_use]
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        key.verifies(Domain::Receipt, &self.bytes, &self.signature)
    }

    /// Its line in an export, without the newline: JSON that holds the signed bytes unchanged.
    pub fn to_line(&self) -> Vec<u8> {
        let signature = self.signature.to_string().into_bytes();
        [LINE_START, &self.bytes, LINE_MIDDLE, &signature, LINE_END].concat()
    }

    /// The receipt on such a line. Nothing is verified.
    pub fn from_line(line: &[u8]) -> Option<Self> {
        let (bytes, signature) = unframe(line)?;
        Some(Self {
            bytes: bytes.to_vec(),
            signature,
        })
    }
}

impl Body {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, BadBody> {
        // One check of the whole text is faster than the parser's check of each string.
        let text = str::from_utf8(bytes)?;
        if let Some(body) = compact::body(text) {
            return Ok(body);
        }
        let body: Self = serde_json::from_str(text)?;
        match body.v {
            VERSION => Ok(body),
            other => Err(BadBody::Version(other)),
        }
    }
}

/// The bytes and signature on a receipt's line.
pub(crate) fn unframe(line: &[u8]) -> Option<(&[u8], Signature)> {
    let inside = line
        .trim_ascii()
        .strip_prefix(LINE_START)?
        .strip_suffix(LINE_END)?;
    let (rest, encoded) = inside.split_last_chunk::<SIGNATURE_IN_BASE64>()?;
    let mut signature = [0; 64];
    let length = BASE64_STANDARD.decode_slice(encoded, &mut signature).ok()?;
    (length == signature.len()).then_some((rest.strip_suffix(LINE_MIDDLE)?, Signature(signature)))
}

pub(crate) fn leaf(id: &Digest, signature: &Signature) -> Digest {
    tree::leaf_hash(&[&id.0, &signature.0])
}
