//! Events in words.

use crate::event::{Event, HoldStep};

impl Event {
    /// The event's tag in a receipt.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Decision(_) => "decision",
            Self::Outcome(_) => "outcome",
            Self::Approval(_) => "approval",
            Self::Cancellation { .. } => "cancellation",
            Self::Policy(_) => "policy",
            Self::Stop(_) => "stop",
            Self::Pin(_) => "pin",
            Self::Revocation { .. } => "revocation",
            Self::Operator(_) => "operator",
            Self::Key(_) => "key",
            Self::Member(_) => "member",
            Self::Archive(_) => "archive",
            Self::LabelsCleared(_) => "labels_cleared",
            Self::Access(_) => "access",
            Self::MergeReview(_) => "merge_review",
            Self::FixProof(_) => "fix_proof",
        }
    }

    /// What happened, in one line. It may hold an agent's text, unescaped.
    pub fn summary(&self) -> String {
        match self {
            Self::Decision(call) => format!(
                "{}{}",
                call.reason,
                call.hold.as_ref().map(hold_note).unwrap_or_default()
            ),
            Self::Outcome(outcome) => {
                format!("{}, for receipt {}", outcome.status.name(), outcome.of)
            }
            Self::Approval(answer) => {
                let verb = if answer.approved {
                    "approved"
                } else {
                    "denied"
                };
                format!("{} {verb} hold {}", answer.operator.name, answer.hold)
            }
            Self::Cancellation { hold } => format!("hold {hold} was withdrawn"),
            Self::Policy(load) => match load.policy {
                Some(digest) => format!("loaded {} as {}", load.path, digest.short()),
                None => format!("not loaded: {}", load.error.as_ref().unwrap_or(&load.path)),
            },
            Self::Stop(stop) => {
                let verb = if stop.stopped { "stopped" } else { "resumed" };
                format!("{verb} {}", stop.agent.as_deref().unwrap_or("all agents"))
            }
            Self::Pin(pin) => {
                format!("accepted definition {} of {}", pin.schema.short(), pin.tool)
            }
            Self::Revocation { link } => format!("revoked link {}", link.short()),
            Self::Operator(operator) => {
                format!("added {} with key {}", operator.name, operator.key)
            }
            Self::Key(change) => format!("the log's key is {}", change.key.receipt),
            Self::Member(member) => format!("added gate {} as log {}", member.name, member.log),
            Self::Access(access) => format!(
                "API key {} of {} ({}) {}",
                access.key,
                access.holder,
                access.role,
                if access.revoked { "revoked" } else { "issued" }
            ),
            Self::LabelsCleared(cleared) => match &cleared.session {
                Some(session) => format!("cleared the labels of {} in {session}", cleared.agent),
                None => format!("cleared the labels of {}", cleared.agent),
            },
            Self::Archive(archive) => {
                let total = archive.receipts();
                format!(
                    "wrote archive {}; {total} receipts are archived in all",
                    archive.number
                )
            }
            Self::MergeReview(review) => {
                format!("{} {}", review.status.name(), review.grounds.join("; "))
            }
            Self::FixProof(proof) => format!(
                "{} {} {}",
                proof.status.name(),
                proof.test,
                proof.grounds.join("; ")
            ),
        }
    }
}

fn hold_note(step: &HoldStep) -> String {
    match step {
        HoldStep::Opened(_) => String::new(),
        HoldStep::Delegated(_) => " (handed to the host's own prompt)".into(),
        HoldStep::Joined(id) | HoldStep::Released { id, .. } | HoldStep::Ended(id) => {
            format!(" (hold {id})")
        }
    }
}
