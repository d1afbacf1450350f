//! Waiting for a hold to be answered.

use std::thread::sleep;
use std::time::{Duration, Instant};

use portcullis_gate_core::hold::{HoldEvent, HoldState};
use portcullis_receipt::Event;
use portcullis_store::{HoldRecord, Store, Topic};

use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Cause, Decision, Denial, Gate, Held};

/// The answer comes from another process, through the store. Only a waiting call polls for it,
/// and reads its hold only when something has changed.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

impl Gate {
    /// Waits until the hold is answered, and then decides the call again under the current policy.
    /// If `timeout` passes first, the same hold comes back, still pending.
    pub fn wait(&self, mut held: Held, timeout: Duration) -> Decision {
        let (started, mut seen) = (Instant::now(), None);
        loop {
            match self
                .listener
                .read(|store| self.is_unanswered(store, &held, &mut seen))
            {
                Ok(true) => {}
                Ok(false) => match self.decide_awaiting(*held.proposal, Some(held.id)) {
                    Decision::Hold(again) if !again.delegated => (held, seen) = (again, None),
                    decided => return decided,
                },
                Err(error) => {
                    let reason = format!("its hold could not be read: {error}");
                    return Decision::Deny(Denial {
                        cause: Cause::Fault,
                        ..self.refuse(held.proposal.call, &reason)
                    });
                }
            }
            match timeout.checked_sub(started.elapsed()) {
                Some(remaining) => sleep(remaining.min(POLL_INTERVAL)),
                None => return Decision::Hold(held),
            }
        }
    }

    /// `seen` is the store's generation when the hold was last found unanswered.
    fn is_unanswered(&self, store: &Store, held: &Held, seen: &mut Option<i64>) -> Result<bool> {
        let (now, generation) = (
            (self.committer.clock)(),
            store.generation_of(Topic::Answers)?,
        );
        if seen.replace(generation) == Some(generation) && now < held.expires_at {
            return Ok(true);
        }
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
