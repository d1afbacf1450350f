//! Generates capability chains with real signatures, most of them sound.

use std::sync::LazyLock;

use anyhow::Result;
use portcullis_capability::{Credential, Terms, Token};
use portcullis_gate_core::signing::{PublicKey, SecretKey};
use portcullis_gate_core::{Digest, Millis};
use serde_json::{Value, json};

use crate::dice::Dice;
use crate::policies;

/// The one pinned issuer.
pub static ISSUER: LazyLock<PublicKey> = LazyLock::new(|| secret("issuer").public());

/// When the calls under a chain are made. A link's window may open or close halfway.
#[derive(Clone, Copy)]
pub struct Period {
    pub start: Millis,
    pub halfway: Millis,
    pub end: Millis,
}

/// One chain. Each of its prefixes is a capability too.
#[derive(Default)]
pub struct Generated {
    /// For each link, the capability that ends in it.
    pub credentials: Vec<Credential>,
    pub ids: Vec<Digest>,
    /// In the model a key is its name, and a signature is the name of the key that made it.
    pub described: Vec<Value>,
}

/// A chain of up to three links. `schema` is the digest of the tool that may be called.
pub fn generate(dice: &Dice, period: Period, schema: Digest) -> Result<Generated> {
    let mut chain = Generated::default();
    let issuer = if dice.percent(5) {
        "stranger"
    } else {
        "issuer"
    };
    let mut last_holder = issuer;
    for _ in 0..dice.between(0, 3) {
        let rarely = |odd, usual| if dice.percent(4) { odd } else { usual };
        let sometimes_halfway = |usual| {
            if dice.percent(8) {
                period.halfway
            } else {
                usual
            }
        };
        let holder = dice.pick(&["first", "second", "third"]);
        let signer = rarely("stranger", last_holder);
        let mut parent = chain.ids.last().copied();
        let named_issuer = (parent.is_none() != dice.percent(1)).then_some(issuer);
        if dice.percent(4) {
            parent = dice.pick(&[None, Some(schema)]);
        }
        let terms = Terms {
            issuer: named_issuer.map(|name| secret(name).public()),
            parent,
            agent: dice.pick(&["local", "bot-1"]).into(),
            holder: secret(holder).public(),
            not_before: sometimes_halfway(period.start),
            expires_at: sometimes_halfway(period.end),
            audience: dice.percent(5).then(|| "bank".into()),
            max_depth: dice.percent(15).then(|| dice.pick(&[0, 1, 2])),
            schemas: dice.subset(&[schema, Digest::default()], 3),
            proof: None,
        };
        let rules = policies::lenient(dice, 60);
        let text = policies::toml(&rules);
        let earlier = chain.credentials.last().map(Credential::token);
        let token = Token::extend(earlier, &secret(signer), &terms, &text)?;
        let id = Digest::of(format!("{}\n{text}", serde_json::to_string(&terms)?));
        chain
            .credentials
            .push(Credential::new(token, secret(holder))?);
        chain.ids.push(id);
        chain.described.push(json!({
            "id": id,
            "issuer": named_issuer,
            "parent": terms.parent,
            "agent": terms.agent,
            "holder": holder,
            "notBefore": terms.not_before,
            "expiresAt": terms.expires_at,
            "audience": terms.audience,
            "maxDepth": terms.max_depth,
            "schemas": terms.schemas,
            "policy": rules,
            "signature": signer,
        }));
        last_holder = holder;
    }
    Ok(chain)
}

impl Generated {
    /// How many links a call presents: mostly all of them, and sometimes none.
    pub fn depth(&self, dice: &Dice) -> usize {
        self.ids.len().saturating_sub(dice.pick(&[0, 0, 0, 1, 2]))
    }
}

fn secret(name: &str) -> SecretKey {
    SecretKey::from_seed(&Digest::of(name).0)
}
