//! Checking, at release, that a hold's approvals are real. Its stored state is not taken on trust.

use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::{Hold, HoldEvent, Operator};
use portcullis_gate_core::signing::PublicKey;
use portcullis_receipt::event::{Decision, HoldStep};
use portcullis_receipt::{Event, Receipt};
use portcullis_store::{HoldRecord, Store, StoreError};

use crate::error::Result;
use crate::ledger::Ledger;

impl Ledger<'_> {
    /// The hold as its signed terms and signed answers make it, if that lets the call with this
    /// binding go now. `listed` are the operators of the policy now in force.
    pub fn releasable(
        &self,
        record: &HoldRecord,
        binding: Digest,
        listed: &[Operator],
        secret: &[u8; 32],
    ) -> Result<Option<Hold>> {
        // Else a writer to the store could show operators one call, with the binding of another.
        let is_ours = |receipt: Receipt| receipt.is_signed_by(&self.pen.keys.receipt.public());
        if record.seal != Some(seal(secret, record.receipt))
            && !self.tx.receipt(record.seq)?.is_some_and(is_ours)
        {
            return Ok(None);
        }
        let Some(HoldStep::Opened(terms)) = opening(&self.tx, record)?.hold else {
            return Ok(None);
        };
        let known = [listed, &self.home.operators()?].concat();
        let opened = Hold::new(terms.requester, terms.grounds, terms.expires_at);
        let approved = record.answers.iter().try_fold(opened, |hold, answer| {
            let operator = recognise(answer.operator.key, &hold, &known)?;
            let valid =
                answer.approved && answer.receipt == record.receipt && answer.is_authentic();
            hold.step(HoldEvent::Approve(&operator), answer.at)
                .ok()
                .filter(|_| valid)
        });
        Ok(approved.filter(|hold| {
            terms.binding == binding && hold.step(HoldEvent::Release, self.now).is_ok()
        }))
    }
}

/// Shows that a gate of this home or its fleet wrote the receipt that opened a hold.
pub(crate) fn seal(secret: &[u8; 32], receipt: Digest) -> Digest {
    Digest::of_parts(&[secret, b"hold", &receipt.0])
}

/// The decision that opened a hold.
pub(crate) fn opening(store: &Store, record: &HoldRecord) -> Result<Decision> {
    let receipt = store
        .receipt(record.seq)?
        .filter(|receipt| receipt.id() == record.receipt);
    match receipt
        .and_then(|receipt| receipt.body().ok())
        .map(|body| body.event)
    {
        Some(Event::Decision(decision)) => Ok(*decision),
        _ => Err(
            StoreError::damaged(format!("hold {} does not match its receipt", record.id)).into(),
        ),
    }
}

/// The operator that a key belongs to. Only keys and names that the gate knows count: a capability's
/// holder could name a spare key of its own as an approver.
pub(crate) fn recognise(key: PublicKey, hold: &Hold, known: &[Operator]) -> Option<Operator> {
    let names = known.iter().filter(|operator| operator.key == key);
    // A key known under several names must not slip past the requester's.
    names
        .max_by_key(|operator| operator.name == hold.requester.agent)
        .cloned()
}
