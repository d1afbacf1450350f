//! The capabilities that decisions cite.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use portcullis_capability::Chain;
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::Decision;

use super::Finding;
use super::documents::Documents;

/// How many verified chains are remembered. Each holds its links' compiled rules.
const REMEMBERED: usize = 1024;

#[derive(Default)]
pub(super) struct Chains {
    verified: BTreeMap<Digest, Chain>,
    pub revoked: BTreeSet<Digest>,
}

impl Chains {
    /// Checks a decision's chain and, unless the call was denied, that it was valid for the call.
    pub fn check(
        &mut self,
        decision: &Decision,
        now: Millis,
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
        chain.check(now, decision.server.as_deref(), |link| {
            self.revoked.contains(&link)
        })?;
        if decision.tool.is_some() {
            chain.check_schema(decision.schema)?;
        }
        Ok(())
    }
}
