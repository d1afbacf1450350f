//! An independent implementation, Cloudflare's port of Go's `tlog` and `note`, accepts our output.

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::SecretKey;
use portcullis_receipt::proof::{self, Prover};
use portcullis_receipt::tree::leaf_hash;
use portcullis_receipt::{Checkpoint, Frontier, LogKeys, NoteError};
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::Hash;

use crate::log::Log;

fn theirs(proof: &[Digest]) -> Vec<Hash> {
    proof.iter().map(|digest| Hash(digest.0)).collect()
}

fn prove(log: &Log, mut prover: Prover, size: u64) -> Vec<Digest> {
    for receipt in &log.receipts[..size as usize] {
        prover.push(receipt.leaf());
    }
    prover.finish()
}

fn checkpoint(log: &Log, size: u64) -> Checkpoint {
    Checkpoint::unverified(&log.notes[size as usize - 1]).unwrap()
}

/// The proof with one hash changed, one removed or one added.
fn damaged(proof: &[Digest]) -> Vec<Vec<Digest>> {
    let mut all = vec![[proof, &[Digest::default()]].concat()];
    for at in 0..proof.len() {
        all.push([&proof[..at], &proof[at + 1..]].concat());
        all.push([&proof[..at], &[Digest::default()], &proof[at + 1..]].concat());
    }
    all
}

#[test]
fn checkpoints_are_standard_notes_before_and_after_a_rotation() {
    for log in [Log::of(5), Log::of(5).rotated(2)] {
        let verifier = StandardVerifier::new(&log.key().verifier_key()).unwrap();
        let note = Note::from_bytes(log.notes.last().unwrap().as_bytes()).unwrap();
        let known = VerifierList::new(vec![Box::new(verifier)]);
        assert_eq!(note.verify(&known).unwrap().0.len(), 1);

        let read = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
        assert_eq!(read.origin(), log.first_key.origin);
        assert_eq!(read.size(), log.receipts.len() as u64);
        assert_eq!(read.hash().0, checkpoint(&log, read.size()).root.0);
    }
}

#[test]
fn every_inclusion_proof_of_small_trees_is_standard() {
    let log = Log::of(34);
    for size in 1..=34 {
        let tree = checkpoint(&log, size);
        for (index, receipt) in (0..size).zip(&log.receipts) {
            let proof = prove(&log, Prover::inclusion(index, size), size);
            let entry = [&receipt.id().0[..], &receipt.signature.0].concat();
            let leaf = tlog_tiles::record_hash(&entry);
            tlog_tiles::check_record(&theirs(&proof), size, Hash(tree.root.0), index, leaf)
                .unwrap();

            assert!(proof::includes(&tree, index, receipt.leaf(), &proof));
            assert!(!proof::includes(&tree, index + 1, receipt.leaf(), &proof));
            for wrong in damaged(&proof) {
                assert!(!proof::includes(&tree, index, receipt.leaf(), &wrong));
            }
        }
    }
}

#[test]
fn every_consistency_proof_of_small_trees_is_standard() {
    let (log, fork) = (Log::of(34), Log::of(1).grown_to(34, "forked"));
    for size in 1..=34 {
        let new = checkpoint(&log, size);
        for old_size in 1..=size {
            let old = checkpoint(&log, old_size);
            let proof = prove(&log, Prover::consistency(old_size, size), size);
            let (new_root, old_root) = (Hash(new.root.0), Hash(old.root.0));
            tlog_tiles::check_tree(&theirs(&proof), size, new_root, old_size, old_root).unwrap();

            assert!(proof::extends(&new, &old, &proof));
            let forked = checkpoint(&fork, old_size);
            assert_eq!(proof::extends(&new, &forked, &proof), old_size == 1);
            assert_eq!(proof::extends(&old, &new, &proof), old_size == size);
            for wrong in damaged(&proof) {
                assert!(!proof::extends(&new, &old, &wrong));
            }
        }
    }
}

#[test]
fn a_note_is_byte_exact() {
    let key = SecretKey::from_seed(&[7; 32]);
    let keys = LogKeys {
        receipt: key.clone(),
        note: key,
    };
    let mut tree = Frontier::default();
    for entry in [b"a", b"b", b"c"] {
        tree.push(leaf_hash(&[entry]));
    }
    assert_eq!(
        keys.public_for("gate.example/log").verifier_key(),
        "gate.example/log+dacdf0b6+AepKbGPinFIKvvVQexMuxfmVR3auvr57kkIe6mkURtIs"
    );
    assert_eq!(
        Checkpoint::sign("gate.example/log", &tree, &keys),
        "gate.example/log\n3\nNmQuc8JUCrEh46a/lUWwokmCzYMOsT080Z3jzmwCHsE=\n\n\
         — gate.example/log 2s3wthnlLklxLpIRaaEmqGWNLj3pkzMNsFqM+tCbiL0WPUzS6fL/2rT5B8ySOYdL9WqNhAjZTLYVKeO6XIIxLULaaAQ=\n"
    );
}

#[test]
fn a_cosignature_is_ignored_and_is_not_enough() {
    let log = Log::of(3);
    let witness = "— witness.example AAAAAAAAAAAAAAAA\n";
    let cosigned = format!("{}{witness}", log.notes[2]);
    assert_eq!(Checkpoint::open(&cosigned, &log.key()).unwrap().size, 3);

    let (text, _) = cosigned.split_once('—').unwrap();
    let alone = Checkpoint::open(&format!("{text}{witness}"), &log.key());
    assert_eq!(alone, Err(NoteError::Unsigned));
    let resized = Checkpoint::open(&cosigned.replace("\n3\n", "\n2\n"), &log.key());
    assert_eq!(resized, Err(NoteError::Unsigned));
}
