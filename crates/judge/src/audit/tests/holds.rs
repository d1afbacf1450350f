//! Holds, their answers and their releases.

use super::*;

#[test]
fn a_call_with_all_its_approvals_passes() {
    let (mut log, hold) = held(any(2));
    log.hold(60, any(1));
    log.answer(hold, "treasury", true);
    log.answer(hold, "security", true);
    log.release(hold, 50);
    log.finish(5, Status::Ok);
    let report = log.audit().unwrap();
    assert_eq!((report.allowed, report.held, report.approved), (1, 2, 1));
}

#[test]
fn a_release_short_of_its_quorum_fails() {
    let (mut log, hold) = held(any(2));
    log.answer(hold, "treasury", true);
    log.release(hold, 50);
    assert!(matches!(
        log.finding(),
        Finding::Unapproved(_, HoldError::WrongState(HoldState::Pending))
    ));
}

#[test]
fn a_release_after_a_denial_a_cancellation_or_an_expiry_fails() {
    let (mut denied, hold) = held(any(1));
    denied.answer(hold, "treasury", false);
    let (mut cancelled, _) = held(any(1));
    cancelled.append(Event::Cancellation { hold: hold.short() });
    let (mut expired, _) = approved();
    expired.now += APPROVAL_LIFETIME;
    for mut log in [denied, cancelled, expired] {
        log.release(hold, 50);
        assert!(matches!(log.finding(), Finding::Unapproved(..)));
    }
}

#[test]
fn an_approval_covers_one_call_once() {
    let (mut log, hold) = approved();
    log.release(hold, 51);
    assert!(matches!(log.finding(), Finding::OtherCall(_)));

    let (mut log, hold) = approved();
    log.release(hold, 50);
    log.release(hold, 50);
    assert!(matches!(log.finding(), Finding::NoSuchHold(_)));
}

#[test]
fn an_answer_that_must_not_count_fails() {
    let refusal = |log: &Log| match log.finding() {
        Finding::IllegalStep(_, refusal) => refusal,
        other => panic!("{other}"),
    };
    let (mut log, hold) = held(any(2));
    log.answer(hold, "treasury", true);
    log.answer(hold, "treasury", true);
    assert_eq!(refusal(&log), HoldError::AlreadyApproved);

    let (mut log, hold) = held(any(1));
    log.answer(hold, Call::LOCAL_AGENT, true);
    assert_eq!(refusal(&log), HoldError::OwnRequest);

    let treasury = Operator {
        name: "treasury".into(),
        key: key_of("treasury").public(),
    };
    let (mut log, hold) = held(Quorum {
        approvers: vec![treasury],
        required: 1,
    });
    log.answer(hold, "security", true);
    assert_eq!(refusal(&log), HoldError::NotAnApprover);

    let (mut log, hold) = held(any(1));
    log.now = EXPIRY;
    log.answer(hold, "treasury", true);
    assert_eq!(refusal(&log), HoldError::WrongState(HoldState::Expired));
}

#[test]
fn the_gate_cannot_turn_or_move_an_operators_answer() {
    let (mut log, hold) = held(any(1));
    let denial = Approval::sign(hold, false, log.now, "treasury", &key_of("treasury"));
    log.append(Event::Approval(Approval {
        approved: true,
        ..denial
    }));
    assert!(matches!(log.finding(), Finding::ForgedAnswer(_)));

    let (mut log, mut look_alike) = held(any(1));
    look_alike.0[31] ^= 1;
    log.answer(look_alike, "treasury", true);
    assert!(matches!(log.finding(), Finding::ForgedAnswer(_)));
}

#[test]
fn only_a_released_call_has_an_outcome_or_a_later_round() {
    let (mut log, _) = approved();
    log.finish(1, Status::Ok);
    assert!(matches!(log.finding(), Finding::NeverReleased(1)));

    let (mut log, _) = approved();
    log.pay(5, |decision| decision.continues = Some(1));
    assert!(matches!(log.finding(), Finding::NeverReleased(1)));

    let mut log = Log::new();
    log.pay(50, |decision| decision.decision = Effect::Allow);
    assert!(matches!(log.finding(), Finding::Inconsistent));
}

#[test]
fn a_delegated_hold_is_no_approval_and_cannot_replace_a_quorum() {
    let delegated = |required| {
        let mut log = Log::new();
        log.pay(50, |decision| {
            terms(decision).grounds[0].review.quorum = any(required);
            decision.hold = Some(HoldStep::Delegated(terms(decision).clone()));
        });
        log
    };
    let mut log = delegated(1);
    log.finish(1, Status::Ok);
    let report = log.audit().unwrap();
    assert_eq!((report.delegated, report.approved), (1, 0));
    assert!(matches!(
        delegated(2).finding(),
        Finding::IllegalStep(_, HoldError::NotDelegable)
    ));
}
