//! A capability in its holder's hands: the token, with the private key of its last link.

use portcullis_gate_core::signing::{PublicKey, SecretKey};
use portcullis_gate_core::{Call, Digest, LoadError, Millis, Policy};
use serde::Deserialize;
use serde_json::json;

use crate::{CLOCK_SKEW, Chain, Possession, Refusal, Terms, Token};

const FILE_VERSION: u32 = 1;

/// What a capability file holds. Without the key, a sub-agent could cut its own link off the token
/// and use its parent's, so a token alone is never enough.
#[derive(Clone, Debug)]
pub struct Credential {
    token: Token,
    id: Digest,
    key: SecretKey,
}

/// What a new link is to say.
#[derive(Clone, Debug)]
pub struct Grant {
    /// See [`Terms::agent`].
    pub agent: String,
    /// Rules and limits, in the policy syntax.
    pub rules: String,
    /// See [`Terms::not_before`].
    pub not_before: Millis,
    /// See [`Terms::expires_at`]. It is cut to the parent's.
    pub expires_at: Millis,
    /// See [`Terms::audience`].
    pub audience: Option<String>,
    /// See [`Terms::max_depth`].
    pub max_depth: Option<usize>,
    /// See [`Terms::schemas`].
    pub schemas: Vec<Digest>,
    /// See [`Terms::proof`].
    pub proof: Option<Digest>,
}

/// Why a link was not made.
#[derive(Debug, thiserror::Error)]
pub enum GrantError {
    /// Its rules do not load.
    #[error(transparent)]
    Rules(#[from] LoadError),
    /// No gate would accept the result.
    #[error(transparent)]
    Refused(#[from] Refusal),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: u32,
    token: String,
    key: Digest,
}

impl Grant {
    /// A grant for `ttl` from `now`. It starts a little earlier, for a gate whose clock is behind.
    pub fn new(
        agent: impl Into<String>,
        rules: impl Into<String>,
        now: Millis,
        ttl: Millis,
    ) -> Self {
        Self {
            agent: agent.into(),
            rules: rules.into(),
            not_before: now.saturating_sub(CLOCK_SKEW),
            expires_at: now.saturating_add(ttl),
            audience: None,
            max_depth: None,
            schemas: Vec::new(),
            proof: None,
        }
    }

    fn terms(self, holder: PublicKey) -> Terms {
        Terms {
            issuer: None,
            parent: None,
            agent: self.agent,
            holder,
            not_before: self.not_before,
            expires_at: self.expires_at,
            audience: self.audience,
            max_depth: self.max_depth,
            schemas: self.schemas,
            proof: self.proof,
        }
    }
}

impl Credential {
    /// A new capability, for a fresh `holder` key.
    pub fn mint(issuer: &SecretKey, grant: Grant, holder: SecretKey) -> Result<Self, GrantError> {
        let rules = Policy::compact_link(&grant.rules)?;
        let terms = Terms {
            issuer: Some(issuer.public()),
            ..grant.terms(holder.public())
        };
        let minted = Self::new(Token::extend(None, issuer, &terms, &rules)?, holder)?;
        minted.chain()?;
        Ok(minted)
    }

    /// This capability with one more link, for a fresh `holder` key. It needs no issuer.
    pub fn attenuate(&self, grant: Grant, holder: SecretKey) -> Result<Self, GrantError> {
        let rules = Policy::compact_link(&grant.rules)?;
        let terms = Terms {
            parent: Some(self.id),
            expires_at: grant.expires_at.min(self.chain()?.expires_at()),
            ..grant.terms(holder.public())
        };
        let token = Token::extend(Some(&self.token), &self.key, &terms, &rules)?;
        let narrowed = Self::new(token, holder)?;
        narrowed.chain()?;
        Ok(narrowed)
    }

    /// A token and the key of its last link.
    pub fn new(token: Token, key: SecretKey) -> Result<Self, Refusal> {
        let last = token
            .links
            .last()
            .filter(|it| it.terms.holder == key.public());
        let id = last.ok_or(Refusal::WrongHolder)?.id();
        Ok(Self { token, id, key })
    }

    /// Reads a capability file.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if text.len() > 2 * crate::MAX_BYTES {
            return Err(Refusal::Oversized);
        }
        let file = serde_json::from_str::<File>(text.trim_start_matches('\u{feff}')).ok();
        let file = file.filter(|file| file.version == FILE_VERSION);
        let file = file.ok_or(Refusal::Malformed(
            "this is not a capability file of version 1",
        ))?;
        Self::new(
            Token::parse(&file.token)?,
            SecretKey::from_seed(&file.key.0),
        )
    }

    /// The text of a capability file. It has the private key in it.
    pub fn to_file(&self) -> String {
        let key = Digest(*self.key.seed());
        let file = json!({ "version": FILE_VERSION, "token": self.token.as_str(), "key": key });
        format!("{file:#}\n")
    }

    /// The public part.
    pub fn token(&self) -> &Token {
        &self.token
    }

    /// Proves to a remote gate that one call comes from the holder. The nonce must be random.
    pub fn prove(&self, call: &Call, now: Millis, nonce: [u8; 16]) -> Possession {
        Possession::sign(&self.key, self.id, call, now, nonce)
    }

    /// The chain, whoever issued it: only a gate knows whom it trusts.
    pub fn chain(&self) -> Result<Chain, Refusal> {
        self.token.clone().verify(|_| true)
    }
}
