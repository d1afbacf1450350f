//! Runs each recorded hold through the state machine that the gate uses.

use std::collections::BTreeMap;

use portcullis_gate_core::hold::{Hold, HoldEvent};
use portcullis_gate_core::{Digest, Effect, Millis};
use portcullis_receipt::event::{Approval, Decision, HoldId, HoldStep, HoldTerms, Outcome, Status};

use super::{Finding, MAX_SKEW};

/// How long a lapsed hold is remembered, for the gates whose clocks are behind.
const LINGER: Millis = 60 * MAX_SKEW;

#[derive(Default)]
pub(super) struct Holds {
    open: BTreeMap<HoldId, Open>,
    /// How many were open after the expired ones were last forgotten.
    survivors: usize,
    /// The holds of the approved calls that may still go on, by the receipt that released each.
    used: BTreeMap<u64, Hold>,
    /// One bit for each receipt that released a call, in words of 64.
    released: BTreeMap<u64, u64>,
}

struct Open {
    hold: Hold,
    receipt: Digest,
    binding: Digest,
    /// The latest time among its steps.
    time: Millis,
}

impl Holds {
    pub fn decided(
        &mut self,
        seq: u64,
        id: Digest,
        now: Millis,
        decision: &Decision,
    ) -> Result<(), Finding> {
        match (decision.decision, &decision.hold) {
            (Effect::Hold, Some(HoldStep::Opened(terms))) => self.open(id, terms, now),
            (Effect::Hold, Some(HoldStep::Delegated(terms))) => {
                let delegated = pending(terms).step(HoldEvent::Delegate, now);
                delegated.map_err(|refusal| Finding::IllegalStep(id.short(), refusal))?;
            }
            (Effect::Allow, Some(HoldStep::Released { id, binding })) => {
                self.release(seq, id, *binding, now)?
            }
            (Effect::Allow | Effect::Deny, None)
            | (Effect::Hold, Some(HoldStep::Joined(_)))
            | (Effect::Deny, Some(HoldStep::Ended(_))) => {}
            (Effect::Allow | Effect::Hold | Effect::Deny, Some(_) | None) => {
                return Err(Finding::Inconsistent);
            }
        }
        if decision.releases() {
            let word = match self.released.last_entry() {
                Some(last) if *last.key() == seq / 64 => last.into_mut(),
                Some(_) | None => self.released.entry(seq / 64).or_default(),
            };
            *word |= 1 << (seq % 64);
        }
        Ok(())
    }

    pub fn answered(&mut self, answer: &Approval, now: Millis) -> Result<(), Finding> {
        if self.get(&answer.hold, now)?.receipt != answer.receipt || !answer.is_authentic() {
            return Err(Finding::ForgedAnswer(answer.hold.clone()));
        }
        let event = if answer.approved {
            HoldEvent::Approve(&answer.operator)
        } else {
            HoldEvent::Deny
        };
        self.step(&answer.hold, event, now)
    }

    pub fn cancelled(&mut self, id: &HoldId, now: Millis) -> Result<(), Finding> {
        self.step(id, HoldEvent::Cancel, now)
    }

    pub fn ended(&mut self, outcome: &Outcome) {
        if outcome.status != Status::InputRequired {
            self.used.remove(&outcome.of);
        }
    }

    /// The approved hold under which this receipt released its call.
    pub fn used_by(&self, seq: u64) -> Option<&Hold> {
        self.used.get(&seq)
    }

    pub fn is_released(&self, seq: u64) -> bool {
        let word = self.released.get(&(seq / 64)).copied().unwrap_or_default();
        word & (1 << (seq % 64)) != 0
    }

    fn open(&mut self, receipt: Digest, terms: &HoldTerms, now: Millis) {
        // No receipt marks an expiry, so a long log would otherwise fill memory with lapsed holds.
        if self.open.len() > 2 * self.survivors {
            self.open
                .retain(|_, open| open.hold.state_at(now.saturating_sub(LINGER)).is_open());
            self.survivors = self.open.len();
        }
        self.open.insert(
            receipt.short(),
            Open {
                hold: pending(terms),
                receipt,
                binding: terms.binding,
                time: now,
            },
        );
    }

    fn release(
        &mut self,
        seq: u64,
        id: &HoldId,
        binding: Digest,
        now: Millis,
    ) -> Result<(), Finding> {
        let open = self.get(id, now)?;
        let used = open.hold.step(HoldEvent::Release, now);
        let used = used.map_err(|refusal| Finding::Unapproved(id.clone(), refusal))?;
        if open.binding != binding {
            return Err(Finding::OtherCall(id.clone()));
        }
        self.open.remove(id);
        self.used.insert(seq, used);
        Ok(())
    }

    fn step(&mut self, id: &HoldId, event: HoldEvent<'_>, now: Millis) -> Result<(), Finding> {
        let open = self.get(id, now)?;
        open.hold = open
            .hold
            .step(event, now)
            .map_err(|refusal| Finding::IllegalStep(id.clone(), refusal))?;
        Ok(())
    }

    /// The hold, for a step at `now`. The exporter chooses the order of different logs, so only the
    /// times show an approval that was given after its call had run.
    fn get(&mut self, id: &HoldId, now: Millis) -> Result<&mut Open, Finding> {
        let open = self.open.get_mut(id);
        let open = open.ok_or_else(|| Finding::NoSuchHold(id.clone()))?;
        if now.saturating_add(MAX_SKEW) < open.time {
            return Err(Finding::Premature(id.clone()));
        }
        open.time = open.time.max(now);
        Ok(open)
    }
}

pub(super) fn pending(terms: &HoldTerms) -> Hold {
    Hold::new(
        terms.requester.clone(),
        terms.grounds.clone(),
        terms.expires_at,
    )
}
