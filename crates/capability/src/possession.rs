//! A remote caller's proof that it holds a capability's key.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_gate_core::signing::{Domain, SecretKey, Signature};
use portcullis_gate_core::{Call, Digest, Millis, json};

use crate::{CLOCK_SKEW, Chain, Refusal};

/// The holder's signature of one chain, call, time and nonce. Its text is safe in an HTTP header.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Possession {
    signature: Signature,
    made_at: Millis,
    nonce: [u8; 16],
}

impl Possession {
    pub(crate) fn sign(
        key: &SecretKey,
        chain: Digest,
        call: &Call,
        made_at: Millis,
        nonce: [u8; 16],
    ) -> Self {
        Self {
            signature: key.sign(Domain::Possession, &message(chain, call, made_at, &nonce)),
            made_at,
            nonce,
        }
    }

    /// Checks that the chain's holder made it for this call. The gate must also see that it
    /// [is fresh](Self::check_fresh), and that its [`Self::replay_key`] is new.
    pub fn verify(&self, chain: &Chain, call: &Call) -> Result<(), Refusal> {
        let message = message(chain.id(), call, self.made_at, &self.nonce);
        let holds = chain
            .holder
            .verifies(Domain::Possession, &message, &self.signature);
        holds.then_some(()).ok_or(Refusal::BadPossession)
    }

    /// Checks that it was made within [`CLOCK_SKEW`] of the gate's `now`.
    pub fn check_fresh(&self, now: Millis) -> Result<(), Refusal> {
        let is_fresh = now >= self.made_at.saturating_sub(CLOCK_SKEW) && now < self.stale_at();
        is_fresh.then_some(()).ok_or(Refusal::StalePossession)
    }

    /// What the gate remembers, so as to refuse the proof a second time.
    pub fn replay_key(&self, chain: &Chain) -> Digest {
        Digest::of_parts(&[&chain.id().0, &self.nonce])
    }

    /// From when it is refused as stale, so that its replay key can be forgotten.
    pub fn stale_at(&self) -> Millis {
        self.made_at.saturating_add(CLOCK_SKEW)
    }

    fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (signature, rest) = bytes.split_first_chunk()?;
        let (made_at, nonce) = rest.split_first_chunk()?;
        Some(Self {
            signature: Signature(*signature),
            made_at: Millis::from_be_bytes(*made_at),
            nonce: nonce.try_into().ok()?,
        })
    }
}

/// Only what the caller itself sends is signed, since the gate supplies the rest of a call.
fn message(chain: Digest, call: &Call, made_at: Millis, nonce: &[u8; 16]) -> Vec<u8> {
    let call = Digest::of_parts(&[
        call.method.as_bytes(),
        call.tool.as_deref().unwrap_or_default().as_bytes(),
        json::canonical(&call.arguments).as_bytes(),
    ]);
    [&chain.0[..], &call.0, &made_at.to_be_bytes(), nonce].concat()
}

impl fmt::Display for Possession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = [
            &self.signature.0[..],
            &self.made_at.to_be_bytes(),
            &self.nonce,
        ]
        .concat();
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Possession {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Self::decode(text).ok_or(Refusal::Malformed("its proof of possession cannot be read"))
    }
}
