//! Approving and denying holds.

use portcullis_gate_core::hold::{GroundKind, HoldError, HoldEvent, HoldState};
use portcullis_gate_core::text;
use portcullis_receipt::event::Approval;
use portcullis_receipt::{Event, place};
use portcullis_store::HoldRecord;

use super::{Desk, Signer};
use crate::GateError;
use crate::approvals::{opening, recognise};
use crate::error::Result;
use crate::ledger::Ledger;

const MAX_NOTE_LENGTH: usize = 4096;

/// What an operator says to a hold.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Answer {
    /// The call may run, once every ground has enough such answers.
    Approve,
    /// The call must not run.
    Deny,
}

impl Desk {
    /// One hold, whatever its state.
    pub fn hold(&self, id: &str) -> Result<HoldRecord> {
        self.store
            .hold(&id.trim().to_ascii_lowercase())?
            .ok_or_else(|| GateError::NoSuchHold(id.into()))
    }

    /// The holds that wait for an answer, oldest first.
    pub fn pending(&self) -> Result<Vec<HoldRecord>> {
        let mut holds = self.store.open_holds(self.now()?)?;
        holds.retain(|record| record.hold.state == HoldState::Pending);
        Ok(holds)
    }

    /// Signs an answer to a hold, and gives the hold as it then stands. The note reaches the agent.
    /// The approval that completes a hold on a changed definition also pins that definition.
    pub fn answer(
        &self,
        id: &str,
        answer: Answer,
        note: Option<&str>,
        signer: &Signer,
    ) -> Result<HoldRecord> {
        let record = self.hold(id)?;
        // What cannot be shown cannot be approved.
        if answer == Answer::Approve
            && record.hold.state_at(self.now()?).is_open()
            && self.private(record.seq)?.is_none()
        {
            return Err(GateError::Invalid(
                "the call's arguments are no longer kept, so it cannot be approved".into(),
            ));
        }
        let note = note
            .map(str::trim)
            .filter(|note| !note.is_empty())
            .map(|note| text::clip(note, MAX_NOTE_LENGTH).into_owned());
        let signer = signer.clone();
        self.committer
            .run(move |ledger| ledger.answer(&record.id, answer, note, &signer))?
    }
}

impl Ledger<'_> {
    fn answer(
        &mut self,
        id: &str,
        answer: Answer,
        note: Option<String>,
        signer: &Signer,
    ) -> Result<Result<HoldRecord>> {
        let mut record = self
            .tx
            .hold(id)?
            .ok_or_else(|| GateError::NoSuchHold(id.into()))?;
        let mut known = record.operators.clone();
        // Another gate would not release a call for an operator that only this home knows.
        if place::log(record.seq) == self.log {
            known.extend(self.home.operators()?);
        }
        let Some(operator) = recognise(signer.public(), &record.hold, &known) else {
            return Ok(Err(HoldError::NotAnApprover.into()));
        };
        let event = match answer {
            Answer::Approve => HoldEvent::Approve(&operator),
            Answer::Deny => HoldEvent::Deny,
        };
        record.hold = match record.hold.step(event, self.now) {
            Ok(hold) => hold,
            Err(refusal) => return Ok(Err(refusal.into())),
        };
        let approval = Approval::sign(
            record.receipt,
            answer == Answer::Approve,
            self.now,
            &operator.name,
            &signer.key,
        );
        self.append(Event::Approval(approval.clone()), None)?;
        record.answers.push(approval);
        record.notes.extend(note);
        self.tx.update_hold(&record)?;

        let pin = record
            .hold
            .grounds
            .iter()
            .find(|ground| ground.kind == GroundKind::Pin);
        if let Some(pin) = pin.filter(|_| record.hold.state == HoldState::Approved) {
            let call = opening(&self.tx, &record)?;
            self.accept(
                &call.server.unwrap_or_default(),
                &call.tool.unwrap_or_default(),
                pin.fingerprint,
                operator.key,
            )?;
        }
        Ok(Ok(record))
    }
}
