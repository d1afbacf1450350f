//! A capability whose signatures hold.

use portcullis_gate_core::signing::{Domain, PublicKey, Verifier};
use portcullis_gate_core::{Digest, Millis, Policy};

use crate::token::SignedLink;
use crate::{Refusal, Terms, Token};

/// A verified capability. It says nothing of the present until [`Chain::check`] has passed.
#[derive(Clone, Debug)]
pub struct Chain {
    token: Token,
    issuer: PublicKey,
    links: Vec<Link>,
    pub(crate) holder: Verifier,
}

/// One grant in a chain. A call must pass its rules and limits.
#[derive(Clone, Debug)]
pub struct Link {
    /// What revocations, receipts and running totals call it.
    pub id: Digest,
    /// Its agent, holder, window and the like.
    pub terms: Terms,
    /// Its rules and limits.
    pub policy: Policy,
}

impl Token {
    /// Checks the issuer, each signature, the linkage and the depth, and then loads the rules.
    pub fn verify(self, is_pinned: impl FnOnce(&PublicKey) -> bool) -> Result<Chain, Refusal> {
        let issuer = self.links.first().and_then(|root| root.terms.issuer);
        let issuer = issuer.filter(is_pinned).ok_or(Refusal::UnknownIssuer)?;
        let mut signer = issuer.verifier().ok_or(Refusal::UnknownIssuer)?;
        let mut parent = None;
        for (link, number) in self.links.iter().zip(1..) {
            let terms = &link.terms;
            if terms.parent != parent || terms.issuer.is_some() != parent.is_none() {
                return Err(Refusal::Unlinked(number));
            }
            let body = link.body.as_bytes();
            if !signer.verifies(Domain::CapabilityLink, body, &link.signature) {
                return Err(Refusal::BadSignature(number));
            }
            let following = self.links.len() - number;
            if terms.max_depth.is_some_and(|most| following > most) {
                return Err(Refusal::TooDeep(number));
            }
            signer = terms.holder.verifier().ok_or(Refusal::WeakKey(number))?;
            parent = Some(link.id());
        }
        let links = self.links.iter().zip(1..).map(Link::load);
        Ok(Chain {
            links: links.collect::<Result<_, _>>()?,
            token: self,
            issuer,
            holder: signer,
        })
    }
}

impl Link {
    fn load((signed, number): (&SignedLink, usize)) -> Result<Self, Refusal> {
        let policy = Policy::parse_link(signed.rules());
        Ok(Self {
            id: signed.id(),
            terms: signed.terms.clone(),
            policy: policy.map_err(|error| Refusal::BadRules(number, error.to_string()))?,
        })
    }
}

impl Chain {
    /// Checks every link's revocation, window and audience. `now` is the gate's own clock, which
    /// must never step backwards, and `audience` is the name of the server that the call is for.
    pub fn check(
        &self,
        now: Millis,
        audience: Option<&str>,
        mut is_revoked: impl FnMut(Digest) -> bool,
    ) -> Result<(), Refusal> {
        for (Link { id, terms, .. }, number) in self.links.iter().zip(1..) {
            if is_revoked(*id) {
                return Err(Refusal::Revoked(number));
            }
            if now >= terms.expires_at {
                return Err(Refusal::Expired(number));
            }
            if now < terms.not_before {
                return Err(Refusal::NotYetValid(number));
            }
            if terms.audience.is_some() && terms.audience.as_deref() != audience {
                return Err(Refusal::WrongAudience(number));
            }
        }
        Ok(())
    }

    /// For a tool call: checks that each link which cites tool definitions cites this one.
    pub fn check_schema(&self, definition: Option<Digest>) -> Result<(), Refusal> {
        let rests_on_another = |link: &Link| {
            let cited = &link.terms.schemas;
            !cited.is_empty() && !definition.is_some_and(|digest| cited.contains(&digest))
        };
        let position = self.links.iter().position(rests_on_another);
        position.map_or(Ok(()), |at| Err(Refusal::OtherSchema(at + 1)))
    }

    /// The links, from the issuer's to the holder's. Never empty.
    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// The name that calls are judged under: the one that the issuer signed. If a later link could
    /// change it, a holder could escape the rules and totals for its own name.
    pub fn agent(&self) -> &str {
        self.links.first().map_or("", |root| &root.terms.agent)
    }

    /// The id of the first link.
    pub fn root(&self) -> Digest {
        self.links.first().map(|link| link.id).unwrap_or_default()
    }

    /// The id of the last link. Each link names its parent, so this stands for the whole chain.
    pub fn id(&self) -> Digest {
        self.links.last().map(|link| link.id).unwrap_or_default()
    }

    /// The key that signed the first link. A cached chain counts only while this is still pinned.
    pub fn issuer(&self) -> PublicKey {
        self.issuer
    }

    /// When its first link to expire does so.
    pub fn expires_at(&self) -> Millis {
        let ends = self.links.iter().map(|link| link.terms.expires_at);
        ends.min().unwrap_or_default()
    }

    /// The token that it came from.
    pub fn token(&self) -> &Token {
        &self.token
    }
}
