//! The key to publish, and Merkle proofs in the standard text forms.

use portcullis_gate_core::Digest;
use portcullis_receipt::proof::{self, Prover};
use portcullis_receipt::{Checkpoint, LogKey};
use portcullis_store::StoreError;

use super::STRIDE;
use crate::error::Result;
use crate::{Desk, GateError};

impl Desk {
    /// The log's present key. It is derived from the private key, so that a key file that is
    /// missing, damaged or not the log's is an error.
    pub fn key(&self) -> Result<LogKey> {
        let (head, keys) = self.checkpoint_with_keys()?;
        let head = Checkpoint::unverified(&head.note).map_err(StoreError::damaged)?;
        Ok(keys.public_for(&head.origin))
    }

    /// The proof that a receipt is in the log, with a checkpoint of the log as it is now.
    pub fn inclusion_proof(&self, seq: u64) -> Result<String> {
        let receipt = self.store().receipt(seq)?;
        let receipt =
            receipt.ok_or_else(|| GateError::Invalid(format!("there is no receipt {seq}")))?;
        let (note, head) = self.head_note()?;
        let hashes = self.prove(Prover::inclusion(seq, head.size), head.size)?;
        if !proof::includes(&head, seq, receipt.leaf(), &hashes) {
            return Err(StoreError::damaged("its receipts are not those that were signed").into());
        }
        Ok(proof::portable(seq, &hashes, &note))
    }

    /// The proof that the log extends an earlier checkpoint, with one of the log as it is now.
    /// Absent if it does not extend it.
    pub fn consistency_proof(&self, old: &Checkpoint) -> Result<Option<String>> {
        let (note, head) = self.head_note()?;
        let hashes = self.prove(Prover::consistency(old.size, head.size), head.size)?;
        Ok(proof::extends(&head, old, &hashes)
            .then(|| proof::for_witness(old.size, &hashes, &note)))
    }

    fn head_note(&self) -> Result<(String, Checkpoint)> {
        let note = self.checkpoint()?.note;
        let head = Checkpoint::unverified(&note).map_err(StoreError::damaged)?;
        Ok((note, head))
    }

    fn prove(&self, mut prover: Prover, size: u64) -> Result<Vec<Digest>> {
        for start in (0..size).step_by(STRIDE as usize) {
            let receipts = self.store().receipts(start..size.min(start + STRIDE))?;
            receipts
                .iter()
                .for_each(|receipt| prover.push(receipt.leaf()));
        }
        Ok(prover.finish())
    }
}
