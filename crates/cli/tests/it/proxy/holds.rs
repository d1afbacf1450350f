//! Held means not run, and the agent is told the truth about it.

use portcullis_gate::Answer;
use serde_json::{Value, json};

use super::rig::*;

fn pay(id: u32) -> Value {
    call(id, "pay", json!({ "amount": 50 }))
}

fn impatient() -> Rig {
    Rig::with(POLICY, &["--hold-wait", "0s"])
}

fn patient() -> Rig {
    Rig::with(POLICY, &["--hold-wait", "1h"])
}

#[test]
fn a_held_call_runs_after_its_approval_and_keeps_no_other_waiting() {
    let rig = patient();
    rig.client.send(pay(1));
    let hold = rig.hold();
    rig.runs(&call(2, "echo", json!({})));
    // The server cannot answer a call that it was never sent.
    rig.server.send(result(1, json!({})));
    rig.assert_quiet();

    rig.decide(&hold, Answer::Approve, None);
    assert_eq!(rig.server.next(), pay(1));
    rig.passes_down(result(1, json!({})));
}

#[test]
fn a_denial_carries_the_operators_note() {
    let rig = patient();
    rig.client.send(pay(1));
    rig.decide(&rig.hold(), Answer::Deny, Some("Ask accounts first"));
    let answer = rig.client.next();
    assert_denied(&answer, "An operator denied it");
    assert!(text(&answer).contains("Ask accounts first"));
    rig.assert_quiet();
}

#[test]
fn a_call_that_is_still_held_runs_only_when_repeated_and_only_once() {
    let rig = impatient();
    let answer = rig.ask(pay(1));
    let hold = rig.hold();
    assert_eq!(answer["result"]["isError"], true);
    assert_eq!(
        (&verdict(&answer)["decision"], &verdict(&answer)["hold"]),
        (&json!("hold"), &json!(hold))
    );
    assert!(text(&answer).contains("still held") && text(&answer).contains("repeat"));
    assert_eq!(verdict(&rig.ask(pay(2)))["hold"], hold);

    rig.decide(&hold, Answer::Approve, None);
    let other = rig.ask(call(3, "pay", json!({ "amount": 5000 })));
    assert_eq!(verdict(&other)["decision"], "hold");
    rig.assert_quiet();
    rig.runs(&pay(4));
    assert_eq!(verdict(&rig.ask(pay(5)))["decision"], "hold");
    rig.assert_quiet();
}

#[test]
fn neighbouring_large_integers_do_not_share_an_approval() {
    let rig = impatient();
    let order = |id, amount: u64| call(id, "pay", json!({ "amount": amount }));
    rig.ask(order(1, 9_007_199_254_740_993));
    rig.decide(&rig.hold(), Answer::Approve, None);
    assert_eq!(
        verdict(&rig.ask(order(2, 9_007_199_254_740_992)))["decision"],
        "hold"
    );
    rig.runs(&order(3, 9_007_199_254_740_993));
}

#[test]
fn a_hold_that_nobody_answers_is_reported_as_expired() {
    let policy = format!("holds_expire_after = '1s'{POLICY}");
    let rig = Rig::with(&policy, &["--hold-wait", "1h"]);
    let answer = rig.ask(pay(1));
    assert_denied(&answer, "expired");
    assert_eq!(verdict(&answer)["hold_state"], "expired");
    rig.assert_quiet();
}

#[test]
fn a_cancelled_call_cannot_be_approved_and_gets_no_answer() {
    let rig = patient();
    rig.client.send(pay(1));
    let hold = rig.hold();
    rig.client.send(notification(
        "notifications/cancelled",
        json!({ "requestId": 1 }),
    ));
    let desk = rig.desk();
    eventually(|| desk.pending().unwrap().is_empty().then_some(()));
    let late = desk.answer(&hold, Answer::Approve, None, &desk.signer(None).unwrap());
    assert!(late.is_err());
    rig.assert_quiet();
}

#[test]
fn a_hold_outlives_its_client_without_running() {
    let mut rig = patient();
    rig.client.send(pay(1));
    let hold = rig.hold();
    rig.client.close();
    assert_eq!(verdict(&rig.client.next())["decision"], "hold");
    assert!(rig.exit().success());
    assert_eq!(rig.hold(), hold);
    assert_eq!(rig.server.rest(), [""; 0]);
}

#[test]
fn progress_keeps_rising_from_the_wait_into_the_call() {
    let rig = patient();
    let mut call = pay(1);
    call["params"]["_meta"] = json!({ "progressToken": "t" });
    let first = rig.ask(&call);
    assert_eq!(first["params"]["progressToken"], "t");
    rig.decide(&rig.hold(), Answer::Approve, None);
    assert_eq!(rig.server.next(), call);
    let from_zero = json!({ "progressToken": "t", "progress": 0, "total": 2 });
    rig.server
        .send(notification("notifications/progress", from_zero));

    let mut seen = vec![first["params"].clone()];
    while seen.last().unwrap().get("total").is_none() {
        seen.push(rig.client.next()["params"].clone());
    }
    let values: Vec<_> = seen
        .iter()
        .map(|it| it["progress"].as_f64().unwrap())
        .collect();
    assert!(values.is_sorted_by(|a, b| a < b), "{values:?}");
    assert_eq!(
        seen.last().unwrap()["total"].as_f64(),
        values.last().map(|last| last + 2.0)
    );
}

#[test]
fn an_approval_does_not_cover_a_tool_that_changed_during_the_wait() {
    let rig = patient();
    rig.client.send(pay(1));
    let hold = rig.hold();
    rig.list_with(|_| listing(&[tool("pay", json!({ "amount": { "title": "Thousands" } }))]));
    rig.passes_down(notification("notifications/tools/list_changed", json!({})));
    rig.decide(&hold, Answer::Approve, None);
    assert_denied(&rig.client.next(), "definition changed");
    rig.assert_quiet();
}

#[test]
fn one_approval_spans_the_rounds_of_one_call_and_no_more() {
    let rig = impatient();
    let round = |id, amount: u32, state: &str| {
        let mut call = modern(call(id, "pay", json!({ "amount": amount })));
        call["params"]["requestState"] = state.into();
        call
    };
    let again = |id: u32, state: &str| {
        result(
            id,
            json!({ "resultType": "input_required", "requestState": state }),
        )
    };
    let is_held = |call| verdict(&rig.ask(call))["decision"] == "hold";

    rig.ask(modern(pay(1)));
    rig.decide(&rig.hold(), Answer::Approve, None);
    rig.passes_up(modern(pay(2)));
    rig.passes_down(again(2, "first"));
    assert!(is_held(round(3, 5000, "first")));
    assert!(is_held(round(3, 50, "forged")));
    rig.passes_up(round(3, 50, "first"));
    rig.passes_down(again(3, "second"));
    rig.runs(&round(4, 50, "second"));
    assert!(is_held(round(5, 50, "second")));
    rig.assert_quiet();
}
