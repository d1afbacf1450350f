//! No change to an export goes unnoticed, and the first bad receipt is named.

use std::io::BufReader;
use std::sync::LazyLock;

use portcullis_gate_core::Digest;
use portcullis_gate_core::signing::Domain;
use portcullis_receipt::verify::{Checks, Fault, Verifier};
use portcullis_receipt::{Event, LogKeys, Receipt};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::log::{Log, seeded, verify};

static LOG: LazyLock<Log> = LazyLock::new(|| Log::of(11).rotated(2).grown_to(21, "honest"));

/// The whole log, a range and one receipt.
fn exports() -> impl Strategy<Value = String> {
    prop::sample::select(vec![
        LOG.export(),
        LOG.export_where(|seq| (5..14).contains(&seq)),
        LOG.export_where(|seq| seq == 17),
    ])
}

/// The place in the log of the receipt on a line.
fn seq_on(line: &str) -> Option<u64> {
    Some(Receipt::from_line(line.as_bytes())?.body().unwrap().seq)
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn any_selection_verifies(chosen in any::<u32>()) {
        let wanted = |seq: u64| chosen >> seq & 1 == 1;
        let summary = LOG.verify(LOG.export_where(wanted)).unwrap();
        let expected = (0..21).filter(|seq| wanted(*seq) || [0, 11].contains(seq)).count();
        prop_assert_eq!((summary.size, summary.receipts), (21, expected as u64));
    }

    #[test]
    fn any_changed_byte_fails(export in exports(), at: Index, flip in 1..=u8::MAX) {
        let mut bytes = export.trim_end().as_bytes().to_vec();
        *at.get_mut(&mut bytes) ^= flip;
        prop_assert!(LOG.verify(bytes).is_err());
    }

    #[test]
    fn a_changed_digit_names_its_receipt(seq in 0..21_u64, at: Index) {
        let export = LOG.export();
        let line = export.lines().find(|line| seq_on(line) == Some(seq)).unwrap();
        let digits: Vec<_> = line.match_indices(|c: char| c.is_ascii_digit()).collect();
        let (offset, digit) = *at.get(&digits);
        let mut changed = line.to_owned();
        changed.replace_range(offset..=offset, if digit == "1" { "2" } else { "1" });
        let failure = LOG.verify(export.replace(line, &changed)).unwrap_err();
        prop_assert_eq!(failure.receipt, Some(seq));
    }

    #[test]
    fn any_deletion_fails(export in exports(), start: Index, length in 1..6_usize) {
        let mut lines: Vec<_> = export.lines().collect();
        let start = start.index(lines.len());
        lines.drain(start..lines.len().min(start + length));
        prop_assert!(LOG.verify(lines.join("\n")).is_err());
    }

    #[test]
    fn any_reordering_fails(export in exports(), from: Index, to: Index) {
        let mut lines: Vec<_> = export.lines().collect();
        let (from, to) = (from.index(lines.len()), to.index(lines.len()));
        let moved = lines.remove(from);
        lines.insert(to, moved);
        prop_assert_eq!(LOG.verify(lines.join("\n")).is_ok(), from == to);
    }

    #[test]
    fn any_repeated_line_fails(export in exports(), which: Index, to: Index) {
        let mut lines: Vec<_> = export.lines().collect();
        lines.insert(to.index(lines.len() + 1), *which.get(&lines));
        prop_assert!(LOG.verify(lines.join("\n")).is_err());
    }

    #[test]
    fn any_truncation_fails(export in exports(), length: Index) {
        let bytes = export.trim_end().as_bytes();
        let failure = LOG.verify(&bytes[..length.index(bytes.len())]).unwrap_err();
        prop_assert!(matches!(failure.cause, Fault::CutShort | Fault::NotAnExport), "{failure}");
    }

    #[test]
    fn no_gap_panics(from in prop_oneof![Just(0), any::<u64>()], to: u64, hashes in 0..70_usize) {
        let header = LOG.export().lines().next().unwrap().to_owned();
        let hashes = vec![Digest::default(); hashes];
        let gap = serde_json::json!({"gap": {"from": from, "to": to, "hashes": hashes}});
        let export = format!("{header}\n{gap}\n");
        prop_assert!(LOG.verify(export).is_err());
    }
}

#[test]
fn a_deleted_receipt_is_named() {
    let export = LOG.export();
    for seq in 0..21 {
        let kept = export.lines().filter(|line| seq_on(line) != Some(seq));
        let failure = LOG.verify(kept.collect::<Vec<_>>().join("\n")).unwrap_err();
        assert_eq!(failure.receipt, Some(seq), "{failure}");
    }
}

#[test]
fn a_receipt_cannot_be_swapped_for_a_gap() {
    let (whole, without) = (LOG.export(), LOG.export_where(|seq| seq != 3));
    let (body, _) = without.trim_end().rsplit_once('\n').unwrap();
    let seal = whole.lines().last().unwrap();
    let failure = LOG.verify(format!("{body}\n{seal}\n")).unwrap_err();
    assert!(matches!(failure.cause, Fault::BadSeal), "{failure}");
}

#[test]
fn a_rewrite_with_mended_links_names_its_start() {
    let honest = Log::of(7);
    let mut rewritten = Log::of(3);
    rewritten.keys = LogKeys::from_seed(&[9; 32]);
    let rewritten = rewritten.grown_to(7, "rewritten");
    let mut export = honest.export();
    for (old, new) in honest.receipts.iter().zip(&rewritten.receipts) {
        let line = |receipt: &Receipt| String::from_utf8(receipt.to_line()).unwrap();
        export = export.replace(&line(old), &line(new));
    }
    let failure = honest.verify(export).unwrap_err();
    assert!(matches!(failure.cause, Fault::BadSignature), "{failure}");
    assert_eq!(failure.receipt, Some(3));
}

#[test]
fn every_signature_finds_a_bad_one_under_a_good_checkpoint() {
    let mut log = Log::of(3);
    let event = Event::Cancellation { hold: "a".into() };
    let mut receipt = Receipt::sign(3, log.head(), 0, event, &log.keys.receipt);
    receipt.signature = log.keys.receipt.sign(Domain::Seal, &receipt.bytes);
    log.push(receipt);
    assert!(!log.verify(log.export()).unwrap().every_signature);

    let checks = Checks {
        every_signature: true,
        ..Checks::default()
    };
    let failure = verify(log.export(), &log.key(), checks.clone()).unwrap_err();
    assert_eq!(failure.receipt, Some(3));
    assert!(verify(LOG.export(), &LOG.first_key, checks).is_ok());
}

#[test]
fn a_signed_receipt_that_cites_another_history_fails() {
    let mut log = Log::of(3);
    let (elsewhere, event) = (
        Digest::of("elsewhere"),
        Event::Cancellation { hold: "a".into() },
    );
    log.push(Receipt::sign(3, elsewhere, 0, event, &log.keys.receipt));
    let failure = log.verify(log.export()).unwrap_err();
    assert!(matches!(failure.cause, Fault::BrokenLink), "{failure}");
}

#[test]
fn the_stored_bytes_are_verified_whatever_their_form() {
    let mut log = Log::of(1);
    let text = format!(
        r#"{{"😀": 1, "event": {{"cancellation": {{"hold": "a", "later": true}}}}, "time": 1, "prev": "{}", "seq": 1, "v": 1}}"#,
        log.head()
    );
    let signature = log.keys.receipt.sign(Domain::Receipt, text.as_bytes());
    log.push(Receipt {
        bytes: text.into(),
        signature,
    });
    assert_eq!(log.verify(log.export()).unwrap().receipts, 2);
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
    let export = LOG.export();
    let saved = format!("\u{feff}{}", export.replace('\n', "\r\n\r\n"));
    assert_eq!(LOG.verify(saved).unwrap(), LOG.verify(&export).unwrap());
    assert!(LOG.verify(export.trim_end()).is_ok());
}

#[test]
fn a_file_of_many_blocks_keeps_its_line_numbers() {
    let spread = LOG.export().replace('\n', &"\n".repeat(50_000));
    assert_eq!(LOG.verify(&spread).unwrap().receipts, 21);
    let failure = LOG
        .verify(spread.replace(r#""seq":20,"#, r#""seq":21,"#))
        .unwrap_err();
    assert_eq!((failure.receipt, failure.line), (Some(20), 23 * 50_000 + 1));
}

#[test]
fn an_endless_line_is_refused() {
    let endless = BufReader::new(std::io::repeat(b'{'));
    let failure = Verifier::new(endless, &LOG.first_key, Checks::default()).unwrap_err();
    assert!(matches!(failure.cause, Fault::LineTooLong), "{failure}");
}
