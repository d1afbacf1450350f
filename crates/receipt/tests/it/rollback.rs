//! A log that was rolled back or forked is sound in itself. Only a kept checkpoint exposes it.

use portcullis_receipt::verify::{Checks, Failure, Fault, Summary};
use portcullis_receipt::{Mark, NoteError};

use crate::log::{Log, verify};

fn against(note: &str, export: &str) -> Result<Summary, Failure> {
    let checks = Checks {
        marks: Mark::all_in(note).unwrap(),
        ..Checks::default()
    };
    verify(export, &Log::of(1).key(), checks)
}

#[test]
fn a_log_extends_each_of_its_own_checkpoints() {
    let log = Log::of(5).rotated(2).grown_to(12, "honest");
    for (size, note) in (1..).zip(&log.notes) {
        assert_eq!(against(note, &log.export()).unwrap().extends, Some(size));
    }
    let saved = format!("\u{feff}{}\r\n", log.notes[3].replace('\n', "\r\n"));
    assert!(against(&saved, &log.export()).is_ok());
    assert!(against(log.notes[3].trim_end(), &log.export()).is_ok());
}

#[test]
fn losing_the_last_three_of_ten_is_seen_only_with_a_checkpoint() {
    let (full, restored) = (Log::of(10), Log::of(7));
    assert_eq!(restored.verify(restored.export()).unwrap().extends, None);
    let cause = against(&full.notes[9], &restored.export())
        .unwrap_err()
        .cause;
    assert!(matches!(cause, Fault::RolledBack { size: 7, kept: 10 }));
}

#[test]
fn a_fork_is_seen() {
    let (honest, fork) = (Log::of(10), Log::of(7).grown_to(15, "forked"));
    let cause = against(&honest.notes[9], &fork.export()).unwrap_err().cause;
    assert!(matches!(cause, Fault::Forked(10)));
}

#[test]
fn a_rollback_to_before_a_rotation_fails() {
    let rotated = Log::of(5).rotated(2);
    for restored in [Log::of(5), Log::of(9)] {
        let failure = against(&rotated.notes[5], &restored.export()).unwrap_err();
        assert!(matches!(failure.cause, Fault::KeptByAnotherKey));
        assert!(!failure.cause.is_inconclusive());
    }
}

#[test]
fn a_checkpoint_that_cannot_be_compared_never_passes() {
    let log = Log::of(20);
    let export = log.export_where(|seq| seq == 15);
    assert!(against(&log.notes[14], &export).is_ok());
    let cause = against(&log.notes[9], &export).unwrap_err().cause;
    assert!(matches!(cause, Fault::CheckpointInGap(10)) && cause.is_inconclusive());
    for damaged in ["", "origin\n1\n", &log.notes[9].replace("\n\n", "\n")] {
        assert_eq!(Mark::all_in(damaged).unwrap_err(), NoteError::Malformed);
    }
}
