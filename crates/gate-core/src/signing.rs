//! Ed25519 keys and signatures, and the one list of what may be signed.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

/// What a signature is for. Each has its own prefix, so none verifies as another.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Domain {
    /// One receipt.
    Receipt,
    /// The seal that ends an export.
    Seal,
    /// A new key's consent to a rotation.
    Rotation,
    /// An operator's answer to a hold.
    Approval,
    /// One link of a capability.
    CapabilityLink,
    /// A caller's proof that it holds a capability's key.
    Possession,
    /// The prover's result.
    Proof,
    /// A checkpoint. The note format allows no prefix, so its key must sign nothing else.
    Note,
}

impl Domain {
    /// The bytes put before a message when it is signed.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Receipt => "portcullis/receipt/v1\0",
            Self::Seal => "portcullis/seal/v1\0",
            Self::Rotation => "portcullis/rotation/v1\0",
            Self::Approval => "portcullis/approval/v1\0",
            Self::CapabilityLink => "portcullis/capability-link/v1\0",
            Self::Possession => "portcullis/possession/v1\0",
            Self::Proof => "portcullis/proof/v1\0",
            Self::Note => "",
        }
    }

    fn frame(self, message: &[u8]) -> Vec<u8> {
        [self.prefix().as_bytes(), message].concat()
    }
}

/// A private key. It is wiped when dropped, and `Debug` shows only its public half.
#[derive(Clone, Debug)]
pub struct SecretKey(SigningKey);

impl SecretKey {
    /// The key that grows from 32 random bytes.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// The bytes to store.
    pub fn seed(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    /// The public half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// Signs `message` for one purpose.
    pub fn sign(&self, domain: Domain, message: &[u8]) -> Signature {
        Signature(self.0.sign(&domain.frame(message)).to_bytes())
    }
}

/// A public key, written `ed25519:` and base64.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    /// Strict verification: weak keys and malleable signatures fail.
    #[must_use]
    pub fn verifies(&self, domain: Domain, message: &[u8], signature: &Signature) -> bool {
        self.verifier()
            .is_some_and(|key| key.verifies(domain, message, signature))
    }

    /// The key made ready for many checks, unless it is weak or no point of the curve.
    pub fn verifier(&self) -> Option<Verifier> {
        let key = VerifyingKey::from_bytes(&self.0).ok();
        key.filter(|key| !key.is_weak()).map(Verifier)
    }
}

/// A decompressed public key.
#[derive(Clone, Debug)]
pub struct Verifier(VerifyingKey);

impl Verifier {
    /// Strict verification: malleable signatures fail.
    #[must_use]
    pub fn verifies(&self, domain: Domain, message: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        let framed = domain.frame(message);
        self.0.verify_strict(&framed, &signature).is_ok()
    }
}

/// A signature, written in base64.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Signature(pub [u8; 64]);

/// Text that is not the key or signature it should be.
#[derive(Debug, thiserror::Error)]
#[error("expected `{prefix}` followed by {length} bytes in base64")]
pub struct BadEncoding {
    prefix: &'static str,
    length: usize,
}

fn decode<const N: usize>(prefix: &'static str, text: &str) -> Result<[u8; N], BadEncoding> {
    text.strip_prefix(prefix)
        .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()?.try_into().ok())
        .ok_or(BadEncoding { prefix, length: N })
}

macro_rules! written_in_base64 {
    ($name:ident, $prefix:literal) => {
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, BASE64_STANDARD.encode(self.0))
            }
        }

        impl FromStr for $name {
            type Err = BadEncoding;

            fn from_str(text: &str) -> Result<Self, BadEncoding> {
                decode($prefix, text).map(Self)
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = BadEncoding;

            fn try_from(text: String) -> Result<Self, BadEncoding> {
                text.parse()
            }
        }
    };
}

written_in_base64!(PublicKey, "ed25519:");
written_in_base64!(Signature, "");
