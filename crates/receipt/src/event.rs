//! What a receipt records. No argument value, and nothing derived from one without a salt, is here.

use portcullis_gate_core::hold::{Ground, Operator, Requester};
use portcullis_gate_core::signing::{Domain, PublicKey, SecretKey, Signature};
use portcullis_gate_core::{Call, Digest, Effect, Millis};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Archive, KeyChange, LogKey};

/// One thing that happened at the gate.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// A call was allowed, held or denied.
    Decision(Box<Decision>),
    /// A released call ended.
    Outcome(Outcome),
    /// An operator answered a hold.
    Approval(Approval),
    /// A pending hold was withdrawn.
    Cancellation {
        /// Which.
        hold: HoldId,
    },
    /// A policy was loaded, or failed to load.
    Policy(PolicyLoad),
    /// An operator pulled or lifted the emergency stop.
    Stop(Stop),
    /// An operator accepted a tool's changed definition.
    Pin(PinAccepted),
    /// The merge gate reviewed a change.
    MergeReview(Box<crate::merge::Review>),
    /// A regression test was run against its fix.
    FixProof(Box<crate::merge::FixProof>),
    /// A capability link, and so all that descends from it, was revoked.
    Revocation {
        /// The link's id.
        link: Digest,
    },
    /// An operator's key was made in the home.
    Operator(Operator),
    /// The log got its first key, or a new one.
    Key(KeyChange),
    /// A gate was added to the fleet.
    Member(Member),
    /// An operator cleared the labels of a session, or of an agent.
    LabelsCleared(LabelsCleared),
    /// Old receipts were moved to a file.
    Archive(Archive),
    /// An API key was issued or revoked.
    Access(Access),
}

impl Event {
    /// The place of the receipt that it names, which was committed before it.
    pub fn refers_to(&self) -> Option<u64> {
        match self {
            Self::Decision(decision) => decision.continues,
            Self::Outcome(outcome) => Some(outcome.of),
            Self::MergeReview(review) => review.decision,
            Self::Approval(_)
            | Self::Cancellation { .. }
            | Self::Policy(_)
            | Self::Stop(_)
            | Self::Pin(_)
            | Self::FixProof(_)
            | Self::Revocation { .. }
            | Self::Operator(_)
            | Self::Key(_)
            | Self::Member(_)
            | Self::LabelsCleared(_)
            | Self::Access(_)
            | Self::Archive(_) => None,
        }
    }

    /// The hold that it answers, cancels or uses up.
    pub fn advances(&self) -> Option<&HoldId> {
        match self {
            Self::Decision(decision) => match decision.hold.as_ref()? {
                HoldStep::Released { id, .. } => Some(id),
                HoldStep::Opened(_)
                | HoldStep::Delegated(_)
                | HoldStep::Joined(_)
                | HoldStep::Ended(_) => None,
            },
            Self::Approval(approval) => Some(&approval.hold),
            Self::Cancellation { hold } => Some(hold),
            Self::Outcome(_)
            | Self::MergeReview(_)
            | Self::Policy(_)
            | Self::Stop(_)
            | Self::Pin(_)
            | Self::FixProof(_)
            | Self::Revocation { .. }
            | Self::Operator(_)
            | Self::Key(_)
            | Self::Member(_)
            | Self::LabelsCleared(_)
            | Self::Access(_)
            | Self::Archive(_) => None,
        }
    }
}

/// A hold is named after the receipt that opened it: the [`Digest::short`] form of its id.
pub type HoldId = String;

/// A decision and what it rested on.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Decision {
    /// What was decided.
    pub decision: Effect,
    /// The deciding rule or limit. Absent when no rule matched, or the gate itself decided.
    pub rule: Option<String>,
    /// Why.
    pub reason: String,
    /// The entry point, such as `proxy`.
    pub entry: String,
    /// Who proposed the call.
    pub agent: String,
    /// Where it was going.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The session that the host named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The method; empty for input that could not be read.
    pub method: String,
    /// The tool, for a tool call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The salted commitment to the arguments and to the facts derived from them.
    pub commitment: Digest,
    /// The digest of the policy; absent if none could be loaded.
    pub policy: Option<Digest>,
    /// The digest of the tool's definition; absent if no schema was checked.
    pub schema: Option<Digest>,
    /// The digest of the proof that the policy's claims hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Digest>,
    /// The ids of the capability's links, from its root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chain: Vec<Digest>,
    /// What the decision did with a hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<HoldStep>,
    /// For a later round of a multi-round call, the receipt that released its first round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<u64>,
    /// What the gate remembered of the session, if that played a part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Recalled>,
}

/// The names of the labels and sources that a decision involved.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Recalled {
    /// The labels that the session had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The sources that had given a value of the call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The labels that the call's release adds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub adds: Vec<String>,
}

impl Decision {
    /// Whether the call left the gate's hands, and so may have an outcome.
    pub fn releases(&self) -> bool {
        self.decision == Effect::Allow || matches!(self.hold, Some(HoldStep::Delegated(_)))
    }

    /// The call that was decided, given the parts of it that a receipt only commits to.
    pub fn call(&self, arguments: Value, cwd: Option<String>) -> Call {
        Call {
            agent: self.agent.clone(),
            server: self.server.clone(),
            session: self.session.clone(),
            method: self.method.clone(),
            tool: self.tool.clone(),
            arguments,
            cwd,
        }
    }
}

/// What a decision did with a hold.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldStep {
    /// It opened one, which is named after this receipt.
    Opened(HoldTerms),
    /// It opened one, and handed it to the host's own prompt.
    Delegated(HoldTerms),
    /// It repeated a call that is still pending.
    Joined(HoldId),
    /// It used up an approved hold, whose binding the call matched.
    Released {
        /// Which.
        id: HoldId,
        /// The released call's own binding.
        binding: Digest,
    },
    /// It told the caller that its hold had ended without a release.
    Ended(HoldId),
}

/// What an operator is asked to approve.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct HoldTerms {
    /// A keyed digest of the agent, server, tool definition, capability chain, exact arguments,
    /// working folder and resolved paths.
    pub binding: Digest,
    /// Who asked.
    pub requester: Requester,
    /// Why it is held.
    pub grounds: Vec<Ground>,
    /// When it lapses unanswered.
    pub expires_at: Millis,
}

/// How a released call ended.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Outcome {
    /// The place of the receipt that released it.
    pub of: u64,
    /// How it ended.
    pub status: Status,
}

/// How a released call ended.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tool answered.
    Ok,
    /// The tool answered with an error.
    Error,
    /// The tool asked for input, and the call may go on in another round.
    InputRequired,
    /// The caller withdrew the call after its release. It may have had its effect.
    Cancelled,
    /// No answer came. It may have had its effect.
    Unknown,
}

impl Status {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::InputRequired => "input_required",
            Self::Cancelled => "cancelled",
            Self::Unknown => "unknown",
        }
    }
}

/// An operator's signed answer to one hold.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Approval {
    /// Which hold.
    pub hold: HoldId,
    /// The id of the receipt that opened it, which covers the call's binding and every ground.
    pub receipt: Digest,
    /// Yes or no.
    pub approved: bool,
    /// When the operator signed.
    pub at: Millis,
    /// Who.
    pub operator: Operator,
    /// The operator's signature over the fields above.
    pub signature: Signature,
}

impl Approval {
    /// Signs an answer to the hold that `receipt` opened.
    pub fn sign(receipt: Digest, approved: bool, at: Millis, name: &str, key: &SecretKey) -> Self {
        let operator = Operator {
            name: name.into(),
            key: key.public(),
        };
        let unsigned = Self {
            hold: receipt.short(),
            receipt,
            approved,
            at,
            operator,
            signature: Signature([0; 64]),
        };
        Self {
            signature: key.sign(Domain::Approval, unsigned.message().as_bytes()),
            ..unsigned
        }
    }

    /// Whether the operator's key really signed it.
    #[must_use]
    pub fn is_authentic(&self) -> bool {
        self.operator
            .key
            .verifies(Domain::Approval, self.message().as_bytes(), &self.signature)
    }

    fn message(&self) -> String {
        let answer = if self.approved { "approve" } else { "deny" };
        format!(
            "{answer}\n{}\n{}\n{}\n{}",
            self.hold, self.receipt, self.at, self.operator.name
        )
    }
}

/// A policy as a gate found it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct PolicyLoad {
    /// The file.
    pub path: String,
    /// Its digest, if it loaded.
    pub policy: Option<Digest>,
    /// Why it did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A change of the emergency stop.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stop {
    /// The agent; all of them if absent.
    pub agent: Option<String>,
    /// Whether it was pulled or lifted.
    pub stopped: bool,
    /// Whose key the command ran with.
    pub operator: PublicKey,
}

/// The clearing of labels.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct LabelsCleared {
    /// Whose.
    pub agent: String,
    /// The session, if one was named.
    pub session: Option<String>,
    /// Whose key the command ran with.
    pub operator: PublicKey,
}

/// The issue or revocation of an API key. None of it is secret.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Access {
    /// The part of the key that names it.
    pub key: String,
    /// The agent or operator.
    pub holder: String,
    /// What it may do.
    pub role: String,
    /// When it ends, if it does.
    pub expires_at: Option<Millis>,
    /// Whether this is its revocation.
    pub revoked: bool,
}

/// The acceptance of a tool's new definition.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct PinAccepted {
    /// The server; empty if it has no name.
    pub server: String,
    /// The tool.
    pub tool: String,
    /// The digest of the definition now pinned.
    pub schema: Digest,
    /// Whose key the command ran with.
    pub operator: PublicKey,
}

/// A gate of a fleet, for which the log that holds this vouches.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Member {
    /// The number of its log.
    pub log: u32,
    /// What it is called.
    pub name: String,
    /// Its log's first key.
    pub key: LogKey,
}
