//! Signing checkpoints, and counting the decisions under them.

use std::collections::BTreeMap;

use portcullis_gate_core::{Digest, Effect, Millis, text};
use portcullis_judge::MAX_NAME_LENGTH;
use portcullis_receipt::{Body, Checkpoint, Event, Frontier, Receipt, place};
use portcullis_store::{StoreError, StoredCheckpoint, Tally};

use super::Ledger;
use crate::error::Result;

/// A checkpoint is signed after this many receipts, or with the first one after this long.
const CHECKPOINT_RECEIPTS: u64 = 1024;
pub(super) const CHECKPOINT_AGE: Millis = 60_000;
/// How many receipts are read at a time. Each thread that has committed keeps the memory it took.
const STRETCH: usize = 256;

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
        let changed = || StoreError::damaged("receipts have been changed or removed").into();
        let (mut counts, mut last) = (Counts::default(), None);
        for start in uncovered.clone().step_by(STRETCH) {
            let end = uncovered.end.min(start + STRETCH as u64);
            for receipt in self.tx.receipts(start..end)? {
                let body = receipt.body().map_err(StoreError::damaged)?;
                let is_linked = last.replace(receipt.id()).is_none_or(|id| id == body.prev);
                if !is_linked || body.seq != frontier.size() {
                    return Err(changed());
                }
                frontier.push(receipt.leaf());
                counts.add(body);
            }
        }
        if frontier.size() != self.size() || last != self.head.map(|head| head.id) {
            return Err(changed());
        }
        let note = Checkpoint::sign(&self.pen.origin, &frontier, &self.pen.keys);
        let checkpoint = StoredCheckpoint {
            time: self.now,
            note,
            frontier,
        };
        let tallies = counts.into_tallies();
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
    let mut counts = Counts::default();
    bodies.into_iter().for_each(|body| counts.add(body));
    counts.into_tallies()
}

/// Decisions, by policy, rule and effect.
#[derive(Default)]
struct Counts(BTreeMap<(Digest, String, Effect), u64>);

impl Counts {
    fn add(&mut self, body: Body) {
        if let Event::Decision(decision) = body.event {
            let key = (
                decision.policy.unwrap_or_default(),
                // A capability's holder can name a rule, and an index cannot take any length.
                text::clip(&decision.rule.unwrap_or_default(), MAX_NAME_LENGTH).into_owned(),
                decision.decision,
            );
            *self.0.entry(key).or_default() += 1;
        }
    }

    fn into_tallies(self) -> Vec<Tally> {
        let tally = |((policy, rule, effect), count)| Tally {
            policy,
            rule,
            effect,
            count,
        };
        self.0.into_iter().map(tally).collect()
    }
}
