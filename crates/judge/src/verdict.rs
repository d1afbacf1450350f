//! A decision, with its reasons.

use portcullis_capability::Refusal;
use portcullis_gate_core::hold::{Ground, GroundKind};
use portcullis_gate_core::{Digest, Effect, Review, Risk};

/// What is to happen to a call, and why.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Verdict {
    /// The decision.
    pub effect: Effect,
    /// The deciding rule or limit. Absent when no rule matched, or the gate itself decided.
    pub rule: Option<String>,
    /// Why. It quotes no argument value, so it may go into a receipt.
    pub reason: String,
    /// More for the agent and the operator, which may quote values.
    pub detail: Option<String>,
    /// For a hold, everything that holds the call.
    pub grounds: Vec<Ground>,
}

impl Verdict {
    /// A decision that cites a rule.
    pub fn by_rule(effect: Effect, rule: &str, reason: impl Into<String>) -> Self {
        Self {
            effect,
            rule: Some(rule.into()),
            ..Self::deny(reason)
        }
    }

    /// A denial by the gate itself.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self {
            effect: Effect::Deny,
            rule: None,
            reason: reason.into(),
            detail: None,
            grounds: Vec::new(),
        }
    }

    /// A hold on one ground.
    pub(crate) fn hold(ground: Ground) -> Self {
        Self {
            grounds: vec![ground.clone()],
            ..Self::by_rule(Effect::Hold, &ground.id, ground.reason)
        }
    }

    /// A hold by a built-in rule.
    pub(crate) fn built_in_hold(id: &str, reason: &str) -> Self {
        Self::hold(Ground {
            kind: GroundKind::Rule,
            link: None,
            id: id.into(),
            fingerprint: Digest::of(reason),
            reason: reason.into(),
            review: Review {
                risk: Risk::High,
                ..Review::default()
            },
        })
    }

    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self {
            detail: Some(detail.into()).filter(|detail| *detail != self.reason),
            ..self
        }
    }

    /// Lets the stricter of two verdicts stand, or this one on a tie. Two holds keep all their grounds.
    pub(crate) fn tighten(&mut self, other: Self) {
        if other.effect > self.effect {
            *self = other;
        } else if other.effect == self.effect {
            for ground in other.grounds {
                if !self.grounds.iter().any(|known| known.same_as(&ground)) {
                    self.grounds.push(ground);
                }
            }
        }
    }

    /// The reason, followed by the detail.
    pub fn explanation(&self) -> String {
        match &self.detail {
            Some(detail) => format!("{} ({detail})", self.reason),
            None => self.reason.clone(),
        }
    }
}

impl From<&Refusal> for Verdict {
    fn from(refusal: &Refusal) -> Self {
        Self::deny(refusal.to_string())
    }
}
