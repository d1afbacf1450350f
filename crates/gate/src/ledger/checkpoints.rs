//! Signing checkpoints, and counting the decisions under them.

use std::collections::BTreeMap;

use portcullis_gate_core::{Millis, text};
use portcullis_judge::MAX_NAME_LENGTH;
use portcullis_receipt::{Body, Checkpoint, Event, Frontier, Receipt, place};
use portcullis_store::{StoreError, StoredCheckpoint, Tally};

use super::Ledger;
use crate::error::Result;

/// A checkpoint is signed after this many receipts, or with the first one after this long.
const CHECKPOINT_RECEIPTS: u64 = 1024;
pub(super) const CHECKPOINT_AGE: Millis = 60_000;

impl Ledger<'_> {
    /// Signs a checkpoint over the whole log, unless the latest one covers it.
    pub fn checkpoint(&mut self) -> Result<StoredCheckpoint> {
        let Some(latest) = self.tx.checkpoint_within(self.end())? else {
            return self.extend(Frontier::default());
        };
        let key = self.pen.keys.public_for(&self.pen.origin);
        if !Checkpoint::open(&latest.note, &key)
            .is_ok_and(|signed| signed.describes(&latest.frontier))
        {
            return Err(StoreError::damaged(
                "its latest checkpoint is not the one that was signed",
            )
            .into());
        }
        if latest.frontier.size() == self.size() {
            Ok(latest)
        } else {
            self.extend(latest.frontier)
        }
    }

    /// A checkpoint vouches for its receipts, so they must lead, link by link, to the signed head.
    pub(super) fn extend(&mut self, mut frontier: Frontier) -> Result<StoredCheckpoint> {
        self.sign_all()?;
        self.checkpointed = None;
        let uncovered = place::of(self.log, frontier.size())..self.end();
        let fresh = self.tx.receipts(uncovered.clone())?;
        let bodies = bodies(&fresh)?;
        let expected = bodies
            .iter()
            .skip(1)
            .map(|body| body.prev)
            .chain(self.head.map(|head| head.id));
        if !fresh.iter().map(Receipt::id).eq(expected)
            || !bodies
                .iter()
                .map(|body| body.seq)
                .eq(frontier.size()..self.size())
        {
            return Err(StoreError::damaged("receipts have been changed or removed").into());
        }
        fresh
            .iter()
            .for_each(|receipt| frontier.push(receipt.leaf()));
        let note = Checkpoint::sign(&self.pen.origin, &frontier, &self.pen.keys);
        let checkpoint = StoredCheckpoint {
            time: self.now,
            note,
            frontier,
        };
        let tallies = tally(bodies);
        self.tx.schedule_erasure(uncovered)?;
        self.tx.add_checkpoint(self.log, &checkpoint, &tallies)?;
        Ok(checkpoint)
    }

    /// Signs a checkpoint if one is due.
    pub fn checkpoint_if_due(&mut self) -> Result<()> {
        let (covered, signed_at) = match self.checkpointed {
            Some(known) => known,
            None => self
                .tx
                .checkpointed(self.log)?
                .unwrap_or((place::of(self.log, 0), 0)),
        };
        self.checkpointed = Some((covered, signed_at));
        let uncovered = self
            .end()
            .checked_sub(covered)
            .ok_or(StoreError::damaged("receipts under a checkpoint are gone"))?;
        if uncovered >= CHECKPOINT_RECEIPTS
            || (uncovered > 0 && self.now.saturating_sub(signed_at) >= CHECKPOINT_AGE)
        {
            self.checkpointed = None;
            self.checkpoint()?;
            self.tx.schedule_erasure_for_idle_gates(self.now)?;
        }
        Ok(())
    }
}

pub(crate) fn bodies(receipts: &[Receipt]) -> Result<Vec<Body>> {
    Ok(receipts
        .iter()
        .map(Receipt::body)
        .collect::<std::result::Result<_, _>>()
        .map_err(StoreError::damaged)?)
}

/// Counts the decisions among some receipts.
pub(crate) fn tally(bodies: Vec<Body>) -> Vec<Tally> {
    let mut counts = BTreeMap::new();
    for body in bodies {
        if let Event::Decision(decision) = body.event {
            let key = (
                decision.policy.unwrap_or_default(),
                // A capability's holder can name a rule, and an index cannot take any length.
                text::clip(&decision.rule.unwrap_or_default(), MAX_NAME_LENGTH).into_owned(),
                decision.decision,
            );
            *counts.entry(key).or_default() += 1;
        }
    }
    counts
        .into_iter()
        .map(|((policy, rule, effect), count)| Tally {
            policy,
            rule,
            effect,
            count,
        })
        .collect()
}
