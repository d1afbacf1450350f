//! Linking receipts one by one, and signing many side by side.
//!
//! A receipt cites the id of the one before it, which does not depend on that one's signature.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;

use parking_lot::Mutex;
use portcullis_gate_core::Millis;
use portcullis_receipt::{Event, Receipt, Unsigned, place};
use portcullis_store::{Head, Kept, StoreError};

use super::Ledger;
use super::checkpoints::CHECKPOINT_AGE;
use crate::Cited;
use crate::error::Result;

/// With fewer receipts than this for each thread, starting it costs more than it saves.
const SHARE: usize = 8;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// A receipt that is in the chain, and not yet in the store.
pub(super) struct Waiting {
    head: Head,
    unsigned: Unsigned,
    kept: Option<(Vec<u8>, Millis)>,
}

impl Ledger<'_> {
    /// Appends a receipt, with values to keep until some time. The store has it only after
    /// [`Self::sign_all`], which every other append, checkpoint and commit begins with.
    pub fn append_unsigned(
        &mut self,
        event: Event,
        kept: Option<(Vec<u8>, Millis)>,
    ) -> Result<Cited> {
        let (head, unsigned) = self.link(event)?;
        self.unsigned.push(Waiting {
            head,
            unsigned,
            kept,
        });
        Ok(Cited {
            seq: head.seq,
            id: head.id,
        })
    }

    pub fn sign_all(&mut self) -> Result<()> {
        let threads = match self.unsigned.len() / SHARE {
            0 | 1 => 1,
            shares => shares.min(*CORES),
        };
        let (waiting, signed) = (
            Mutex::new(std::mem::take(&mut self.unsigned).into_iter()),
            Mutex::new(Vec::new()),
        );
        let key = &self.pen.keys.receipt;
        let sign = || {
            for Waiting {
                head,
                unsigned,
                kept,
            } in std::iter::from_fn(|| waiting.lock().next())
            {
                let receipt = unsigned.sign(key);
                signed.lock().push((head, receipt, kept));
            }
        };
        thread::scope(|scope| {
            // This thread does the share of any that cannot be started.
            (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, sign)));
            sign();
        });
        let mut signed = signed.into_inner();
        signed.sort_unstable_by_key(|(head, ..)| head.seq);
        signed.iter().try_for_each(|(head, receipt, kept)| {
            self.store(
                *head,
                receipt,
                kept.as_ref().map(|(bytes, until)| Kept {
                    bytes,
                    until: *until,
                }),
            )
        })
    }

    /// Makes an event the log's new head.
    pub(super) fn link(&mut self, event: Event) -> Result<(Head, Unsigned)> {
        self.tx.admit(&event)?;
        let (seq, prev) = (
            self.end(),
            self.head.map(|head| head.id).unwrap_or_default(),
        );
        if place::log(seq + 1) != self.log {
            return Err(StoreError::Refused("more receipts in this log, which is full").into());
        }
        let unsigned = Unsigned::new(place::seq(seq), prev, self.now, event);
        let head = Head {
            seq,
            id: unsigned.id(),
            time: self.now,
        };
        self.head = Some(head);
        Ok((head, unsigned))
    }

    pub(super) fn store(
        &self,
        head: Head,
        receipt: &Receipt,
        kept: Option<Kept<'_>>,
    ) -> Result<()> {
        self.tx.append(head, receipt, kept)?;
        // Values that last longer are scheduled by the checkpoint that falls due before they do.
        if kept.is_some_and(|kept| kept.until.saturating_sub(self.now) < CHECKPOINT_AGE) {
            self.tx.schedule_erasure(head.seq..head.seq + 1)?;
        }
        Ok(())
    }
}
