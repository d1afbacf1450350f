//! Which keys a verifier trusts.

use portcullis_gate_core::Digest;
use portcullis_receipt::verify::{Checks, Fault};
use portcullis_receipt::{Event, KeyChange, LogKey, LogKeys};

use crate::log::{Log, verify};

fn cause(log: &Log, key: &LogKey) -> Fault {
    let outcome = verify(log.export(), key, Checks::default());
    outcome.unwrap_err().cause
}

#[test]
fn any_key_that_the_log_has_had_verifies_all_of_it() {
    let first = Log::of(3);
    let second = first.clone().rotated(2).grown_to(10, "honest");
    let third = second.clone().rotated(3).grown_to(20, "honest");
    for key in [first.key(), second.key(), third.key()] {
        let summary = verify(third.export(), &key, Checks::default()).unwrap();
        assert_eq!((summary.receipts, summary.rotations), (20, 2));
    }
}

#[test]
fn a_key_found_only_in_the_export_is_not_trusted() {
    let published = Log::of(1).key();
    let keys = LogKeys::from_seed(&[9; 32]);
    let unrelated = Log::starting(KeyChange::first(&keys), keys.clone());
    assert!(matches!(
        cause(&unrelated, &published),
        Fault::OtherLog { .. }
    ));

    let same_name = KeyChange {
        key: keys.public_for(&published.origin),
        consent: None,
    };
    let imitation = Log::starting(same_name, keys).grown_to(5, "forged");
    assert!(matches!(cause(&imitation, &published), Fault::UntrustedKey));
}

#[test]
fn a_retired_key_cannot_convince_the_holder_of_the_new_one() {
    let current = Log::of(3).rotated(2).key();
    let continued = Log::of(3).grown_to(9, "stolen key");
    assert!(matches!(cause(&continued, &current), Fault::UntrustedKey));
}

#[test]
fn a_rotation_needs_the_old_key() {
    let mut log = Log::of(3);
    let (old, new) = (log.keys.clone(), LogKeys::from_seed(&[2; 32]));
    let change = KeyChange::rotation(&log.first_key.origin, &old, &new, log.head());
    log.keys = new.clone();
    log.hand_over(Event::Key(change), new);
    assert!(matches!(cause(&log, &log.first_key), Fault::BadSignature));
}

#[test]
fn a_rotation_needs_the_new_keys_consent_for_this_place_in_this_log() {
    let log = Log::of(3);
    let (origin, new) = (&log.first_key.origin, LogKeys::from_seed(&[2; 32]));
    let unsigned = KeyChange {
        key: new.public_for(origin),
        consent: None,
    };
    let elsewhere = KeyChange::rotation(origin, &log.keys, &new, Digest::of("elsewhere"));
    let renamed = KeyChange::rotation("another/log", &log.keys, &new, log.head());
    for change in [unsigned, elsewhere, renamed] {
        let mut log = log.clone();
        log.hand_over(Event::Key(change), new.clone());
        assert!(matches!(cause(&log, &log.first_key), Fault::BadRotation));
    }
}

#[test]
fn the_old_key_signs_nothing_after_a_rotation() {
    let before = Log::of(3);
    let mut log = before.clone().rotated(2);
    log.keys = before.keys;
    let failure = log.verify(log.clone().grown_to(6, "old key").export());
    assert_eq!(failure.unwrap_err().receipt, Some(4));
}

#[test]
fn a_published_key_is_read_as_saved_and_refused_if_inconsistent() {
    let key = Log::of(1).key();
    let text = serde_json::to_string(&key).unwrap();
    assert_eq!(LogKey::parse(&format!("\u{feff}{text}\r\n")).unwrap(), key);
    assert!(LogKey::parse(&text.replacen("portcullis/", "other/", 1)).is_err());
    let newer = LogKey::parse(&text.replace(r#""v":1"#, r#""v":2"#));
    assert!(newer.unwrap_err().to_string().contains("version 2"));
}
