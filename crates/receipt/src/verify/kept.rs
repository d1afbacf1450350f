//! A checkpoint that the verifier kept from an earlier day: the only witness to a rollback or fork.

use super::Fault;
use crate::{Checkpoint, Frontier, LogKey, NoteError};

#[derive(Debug)]
pub struct Kept {
    note: String,
    claim: Checkpoint,
    reached: bool,
}

impl Kept {
    pub fn new(note: String, origin: &str) -> Result<Self, Fault> {
        let claim = Checkpoint::unverified(&note).map_err(Fault::BadKeptCheckpoint)?;
        if claim.origin != origin {
            return Err(Fault::BadKeptCheckpoint(NoteError::OtherLog));
        }
        Ok(Self {
            note,
            claim,
            reached: false,
        })
    }

    /// Call whenever the tree has grown, with the key of that moment.
    pub fn compare(&mut self, tree: &Frontier, key: &LogKey) -> Result<(), Fault> {
        if tree.size() != self.claim.size {
            return Ok(());
        }
        self.authenticate(key)?;
        if !self.claim.describes(tree) {
            return Err(Fault::Forked(self.claim.size));
        }
        self.reached = true;
        Ok(())
    }

    /// The checkpoint's size, if the log of `size` receipts was seen to extend it.
    pub fn conclude(&self, size: u64, key: &LogKey) -> Result<u64, Fault> {
        let kept = self.claim.size;
        if self.reached {
            Ok(kept)
        } else if size < kept {
            self.authenticate(key)?;
            Err(Fault::RolledBack { size, kept })
        } else {
            Err(Fault::CheckpointInGap(kept))
        }
    }

    fn authenticate(&self, key: &LogKey) -> Result<Checkpoint, Fault> {
        Checkpoint::open(&self.note, key).map_err(|_| Fault::KeptByAnotherKey)
    }
}
