//! Disclosed calls, decided again.

use super::*;

#[test]
fn honest_decisions_are_confirmed() {
    for amount in [5, 50] {
        let mut log = Log::new();
        log.pay(amount, |_| {});
        assert_eq!(log.replayed(amount), Some(Replay::Confirmed));
    }
    let (mut log, hold) = approved();
    log.release(hold, 50);
    assert_eq!(log.replayed(50), Some(Replay::Confirmed));

    log.finish(3, Status::InputRequired);
    log.pay(50, |round| {
        (round.decision, round.hold, round.continues) = (Effect::Allow, None, Some(3))
    });
    assert_eq!(log.replayed(50), Some(Replay::Confirmed));
}

#[test]
fn a_decision_that_does_not_follow_is_contradicted() {
    let lies: [fn(&mut Decision); 5] = [
        |lie| (lie.decision, lie.hold) = (Effect::Allow, None),
        |lie| (lie.decision, lie.hold, lie.continues) = (Effect::Allow, None, Some(1)),
        |lie| (lie.decision, lie.hold) = (Effect::Deny, None),
        |lie| lie.rule = Some("small".into()),
        |lie| terms(lie).grounds[0].review.quorum.required = 0,
    ];
    for lie in lies {
        let mut log = Log::new();
        log.pay(5, |_| {});
        log.pay(50, lie);
        log.disclosed = Some(50);
        assert!(matches!(log.finding(), Finding::Contradicted(_)));
    }
}

#[test]
fn a_denial_by_the_gate_itself_is_not_called_confirmed() {
    let mut log = Log::new();
    log.pay(5, |refusal| {
        (refusal.decision, refusal.rule) = (Effect::Deny, None)
    });
    assert_eq!(log.replayed(5), Some(Replay::DeniedOutsidePolicy));
}

#[test]
fn other_values_than_those_judged_cannot_be_disclosed() {
    let mut log = Log::new();
    log.pay(50, |_| {});
    log.disclosed = Some(5);
    assert!(matches!(
        log.finding(),
        Finding::Export(Fault::BadDisclosure)
    ));
}

#[test]
fn a_disclosed_call_must_have_the_labels_and_sources_that_its_receipt_names() {
    let lies: [fn(&mut Recalled) -> &mut Vec<String>; 3] =
        [|it| &mut it.labels, |it| &mut it.sources, |it| &mut it.adds];
    for names in lies {
        let mut log = Log::new();
        log.pay(5, |call| {
            names(call.memory.get_or_insert_default()).push("private".into())
        });
        log.disclosed = Some(5);
        assert!(matches!(log.finding(), Finding::OtherMemory));
    }
}
