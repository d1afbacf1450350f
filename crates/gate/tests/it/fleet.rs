//! Several gates on one PostgreSQL store.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use portcullis_gate::{Answer, Decision, Desk, GateError, Home, Proposal};
use portcullis_gate_core::{Call, Effect};
use portcullis_receipt::event::Status;
use portcullis_receipt::{Event, place};
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, HOLD_ALL, MINUTE, Rig, runs};

fn fleet(policy: &str) -> [Rig; 3] {
    let first = Rig::new(policy);
    let second = first.add_gate("second");
    let third = second.add_gate("third");
    [first, second, third]
}

/// Has four callers at each gate do `work` at once.
fn together<T: Send>(fleet: &[Rig], work: impl Fn(&portcullis_gate::Gate) -> T + Sync) -> Vec<T> {
    let (start, work) = (&Barrier::new(4 * fleet.len()), &work);
    thread::scope(|scope| {
        let gates = fleet.iter().flat_map(|rig| [&rig.gate; 4]);
        let callers: Vec<_> = gates
            .map(|gate| scope.spawn(move || (start.wait(), work(gate)).1))
            .collect();
        callers
            .into_iter()
            .map(|caller| caller.join().unwrap())
            .collect()
    })
}

fn pay(amount: u32) -> Proposal {
    Proposal::new(Call::tool("pay", json!({ "amount": amount })))
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn each_gate_signs_its_own_log() {
    let fleet = fleet(ALLOW_ALL);
    let logs = fleet[0].desk.store().logs().unwrap();
    for (rig, log) in fleet.iter().zip(&logs) {
        let seq = rig.pay(1).notice().receipt.unwrap().seq;
        let receipt = fleet[0].desk.store().receipt(seq).unwrap().unwrap();
        assert_eq!(
            (place::log(seq), receipt.body().unwrap().seq),
            (log.number, place::seq(seq))
        );
        let signers = logs
            .iter()
            .filter(|log| receipt.is_signed_by(&log.key.as_ref().unwrap().receipt));
        assert_eq!(signers.collect::<Vec<_>>(), [log]);
        rig.desk.checkpoint().unwrap();
    }
    assert!(
        fleet[1]
            .events()
            .iter()
            .any(|event| matches!(event, Event::Member(member) if member.log == 2))
    );
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_call_held_on_every_gate_is_one_hold_and_runs_once() {
    let fleet = fleet(HOLD_ALL);
    for amount in 0..10 {
        let mut ids = together(&fleet, |gate| gate.decide(pay(amount)).held().id);
        ids.dedup();
        assert_eq!(ids.len(), 1);
        fleet[amount as usize % 3].approve(&ids[0]);
        let effects = together(&fleet, |gate| gate.decide(pay(amount)).effect());
        assert_eq!(
            effects
                .iter()
                .filter(|effect| **effect == Effect::Allow)
                .count(),
            1
        );
        assert!(!effects.contains(&Effect::Deny));
    }
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn limits_hold_across_gates_whatever_their_policies_paths_and_clocks() {
    let fleet = fleet(&format!(
        "{ALLOW_ALL}\nlimit = [{{ id = 'sum', tool = 'pay', sum = 'amount', max = 300, per = '1h' }},
                               {{ id = 'each', tool = 'pay', for_each = 'agent', max = 999, per = '1h' }}]"
    ));
    fleet[1].advance(1500);
    let allowed = together(&fleet, |gate| {
        let decisions = (0..20).map(|_| gate.decide(pay(3)));
        decisions
            .filter(|decision| decision.notice().rule.as_deref() != Some("sum"))
            .map(runs)
            .count()
    });
    assert_eq!(allowed.iter().sum::<usize>(), 100);
    fleet[2].advance(61 * MINUTE);
    runs(fleet[2].pay(300));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_stop_an_answer_and_an_outcome_reach_another_gate() {
    let [first, second, third] = fleet(HOLD_ALL);
    let proposal = Proposal {
        outcome_key: Some("call".into()),
        ..pay(1)
    };
    let held = first.gate.decide(proposal).held();
    let (id, gate) = (held.id.clone(), &first.gate);
    thread::scope(|scope| {
        let waiting = scope.spawn(|| gate.wait(held, Duration::from_secs(60)));
        second.approve(&id);
        runs(waiting.join().unwrap());
    });
    assert!(third.gate.report("call", Status::Ok).unwrap());
    assert!(!second.gate.report("call", Status::Ok).unwrap());

    second
        .desk
        .set_stopped(None, true, &second.desk.signer(None).unwrap())
        .unwrap();
    third.pay(1).denied("emergency stop");
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_gate_commits_while_another_s_log_is_locked() {
    let [first, second, _] = fleet(ALLOW_ALL);
    runs(second.pay(1));
    let mut store = first.store();
    let _stalled = store.begin(0, &Default::default()).unwrap();
    runs(second.pay(2));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn an_operator_that_one_home_alone_knows_is_refused_at_once() {
    let [first, second, _] = fleet(HOLD_ALL);
    second.desk.add_operator("late").unwrap();
    let signer = second.desk.signer(Some("late")).unwrap();
    let refusal = second
        .desk
        .answer(&first.pay(1).held().id, Answer::Approve, None, &signer);
    assert!(refusal.unwrap_err().to_string().contains("not among"));
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_home_that_was_not_added_is_told_how_to_join() {
    let first = Rig::new(ALLOW_ALL);
    let stranger = first.path("stranger");
    test_store::configure(&stranger, &first.desk.home().store_url().unwrap().unwrap()).unwrap();
    assert!(matches!(
        Desk::open(Home::at(stranger).unwrap()),
        Err(GateError::NotAMember(_))
    ));

    let add = |name, folder| {
        first
            .desk
            .add_gate(name, &first.path(folder))
            .unwrap_err()
            .to_string()
    };
    assert!(add("FIRST", "new").contains("already") && !first.path("new").exists());
    assert!(add("second", "conf").contains("is there already"));
    assert_eq!(first.desk.gates().unwrap().len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn gates_show_their_policies_and_know_of_a_console_elsewhere() {
    let [first, second, _] = fleet(ALLOW_ALL);
    second.set_policy(HOLD_ALL);
    let digests = [&first, &second].map(|rig| rig.pay(1).notice().policy);
    let gates = first.desk.gates().unwrap();
    let shown = gates
        .iter()
        .map(|gate| gate.policies.first().and_then(|record| record.load.policy));
    assert_eq!(shown.collect::<Vec<_>>(), [digests[0], digests[1], None]);

    assert!(!second.gate.is_attended());
    let _console = first.desk.attend().unwrap();
    assert!(second.gate.is_attended());
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn values_of_a_gate_that_is_gone_are_erased_too() {
    let [first, second, _] = fleet(ALLOW_ALL);
    let Decision::Allow(permit) = second.pay(1) else {
        panic!("not allowed")
    };
    first.advance(8 * 24 * 60 * MINUTE);
    for _ in 0..3 {
        first.advance(MINUTE + 1);
        runs(first.pay(1));
    }
    assert_eq!(
        first
            .desk
            .store()
            .kept(permit.notice().receipt.unwrap().seq, 0)
            .unwrap(),
        None
    );
}
