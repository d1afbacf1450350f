//! What the verifier knows of a log from elsewhere: the only witness to a rollback or fork.

use portcullis_gate_core::Digest;

use super::Fault;
use crate::{Checkpoint, Cut, Frontier, LogKey, Mark};

/// Something that a log must agree with when it has a certain size.
#[derive(Clone, Debug)]
pub enum Kept {
    /// From the verifier's file of checkpoints.
    Mark(Mark),
    /// From a later export, which says that this archive holds these receipts.
    Cut(Cut),
}

impl Kept {
    pub fn size(&self) -> u64 {
        match self {
            Self::Mark(mark) => mark.size(),
            Self::Cut(cut) => cut.size,
        }
    }

    pub fn is_of(&self, log: u32, origin: &str) -> bool {
        match self {
            Self::Mark(mark) => mark.is_of(log, origin),
            Self::Cut(cut) => cut.log == log,
        }
    }

    /// Whether the log is now seen to agree. `last` is the id of its last receipt, unless that was
    /// left out.
    pub fn is_met(
        &self,
        tree: &Frontier,
        last: Option<Digest>,
        key: &LogKey,
    ) -> Result<bool, Fault> {
        if tree.size() != self.size() {
            return Ok(false);
        }
        let agrees = match self {
            Self::Mark(Mark::Note(_, claim)) => claim.describes(tree),
            Self::Mark(Mark::Head(..)) if last.is_none() => return Ok(false),
            Self::Mark(Mark::Head(_, receipt)) => last == Some(receipt.id()),
            Self::Cut(cut) if cut.root == tree.root() => true,
            Self::Cut(_) => return Err(Fault::OtherArchive),
        };
        self.authenticate(key)?;
        agrees.then_some(true).ok_or(Fault::Forked(self.size()))
    }

    /// What it means that a log of `size` receipts ended without meeting it.
    pub fn unmet(&self, size: u64, key: &LogKey) -> Fault {
        let kept = self.size();
        match (self, self.authenticate(key)) {
            (Self::Cut(_), _) => Fault::OtherArchive,
            (Self::Mark(_), _) if kept <= size => Fault::CheckpointInGap(kept),
            (Self::Mark(_), Ok(())) => Fault::RolledBack { size, kept },
            (Self::Mark(_), Err(fault)) => fault,
        }
    }

    fn authenticate(&self, key: &LogKey) -> Result<(), Fault> {
        let signed = match self {
            Self::Mark(Mark::Note(note, _)) => Checkpoint::open(note, key).is_ok(),
            Self::Mark(Mark::Head(_, receipt)) => receipt.is_signed_by(&key.receipt),
            Self::Cut(_) => true,
        };
        signed.then_some(()).ok_or(Fault::KeptByAnotherKey)
    }
}
