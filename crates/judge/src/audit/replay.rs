//! Deciding a fully disclosed call again.

use std::sync::Arc;

use portcullis_gate_core::Effect;
use portcullis_receipt::Disclosed;
use portcullis_receipt::event::{Decision, HoldStep, Recalled};
use serde::{Deserialize, Serialize};

use super::holds::pending;
use super::{Audit, Finding};
use crate::{Brief, Definition, Facts, Verdict};

/// What came of deciding a call again.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Replay {
    /// The recorded decision follows from the call, its facts and the documents cited.
    Confirmed,
    /// The call was denied by no rule, but by an operator, an expiry or the gate itself, as input
    /// that cannot be read is. Deciding it again can neither confirm nor refute that.
    DeniedOutsidePolicy,
}

impl Audit {
    /// Absent unless everything was disclosed.
    pub(super) fn replay(
        &self,
        seq: u64,
        decision: &Decision,
        values: &Disclosed,
    ) -> Result<Option<Replay>, Finding> {
        let Some(facts) = values.facts.as_ref().filter(|_| values.hidden == 0) else {
            return Ok(None);
        };
        let facts = Facts::deserialize(facts).map_err(Finding::unreplayable)?;
        let call = decision.call(values.arguments.clone(), facts.cwd.clone());
        let definition = match decision.schema {
            Some(digest) => Definition::Known(Arc::new(self.documents.tool(digest)?)),
            None => Definition::Unchecked,
        };
        let policy = decision
            .policy
            .map(|digest| self.documents.policy(digest))
            .transpose()?;
        let capability = decision
            .chain
            .last()
            .map(|id| self.documents.chain(*id))
            .transpose()?;
        let capability = capability.map(|chain| Ok(Arc::new(chain)));
        let assessment = Brief {
            capability: capability.as_ref(),
            definition: &definition,
            ..facts.brief(&call, policy.as_ref().ok_or("none was loaded"))
        }
        .assess();
        let verdict = assessment.settle(&facts.standing);
        let adds = assessment.labels.iter().filter(|_| decision.releases());
        let recalled = Recalled {
            labels: facts.memory.labels.iter().cloned().collect(),
            sources: facts.memory.values.keys().cloned().collect(),
            adds: adds.cloned().collect(),
        };

        if decision.memory.clone().unwrap_or_default() != recalled {
            Err(Finding::OtherMemory)
        } else if self.agrees(seq, decision, &verdict) {
            Ok(Some(Replay::Confirmed))
        } else if decision.decision == Effect::Deny
            && (decision.rule.is_none() || decision.hold.is_some())
        {
            Ok(Some(Replay::DeniedOutsidePolicy))
        } else {
            let rule = verdict
                .rule
                .map(|rule| format!(" by `{rule}`"))
                .unwrap_or_default();
            Err(Finding::Contradicted(format!(
                "{}{rule} ({})",
                verdict.effect.name(),
                verdict.reason
            )))
        }
    }

    fn agrees(&self, seq: u64, decision: &Decision, verdict: &Verdict) -> bool {
        let effect_follows = match (verdict.effect, &decision.hold) {
            (Effect::Hold, _) if decision.decision == Effect::Allow => {
                // A later round of a call runs under the approval of its first.
                let approved = self
                    .holds
                    .used_by(seq)
                    .or_else(|| self.holds.used_by(decision.continues?));
                approved.is_some_and(|hold| hold.covers(&verdict.grounds))
            }
            (Effect::Hold, Some(HoldStep::Opened(terms) | HoldStep::Delegated(terms))) => {
                pending(terms).covers(&verdict.grounds)
            }
            (Effect::Allow | Effect::Hold | Effect::Deny, _) => verdict.effect == decision.decision,
        };
        effect_follows && verdict.rule == decision.rule
    }
}
