//! A decision's receipt.

use portcullis_gate_core::hold::{Hold, HoldState};
use portcullis_gate_core::text;
use portcullis_judge::{MAX_NAME_LENGTH, Verdict};
use portcullis_receipt::Event;
use portcullis_receipt::event::{self, HoldStep, HoldTerms};

use super::Trial;
use super::course::Course;
use crate::error::Result;

use crate::Cited;
use crate::ledger::Ledger;
use crate::private::Keeping;

/// The longest reason in a receipt, in bytes.
const MAX_REASON_LENGTH: usize = 2000;

impl Trial {
    pub(super) fn append(
        &self,
        ledger: &mut Ledger<'_>,
        verdict: &Verdict,
        course: &Course,
        keeping: Keeping,
    ) -> Result<Cited> {
        if let Some(chain) = &self.chain {
            ledger
                .tx
                .add_document(chain.id(), "capability", chain.token().as_str().as_bytes())?;
        }
        let proof = self.facts.proof.clone().and_then(|proof| proof.ok());
        if let Some((digest, document)) = proof.zip(self.snapshot.proof_document()) {
            ledger.tx.add_document(digest, "proof", document)?;
        }
        let call = &self.proposal.call;
        let (commitment, bytes) =
            keeping.finish(&self.facts.standing, verdict.detail.as_deref())?;
        let name = |name: &String| text::clip(name, MAX_NAME_LENGTH).into_owned();
        let decision = event::Decision {
            decision: verdict.effect,
            rule: verdict.rule.clone(),
            reason: text::clip(&verdict.reason, MAX_REASON_LENGTH).into(),
            entry: self.gate.entry.clone(),
            agent: name(&call.agent),
            server: call.server.as_ref().map(name),
            session: call.session.as_ref().map(name),
            method: name(&call.method),
            tool: call.tool.as_ref().map(name),
            commitment,
            policy: self.snapshot.digest(),
            schema: self.proposal.definition.tool().map(|tool| tool.digest()),
            proof,
            chain: self.links().iter().map(|link| link.id).collect(),
            hold: self.hold_step(course),
            continues: self
                .proposal
                .continuation
                .as_ref()
                .map(|earlier| earlier.first),
            memory: self.traces.cited(&self.facts.memory, course.releases()),
        };
        let mut until = ledger.now.saturating_add(self.snapshot.retention());
        if let Course::Open(hold) = course
            && hold.state.is_open()
        {
            until = until.max(hold.expires_at);
        }
        let has_hold = decision.hold.is_some();
        let cited =
            ledger.append_unsigned(Event::Decision(Box::new(decision)), Some((bytes, until)))?;
        // Later calls in this transaction may look for a hold's receipt.
        if has_hold {
            ledger.sign_all()?;
        }
        Ok(cited)
    }

    fn hold_step(&self, course: &Course) -> Option<HoldStep> {
        match course {
            Course::Run(record) => record.as_ref().map(|record| HoldStep::Released {
                id: record.id.clone(),
                binding: self.binding,
            }),
            Course::Open(hold) => {
                let Hold {
                    requester,
                    grounds,
                    expires_at,
                    ..
                } = hold.clone();
                let terms = HoldTerms {
                    binding: self.binding,
                    requester,
                    grounds,
                    expires_at,
                };
                Some(if hold.state == HoldState::Delegated {
                    HoldStep::Delegated(terms)
                } else {
                    HoldStep::Opened(terms)
                })
            }
            Course::Join(record) => Some(HoldStep::Joined(record.id.clone())),
            Course::Refuse(_, record) => record
                .as_ref()
                .map(|record| HoldStep::Ended(record.id.clone())),
        }
    }
}
