//! The second step of a decision: what the store knows.

use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{Decimal, Digest, Millis, Review, Risk};
use serde::{Deserialize, Serialize};

use crate::{Assessment, Verdict};

/// What the store says of a call, read in the transaction that decides it.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(default)]
pub struct Standing {
    /// The gate's time.
    pub now: Millis,
    /// Those of the capability's links that are revoked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub revoked: Vec<Digest>,
    /// Whether the emergency stop covers the agent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
    /// The digest of the tool's definition, if that is not the one pinned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_definition: Option<Digest>,
    /// For each of the assessment's charges, what has passed in its window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub used: Vec<Decimal>,
    /// Whether this is a later round of a call that has been charged already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paid: bool,
}

impl Assessment {
    /// The decision. A hold's grounds can then be met by an approval; nothing lifts a deny.
    pub fn settle(&self, standing: &Standing) -> Verdict {
        if standing.stopped {
            return Verdict::deny("an operator has pulled the emergency stop");
        }
        if let Some((chain, audience)) = &self.chain
            && let Err(refusal) = chain.check(standing.now, audience.as_deref(), |link| {
                standing.revoked.contains(&link)
            })
        {
            return (&refusal).into();
        }
        let mut verdict = self.verdict.clone();
        if let Some(definition) = standing.changed_definition {
            verdict.tighten(Verdict::hold(pin_ground(definition)));
        }
        if standing.paid {
            return verdict;
        }
        if standing.used.len() != self.charges.len() {
            return Verdict::deny("the running totals are not known");
        }
        for objection in self
            .charges
            .iter()
            .zip(&standing.used)
            .filter_map(|(charge, used)| charge.objection(used))
        {
            verdict.tighten(objection);
        }
        verdict
    }

    /// The decision on a store with no history. A capability needs a time: see [`Self::no_history`].
    pub fn settle_afresh(&self) -> Verdict {
        self.settle(&self.no_history())
    }

    /// The standing of a call against which nothing has been charged.
    pub fn no_history(&self) -> Standing {
        Standing {
            used: vec![Decimal::default(); self.charges.len()],
            ..Standing::default()
        }
    }
}

fn pin_ground(definition: Digest) -> Ground {
    Ground {
        kind: GroundKind::Pin,
        link: None,
        id: "builtin:changed-definition".into(),
        fingerprint: definition,
        reason: "the tool's definition has changed since it was pinned".into(),
        review: Review {
            risk: Risk::High,
            ..Review::default()
        },
    }
}
