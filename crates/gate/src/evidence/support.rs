//! The receipts outside a range that an audit of the range needs.

use std::collections::BTreeSet;
use std::ops::Range;

use portcullis_receipt::event::{HoldId, HoldStep};
use portcullis_receipt::{Event, Receipt};
use portcullis_store::Store;

use super::STRIDE;
use crate::error::Result;

/// Every key change, and the earlier receipts that the chosen ones refer to, directly or not.
pub(super) fn supporting(store: &Store, chosen: &Range<u64>) -> Result<BTreeSet<u64>> {
    let mut support: BTreeSet<_> = store.log_keys(0)?.iter().map(|(seq, _)| *seq).collect();
    if chosen.start == 0 {
        return Ok(support);
    }
    // Receipts refer only backwards, so one pass from the end finds them all.
    let mut sought = Sought::default();
    let mut end = chosen.end;
    while end > chosen.start || (end > 0 && !sought.is_empty()) {
        let start = end.saturating_sub(STRIDE);
        for receipt in store.receipts(start..end)?.iter().rev() {
            let Ok(body) = receipt.body() else { continue };
            let was_sought = sought.found(body.seq, receipt, &body.event);
            if was_sought && body.seq < chosen.start {
                support.insert(body.seq);
            }
            if was_sought || body.seq >= chosen.start {
                sought.add_references(body.event);
            }
        }
        end = start;
    }
    Ok(support)
}

#[derive(Default)]
struct Sought {
    /// Receipts that released a call.
    releases: BTreeSet<u64>,
    /// Holds, with every answer to them.
    holds: BTreeSet<HoldId>,
}

impl Sought {
    fn is_empty(&self) -> bool {
        self.releases.is_empty() && self.holds.is_empty()
    }

    fn found(&mut self, seq: u64, receipt: &Receipt, event: &Event) -> bool {
        let opens = matches!(event, Event::Decision(decision) if matches!(decision.hold, Some(HoldStep::Opened(_))));
        self.releases.remove(&seq)
            || (opens && self.holds.remove(&receipt.id().short()))
            || hold_acted_on(event).is_some_and(|hold| self.holds.contains(hold))
    }

    fn add_references(&mut self, event: Event) {
        self.holds.extend(hold_acted_on(&event).cloned());
        if let Event::Decision(decision) = event {
            self.releases.extend(decision.continues);
        } else if let Event::Outcome(outcome) = event {
            self.releases.insert(outcome.of);
        }
    }
}

fn hold_acted_on(event: &Event) -> Option<&HoldId> {
    match event {
        Event::Decision(decision) => match decision.hold.as_ref()? {
            HoldStep::Released { id, .. } | HoldStep::Ended(id) => Some(id),
            HoldStep::Opened(_) | HoldStep::Delegated(_) | HoldStep::Joined(_) => None,
        },
        Event::Approval(approval) => Some(&approval.hold),
        Event::Cancellation { hold } => Some(hold),
        Event::Outcome(_)
        | Event::Policy(_)
        | Event::Stop(_)
        | Event::Pin(_)
        | Event::Revocation { .. }
        | Event::Operator(_)
        | Event::Member(_)
        | Event::LabelsCleared(_)
        | Event::Key(_)
        | Event::MergeReview(_)
        | Event::FixProof(_) => None,
    }
}
