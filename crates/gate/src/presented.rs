//! The capability that comes with a call.

use std::path::Path;
use std::sync::Arc;

use portcullis_capability::{Chain, Credential, Possession, Refusal, Token};
use portcullis_gate_core::signing::PublicKey;
use portcullis_gate_core::{Call, Digest};
use portcullis_store::Needs;

use crate::ledger::Ledger;
use crate::{Gate, GateError, Site, Snapshot};

/// How many verified chains a gate remembers.
const CACHED_CHAINS: usize = 4096;

/// A capability whose holder has shown its key, or the reason that it gives no authority. Its
/// issuer, windows and revocations are checked anew on every call.
#[derive(Clone, Debug)]
pub struct Presented {
    chain: Result<Arc<Chain>, Refusal>,
    /// A remote caller's proof, until its nonce has been used up.
    pub(crate) possession: Option<Possession>,
}

impl Presented {
    /// A capability file, which has the holder's key in it. A bad one denies every call.
    pub fn from_file(path: &Path) -> Self {
        let text = std::fs::read_to_string(path)
            .map_err(|_| Refusal::Malformed("its file is missing or cannot be read"));
        text.and_then(|text| Credential::parse(&text)).map_or_else(
            |refusal| Self {
                chain: Err(refusal),
                possession: None,
            },
            Self::from,
        )
    }

    /// The chain whose key its holder has shown. It may have expired, or been revoked.
    pub fn proven(&self) -> Result<&Arc<Chain>, &Refusal> {
        self.chain.as_ref()
    }

    /// The chain, if its issuer is pinned by this policy or is the home's own.
    pub fn chain(&self, snapshot: &Snapshot, site: &Site) -> Result<Arc<Chain>, Refusal> {
        let chain = self.chain.clone()?;
        if is_pinned(&chain.issuer(), snapshot, site) {
            Ok(chain)
        } else {
            Err(Refusal::UnknownIssuer)
        }
    }
}

impl From<Credential> for Presented {
    fn from(credential: Credential) -> Self {
        Self {
            chain: credential.token().clone().verify(|_| true).map(Arc::new),
            possession: None,
        }
    }
}

fn is_pinned(issuer: &PublicKey, snapshot: &Snapshot, site: &Site) -> bool {
    snapshot
        .policy
        .as_ref()
        .is_ok_and(|policy| policy.issuers.values().any(|key| key == issuer))
        || site.issuer() == Some(*issuer)
}

impl Gate {
    /// What a remote caller sent with `call`: a token, and a proof that it holds the token's key.
    pub fn present(&self, token: &str, proof: Option<&str>, call: &Call) -> Presented {
        let proven = self.verified(token).and_then(|chain| {
            let possession: Possession = proof.ok_or(Refusal::Unproven)?.parse()?;
            possession
                .verify(&chain, call)
                .map(|()| (chain, possession))
        });
        Presented {
            possession: proven
                .as_ref()
                .ok()
                .map(|(_, possession)| possession.clone()),
            chain: proven.map(|(chain, _)| chain),
        }
    }

    /// For a request that is not itself a decision: uses up its proof, and checks that every link
    /// is in force. The capability can then go with any number of calls.
    pub fn admit(&self, presented: &mut Presented) -> Result<Result<(), Refusal>, GateError> {
        let chain = presented.chain(&self.policy(), &self.site);
        let (chain, possession) = match (chain, presented.possession.take()) {
            (Ok(chain), Some(possession)) => (chain, possession),
            (Ok(_), None) => return Ok(Err(Refusal::Unproven)),
            (Err(refusal), _) => return Ok(Err(refusal)),
        };
        let needs = Needs {
            keys: vec![possession.replay_key(&chain)],
            ..Needs::default()
        };
        self.committer.run_needing(needs, move |ledger| {
            // Each call's own decision checks the audience.
            let links = || chain.links().iter();
            let audience = links().find_map(|link| link.terms.audience.as_deref());
            let revoked = ledger.tx.revoked(links().map(|link| link.id))?;
            Ok(ledger
                .use_proof(&possession, &chain)?
                .and_then(|()| chain.check(ledger.now, audience, |link| revoked.contains(&link))))
        })
    }

    /// The chain of a token whose signatures are good and whose issuer is pinned. A token alone
    /// gives no authority.
    pub fn verified(&self, token: &str) -> Result<Arc<Chain>, Refusal> {
        let key = Digest::of(token);
        if let Some(chain) = self.chains.lock().get(&key) {
            return Ok(Arc::clone(chain));
        }
        let chain = Arc::new(
            Token::parse(token)?.verify(|issuer| is_pinned(issuer, &self.policy(), &self.site))?,
        );
        let mut chains = self.chains.lock();
        if chains.len() >= CACHED_CHAINS {
            chains.clear();
        }
        chains.insert(key, Arc::clone(&chain));
        Ok(chain)
    }
}

impl Ledger<'_> {
    /// A proof of possession counts once, and only while it is fresh.
    pub fn use_proof(
        &self,
        proof: &Possession,
        chain: &Chain,
    ) -> Result<Result<(), Refusal>, GateError> {
        if let Err(stale) = proof.check_fresh(self.now) {
            return Ok(Err(stale));
        }
        let is_new = self
            .tx
            .claim_nonce(proof.replay_key(chain), proof.stale_at())?;
        Ok(is_new.then_some(()).ok_or(Refusal::ReplayedPossession))
    }
}

/// Gives a call the agent that its capability names, and the capability's root as its default session.
pub fn identify(call: &mut Call, chain: &Chain) {
    call.agent = chain.agent().into();
    call.session.get_or_insert_with(|| chain.root().to_string());
}
