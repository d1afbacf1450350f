//! Tokens, credential files and proofs of possession.

use std::sync::LazyLock;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_capability::{Credential, Possession, Token};
use portcullis_gate_core::signing::{Domain, SecretKey};
use serde_json::Value;

static VECTORS: LazyLock<Value> = LazyLock::new(|| {
    serde_json::from_str(include_str!(
        "../../../crates/capability/tests/vectors.json"
    ))
    .unwrap()
});
/// It signed the token in the vectors.
static ISSUER: LazyLock<SecretKey> = LazyLock::new(|| SecretKey::from_seed(&[0; 32]));

pub fn check(input: &[u8]) {
    if input.starts_with(b"{") {
        return check_signed_link(input);
    }
    let text = String::from_utf8_lossy(input);
    let _ = Credential::parse(&text);
    if let Ok(proof) = text.parse::<Possession>() {
        assert_eq!(proof.to_string(), text, "one proof has two spellings");
        let _ = proof.check_fresh(0);
    }
    if verifies(&text) {
        let genuine = VECTORS["token"].as_str().unwrap();
        let rest = genuine.strip_prefix(&*text).expect("a forgery verified");
        assert!(rest.is_empty() || rest.starts_with('.'));
    }
}

/// No mutation gets past a signature, so this signs what it is given, as a careless issuer would.
fn check_signed_link(body: &[u8]) {
    let signature = ISSUER.sign(Domain::CapabilityLink, body);
    let link = BASE64_URL_SAFE_NO_PAD.encode([&signature.0, body].concat());
    verifies(&format!("pcap1.{link}"));
}

fn verifies(text: &str) -> bool {
    let chain = Token::parse(text).and_then(|token| token.verify(|key| *key == ISSUER.public()));
    let Ok(chain) = chain else {
        return false;
    };
    for now in [i64::MIN, 0, chain.expires_at(), i64::MAX] {
        let is_valid = chain.check(now, None, |_| false).is_ok();
        assert!(!is_valid || now < chain.expires_at(), "valid after expiry");
        assert!(
            chain.check(now, None, |_| true).is_err(),
            "valid if revoked"
        );
    }
    true
}
