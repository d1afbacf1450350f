//! Running totals.

use portcullis_gate::{Gauge, Proposal};
use portcullis_gate_core::{Call, Effect, json};
use serde_json::json;

use crate::rig::{ALLOW_ALL, Expect, MINUTE, Rig, runs};

fn limited(limit: &str) -> Rig {
    Rig::new(&format!(
        "{ALLOW_ALL}\nlimit = [{{ id = 'cap', per = '1h', {limit} }}]"
    ))
}

#[test]
fn sums_are_exact_and_the_window_slides() {
    let rig = limited("tool = 'pay', sum = 'amount', max = 0.3");
    runs(rig.pay(0.1));
    rig.advance(30 * MINUTE);
    runs(rig.pay(0.2));
    rig.pay(json::parse(b"1e-30").unwrap())
        .denied("limit `cap` of 0.3 in 1h");

    rig.advance(30 * MINUTE - 1);
    rig.pay(0.1).denied("0.3 used");
    rig.advance(1);
    runs(rig.pay(0.1));
    rig.pay(0.1).denied("would be exceeded");
}

#[test]
fn an_amount_that_is_no_positive_number_is_denied() {
    let rig = limited("tool = 'pay', sum = 'amount', max = 100, over = 'hold'");
    for arguments in [
        json!({}),
        json!({ "amount": -400 }),
        json!({ "amount": "9" }),
        json!({ "amount": true }),
        json!({ "amount": 1, "Amount": 900 }),
    ] {
        rig.call("pay", arguments)
            .denied("absent, negative or not a number");
    }
    runs(rig.call("balance", json!({})));
}

#[test]
fn totals_span_tools_and_survive_reloads_and_restarts() {
    let rig = limited("tool = ['pay', 'wire'], max = 2");
    runs(rig.pay(1));
    runs(rig.call("wire", json!({})));
    rig.set_policy(&format!(
        "{ALLOW_ALL}\nlimit = [{{ id = 'cap', per = '2h', tool = 'pay', max = 3 }}]"
    ));
    runs(
        rig.reopen()
            .decide(Proposal::new(Call::tool("pay", json!({})))),
    );
    rig.pay(1).denied("would be exceeded");
}

#[test]
fn each_agent_session_and_value_has_its_own_total() {
    let rig = limited("tool = 'pay', max = 1, for_each = ['agent', 'session', 'args.to']");
    let pay = |agent: &str, session: &str, to| {
        let call = Call {
            agent: agent.into(),
            session: Some(session.into()),
            ..Call::tool("pay", json!({ "to": to }))
        };
        rig.gate.decide(Proposal::new(call))
    };
    runs(pay("a", "s", json!("GB29")));
    pay("a", "s", json!(" gb29")).denied("would be exceeded");
    runs(pay("b", "s", json!("GB29")));
    runs(pay("a", "t", json!("GB29")));
    runs(pay("a", "s", json!(7)));
    pay("a", "s", json!(7.0)).denied("would be exceeded");
    pay("a", "s", json!(null)).denied("absent");

    let policy = rig.gate.policy();
    let gauges = rig
        .desk
        .gauges(&policy.name, &policy.policy.as_ref().unwrap().limits[0])
        .unwrap();
    assert_eq!(gauges.len(), 4);
    assert!(gauges.contains(&Gauge {
        part: ["b", "s", "gb29"].map(|it| Some(it.into())).into(),
        used: 1.into()
    }));
}

#[test]
fn a_pending_hold_reserves_nothing_and_an_approved_amount_counts() {
    let rig = limited("tool = 'pay', sum = 'amount', max = 100, over = 'hold'");
    let large = rig.pay(150).held();
    runs(rig.pay(10));
    rig.approve(&large.id);
    runs(rig.pay(150));
    assert!(rig.pay(1).held().notice.reason.contains("160 used"));
}

#[test]
fn an_approval_waives_only_the_limits_that_it_was_shown() {
    let rig = Rig::new(
        "rule = [{ id = 'all', effect = 'allow', tool = 'pay' }, { id = 'big', effect = 'hold', tool = 'pay', args.amount.above = 50 }]
         limit = [{ id = 'cap', tool = 'pay', sum = 'amount', max = 100, per = '1h', over = 'hold' }]",
    );
    let first = rig.pay(60).held().id;
    rig.approve(&first);
    runs(rig.pay(50));

    let again = rig.desk.hold(&rig.pay(60).held().id).unwrap();
    assert_ne!(again.id, first);
    assert_eq!(
        again
            .hold
            .grounds
            .iter()
            .map(|ground| &ground.id)
            .collect::<Vec<_>>(),
        ["big", "cap"]
    );
}

#[test]
fn a_retry_does_not_pay_twice() {
    let rig = Rig::new(
        "rule = [{ id = 'once', effect = 'allow', tool = 'pay', no_repeat_within = '10m' }]",
    );
    runs(rig.pay(5));
    rig.pay(5).denied("identical call");
    rig.pay(json::parse(b"5.00").unwrap())
        .denied("identical call");
    runs(rig.pay(50));
    runs(rig.pay(6));
    rig.advance(10 * MINUTE);
    runs(rig.pay(5));
}

#[test]
fn callers_that_share_a_commit_see_each_other() {
    let rig = limited("tool = 'pay', sum = 'amount', max = 100");
    let gate = &rig.gate;
    let pay = || {
        gate.decide(Proposal::new(Call::tool("pay", json!({ "amount": 30 }))))
            .effect()
    };
    let effects = std::thread::scope(|scope| {
        [(); 32]
            .map(|()| scope.spawn(pay))
            .map(|caller| caller.join().unwrap())
    });
    assert_eq!(
        effects
            .iter()
            .filter(|effect| **effect == Effect::Allow)
            .count(),
        3
    );
}

#[test]
fn the_longest_amounts_leave_the_total_readable() {
    let rig = limited("tool = 'pay', sum = 'amount', max = 100");
    let tiny = format!("0.{}1e-1000", "0".repeat(4087));
    runs(rig.pay(json::parse(tiny.as_bytes()).unwrap()));
    runs(rig.pay(99));
    rig.pay(1).denied("would be exceeded");
}

#[test]
fn the_actions_of_one_call_draw_on_their_totals_together() {
    let rig = Rig::new(
        "tools.save.writes = ['paths']
         rule = [{ id = 'all', effect = 'allow', tool = '*' }, { id = 'any', effect = 'allow', action = '*' }]
         limit = [{ id = 'each', action = 'write', max = 1, per = '1h', for_each = ['args.path'] },
                  { id = 'total', action = 'write', max = 3, per = '1h' }]",
    );
    let save = |paths: &[&str]| rig.call("save", json!({ "paths": paths }));
    save(&["/n/a", "/n/b", "/n/c", "/n/d"]).denied("limit `total`");
    runs(save(&["/n/a", "/n/b"]));
    save(&["/n/b"]).denied("limit `each`");
    runs(save(&["/n/c"]));
}
