//! A capability as it travels. Nothing in it is trusted yet.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use portcullis_gate_core::signing::{Domain, PublicKey, SecretKey, Signature};
use portcullis_gate_core::{Digest, Millis};
use serde::{Deserialize, Serialize};

use crate::Refusal;

/// The longest token, in bytes.
pub const MAX_BYTES: usize = 64 << 10;
/// The most links in a chain.
pub const MAX_LINKS: usize = 16;

const MAX_NAME_BYTES: usize = 256;
const VERSION: &str = "pcap1";

/// What a link says, apart from its rules.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    /// Who signed it; in the first link only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<PublicKey>,
    /// The id of the link before it; in every other link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Digest>,
    /// Whom it is for. After the first link this is only a label, as its holder chose it.
    pub agent: String,
    /// The key that can use it, and sign the next link.
    pub holder: PublicKey,
    /// The first moment at which it is valid.
    pub not_before: Millis,
    /// The first moment at which it no longer is.
    pub expires_at: Millis,
    /// The one server at which it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<String>,
    /// How many links may follow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_depth: Option<usize>,
    /// The digests of the tool definitions that it rests on. If there are any, no other counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub schemas: Vec<Digest>,
    /// The digest of the proof that it rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Digest>,
}

/// A well-formed capability whose signatures have not been checked.
#[derive(Clone, Debug)]
pub struct Token {
    text: String,
    pub(crate) links: Vec<SignedLink>,
}

#[derive(Clone, Debug)]
pub(crate) struct SignedLink {
    pub signature: Signature,
    /// The signed text: the terms as one line of JSON, then the rules.
    pub body: String,
    pub terms: Terms,
}

impl Token {
    /// Reads a token's text.
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        if text.len() > MAX_BYTES {
            return Err(Refusal::Oversized);
        }
        let Some((VERSION, links)) = text.split_once('.') else {
            return Err(Refusal::Malformed("it does not start with `pcap1.`"));
        };
        if links.split('.').count() > MAX_LINKS {
            return Err(Refusal::TooManyLinks);
        }
        let links = links.split('.').map(SignedLink::decode);
        Ok(Self {
            text: text.into(),
            links: links.collect::<Result<_, _>>()?,
        })
    }

    /// Signs one more link, as given. [`crate::Credential`] fills in and checks what this takes.
    pub fn extend(
        parent: Option<&Self>,
        signer: &SecretKey,
        terms: &Terms,
        rules: &str,
    ) -> Result<Self, Refusal> {
        let terms = serde_json::to_string(terms).map_err(|_| BAD_TERMS)?;
        let body = format!("{terms}\n{rules}");
        let signature = signer.sign(Domain::CapabilityLink, body.as_bytes());
        let link = BASE64_URL_SAFE_NO_PAD.encode([&signature.0, body.as_bytes()].concat());
        Self::parse(&format!("{}.{link}", parent.map_or(VERSION, Self::as_str)))
    }

    /// The text, which is safe in an HTTP header. It has no private key in it.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

const BAD_TERMS: Refusal = Refusal::Malformed("a link's terms cannot be read");

impl SignedLink {
    fn decode(encoded: &str) -> Result<Self, Refusal> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded);
        let bytes = bytes.map_err(|_| Refusal::Malformed("a link is not base64url"))?;
        let (signature, body) = bytes.split_first_chunk().ok_or(BAD_TERMS)?;
        let body = str::from_utf8(body).map_err(|_| BAD_TERMS)?;
        let line = body.lines().next().filter(|line| line.starts_with('{'));
        let terms: Terms = line
            .and_then(|line| serde_json::from_str(line).ok())
            .ok_or(BAD_TERMS)?;
        let is_name = |name: &String| !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES;
        if !is_name(&terms.agent) || !terms.audience.iter().all(is_name) {
            return Err(Refusal::Malformed(
                "an agent or audience is blank, or longer than 256 bytes",
            ));
        }
        Ok(Self {
            signature: Signature(*signature),
            body: body.into(),
            terms,
        })
    }

    /// It leaves the signature out, so that signing again cannot shake off a revocation.
    pub fn id(&self) -> Digest {
        Digest::of(&self.body)
    }

    pub fn rules(&self) -> &str {
        self.body.split_once('\n').map_or("", |(_, rules)| rules)
    }
}
