//! The life of a hold.

use std::time::Duration;

use portcullis_gate::{Answer, Cause, MAX_OPEN_HOLDS, Proposal};
use portcullis_gate_core::Call;
use portcullis_gate_core::hold::HoldState;
use portcullis_receipt::event::Status;
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, MINUTE, Rig, runs};

const NOW: Duration = Duration::ZERO;

#[test]
fn a_waiting_call_runs_once_approved_and_hears_the_note() {
    let rig = Rig::new(HOLD_ALL);
    let held = rig.gate.wait(rig.pay(50).held(), NOW).held();
    rig.desk
        .answer(
            &held.id,
            Answer::Approve,
            Some("go ahead"),
            &rig.desk.signer(None).unwrap(),
        )
        .unwrap();

    let released = rig.gate.wait(held, NOW).allowed().release();
    assert_eq!(released.call.arguments, json!({ "amount": 50 }));
    assert_eq!(released.notice.notes, ["go ahead"]);
}

#[test]
fn a_repeat_joins_its_hold_across_a_restart_and_runs_once() {
    let rig = Rig::new(HOLD_ALL);
    let repeat = || {
        rig.reopen()
            .decide(Proposal::new(Call::tool("pay", json!({ "amount": 50 }))))
    };
    let first = rig.pay(50).held().id;
    assert_eq!(repeat().held().id, first);

    rig.approve(&first);
    runs(repeat());
    assert_ne!(repeat().held().id, first);
}

#[test]
fn of_two_calls_waiting_on_one_approval_only_one_runs() {
    let rig = Rig::new(HOLD_ALL);
    let (one, two) = (rig.pay(50).held(), rig.pay(50).held());
    rig.approve(&one.id);
    runs(rig.gate.wait(one, NOW));
    assert_eq!(
        rig.gate.wait(two, NOW).denied("already been used").cause,
        Cause::Used
    );
}

#[test]
fn a_denial_reaches_the_repeat_and_a_later_one_asks_again() {
    let rig = Rig::new(HOLD_ALL);
    let id = rig.pay(50).held().id;
    rig.desk
        .answer(
            &id,
            Answer::Deny,
            Some("wrong payee"),
            &rig.desk.signer(None).unwrap(),
        )
        .unwrap();

    let denial = rig.pay(50).denied("denied by operator");
    assert_eq!(
        (denial.cause, denial.notice.notes),
        (Cause::Operator, vec!["wrong payee".into()])
    );
    assert_ne!(rig.pay(50).held().id, id);
}

#[test]
fn a_late_answer_starts_no_cancelled_or_expired_call() {
    let rig = Rig::new(HOLD_ALL);
    let signer = rig.desk.signer(None).unwrap();
    let late = |id: &str| {
        rig.desk
            .answer(id, Answer::Approve, None, &signer)
            .unwrap_err()
            .to_string()
    };
    let (cancelled, expired) = (rig.pay(1).held(), rig.pay(2).held());

    assert!(rig.gate.cancel(&cancelled.id).unwrap());
    assert_eq!(late(&cancelled.id), "the hold is cancelled");
    assert_eq!(
        rig.gate.wait(cancelled, NOW).denied("cancelled").cause,
        Cause::Cancelled
    );

    rig.advance(60 * MINUTE);
    assert_eq!(late(&expired.id), "the hold is expired");
    assert_eq!(
        rig.gate.wait(expired, NOW).denied("expired before").cause,
        Cause::Expired
    );
}

#[test]
fn an_unused_approval_expires_and_no_clock_revives_it() {
    let rig = Rig::new(HOLD_ALL);
    let held = rig.pay(50).held();
    rig.approve(&held.id);
    rig.advance(10 * MINUTE);
    rig.pay(1).held();
    rig.advance(-10 * MINUTE);
    rig.gate.wait(held, NOW).denied("approval expired");
}

#[test]
fn one_agent_cannot_flood_the_queue() {
    let rig = Rig::new(HOLD_ALL);
    for amount in 0..MAX_OPEN_HOLDS {
        rig.pay(amount).held();
    }
    rig.pay(9999).denied("holds open already");
    rig.pay(0).held();
    rig.gate
        .decide(Proposal::new(Call {
            agent: "other".into(),
            ..Call::tool("pay", json!({}))
        }))
        .held();
}

#[test]
fn a_call_that_becomes_allowed_leaves_no_question_or_approval_behind() {
    let rig = Rig::new(HOLD_ALL);
    let (pending, approved) = (rig.pay(1).held().id, rig.pay(2).held().id);
    rig.approve(&approved);
    rig.set_policy(ALLOW_ALL);
    runs(rig.pay(1));
    runs(rig.pay(2));
    let state = |id: &str| rig.desk.hold(id).unwrap().hold.state;
    assert_eq!(
        [state(&pending), state(&approved)],
        [HoldState::Cancelled, HoldState::Used]
    );
}

#[test]
fn one_approval_and_one_charge_span_the_rounds_of_that_call_only() {
    let rig = Rig::new(&format!(
        "{HOLD_ALL}\nlimit = [{{ id = 'two', tool = 'pay', max = 2, per = '1h' }}]"
    ));
    let round = |amount: i32, ticket| {
        let continuation = Some(rig.gate.pause(ticket));
        rig.gate.decide(Proposal {
            continuation,
            ..Proposal::new(Call::tool("pay", json!({ "amount": amount })))
        })
    };
    rig.approve(&rig.pay(50).held().id);
    let mut ticket = rig.pay(50).allowed().release().ticket;
    for _ in 0..3 {
        ticket = round(50, ticket).allowed().release().ticket;
    }
    round(5000, ticket).held();
}

#[test]
fn only_a_plain_rule_is_delegated_and_it_is_charged_at_once() {
    let rig = Rig::new(&format!(
        "{HOLD_ALL}\nlimit = [{{ id = 'one', tool = 'pay', max = 1, per = '1h', over = 'hold' }}]"
    ));
    let propose = |key: &str| {
        let proposal = Proposal::new(Call::tool("pay", json!({ "key": key })));
        rig.gate
            .decide(Proposal {
                may_delegate: true,
                outcome_key: Some(key.into()),
                ..proposal
            })
            .held()
    };
    let (first, over_limit) = (propose("first"), propose("second"));
    assert!(first.delegated && !over_limit.delegated);
    assert_eq!(
        rig.desk.hold(&first.id).unwrap().hold.state,
        HoldState::Delegated
    );

    assert!(!rig.gate.report("second", Status::Ok).unwrap());
    assert!(rig.gate.report("first", Status::Ok).unwrap());
    assert!(!rig.gate.report("first", Status::Ok).unwrap());
}

#[test]
fn a_held_action_gives_its_rule_s_reason_alone() {
    let rig = Rig::new(
        "tools.save.writes = ['path']
         rule = [{ id = 'all', effect = 'allow', tool = '*' },
                 { id = 'scratch', effect = 'allow', action = 'write', priority = 1, args.path.under = ['/scratch'] },
                 { id = 'ask', effect = 'hold', action = 'write', reason = 'Outside the scratch folder' }]",
    );
    let held = rig.call("save", json!({ "path": "/other/a" })).held();
    assert_eq!(
        held.notice.reason,
        "Outside the scratch folder (write /other/a)"
    );
}

#[test]
fn a_wait_that_cannot_read_its_hold_denies_once() {
    let rig = Rig::new(HOLD_ALL);
    let held = rig.pay(1).held();
    let before = rig.events().len();
    std::fs::write(rig.path("home/config.toml"), "not a configuration").unwrap();
    let denial = rig
        .gate
        .wait(held, Duration::from_secs(60))
        .denied("could not be read");
    assert_eq!(
        (denial.cause, rig.events().len()),
        (Cause::Fault, before + 1)
    );
}
