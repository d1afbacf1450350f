//! What an approval covers, and who can give one.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use portcullis_gate::{Answer, Proposal, Signer};
use portcullis_gate_core::Call;
use portcullis_gate_core::hold::HoldState;
use portcullis_receipt::Event;
use portcullis_receipt::event::{HoldStep, Outcome, Status};
use portcullis_store::{HoldRecord, StoreError};
use serde_json::json;

use crate::rig::{Expect, HOLD_ALL, Rig, runs};

#[test]
fn an_approval_covers_no_other_call() {
    let rig = Rig::new(HOLD_ALL);
    let call = Call::tool("pay", json!({ "order": 9_007_199_254_740_993_u64 }));
    let decide = |call| rig.gate.decide(Proposal::new(call));
    rig.approve(&decide(call.clone()).held().id);

    decide(Call {
        arguments: json!({ "order": 9_007_199_254_740_992_u64 }),
        ..call.clone()
    })
    .held();
    decide(Call {
        agent: "other".into(),
        ..call.clone()
    })
    .held();
    decide(Call {
        server: Some("other".into()),
        ..call.clone()
    })
    .held();
    decide(Call {
        tool: Some("refund".into()),
        ..call.clone()
    })
    .held();
    decide(Call {
        cwd: Some("/elsewhere".into()),
        ..call.clone()
    })
    .held();
    runs(decide(call));
}

#[test]
fn an_approval_does_not_follow_a_link_that_was_swapped() {
    let rig = Rig::new(HOLD_ALL);
    let write = || rig.call("write", json!({ "path": rig.path("notes.txt") }));
    rig.approve(&write().held().id);
    fs::write(rig.path("secret"), "").unwrap();
    symlink("secret", rig.path("notes.txt")).unwrap();
    write().held();
}

#[test]
fn a_release_is_judged_under_the_current_policy() {
    let release_under = |rules: &str| {
        let rig = Rig::new(HOLD_ALL);
        let held = rig.pay(50).held();
        rig.approve(&held.id);
        rig.set_policy(&format!("rule = [{rules}]"));
        rig.gate.wait(held, Duration::ZERO)
    };
    let same = "{ tool = \"*\", effect = \"hold\", id = \"ask\" }";
    runs(release_under(&format!(
        "{{ id = 'other', effect = 'deny', tool = 'wipe' }},\n{same}"
    )));
    release_under(&format!(
        "{same}, {{ id = 'no', effect = 'deny', tool = 'pay' }}"
    ))
    .denied("`no`");
    release_under(&format!(
        "{same}, {{ id = 'new', effect = 'hold', tool = 'pay' }}"
    ))
    .held();
    release_under("{ id = 'ask', effect = 'hold', tool = '*', risk = 'high' }").held();
    release_under("nonsense").denied("until the policy is mended");
}

#[test]
fn the_emergency_stop_outranks_an_approval() {
    let rig = Rig::new(HOLD_ALL);
    rig.approve(&rig.pay(50).held().id);
    rig.desk
        .set_stopped(None, true, &rig.desk.signer(None).unwrap())
        .unwrap();
    rig.pay(50).denied("emergency stop");
    assert!(
        rig.events()
            .iter()
            .any(|event| matches!(event, Event::Stop(stop) if stop.stopped))
    );
}

#[test]
fn every_ground_needs_its_own_distinct_approvers() {
    let rig = Rig::new(HOLD_ALL);
    let [a, b, c, stranger] =
        ["a", "b", "c", "stranger"].map(|name| Signer::create(&rig.path(name)).unwrap());
    rig.set_policy(&format!(
        "operators = {{ a = '{}', b = '{}', c = '{}' }}
         rule = [{{ id = 'finance', effect = 'hold', tool = 'pay', approvers = ['a', 'b'], approvals = 2 }},
                 {{ id = 'security', effect = 'hold', tool = 'pay', approvers = ['c'] }}]",
        a.public(),
        b.public(),
        c.public()
    ));
    let id = rig.pay(50).held().id;
    let approve = |signer| {
        rig.desk
            .answer(&id, Answer::Approve, None, signer)
            .map(|it| it.hold.state)
            .map_err(|it| it.to_string())
    };

    let home_operator = rig.desk.signer(None).unwrap();
    assert!(approve(&stranger).unwrap_err().contains("not among"));
    assert!(approve(&home_operator).unwrap_err().contains("not among"));
    assert_eq!(approve(&a), Ok(HoldState::Pending));
    assert!(approve(&a).unwrap_err().contains("already approved"));
    assert_eq!(approve(&b), Ok(HoldState::Pending));
    assert_eq!(rig.pay(50).held().id, id);
    assert_eq!(approve(&c), Ok(HoldState::Approved));
    runs(rig.pay(50));
}

#[test]
fn neither_the_requester_nor_an_unknown_key_can_approve() {
    let rig = Rig::new(HOLD_ALL);
    rig.desk.add_operator("local").unwrap();
    let id = rig.pay(50).held().id;
    let refusal = |signer| {
        rig.desk
            .answer(&id, Answer::Approve, None, &signer)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(rig.desk.signer(Some("local")).unwrap()).contains("its own call"));
    assert!(refusal(Signer::create(&rig.path("mine")).unwrap()).contains("not among"));
    rig.pay(50).held();
}

#[test]
fn writing_to_the_database_forges_no_approval() {
    let rig = Rig::new(HOLD_ALL);
    let (small, large) = (rig.pay(1).held().id, rig.pay(5000).held());
    rig.approve(&small);
    let mut forged = rig.desk.hold(&large.id).unwrap();
    forged.hold.state = HoldState::Approved;
    forged.answers = rig.desk.hold(&small).unwrap().answers;
    let mut store = rig.store();
    let tx = store.begin(0, &Default::default()).unwrap();
    tx.update_hold(&forged).unwrap();
    tx.commit().unwrap();
    rig.gate.wait(large, Duration::ZERO).held();
}

#[test]
fn an_approval_of_a_forged_card_releases_nothing() {
    let rig = Rig::new(HOLD_ALL);
    let [small, large] = [1, 5000].map(|amount| rig.desk.hold(&rig.pay(amount).held().id).unwrap());
    // The small payment's card, made to carry the large one's binding.
    let (shown, wanted) = (small.binding.to_string(), large.binding.to_string());
    let mut database = rig.database();
    database
        .edit_receipts("bytes", &shown, &wanted, &format!("seq = {}", small.seq))
        .unwrap();
    let receipt = rig.desk.store().receipt(small.seq).unwrap().unwrap().id();
    let forged = HoldRecord {
        id: receipt.short(),
        receipt,
        binding: large.binding,
        ..small
    };
    database.execute("DELETE FROM holds").unwrap();
    let mut store = rig.store();
    let tx = store.begin(0, &Default::default()).unwrap();
    tx.add_hold(&forged).unwrap();
    tx.commit().unwrap();

    rig.approve(&forged.id);
    assert_ne!(rig.pay(5000).held().id, forged.id);
}

#[test]
fn swapping_the_kept_arguments_gets_nothing_approved() {
    let rig = Rig::new(HOLD_ALL);
    let id = rig.pay(5000).held().id;
    rig.database()
        .edit_receipts("kept", ":5000", ":5", "true")
        .unwrap();
    let refusal = rig
        .desk
        .answer(&id, Answer::Approve, None, &rig.desk.signer(None).unwrap())
        .unwrap_err();
    assert!(refusal.to_string().contains("not those it commits to"));
}

#[test]
fn the_store_itself_refuses_to_finalize_a_held_call() {
    let rig = Rig::new(HOLD_ALL);
    let held = rig.pay(50).held();
    let seq = held.notice.receipt.unwrap().seq;
    let mut release = rig.desk.decision(seq).unwrap().unwrap();
    release.hold = Some(HoldStep::Released {
        id: held.id.clone(),
        binding: rig.desk.hold(&held.id).unwrap().binding,
    });

    let mut store = rig.store();
    let tx = store.begin(0, &Default::default()).unwrap();
    for event in [
        Event::Outcome(Outcome {
            of: seq,
            status: Status::Ok,
        }),
        Event::Decision(Box::new(release)),
    ] {
        assert!(matches!(tx.admit(&event), Err(StoreError::Refused(_))));
    }
}

#[test]
fn an_answer_to_one_hold_is_never_signed_for_another() {
    let rig = Rig::new(HOLD_ALL);
    let [small, large] = [1, 5000].map(|amount| rig.desk.hold(&rig.pay(amount).held().id).unwrap());
    // After the operator has read the small payment, the large one is put behind its name.
    for id in [&small.id, &large.id] {
        let swapped = HoldRecord {
            id: id.clone(),
            ..large.clone()
        };
        let record = serde_json::to_string(&swapped).unwrap().replace('\'', "''");
        let swap = format!(
            "UPDATE holds SET record = '{record}' WHERE id = '{}'",
            small.id
        );
        rig.database().execute(&swap).unwrap();
        let signer = rig.desk.signer(None).unwrap();
        let answered = rig.desk.answer(&small.id, Answer::Approve, None, &signer);
        assert!(
            answered
                .unwrap_err()
                .to_string()
                .contains("name of another")
        );
        rig.pay(5000).held();
    }
}
