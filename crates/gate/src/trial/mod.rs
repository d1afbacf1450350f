//! The part of a decision that happens under the write lock: totals, holds and the receipt.

mod course;
mod effect;
mod record;

use std::sync::Arc;

pub use course::MAX_OPEN_HOLDS;
use portcullis_capability::{Chain, Link, Refusal};
use portcullis_gate_core::{Digest, Policy, json};
use portcullis_judge::{Assessment, Charge, Facts, Standing, Verdict};
use portcullis_receipt::event::HoldId;
use portcullis_store::{Counter, Needs};

use crate::error::Result;
use crate::gate::Shared;
use crate::ledger::Ledger;
use crate::private::Keeping;
use crate::session::Traces;
use crate::{Decision, Proposal, Snapshot};

/// An assessed call on its way to a receipt.
pub(crate) struct Trial {
    gate: Arc<Shared>,
    pub snapshot: Arc<Snapshot>,
    proposal: Proposal,
    chain: Option<Arc<Chain>>,
    assessment: Assessment,
    facts: Facts,
    binding: Digest,
    /// The total of each of the assessment's charges.
    counters: Vec<Counter>,
    traces: Traces,
    /// The hold that the caller has been waiting on.
    awaited: Option<HoldId>,
}

impl Trial {
    pub fn new(
        gate: Arc<Shared>,
        snapshot: Arc<Snapshot>,
        proposal: Proposal,
        chain: Option<Arc<Chain>>,
        (assessment, facts): (Assessment, Facts),
        awaited: Option<HoldId>,
    ) -> Self {
        let binding = binding(&gate.secret, &proposal, chain.as_deref(), &assessment);
        let counters = assessment
            .charges
            .iter()
            .map(|charge| counter(&gate, &snapshot, charge))
            .collect();
        let traces = Traces::new(
            &gate.secret,
            &snapshot,
            &proposal.call,
            chain.as_deref(),
            &assessment,
        );
        Self {
            counters,
            traces,
            gate,
            snapshot,
            proposal,
            chain,
            assessment,
            facts,
            binding,
            awaited,
        }
    }

    /// Its values, made ready to be kept.
    pub fn keeping(&self) -> Result<Keeping> {
        Keeping::new(&self.proposal.call.arguments, &self.facts)
    }

    /// What its transaction must lock, and can read ahead.
    pub fn needs(&self) -> Needs {
        let possession = self
            .proposal
            .capability
            .as_ref()
            .and_then(|presented| presented.possession.as_ref());
        let nonce = possession
            .zip(self.chain.as_ref())
            .map(|(proof, chain)| proof.replay_key(chain));
        Needs {
            counters: self.counters.clone(),
            keys: nonce
                .into_iter()
                .chain(self.proposal.outcome_key.as_ref().map(Digest::of))
                .collect(),
            bindings: vec![self.binding],
            releases: Vec::new(),
        }
    }

    /// The result must not reach the caller unless the transaction commits.
    pub fn conclude(mut self, ledger: &mut Ledger<'_>, keeping: Keeping) -> Result<Decision> {
        self.proposal
            .continuation
            .take_if(|earlier| earlier.binding != self.binding || earlier.expires_at <= ledger.now);
        if let Err(refusal) = self.use_possession(ledger)? {
            self.assessment = Verdict::from(&refusal).into();
        }
        self.facts.standing = self.standing(ledger)?;
        let mut verdict = self.assessment.settle(&self.facts.standing);
        let course = self.course(ledger, &mut verdict)?;
        let receipt = self.append(ledger, &verdict, &course, keeping)?;
        self.carry_out(ledger, verdict, course, receipt)
    }

    fn policy(&self) -> Option<&Policy> {
        self.snapshot.policy.as_ref().ok()
    }

    fn links(&self) -> &[Link] {
        self.chain.as_deref().map(Chain::links).unwrap_or_default()
    }

    /// A proof of possession counts once. The call that then waits on a hold needs no second one.
    fn use_possession(&mut self, ledger: &Ledger<'_>) -> Result<std::result::Result<(), Refusal>> {
        let possession = self
            .proposal
            .capability
            .as_mut()
            .and_then(|presented| presented.possession.take());
        let (Some(possession), Some(chain)) = (possession, &self.chain) else {
            return Ok(Ok(()));
        };
        ledger.use_proof(&possession, chain)
    }

    fn standing(&self, ledger: &Ledger<'_>) -> Result<Standing> {
        let call = &self.proposal.call;
        let mut standing = Standing {
            now: ledger.now,
            stopped: ledger.tx.is_stopped(&call.agent)?,
            revoked: ledger.tx.revoked(self.links().iter().map(|link| link.id))?,
            paid: self.proposal.continuation.is_some(),
            ..Standing::default()
        };
        for link in self.links() {
            standing.stopped |= ledger.tx.is_stopped(&link.terms.agent)?;
        }
        if let Some(tool) = self.proposal.definition.tool()
            && !ledger.sight(call.server.as_deref().unwrap_or_default(), tool)?
        {
            standing.changed_definition = Some(tool.digest());
        }
        for (charge, counter) in self.charges() {
            standing.used.push(
                ledger
                    .tx
                    .used(counter, ledger.now.saturating_sub(charge.total.per))?,
            );
        }
        Ok(standing)
    }

    fn charges(&self) -> impl Iterator<Item = (&Charge, Counter)> {
        self.assessment
            .charges
            .iter()
            .zip(self.counters.iter().copied())
    }
}

fn counter(gate: &Shared, snapshot: &Snapshot, charge: &Charge) -> Counter {
    let link = charge.link.map(|link| link.to_string());
    let owner = link
        .as_deref()
        .unwrap_or(totals_owner(&snapshot.name, gate.is_fleet));
    let parts: Vec<_> = [&gate.secret[..]]
        .into_iter()
        .chain(charge.part.iter().map(String::as_bytes))
        .collect();
    Counter {
        limit: limit_key(owner, &charge.id, charge.is_repeat),
        part: Digest::of_parts(&parts),
    }
}

/// The owner of the totals of every policy in a fleet.
pub(crate) const FLEET: &str = "";

/// A fleet's gates may keep one policy at different paths, and must still share its totals.
pub(crate) fn totals_owner(policy: &str, is_fleet: bool) -> &str {
    if is_fleet { FLEET } else { policy }
}

/// Names a limit's totals: they belong to a policy's path, the fleet or a link, and so survive reloads.
pub(crate) fn limit_key(owner: &str, id: &str, is_repeat: bool) -> Digest {
    Digest::of_parts(&[owner.as_bytes(), id.as_bytes(), &[is_repeat.into()]])
}

/// What makes two calls the same call, for an approval. The session is not part of it.
fn binding(
    secret: &[u8; 32],
    Proposal {
        call, definition, ..
    }: &Proposal,
    chain: Option<&Chain>,
    assessment: &Assessment,
) -> Digest {
    let optional = |text: &'_ Option<String>| text.clone().unwrap_or_default();
    let definition = definition
        .tool()
        .map(|tool| tool.digest())
        .unwrap_or_default();
    Digest::of_parts(&[
        secret,
        call.agent.as_bytes(),
        optional(&call.server).as_bytes(),
        call.method.as_bytes(),
        call.name().as_bytes(),
        &definition.0,
        &chain.map(Chain::id).unwrap_or_default().0,
        json::canonical(&call.arguments).as_bytes(),
        optional(&call.cwd).as_bytes(),
        assessment.redirected.join("\0").as_bytes(),
    ])
}
