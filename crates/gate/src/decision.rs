//! What goes into the gate, and what comes out.

use portcullis_gate_core::hold::Ground;
use portcullis_gate_core::{Call, Digest, Effect, Millis};
use portcullis_judge::Definition;
use portcullis_receipt::event::HoldId;
use serde::{Deserialize, Serialize};

use crate::Presented;
use crate::session::Lesson;

/// A call put before the gate.
#[derive(Debug)]
pub struct Proposal {
    /// The call.
    pub call: Call,
    /// Its tool's definition.
    pub definition: Definition,
    /// Its capability, if not the one that the gate was opened with.
    pub capability: Option<Presented>,
    /// The bytes that the call was parsed from. Only a [`Permit`] gives them back.
    pub message: Vec<u8>,
    /// For a later round of a multi-round call, what the round before left.
    pub continuation: Option<Continuation>,
    /// Whether a hold may be handed to the host's own prompt, where its grounds allow that.
    pub may_delegate: bool,
    /// A name under which another process can report the outcome.
    pub outcome_key: Option<String>,
}

impl Proposal {
    /// A call with no catalogue behind it.
    pub fn new(call: Call) -> Self {
        Self {
            call,
            definition: Definition::Unchecked,
            capability: None,
            message: Vec::new(),
            continuation: None,
            may_delegate: false,
            outcome_key: None,
        }
    }
}

/// The gate's answer.
#[derive(Debug)]
#[must_use]
pub enum Decision {
    /// The call may run, and its receipt is on disk.
    Allow(Permit),
    /// The call has not run, and waits for a human.
    Hold(Held),
    /// The call must not run.
    Deny(Denial),
}

impl Decision {
    /// Which of the three it is.
    pub fn effect(&self) -> Effect {
        match self {
            Self::Allow(_) => Effect::Allow,
            Self::Hold(_) => Effect::Hold,
            Self::Deny(_) => Effect::Deny,
        }
    }

    /// What the caller is told.
    pub fn notice(&self) -> &Notice {
        match self {
            Self::Allow(permit) => permit.notice(),
            Self::Hold(held) => &held.notice,
            Self::Deny(denial) => &denial.notice,
        }
    }
}

/// What a caller is told of a decision.
#[derive(Clone, Debug, Default)]
pub struct Notice {
    /// The deciding rule or limit.
    pub rule: Option<String>,
    /// Why. Unlike the receipt's reason, it may quote argument values.
    pub reason: String,
    /// What operators wrote with their answers.
    pub notes: Vec<String>,
    /// The receipt. It is absent only from a denial for which none could be committed.
    pub receipt: Option<Cited>,
    /// The hold that the decision concerns.
    pub hold: Option<HoldId>,
    /// The digest of the policy.
    pub policy: Option<Digest>,
}

/// Where a receipt is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Cited {
    /// Its place in the log.
    pub seq: u64,
    /// Its id.
    pub id: Digest,
}

/// Permission to run one call, once. It owns the call that was judged.
///
/// Only a gate makes one, and it cannot be copied, defaulted or read from data:
///
/// ```compile_fail,E0277
/// fn copy<T: Clone>() {}
/// copy::<portcullis_gate::Permit>();
/// ```
/// ```compile_fail,E0277
/// let permit: portcullis_gate::Permit = Default::default();
/// ```
/// ```compile_fail,E0277
/// let permit: portcullis_gate::Permit = serde_json::from_str("{}").unwrap();
/// ```
/// ```compile_fail,E0423
/// fn forge(released: Box<portcullis_gate::Released>) { portcullis_gate::Permit(released); }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Permit(pub(crate) Box<Released>);

impl Permit {
    /// The rule, reason and receipt.
    pub fn notice(&self) -> &Notice {
        &self.0.notice
    }

    /// Spends the permit.
    pub fn release(self) -> Released {
        *self.0
    }
}

/// A call on its way to its tool.
#[derive(Debug)]
pub struct Released {
    /// The call that was judged.
    pub call: Call,
    /// The bytes that it was parsed from.
    pub message: Vec<u8>,
    /// The rule, reason and receipt.
    pub notice: Notice,
    /// For recording how it ends.
    pub ticket: Ticket,
}

/// The right to record one outcome. If it is dropped, the outcome reads as unknown.
#[derive(Debug)]
pub struct Ticket {
    pub(crate) seq: u64,
    pub(crate) next_round: Continuation,
    pub(crate) lesson: Option<Box<Lesson>>,
}

/// Lets one more round of the same call pass under the approval and charges of its first round.
#[derive(Debug)]
pub struct Continuation {
    pub(crate) first: u64,
    pub(crate) binding: Digest,
    pub(crate) approved: Vec<Ground>,
    pub(crate) expires_at: Millis,
}

/// A call that waits for a human. Dropping this leaves the hold pending, for a repeat to join.
#[derive(Debug)]
pub struct Held {
    /// The hold's name.
    pub id: HoldId,
    /// The rule, reason and receipt.
    pub notice: Notice,
    /// When it lapses unanswered.
    pub expires_at: Millis,
    /// Whether it was handed to the host's own prompt, which the caller must now show.
    pub delegated: bool,
    pub(crate) proposal: Box<Proposal>,
    pub(crate) awaits_pin: bool,
}

impl Held {
    /// The call.
    pub fn call(&self) -> &Call {
        &self.proposal.call
    }
}

/// A call that must not run.
#[derive(Clone, Debug)]
pub struct Denial {
    /// The rule, reason and receipt.
    pub notice: Notice,
    /// Who or what said no.
    pub cause: Cause,
}

/// Who or what denied a call.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The schema, a rule, a limit or the lack of any rule; or the input was refused.
    Judged,
    /// The policy is broken, or the gate could not decide or commit.
    Fault,
    /// An operator.
    Operator,
    /// Its hold lapsed.
    Expired,
    /// Its hold was withdrawn.
    Cancelled,
    /// Its approval went to an identical call.
    Used,
}
