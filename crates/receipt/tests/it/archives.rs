//! Archived receipts are told from deleted ones, and an archive from any other export.

use std::ops::Range;

use portcullis_receipt::export::Writer;
use portcullis_receipt::proof::{Prover, includes};
use portcullis_receipt::tree::Gap;
use portcullis_receipt::verify::{Checks, Failure, Fault, Verifier};
use portcullis_receipt::{Archive, Checkpoint, Cut, Event, Frontier, Mark};

use crate::log::Log;

fn gap(log: &Log, range: &Range<u64>) -> Gap {
    let mut gap = Gap::starting_at(range.start);
    for seq in range.clone() {
        gap.push(log.receipts[seq as usize].leaf());
    }
    gap
}

/// A log of 20 receipts, and one more that says that these are archived.
fn archived(ranges: &[Range<u64>]) -> Log {
    let (mut log, mut cut) = (Log::of(20), Cut::of(0));
    for range in ranges {
        let mut tree = Frontier::default();
        assert!(tree.push_gap(&gap(&log, &(0..range.end))));
        cut.add(&gap(&log, range), &tree);
    }
    log.append(Event::Archive(Archive {
        number: 1,
        before: 0,
        cuts: vec![cut],
    }));
    log
}

fn export(log: &Log, ranges: &[Range<u64>]) -> String {
    let mut out = Vec::new();
    let mut writer = Writer::of_fleet(&mut out, &log.first_key.origin).unwrap();
    while let Some(receipt) = log.receipts.get(writer.tree().size() as usize) {
        match ranges
            .iter()
            .find(|range| range.start == writer.tree().size())
        {
            Some(range) => assert!(writer.archived(&gap(log, range)).unwrap()),
            None => writer.receipt(receipt).unwrap(),
        }
    }
    writer
        .checkpoint(log.notes.last().unwrap().clone())
        .unwrap();
    writer.end_log().unwrap();
    writer.seal(&log.keys).unwrap();
    String::from_utf8(out).unwrap()
}

const RANGES: [Range<u64>; 2] = [1..5, 6..13];

fn join(marks: Vec<Mark>, archive: &str) -> Result<(), Failure> {
    let log = archived(&RANGES);
    let (rest, checks) = (
        export(&log, &RANGES),
        Checks {
            marks,
            ..Checks::default()
        },
    );
    let (_, earlier) =
        Verifier::new(rest.as_bytes(), &log.key(), checks)?.finish_before_archive()?;
    Verifier::of_archive(archive.as_bytes(), earlier)?
        .finish()
        .map(drop)
}

#[test]
fn only_the_receipts_that_a_signed_receipt_lists_count_as_archived() {
    let log = archived(&RANGES);
    let summary = log.verify(export(&log, &RANGES)).unwrap();
    assert_eq!((summary.receipts, summary.archived), (10, 11));
    for other in [[1..5, 6..14], [1..6, 7..13], [1..5, 5..13]] {
        let failure = log.verify(export(&log, &other)).unwrap_err();
        assert!(matches!(failure.cause, Fault::Deleted), "{failure}");
    }
    let failure = log.verify(export(&Log::of(20), &RANGES)).unwrap_err();
    assert!(matches!(failure.cause, Fault::Deleted), "{failure}");
}

#[test]
fn an_archive_must_hold_every_archived_receipt_of_this_history() {
    let log = Log::of(20);
    join(Vec::new(), &log.export_where(|seq| seq < 13)).unwrap();
    for other in [
        log.export_where(|seq| seq != 7),
        Log::of(12).export(),
        Log::of(3).grown_to(20, "forked").export(),
        export(&archived(&RANGES), &RANGES),
    ] {
        let failure = join(Vec::new(), &other).unwrap_err();
        assert!(matches!(failure.cause, Fault::OtherArchive), "{failure}");
    }
}

#[test]
fn a_checkpoint_among_archived_receipts_is_compared_in_the_archive() {
    let (log, fork) = (archived(&RANGES), Log::of(3).grown_to(9, "forked"));
    let marks = |log: &Log| Mark::all_in(&log.notes[8]).unwrap();
    let checks = Checks {
        marks: marks(&log),
        ..Checks::default()
    };
    let alone = crate::log::verify(export(&log, &RANGES), &log.key(), checks);
    assert!(matches!(
        alone.unwrap_err().cause,
        Fault::CheckpointArchived(9)
    ));

    let archive = Log::of(20).export();
    join(marks(&log), &archive).unwrap();
    assert!(matches!(
        join(marks(&fork), &archive).unwrap_err().cause,
        Fault::Forked(9)
    ));
}

#[test]
fn gaps_join_and_stand_for_their_leaves_in_a_proof() {
    let log = Log::of(18);
    let head = Checkpoint::unverified(&log.notes[17]).unwrap();
    for middle in 1..17 {
        for (from, to) in (0..middle).flat_map(|from| (middle + 1..18).map(move |to| (from, to))) {
            let mut joined = gap(&log, &(from..middle));
            joined.extend(&gap(&log, &(middle..to)));
            assert_eq!(joined, gap(&log, &(from..to)));
        }
        let (mut prover, leaf) = (
            Prover::inclusion(middle, 18),
            log.receipts[middle as usize].leaf(),
        );
        prover.push_gap(&gap(&log, &(0..middle)));
        prover.push(leaf);
        prover.push_gap(&gap(&log, &(middle + 1..18)));
        assert!(includes(&head, middle, leaf, &prover.finish()));
    }
}
