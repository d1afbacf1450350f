//! The keys of a log, and how one pair hands over to the next.

use base64::prelude::{BASE64_STANDARD, Engine};
use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::{Domain, PublicKey, SecretKey, Signature};
use serde::{Deserialize, Serialize};

use crate::{BYTE_ORDER_MARK, VERSION};

/// The signed-note format's number for Ed25519.
const ED25519: u8 = 1;

/// The private keys of a log. Notes are signed with no domain prefix, so they have their own key.
#[derive(Clone, Debug)]
pub struct LogKeys {
    /// Signs receipts, seals and rotations.
    pub receipt: SecretKey,
    /// Signs checkpoints.
    pub note: SecretKey,
}

impl LogKeys {
    /// Both keys, from one stored seed of random bytes.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let derive = |purpose: &[u8]| SecretKey::from_seed(&Digest::of_parts(&[purpose, seed]).0);
        Self {
            receipt: derive(b"portcullis/receipt-key/v1"),
            note: derive(b"portcullis/note-key/v1"),
        }
    }

    /// What to publish for a log that starts with these keys, and is named after them. After a
    /// rotation the name stays: see [`LogKeys::public_for`].
    pub fn public(&self) -> LogKey {
        let name = Digest::of(self.receipt.public().0);
        self.public_for(&format!("portcullis/{name:.32}"))
    }

    /// What to publish for the log named `origin`.
    pub fn public_for(&self, origin: &str) -> LogKey {
        LogKey {
            origin: origin.into(),
            receipt: self.receipt.public(),
            note: self.note.public(),
        }
    }
}

/// The published key of a log: all that a verifier has to trust.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(into = "Published", try_from = "Published")]
pub struct LogKey {
    /// The log's name.
    pub origin: String,
    /// Verifies receipts, seals and rotations.
    pub receipt: PublicKey,
    /// Verifies checkpoints.
    pub note: PublicKey,
}

impl LogKey {
    /// Reads what `key show` wrote.
    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK))
    }

    /// The note key in the standard form, which a witness is configured with.
    pub fn verifier_key(&self) -> String {
        let id = u32::from_be_bytes(self.note_key_id());
        let key = BASE64_STANDARD.encode([&[ED25519][..], &self.note.0].concat());
        format!("{}+{id:08x}+{key}", self.origin)
    }

    pub(crate) fn note_key_id(&self) -> [u8; 4] {
        let named = [self.origin.as_bytes(), &[b'\n', ED25519], &self.note.0].concat();
        let [a, b, c, d, ..] = Digest::of(named).0;
        [a, b, c, d]
    }
}

#[derive(Deserialize, Serialize)]
struct Published {
    v: u32,
    origin: String,
    receipt: PublicKey,
    note: String,
}

/// Why a published key was refused.
#[derive(Debug, thiserror::Error)]
enum BadLogKey {
    #[error("the key has format version {0}, and this program reads version {VERSION}")]
    Version(u32),
    #[error("`note` is not an Ed25519 verifier key for this origin")]
    Note,
}

impl From<LogKey> for Published {
    fn from(key: LogKey) -> Self {
        Self {
            v: VERSION,
            note: key.verifier_key(),
            origin: key.origin,
            receipt: key.receipt,
        }
    }
}

impl TryFrom<Published> for LogKey {
    type Error = BadLogKey;

    fn try_from(published: Published) -> Result<Self, BadLogKey> {
        if published.v != VERSION {
            return Err(BadLogKey::Version(published.v));
        }
        let note = published
            .note
            .splitn(3, '+')
            .nth(2)
            .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok())
            .and_then(|typed| typed.last_chunk().copied())
            .ok_or(BadLogKey::Note)?;
        let key = Self {
            origin: published.origin,
            receipt: published.receipt,
            note: PublicKey(note),
        };
        if key.verifier_key() == published.note {
            Ok(key)
        } else {
            Err(BadLogKey::Note)
        }
    }
}

/// The key that signs every later receipt, and every checkpoint that covers this one.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct KeyChange {
    /// The key.
    pub key: LogKey,
    /// In a rotation, the new key's signature. The old key signs the receipt itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consent: Option<Signature>,
}

impl KeyChange {
    /// The event of receipt 0.
    pub fn first(keys: &LogKeys) -> Self {
        Self {
            key: keys.public(),
            consent: None,
        }
    }

    /// The handover of the log named `origin`, for the receipt that follows `prev`.
    pub fn rotation(origin: &str, old: &LogKeys, new: &LogKeys, prev: Digest) -> Self {
        let key = new.public_for(origin);
        let handover = handover(&old.receipt.public(), &key, prev);
        Self {
            consent: Some(new.receipt.sign(Domain::Rotation, handover.as_bytes())),
            key,
        }
    }

    /// Whether the new key agreed to take this log over from `old`, after the receipt `prev`.
    #[must_use]
    pub fn follows(&self, old: &LogKey, prev: Digest) -> bool {
        let handover = handover(&old.receipt, &self.key, prev);
        let signs = |consent| {
            let new = self.key.receipt;
            new.verifies(Domain::Rotation, handover.as_bytes(), consent)
        };
        self.key.origin == old.origin && self.consent.as_ref().is_some_and(signs)
    }
}

fn handover(old: &PublicKey, new: &LogKey, prev: Digest) -> String {
    format!("{prev}\n{old}\n{}\n{}", new.receipt, new.verifier_key())
}
