//! The order of a fleet's receipts in an export: by time, except that none comes before one that it
//! rests on. The gates' clocks differ, so time alone would put some releases before their approvals.

use std::collections::BTreeMap;

use portcullis_gate_core::Millis;
use portcullis_gate_core::hold::HoldState;
use portcullis_receipt::event::HoldId;
use portcullis_receipt::{Event, place};
use portcullis_store::Store;

use crate::error::Result;

/// A log may run this far ahead of the others, so that the export need not turn at every receipt.
const RUN: Millis = 1000;

/// Says which log's next receipt to write.
#[derive(Default)]
pub(super) struct Order {
    /// What each log's next receipt waits for, by its time and the log's number.
    heads: BTreeMap<(Millis, u32), Wait>,
    /// The place up to which each log is written.
    reached: BTreeMap<u32, u64>,
    /// How many answers are written of each hold whose last is still to come.
    answered: BTreeMap<HoldId, usize>,
    /// The log of the last receipt, and the time of its next.
    current: Option<(Millis, u32)>,
}

/// What must be written before a receipt.
#[derive(Default)]
pub(super) struct Wait {
    places: Vec<u64>,
    /// Its step of a hold.
    step: Option<Step>,
}

struct Step {
    hold: HoldId,
    /// How many answers came before it.
    after: usize,
    /// Whether it is an answer that another step follows.
    is_awaited: bool,
}

impl Wait {
    /// The store's record of a hold has its answers in the order of their commits.
    pub fn of(event: &Event, store: &Store) -> Result<Self> {
        let mut places = Vec::from_iter(event.refers_to());
        let record = event.advances().map(|id| store.hold(id)).transpose()?;
        let step = record.flatten().map(|record| {
            places.push(record.seq);
            let mut answers = record.answers.iter();
            let own = answers.position(|it| matches!(event, Event::Approval(own) if own == it));
            let is_followed = answers.next().is_some()
                || matches!(record.hold.state, HoldState::Used | HoldState::Cancelled);
            Step {
                after: own.unwrap_or(record.answers.len()),
                is_awaited: own.is_some() && is_followed,
                hold: record.id,
            }
        });
        Ok(Self { places, step })
    }
}

impl Order {
    /// Notes that a log is written up to `place`, and the time and wait of its receipt there, if
    /// it has one.
    pub fn reach(&mut self, log: u32, place: u64, next: Option<(Millis, Wait)>) {
        self.reached.insert(log, place);
        self.current = next.as_ref().map(|(time, _)| (*time, log));
        if let Some((time, wait)) = next {
            self.heads.insert((time, log), wait);
        }
    }

    /// The log to go on with. If all wait, something is missing, and the audit will say what.
    pub fn take(&mut self) -> Option<u32> {
        let mut heads = self.heads.iter();
        let earliest = heads.find(|(_, wait)| self.is_over(wait));
        let (earliest, _) = earliest.or_else(|| self.heads.first_key_value())?;
        let running = self.current.filter(|head @ (time, _)| {
            *time <= earliest.0.saturating_add(RUN)
                && self.heads.get(head).is_some_and(|wait| self.is_over(wait))
        });
        let ((_, log), wait) = self.heads.remove_entry(&running.unwrap_or(*earliest))?;
        match wait.step {
            Some(step) if step.is_awaited => self.answered.insert(step.hold, step.after + 1),
            Some(step) => self.answered.remove(&step.hold),
            None => None,
        };
        Some(log)
    }

    fn is_over(&self, Wait { places, step }: &Wait) -> bool {
        let is_written = |at: &u64| self.reached.get(&place::log(*at)) > Some(at);
        let answered = |step: &Step| self.answered.get(&step.hold).copied().unwrap_or_default();
        places.iter().all(is_written) && step.iter().all(|step| answered(step) >= step.after)
    }
}
