//! The key to publish, the checkpoints to keep, and Merkle proofs in the standard text forms.

use portcullis_gate_core::Digest;
use portcullis_receipt::proof::{self, Prover};
use portcullis_receipt::{Checkpoint, LogKey, Mark, Receipt, place};
use portcullis_store::StoreError;

use super::STRIDE;
use super::view::{LogView, Piece, View};
use crate::error::Result;
use crate::ledger::successor;
use crate::{Desk, GateError};

impl Desk {
    /// The present key of log 0, which verifies every log. Another gate has the key that log 0 had
    /// when it was enrolled, and takes a later one only from a rotation that both keys signed.
    pub fn key(&self) -> Result<LogKey> {
        let Some(mut key) = self.home().fleet_key()? else {
            return self.own_key();
        };
        let mut keys = self.store().log_keys(0)?.into_iter();
        if !keys.any(|(_, listed)| listed == key) {
            return Err(StoreError::damaged("log 0 is not the one that this gate joined").into());
        }
        for (at, _) in keys {
            let next = self
                .store()
                .receipt(at)?
                .and_then(|it| successor(&key, &it));
            key = next.ok_or(StoreError::damaged("a rotation of log 0 is not signed"))?;
        }
        Ok(key)
    }

    /// The present key of the home's own log. It is derived from the private key, so that a key
    /// file that is missing, damaged or not the log's is an error.
    pub fn own_key(&self) -> Result<LogKey> {
        let (head, keys) = self.checkpoint_with_keys()?;
        let head = Checkpoint::unverified(&head.note).map_err(StoreError::damaged)?;
        Ok(keys.public_for(&head.origin))
    }

    /// How far every log has come: its latest checkpoint and, for another gate's log that has gone
    /// on since, its last receipt.
    pub fn marks(&self) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        for log in self.view()?.logs {
            if let Some(stored) = &log.checkpoint {
                marks.push(Mark::note(stored.note.clone()).map_err(StoreError::damaged)?);
            }
            if log.number != self.log() && log.size > log.vouched() {
                let at = log.place(log.size - 1);
                marks.extend(self.store().receipt(at)?.map(|last| Mark::Head(at, last)));
            }
        }
        Ok(marks)
    }

    /// The receipt at a place, or why there is none.
    pub fn receipt(&self, at: u64) -> Result<Receipt> {
        if let Some(receipt) = self.store().receipt(at)? {
            return Ok(receipt);
        }
        let view = self.store().snapshot(View::read)?;
        let log = view.log(place::log(at));
        Err(GateError::Invalid(
            match log.is_some_and(|log| log.is_archived(place::seq(at))) {
                true => format!("receipt {at} is archived"),
                false => format!("there is no receipt {at}"),
            },
        ))
    }

    /// The proof that a receipt is in its log, with that log's latest checkpoint.
    pub fn inclusion_proof(&self, at: u64) -> Result<String> {
        let (receipt, view, seq) = (self.receipt(at)?, self.view()?, place::seq(at));
        let log = view.log(place::log(at));
        let log = log.ok_or(StoreError::damaged("it does not list that receipt's log"))?;
        if log.is_archived(seq) {
            return Err(GateError::Invalid(format!("receipt {at} is archived")));
        }
        let Some((note, head)) = latest(log)?.filter(|(_, head)| seq < head.size) else {
            return Err(GateError::Invalid(format!(
                "no checkpoint covers receipt {at} yet, and only gate {:?} can sign one: ask there",
                log.name
            )));
        };
        let hashes = self.prove(log, Prover::inclusion(seq, head.size))?;
        if !proof::includes(&head, seq, receipt.leaf(), &hashes) {
            return Err(StoreError::damaged("its receipts are not those that were signed").into());
        }
        Ok(proof::portable(seq, &hashes, note))
    }

    /// For each of these checkpoints, the proof that its log extends it, with that log's latest.
    /// Absent unless the logs extend every mark.
    pub fn consistency_proofs(&self, marks: &[Mark]) -> Result<Option<Vec<String>>> {
        let (view, mut proofs) = (self.view()?, Vec::new());
        for mark in marks {
            let is_its =
                |log: &&LogView| mark.is_of(log.number, log.origin.as_deref().unwrap_or_default());
            let Some(log) = view.logs.iter().find(is_its) else {
                return Ok(None);
            };
            let extends = match mark {
                Mark::Head(at, receipt) => self.store().receipt(*at)?.as_ref() == Some(receipt),
                Mark::Note(_, old) => {
                    let proof = self.consistency_proof(log, old)?;
                    proof.map(|proof| proofs.push(proof)).is_some()
                }
            };
            if !extends && log.is_archived(mark.size().saturating_sub(1)) {
                return Err(GateError::Invalid(
                    "that checkpoint ends among archived receipts; compare it with `verify --archive`".into(),
                ));
            }
            if !extends {
                return Ok(None);
            }
        }
        Ok(Some(proofs))
    }

    fn consistency_proof(&self, log: &LogView, old: &Checkpoint) -> Result<Option<String>> {
        let Some((note, head)) = latest(log)? else {
            return Ok(None);
        };
        let hashes = self.prove(log, Prover::consistency(old.size, head.size))?;
        Ok(
            proof::extends(&head, old, &hashes)
                .then(|| proof::for_witness(old.size, &hashes, note)),
        )
    }

    fn view(&self) -> Result<View> {
        Ok(self.signed_view(|_| Ok(()))?.0)
    }

    fn prove(&self, log: &LogView, mut prover: Prover) -> Result<Vec<Digest>> {
        let covered = log.place(0)..log.place(log.vouched());
        let mut cursor = log.cursor(self.store(), covered, STRIDE as usize);
        while let Some(piece) = cursor.next_piece()? {
            match piece {
                Piece::Receipt(stored) => prover.push(stored.receipt.leaf()),
                Piece::Archived(gap) => prover.push_gap(gap),
            }
        }
        Ok(prover.finish())
    }
}

/// A log's latest note, and what it claims.
fn latest(log: &LogView) -> Result<Option<(&str, Checkpoint)>> {
    let Some(stored) = &log.checkpoint else {
        return Ok(None);
    };
    let claim = Checkpoint::unverified(&stored.note).map_err(StoreError::damaged)?;
    Ok(Some((&stored.note, claim)))
}
