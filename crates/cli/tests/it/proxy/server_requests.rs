//! What a server asks of the client goes through the same gate.

use portcullis_gate::Answer;
use portcullis_gate_core::Effect;
use serde_json::{Value, json};

use super::rig::*;

const ASKS: [&str; 3] = ["roots/list", "sampling/createMessage", "elicitation/create"];

fn rig_that(effect: &str, method: &str) -> Rig {
    let rule = format!("{{ id = 'asking', effect = '{effect}', method = '{method}' }},");
    let policy = POLICY.replace("rule = [", &format!("rule = [{rule}"));
    Rig::with(&policy, &["--hold-wait", "1h"])
}

fn echo(id: u32) -> Value {
    modern(call(id, "echo", json!({})))
}

fn asking(id: u32, requests: Value) -> Value {
    result(
        id,
        json!({ "resultType": "input_required", "inputRequests": requests }),
    )
}

fn answering(id: u32, key: &str) -> Value {
    let mut call = echo(id);
    call["params"]["inputResponses"] = json!({ key: { "roots": [{ "uri": "file:///" }] } });
    call
}

#[test]
fn a_denied_request_is_answered_to_the_server_and_its_call_goes_on() {
    let rig = Rig::new();
    rig.passes_up(call(1, "echo", json!({})));
    for method in ASKS {
        rig.server.send(request(1, method, json!({})));
        let answer = rig.server.next();
        assert_denied(&answer, "did not run");
        assert!(answer["id"] == 1 && answer["error"].is_object());
    }
    rig.server
        .send(request(2, "tools/call", json!({ "name": "echo" })));
    assert_denied(&rig.server.next(), "method is unknown");
    rig.passes_down(result(1, json!({})));
    let recorded: Vec<_> = rig.decisions().into_iter().map(|it| it.method).collect();
    assert_eq!(recorded[1..4], ASKS);
}

#[test]
fn a_held_request_reaches_the_client_after_its_approval() {
    let rig = rig_that("hold", "sampling/createMessage");
    let sample = request(1, "sampling/createMessage", json!({ "maxTokens": 10 }));
    rig.server.send(&sample);
    let hold = rig.hold();
    rig.client.send(result(1, json!({ "early": true })));
    rig.assert_quiet();
    rig.decide(&hold, Answer::Approve, None);
    assert_eq!(rig.client.next(), sample);
    rig.passes_up(result(1, json!({})));
}

#[test]
fn an_embedded_request_that_is_allowed_passes_with_its_answer() {
    let rig = rig_that("allow", "roots/list");
    rig.passes_up(echo(1));
    rig.passes_down(asking(1, json!({ "where": { "method": "roots/list" } })));
    rig.runs(&answering(2, "where"));
    let decisions = rig.decisions();
    assert_eq!(
        (&*decisions[1].method, decisions[1].decision),
        ("roots/list", Effect::Allow)
    );
    assert!(decisions[2].continues.is_some());
}

#[test]
fn an_embedded_request_that_is_held_waits_for_its_approval() {
    let rig = rig_that("hold", "roots/list");
    let asked = asking(1, json!({ "where": { "method": "roots/list" } }));
    rig.passes_up(echo(1));
    rig.server.send(&asked);
    let hold = rig.hold();
    rig.assert_quiet();
    rig.decide(&hold, Answer::Approve, None);
    assert_eq!(rig.client.next(), asked);
}

#[test]
fn one_denied_embedded_request_keeps_the_whole_result_from_the_client() {
    let rig = rig_that("allow", "roots/list");
    for (second, why) in [
        (
            json!({ "method": "elicitation/create" }),
            "`elicitation/create` request was not",
        ),
        (json!({ "method": "shell/run" }), "method is unknown"),
        (
            json!({ "method": "roots/list", "Method": "elicitation/create" }),
            "letter case",
        ),
    ] {
        rig.passes_up(echo(1));
        rig.server.send(asking(
            1,
            json!({ "a": { "method": "roots/list" }, "b": second }),
        ));
        let answer = rig.client.next();
        assert_denied(&answer, why);
        assert!(text(&answer).contains("did not finish"));
    }
    rig.runs(&echo(2));
}

#[test]
fn requests_for_input_cannot_ride_on_anything_else() {
    let rig = Rig::new();
    let requests = json!({ "a": { "method": "roots/list" } });
    rig.server.send(notification(
        "notifications/tasks",
        json!({ "inputRequests": requests }),
    ));
    rig.passes_up(request(1, "prompts/list", json!({})));
    rig.server
        .send(result(1, json!({ "inputRequests": requests })));
    assert_denied(&rig.client.next(), "roots/list");
    rig.passes_up(echo(2));
    rig.server
        .send(result(2, json!({ "InputRequests": requests })));
    assert!(text(&rig.client.next()).contains("letter case"));
}

#[test]
fn a_client_cannot_volunteer_an_answer_that_was_never_asked_for() {
    let rig = rig_that("allow", "elicitation/create");
    assert_denied(&rig.ask(answering(1, "roots")), "inputResponses");
    rig.passes_up(echo(2));
    rig.passes_down(asking(
        2,
        json!({ "sure": { "method": "elicitation/create" } }),
    ));
    assert_denied(&rig.ask(answering(3, "roots")), "inputResponses");
    rig.assert_quiet();
}

#[test]
fn an_unasked_answer_passes_only_if_any_such_request_would_be_allowed() {
    rig_that("allow", "roots/list").runs(&answering(1, "roots"));

    let rig = rig_that("hold", "roots/list");
    assert_denied(&rig.ask(answering(1, "roots")), "inputResponses");
    assert!(rig.desk().pending().unwrap().is_empty());
    rig.assert_quiet();

    let rig = rig_that("allow", "elicitation/create");
    for disguised in [
        json!({ "action": "accept", "Roots": [] }),
        json!({}),
        json!(1),
    ] {
        let mut call = echo(1);
        call["params"]["inputResponses"] = json!({ "a": disguised });
        assert_denied(&rig.ask(call), "inputResponses");
    }
    rig.assert_quiet();
}
