//! What follows from a decision: charges, holds and the answer to the caller.

use portcullis_gate_core::hold::{Ground, Hold, HoldState};
use portcullis_gate_core::{Digest, Millis};
use portcullis_judge::Verdict;
use portcullis_store::HoldRecord;

use super::Trial;
use super::course::Course;
use crate::approvals::seal;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::{
    Cause, Cited, Continuation, DEFAULT_HOLD_LIFETIME, Decision, Denial, Held, Notice, Permit,
    Proposal, Released, Ticket,
};

impl Trial {
    pub(super) fn carry_out(
        self,
        ledger: &Ledger<'_>,
        verdict: Verdict,
        course: Course,
        receipt: Cited,
    ) -> Result<Decision> {
        let notice = |record: Option<&HoldRecord>| Notice {
            rule: verdict.rule.clone(),
            reason: verdict.explanation(),
            notes: record
                .map(|record| record.notes.clone())
                .unwrap_or_default(),
            receipt: Some(receipt),
            hold: record.map(|record| record.id.clone()),
            policy: self.snapshot.digest(),
        };
        match course {
            Course::Run(record) => {
                self.charge(ledger, receipt.seq)?;
                let notice = notice(record.as_ref());
                Ok(self.permit(
                    notice,
                    receipt.seq,
                    record.map(|record| record.hold.grounds),
                    ledger.now,
                ))
            }
            Course::Open(hold) => {
                if hold.state == HoldState::Delegated {
                    self.charge(ledger, receipt.seq)?;
                }
                let record = self.new_record(hold, receipt, ledger)?;
                ledger.tx.add_hold(&record)?;
                let notice = notice(Some(&record));
                Ok(self.held(notice, record))
            }
            Course::Join(record) => {
                let notice = notice(Some(&record));
                Ok(self.held(notice, record))
            }
            Course::Refuse(cause, record) => {
                let notice = notice(record.as_ref());
                if let Some(record) = record.filter(|_| cause == Cause::Operator) {
                    ledger.tx.update_hold(&HoldRecord {
                        denial_told: true,
                        ..record
                    })?;
                }
                Ok(Decision::Deny(Denial { notice, cause }))
            }
        }
    }

    fn charge(&self, ledger: &Ledger<'_>, seq: u64) -> Result<()> {
        for (charge, counter) in self.charges().filter(|_| !self.facts.standing.paid) {
            ledger.tx.charge(counter, &charge.amount, ledger.now, seq)?;
        }
        self.traces
            .leave(ledger, &self.proposal.call, self.chain.as_deref(), seq)?;
        if let Some(key) = &self.proposal.outcome_key {
            ledger.tx.await_outcome(Digest::of(key), seq)?;
        }
        Ok(())
    }

    fn new_record(&self, hold: Hold, receipt: Cited, ledger: &Ledger<'_>) -> Result<HoldRecord> {
        let mut operators = self
            .policy()
            .map(|policy| policy.operators.clone())
            .unwrap_or_default();
        if self.gate.is_fleet {
            operators.extend(ledger.home.operators()?);
        }
        Ok(HoldRecord {
            id: receipt.id.short(),
            seq: receipt.seq,
            receipt: receipt.id,
            seal: Some(seal(&self.gate.secret, receipt.id)),
            binding: self.binding,
            hold,
            operators,
            answers: Vec::new(),
            notes: Vec::new(),
            denial_told: false,
            retained_until: ledger.now.saturating_add(self.snapshot.retention()),
        })
    }

    fn permit(
        self,
        notice: Notice,
        seq: u64,
        approved: Option<Vec<Ground>>,
        now: Millis,
    ) -> Decision {
        let Proposal {
            call,
            message,
            continuation,
            ..
        } = self.proposal;
        let expires_at = now.saturating_add(DEFAULT_HOLD_LIFETIME);
        let next_round = match (approved, continuation) {
            (None, Some(earlier)) => earlier,
            (approved, _) => Continuation {
                first: seq,
                binding: self.binding,
                approved: approved.unwrap_or_default(),
                expires_at,
            },
        };
        Decision::Allow(Permit(Box::new(Released {
            call,
            message,
            notice,
            ticket: Ticket {
                seq,
                next_round,
                lesson: self.traces.lesson,
            },
        })))
    }

    fn held(self, notice: Notice, record: HoldRecord) -> Decision {
        Decision::Hold(Held {
            id: record.id,
            notice,
            expires_at: record.hold.expires_at,
            delegated: record.hold.state == HoldState::Delegated,
            awaits_pin: self.facts.standing.changed_definition.is_some(),
            proposal: Box::new(self.proposal),
        })
    }
}
