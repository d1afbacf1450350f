//! The hold state machine, event by event.

use portcullis_gate_core::hold::HoldEvent::{Approve, Cancel, Delegate, Deny, Release};
use portcullis_gate_core::hold::HoldState::{
    Approved, Cancelled, Delegated, Denied, Expired, Pending, Used,
};
use portcullis_gate_core::hold::{
    Ground, GroundKind, Hold, HoldError, Operator, Quorum, Requester,
};
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Digest, Millis, Review};

const DEADLINE: Millis = 1000;

fn operator(name: &str) -> Operator {
    Operator {
        name: name.into(),
        key: SecretKey::from_seed(&Digest::of(name).0).public(),
    }
}

/// A rule of the gate's own policy that needs this many of these approvers, or of any.
fn ground(required: usize, approvers: &[&str]) -> Ground {
    let approvers = approvers.iter().map(|name| operator(name)).collect();
    Ground {
        kind: GroundKind::Rule,
        link: None,
        id: "rule".into(),
        fingerprint: Digest::default(),
        reason: String::new(),
        review: Review {
            quorum: Quorum {
                approvers,
                required,
            },
            ..Review::default()
        },
    }
}

fn plain() -> Ground {
    ground(1, &[])
}

fn hold(grounds: &[Ground]) -> Hold {
    let requester = Requester {
        agent: "agent".into(),
        keys: vec![operator("holder").key],
    };
    Hold::new(requester, grounds.to_vec(), DEADLINE)
}

fn approved_by(hold: Hold, names: &[&str]) -> Result<Hold, HoldError> {
    let approve = |hold: Hold, name: &&str| hold.step(Approve(&operator(name)), 0);
    names.iter().try_fold(hold, approve)
}

#[test]
fn a_hold_ends_once_and_is_released_only_when_approved() {
    let pending = hold(&[plain()]);
    let approved = approved_by(pending.clone(), &["ops"]).unwrap();
    assert_eq!(
        pending.step(Release, 0),
        Err(HoldError::WrongState(Pending))
    );
    let ops = operator("ops");
    for (before, event, end) in [
        (&approved, Release, Used),
        (&pending, Deny, Denied),
        (&pending, Cancel, Cancelled),
        (&pending, Delegate, Delegated),
    ] {
        let ended = before.step(event, 0).unwrap();
        assert_eq!(ended.state_at(Millis::MAX), end);
        for again in [Approve(&ops), Release, Deny, Cancel, Delegate] {
            assert_eq!(ended.step(again, 0), Err(HoldError::WrongState(end)));
        }
    }
}

#[test]
fn a_question_lapses_at_its_deadline_and_an_approval_after_ten_minutes() {
    let pending = hold(&[plain()]);
    assert_eq!(pending.state_at(DEADLINE - 1), Pending);
    assert_eq!(pending.state_at(DEADLINE), Expired);

    let approved = approved_by(pending, &["ops"]).unwrap();
    assert_eq!(approved.state_at(599_999), Approved);
    assert_eq!(
        approved.step(Release, 600_000),
        Err(HoldError::WrongState(Expired))
    );
}

#[test]
fn the_requester_approves_neither_by_name_nor_by_key() {
    for own in ["agent", "holder"] {
        assert_eq!(
            approved_by(hold(&[plain()]), &[own]),
            Err(HoldError::OwnRequest)
        );
    }
}

#[test]
fn each_ground_needs_enough_distinct_keys_of_its_own_approvers() {
    let grounds = [ground(2, &["ann", "bob"]), ground(1, &["cy"])];
    for (names, expected) in [
        (&["ann", "bob"][..], Ok(Pending)),
        (&["ann", "cy"], Ok(Pending)),
        (&["ann", "cy", "bob"], Ok(Approved)),
        (&["ann", "cy", "ann"], Err(HoldError::AlreadyApproved)),
        (&["ann", "cy", "dee"], Err(HoldError::NotAnApprover)),
    ] {
        let state = approved_by(hold(&grounds), names).map(|it| it.state);
        assert_eq!(state, expected, "{names:?}");
    }
}

/// Each differs from the plain ground in one way that asks for more than a host's prompt gives.
fn demanding() -> [Ground; 5] {
    let of_kind = |kind| Ground { kind, ..plain() };
    [
        of_kind(GroundKind::Limit),
        of_kind(GroundKind::Pin),
        Ground {
            link: Some(Digest::default()),
            ..plain()
        },
        ground(2, &[]),
        ground(1, &["ann"]),
    ]
}

#[test]
fn one_demanding_ground_keeps_a_hold_from_the_hosts_prompt() {
    for other in demanding() {
        let refused = hold(&[plain(), other]).step(Delegate, 0);
        assert_eq!(refused, Err(HoldError::NotDelegable));
    }
}

#[test]
fn an_approval_covers_only_the_grounds_that_were_shown() {
    let shown = hold(&[plain()]);
    let reworded = Ground {
        reason: "other words".into(),
        ..plain()
    };
    assert!(shown.covers(&[reworded]));
    let renamed = Ground {
        id: "other".into(),
        ..plain()
    };
    let edited = Ground {
        fingerprint: Digest::of("edited"),
        ..plain()
    };
    for other in demanding().into_iter().chain([renamed, edited]) {
        assert!(!shown.covers(&[plain(), other.clone()]), "{other:?}");
    }
}
