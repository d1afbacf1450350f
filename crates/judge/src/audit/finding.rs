//! Why an export fails its audit.

use portcullis_capability::Refusal;
use portcullis_gate_core::Digest;
use portcullis_gate_core::hold::HoldError;
use portcullis_receipt::event::HoldId;
use portcullis_receipt::export::DocumentKind;
use portcullis_receipt::verify::Fault;

/// What is wrong with an export, or with what it records.
#[derive(Debug, thiserror::Error)]
pub enum Finding {
    /// The export is not authentic or not whole.
    #[error(transparent)]
    Export(#[from] Fault),
    /// A receipt's time is before that of an earlier one.
    #[error("it is dated before the receipt that precedes it")]
    Backdated,
    /// A document is not what its digest says.
    #[error("the {0} given as {1:.12} has another digest")]
    WrongDocument(DocumentKind, Digest),
    /// A receipt cites a document that does not come before it.
    #[error("it cites the {0} {1:.12}, which is not in the export")]
    MissingDocument(DocumentKind, Digest),
    /// A capability is not sound, or a call passed under it when it was not valid.
    #[error("the capability does not hold: {0}")]
    Capability(#[from] Refusal),
    /// A decision lists other links than its capability has, or names another agent.
    #[error("its agent or links are not those of the capability that it cites")]
    OtherChain,
    /// A decision's effect contradicts what it did with a hold.
    #[error("its decision does not agree with what it did with a hold")]
    Inconsistent,
    /// A receipt acts on a hold that was never opened, or is over.
    #[error("it acts on hold {0}, which is not open")]
    NoSuchHold(HoldId),
    /// An answer is not signed by its operator, or is for another receipt.
    #[error("the operator did not sign this answer to hold {0}")]
    ForgedAnswer(HoldId),
    /// The hold's state machine refuses an answer, cancellation or delegation.
    #[error("hold {0} does not permit it: {1}")]
    IllegalStep(HoldId, HoldError),
    /// A held call ran while its hold was not approved.
    #[error("a held call ran without its approvals: for hold {0}, {1}")]
    Unapproved(HoldId, HoldError),
    /// A call ran under the approval of another.
    #[error("the call that ran is not the one approved in hold {0}")]
    OtherCall(HoldId),
    /// An outcome or a later round belongs to a call that was denied, or still held.
    #[error("it says that the call of receipt {0} ran, and that call was not released")]
    NeverReleased(u64),
    /// A receipt names one that is past the end of its log.
    #[error("it rests on receipt {1}, and the log of {0} ends before that: it was cut short")]
    CutBeneath(String, u64),
    /// A step of a hold is dated well before the step that it follows.
    #[error("it is dated before the opening or approval of hold {0} that it rests on")]
    Premature(HoldId),
    /// A call passed at another gate under a link that had been revoked by then.
    #[error("the call of receipt {0} passed under this link after it was revoked")]
    PassedSince(u64),
    /// The export holds more than is kept in memory.
    #[error("its documents and disclosed values are over {} GiB: export it in ranges", super::MOST_HELD >> 30)]
    TooLarge,
    /// The disclosed call gets another decision.
    #[error("the disclosed call gets another decision than the one recorded: {0}")]
    Contradicted(String),
    /// A decision names other labels or sources than its disclosed call had, or adds.
    #[error("its labels or sources are not those of the disclosed call")]
    OtherMemory,
    /// This program cannot read the policy or facts of a disclosed call.
    #[error("the disclosed call cannot be decided again: {0}")]
    Unreplayable(String),
}

impl Finding {
    /// Whether it leaves open if the export is sound, rather than showing that it is not.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self, Self::Unreplayable(_) | Self::TooLarge)
            || matches!(self, Self::Export(fault) if fault.is_inconclusive())
    }

    pub(super) fn unreplayable(cause: impl ToString) -> Self {
        Self::Unreplayable(cause.to_string())
    }
}
