//! Several logs in one export, all trusted through the key of the first.

use portcullis_receipt::event::Member;
use portcullis_receipt::export::Writer;
use portcullis_receipt::verify::{Checks, Failure, Fault, Summary};
use portcullis_receipt::{Event, LogKeys, Mark, place};

use crate::log::{Log, verify};

/// Each log with the size of its last checkpoint.
struct Fleet(Vec<(Log, usize)>);

fn enrol(by: &mut Log, log: u32, name: &str, member: &Log) {
    let (name, key) = (name.into(), member.first_key.clone());
    by.append(Event::Member(Member { log, name, key }));
}

impl Fleet {
    /// Log 0 enrols `b`, which rotates its key and enrols `c`, which has signed no checkpoint.
    fn new() -> Self {
        let mut a = Log::of(2);
        let mut b = Log::seeded(10).rotated(11);
        let c = Log::seeded(20).grown_to(3, "c");
        enrol(&mut a, 1, "b", &b);
        enrol(&mut b, 2, "c", &c);
        Self(vec![
            (a.grown_to(5, "a"), 4),
            (b.grown_to(6, "b"), 3),
            (c, 0),
        ])
    }

    fn export_where(&self, sealer: u32, wanted: impl Fn(u64) -> bool) -> String {
        let mut out = Vec::new();
        let mut writer = Writer::of_fleet(&mut out, &self.0[0].0.first_key.origin).unwrap();
        // Two turns for each log.
        for part in [0..3, 3..usize::MAX] {
            for (number, (log, vouched)) in (0..).zip(&self.0) {
                writer.turn_to(number);
                for seq in part.start..part.end.min(log.receipts.len()) {
                    if seq == *vouched {
                        writer.begin_tail().unwrap();
                    }
                    match wanted(place::of(number, seq as u64)) {
                        true => writer.receipt(&log.receipts[seq]).unwrap(),
                        false => writer.omit(&log.receipts[seq]),
                    }
                    if seq + 1 == *vouched {
                        writer.checkpoint(log.notes[seq].clone()).unwrap();
                    }
                }
                if part.start > 0 {
                    writer.end_log().unwrap();
                }
            }
        }
        writer.turn_to(sealer);
        writer.seal(&self.0[sealer as usize].0.keys).unwrap();
        String::from_utf8(out).unwrap()
    }

    fn export(&self) -> String {
        self.export_where(1, |_| true)
    }

    fn verify(&self) -> Result<Summary, Failure> {
        check(&self.export())
    }

    fn against(&self, file: &str) -> Result<Summary, Failure> {
        let checks = Checks {
            marks: Mark::all_in(file).unwrap(),
            ..Checks::default()
        };
        verify(self.export(), &Log::of(1).key(), checks)
    }
}

fn check(export: &str) -> Result<Summary, Failure> {
    verify(export, &Log::of(1).key(), Checks::default())
}

#[test]
fn the_first_key_verifies_every_log_whichever_gate_seals() {
    for sealer in 0..3 {
        let summary = check(&Fleet::new().export_where(sealer, |_| true)).unwrap();
        let logs = summary
            .logs
            .iter()
            .map(|log| (log.name.as_deref(), log.receipts));
        assert!(logs.eq([(None, 5), (Some("b"), 6), (Some("c"), 3)]));
        assert_eq!((summary.sealed_by, summary.rotations), (sealer, 1));
    }
}

#[test]
fn no_line_can_be_removed_or_moved() {
    let export = Fleet::new().export();
    let lines: Vec<_> = export.lines().collect();
    for from in 0..lines.len() {
        let mut rest = lines.clone();
        let line = rest.remove(from);
        assert!(check(&rest.join("\n")).is_err(), "{line}");
        for to in (0..lines.len()).filter(|to| *to != from) {
            let mut moved = rest.clone();
            moved.insert(to, line);
            assert!(check(&moved.join("\n")).is_err(), "{from} to {to}: {line}");
        }
    }
}

#[test]
fn a_missing_log_is_named() {
    let mut fleet = Fleet::new();
    fleet.0.pop();
    let failure = fleet.verify().unwrap_err();
    assert!(matches!(failure.cause, Fault::MissingLog(2)), "{failure}");
    assert_eq!(failure.gate.as_deref(), Some("c"));

    let first = &fleet.0[0].0;
    let failure = first.verify(first.export()).unwrap_err();
    assert!(matches!(failure.cause, Fault::MissingLog(1)), "{failure}");
}

#[test]
fn a_swapped_or_unenrolled_log_fails() {
    let mut fleet = Fleet::new();
    fleet.0[2].0 = Log::seeded(99).grown_to(3, "c");
    let failure = fleet.verify().unwrap_err();
    assert!(matches!(failure.cause, Fault::NoFirstKey), "{failure}");
    assert_eq!(failure.gate.as_deref(), Some("c"));

    let mut fleet = Fleet::new();
    fleet.0.push((Log::seeded(99), 0));
    assert!(matches!(
        fleet.verify().unwrap_err().cause,
        Fault::Unenrolled(3)
    ));
}

#[test]
fn a_number_or_a_key_is_enrolled_once() {
    let known = Fleet::new().0.remove(2).0;
    for (number, log) in [(0, Log::seeded(99)), (2, Log::seeded(99)), (3, known)] {
        let mut fleet = Fleet::new();
        enrol(&mut fleet.0[0].0, number, "again", &log);
        assert!(matches!(
            fleet.verify().unwrap_err().cause,
            Fault::BadMember(_)
        ));
    }
}

#[test]
fn a_receipt_after_the_last_checkpoint_needs_its_own_signature() {
    let mut fleet = Fleet::new();
    let mut forged = fleet.0[2].0.clone();
    forged.keys = LogKeys::from_seed(&[99; 32]);
    fleet.0[2].0 = forged.grown_to(4, "forged");
    let failure = fleet.verify().unwrap_err();
    assert!(matches!(failure.cause, Fault::BadSignature), "{failure}");
    assert_eq!(failure.receipt, Some(place::of(2, 3)));

    // An exporter that does not announce the tail gains nothing.
    fleet.0[2].1 = usize::MAX;
    let failure = fleet.verify().unwrap_err();
    assert!(matches!(failure.cause, Fault::Unvouched), "{failure}");
}

#[test]
fn a_stolen_old_key_cannot_enrol_a_gate_behind_a_gap() {
    let honest = Log::of(3).rotated(2);
    let (mut stolen, accomplice) = (Log::of(1), Log::seeded(66));
    enrol(&mut stolen, 1, "thief", &accomplice);
    stolen = stolen.grown_to(3, "forged");
    stolen.push(honest.receipts[3].clone());
    let export = Fleet(vec![(stolen, 3), (accomplice, 0)]).export_where(1, |at| at != 2);
    let failure = verify(export, &honest.key(), Checks::default()).unwrap_err();
    assert!(matches!(failure.cause, Fault::Unvouched), "{failure}");
}

#[test]
fn kept_marks_cover_every_log() {
    let whole = Fleet::new();
    let head = |log: usize, seq| {
        let receipt = whole.0[log].0.receipts[seq as usize].clone();
        Mark::Head(place::of(log as u32, seq), receipt).to_string()
    };
    let notes = [0, 1].map(|log| whole.0[log].0.notes[2].clone()).join("\n");
    let file = [notes, head(1, 5), head(2, 2)].join("\n");
    let saved = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    assert_eq!(whole.against(&saved).unwrap().extends, Some(3 + 6 + 3));

    let mut fleet = Fleet::new();
    fleet.0[2].0 = Log::seeded(20).grown_to(2, "c");
    assert!(fleet.verify().is_ok());
    let failure = fleet.against(&file).unwrap_err();
    assert!(matches!(
        failure.cause,
        Fault::RolledBack { size: 2, kept: 3 }
    ));
    assert_eq!(failure.gate.as_deref(), Some("c"));

    fleet.0[2].0 = Log::seeded(20).grown_to(4, "forked");
    assert!(matches!(
        fleet.against(&file).unwrap_err().cause,
        Fault::Forked(3)
    ));

    let unknown = [file, Log::seeded(99).notes.remove(0)].concat();
    assert!(matches!(
        whole.against(&unknown).unwrap_err().cause,
        Fault::LostLog(_)
    ));
}
