//! Waiting for a hold to be answered.

use std::thread::sleep;
use std::time::{Duration, Instant};

use portcullis_gate_core::hold::{HoldEvent, HoldState};
use portcullis_receipt::Event;
use portcullis_store::HoldRecord;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Decision, Gate, Held};

/// The answer comes from another process, through the store. Only a waiting call polls it.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Gate {
    /// Waits until the hold is answered, and then decides the call again under the current policy.
    /// If `timeout` passes first, the same hold comes back, still pending.
    pub fn wait(&self, mut held: Held, timeout: Duration) -> Decision {
        let started = Instant::now();
        loop {
            // If the store cannot be read, deciding again says so with a deny.
            if !self.is_unanswered(&held).unwrap_or(false) {
                match self.decide_awaiting(*held.proposal, Some(held.id)) {
                    Decision::Hold(again) if !again.delegated => held = again,
                    decided => return decided,
                }
            }
            match timeout.checked_sub(started.elapsed()) {
                Some(remaining) => sleep(remaining.min(POLL_INTERVAL)),
                None => return Decision::Hold(held),
            }
        }
    }

    fn is_unanswered(&self, held: &Held) -> Result<bool> {
        let mut reader = self.reader.lock();
        let store = match &mut *reader {
            Some(store) => store,
            unopened => unopened.insert(self.home().connect()?),
        };
        let now = (self.committer.clock)();
        let pending = store
            .hold(&held.id)?
            .is_some_and(|record| record.hold.state_at(now) == HoldState::Pending);
        let Some(tool) = held.proposal.definition.tool().filter(|_| held.awaits_pin) else {
            return Ok(pending);
        };
        let pin = store.pin(
            held.call().server.as_deref().unwrap_or_default(),
            tool.name(),
        )?;
        Ok(pending && pin.is_none_or(|pin| pin.pinned != tool.digest()))
    }

    /// Withdraws a pending hold, so that no later answer can start its call. False if it was not pending.
    pub fn cancel(&self, hold: &str) -> Result<bool> {
        let id = hold.to_owned();
        self.committer.run(move |ledger| {
            ledger
                .tx
                .hold(&id)?
                .map_or(Ok(false), |record| ledger.cancel(record))
        })
    }
}

impl Ledger<'_> {
    pub fn cancel(&mut self, record: HoldRecord) -> Result<bool> {
        let Ok(hold) = record.hold.step(HoldEvent::Cancel, self.now) else {
            return Ok(false);
        };
        self.append(
            Event::Cancellation {
                hold: record.id.clone(),
            },
            None,
        )?;
        self.tx.update_hold(&HoldRecord { hold, ..record })?;
        Ok(true)
    }
}
