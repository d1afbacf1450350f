//! The capabilities that decisions cite.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use portcullis_capability::Chain;
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::Decision;

use portcullis_receipt::place;

use super::documents::Documents;
use super::{Finding, MAX_SKEW};

/// How many verified chains are remembered. Each holds its links' compiled rules.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(super) struct Chains {
    verified: BTreeMap<Digest, Chain>,
    /// When each link was revoked, by the log that says so.
    revoked: BTreeMap<(Digest, u32), Millis>,
    /// The latest call that passed under each link.
    passed: BTreeMap<Digest, Moment>,
}

/// A receipt's place and time.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub seq: u64,
    pub time: Millis,
}

impl Chains {
    /// Checks a decision's chain and, unless the call was denied, that it was valid for the call.
    pub fn check(
        &mut self,
        decision: &Decision,
        now: Moment,
        documents: &Documents,
    ) -> Result<(), Finding> {
        let Some(&id) = decision.chain.last() else {
            return Ok(());
        };
        if self.verified.len() >= REMEMBERED {
            self.verified.clear();
        }
        let chain = match self.verified.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(documents.chain(id)?),
        };
        if !chain
            .links()
            .iter()
            .map(|link| &link.id)
            .eq(&decision.chain)
        {
            return Err(Finding::OtherChain);
        }
        if decision.decision == Effect::Deny {
            return Ok(());
        }
        if chain.agent() != decision.agent {
            return Err(Finding::OtherChain);
        }
        // Another gate's revocation that is this close may have been committed after the decision.
        let binds = |(&(_, log), &time): (&(Digest, u32), &Millis)| {
            log == place::log(now.seq) || time.saturating_add(MAX_SKEW) < now.time
        };
        chain.check(now.time, decision.server.as_deref(), |link| {
            self.revoked.range((link, 0)..=(link, u32::MAX)).any(binds)
        })?;
        for link in &decision.chain {
            let latest = self.passed.entry(*link).or_insert(now);
            *latest = std::cmp::max_by_key(*latest, now, |moment| moment.time);
        }
        if decision.tool.is_some() {
            chain.check_schema(decision.schema)?;
        }
        Ok(())
    }

    /// The exporter chooses the order of different logs, so a call may come before the revocation
    /// that it defied.
    pub fn revoke(&mut self, link: Digest, now: Moment) -> Result<(), Finding> {
        let log = place::log(now.seq);
        self.revoked.entry((link, log)).or_insert(now.time);
        match self.passed.get(&link) {
            Some(call) if now.time.saturating_add(MAX_SKEW) < call.time => {
                Err(Finding::PassedSince(call.seq))
            }
            Some(_) | None => Ok(()),
        }
    }
}
