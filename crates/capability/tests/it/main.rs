//! Chains as honest holders make them, and as dishonest ones would.
#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    reason = "a test fails by panicking"
)]

mod chains;
mod narrowing;
mod possession;
mod vectors;

use portcullis_capability::{Chain, Credential, Grant, Refusal, Token};
use portcullis_gate_core::Millis;
use portcullis_gate_core::signing::SecretKey;

const NOW: Millis = 1_800_000_000_000;
const HOUR: Millis = 3_600_000;
const PAY: &str = "version = 1\nrule = [{ id = 'pay', effect = 'allow', tool = 'pay' }]";

/// Key 0 is the issuer's, and key n is the holder's of link n.
fn key(number: u8) -> SecretKey {
    SecretKey::from_seed(&[number; 32])
}

fn grant(rules: &str) -> Grant {
    Grant::new("payer", rules, NOW, HOUR)
}

fn chained(grants: impl IntoIterator<Item = Grant>) -> Credential {
    let mut grants = grants.into_iter();
    let root = Credential::mint(&key(0), grants.next().unwrap(), key(1)).unwrap();
    let attenuate =
        |parent: Credential, (grant, number)| parent.attenuate(grant, key(number)).unwrap();
    grants.zip(2..).fold(root, attenuate)
}

fn verified(token: &str) -> Result<Chain, Refusal> {
    Token::parse(token)?.verify(|issuer| *issuer == key(0).public())
}
