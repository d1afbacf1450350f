//! What a call's holds mean for it.

use portcullis_gate_core::hold::{Hold, HoldEvent, HoldState, Requester};
use portcullis_gate_core::{Effect, Millis};
use portcullis_judge::Verdict;
use portcullis_store::HoldRecord;

use super::Trial;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::{Cause, DEFAULT_HOLD_LIFETIME};

/// The most holds that one agent may have open. Further calls that need one are denied.
pub const MAX_OPEN_HOLDS: usize = 50;

/// What becomes of a call, once the store has been asked.
pub(super) enum Course {
    /// It runs, under this approved hold if it needs or has one.
    Run(Option<HoldRecord>),
    /// It gets a new hold, which is pending or delegated.
    Open(Hold),
    /// It repeats a call whose hold is pending.
    Join(HoldRecord),
    /// It does not run, perhaps because this hold has ended.
    Refuse(Cause, Option<HoldRecord>),
}

impl Course {
    /// Whether the call may now run, with no further word from the gate.
    pub(super) fn releases(&self) -> bool {
        match self {
            Self::Run(_) => true,
            Self::Open(hold) => hold.state == HoldState::Delegated,
            Self::Join(_) | Self::Refuse(..) => false,
        }
    }
}

impl Trial {
    /// Decides what the call's holds mean for it, and makes `verdict` say so.
    pub(super) fn course(&self, ledger: &mut Ledger<'_>, verdict: &mut Verdict) -> Result<Course> {
        let awaited = self
            .awaited
            .as_ref()
            .map(|id| ledger.tx.hold(id))
            .transpose()?
            .flatten();
        if let Some(ending) = awaited.and_then(|record| ended(record, ledger.now, verdict)) {
            return Ok(ending);
        }
        if verdict.effect == Effect::Deny {
            return Ok(Course::Refuse(
                if self.policy().is_some() {
                    Cause::Judged
                } else {
                    Cause::Fault
                },
                None,
            ));
        }
        if let Some(earlier) = &self.proposal.continuation
            && verdict.grounds.iter().all(|ground| {
                earlier
                    .approved
                    .iter()
                    .any(|approved| approved.same_as(ground))
            })
        {
            verdict.effect = Effect::Allow;
            return Ok(Course::Run(None));
        }
        if (verdict.effect == Effect::Hold || ledger.tx.may_be_held(self.binding))
            && let Some(record) = ledger.tx.latest_hold(self.binding)?
            && let Some(course) = self.follow(ledger, record, verdict)?
        {
            return Ok(course);
        }
        if verdict.effect == Effect::Allow {
            Ok(Course::Run(None))
        } else {
            self.open(ledger, verdict)
        }
    }

    /// What an earlier hold of this very call means for it, if anything.
    fn follow(
        &self,
        ledger: &mut Ledger<'_>,
        record: HoldRecord,
        verdict: &mut Verdict,
    ) -> Result<Option<Course>> {
        match record.hold.state_at(ledger.now) {
            HoldState::Approved => {
                let listed = self
                    .policy()
                    .map(|policy| &policy.operators[..])
                    .unwrap_or_default();
                if !ledger
                    .releasable(&record, self.binding, listed, &self.gate.secret)?
                    .is_some_and(|hold| hold.covers(&verdict.grounds))
                {
                    return Ok(None);
                }
                let names: Vec<_> = record
                    .answers
                    .iter()
                    .map(|answer| answer.operator.name.as_str())
                    .collect();
                (verdict.effect, verdict.reason) = (
                    Effect::Allow,
                    format!("approved by {}", names.join(" and ")),
                );
                Ok(Some(Course::Run(Some(record))))
            }
            HoldState::Pending
                if verdict.effect == Effect::Hold && record.hold.covers(&verdict.grounds) =>
            {
                Ok(Some(Course::Join(record)))
            }
            // The question has changed or gone, so nobody should answer the old one.
            HoldState::Pending => ledger.cancel(record).map(|_| None),
            HoldState::Denied if !record.denial_told && ledger.now < record.hold.expires_at => {
                Ok(ended(record, ledger.now, verdict))
            }
            HoldState::Denied
            | HoldState::Expired
            | HoldState::Cancelled
            | HoldState::Used
            | HoldState::Delegated => Ok(None),
        }
    }

    fn open(&self, ledger: &Ledger<'_>, verdict: &mut Verdict) -> Result<Course> {
        let agent = &self.proposal.call.agent;
        let lifetime = self
            .policy()
            .and_then(|policy| policy.holds_expire_after)
            .unwrap_or(DEFAULT_HOLD_LIFETIME);
        let requester = Requester {
            agent: agent.clone(),
            keys: self.links().iter().map(|link| link.terms.holder).collect(),
        };
        let hold = Hold::new(
            requester,
            verdict.grounds.clone(),
            ledger.now.saturating_add(lifetime),
        );
        if self.proposal.may_delegate
            && let Ok(delegated) = hold.step(HoldEvent::Delegate, ledger.now)
        {
            return Ok(Course::Open(delegated));
        }
        if ledger.tx.open_holds_of(agent, ledger.now)? >= MAX_OPEN_HOLDS {
            *verdict = Verdict::deny(format!(
                "the call needs an approval, and this agent has {MAX_OPEN_HOLDS} holds open already"
            ));
            return Ok(Course::Refuse(Cause::Judged, None));
        }
        Ok(Course::Open(hold))
    }
}

/// The refusal of a call whose hold is over, if it is.
fn ended(record: HoldRecord, now: Millis, verdict: &mut Verdict) -> Option<Course> {
    let (cause, reason) = match record.hold.state_at(now) {
        HoldState::Pending | HoldState::Approved => return None,
        HoldState::Denied => {
            let name = record
                .answers
                .last()
                .map_or("an operator", |answer| &answer.operator.name);
            (Cause::Operator, format!("denied by {name}"))
        }
        HoldState::Expired if record.hold.state == HoldState::Approved => {
            (Cause::Expired, "its approval expired unused".into())
        }
        HoldState::Expired => (
            Cause::Expired,
            "its hold expired before it was approved".into(),
        ),
        HoldState::Cancelled => (Cause::Cancelled, "its hold was cancelled".into()),
        HoldState::Used | HoldState::Delegated => (
            Cause::Used,
            "its hold has already been used, by an identical call".into(),
        ),
    };
    *verdict = Verdict {
        rule: record.hold.grounds.first().map(|ground| ground.id.clone()),
        ..Verdict::deny(reason)
    };
    Some(Course::Refuse(cause, Some(record)))
}
