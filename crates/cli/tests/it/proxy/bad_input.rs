//! Input that must never reach the server, and must not end the connection.

use portcullis_gate_core::Effect;
use serde_json::{Value, json};

use super::rig::*;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;
const NO_SUCH_METHOD: i64 = -32601;
const INVALID_PARAMS: i64 = -32602;

fn with_params(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":1}}"#)
}

fn with_value(value: &str) -> String {
    with_params(&format!(
        r#"{{"name":"echo","arguments":{{"value":{value}}}}}"#
    ))
}

#[track_caller]
fn assert_refused(rig: &Rig, line: impl AsRef<[u8]>, id: Value, code: i64, why: &str) {
    let receipts = rig.decisions().len();
    rig.client.send_bytes(line.as_ref());
    let answer = rig.client.next();
    assert_denied(&answer, why);
    assert_eq!(
        (&answer["id"], &answer["error"]["code"]),
        (&id, &json!(code)),
        "{answer}"
    );
    rig.assert_quiet();
    let decisions = rig.decisions();
    assert_eq!(decisions.len(), receipts + 1);
    assert_eq!(decisions[receipts].decision, Effect::Deny);
    assert!(decisions[receipts].reason.contains(why));
}

#[test]
fn malformed_json_is_answered_under_its_id_where_one_can_be_found() {
    let rig = Rig::new();
    let why = "malformed JSON";
    assert_refused(&rig, "hello", json!(null), PARSE_ERROR, why);
    assert_refused(
        &rig,
        r#"{"jsonrpc":"2.0","id":4,"method":"#,
        json!(4),
        PARSE_ERROR,
        why,
    );
    assert_refused(&rig, with_value("NaN"), json!(1), PARSE_ERROR, why);
    assert_refused(
        &rig,
        with_value(r#""cut \ud83d""#),
        json!(1),
        PARSE_ERROR,
        why,
    );
    assert_refused(&rig, with_value("1").repeat(2), json!(1), PARSE_ERROR, why);
    let mut not_utf8 = with_value(r#""?""#).into_bytes();
    let place = not_utf8.iter().position(|byte| *byte == b'?').unwrap();
    not_utf8[place] = 0xFF;
    assert_refused(&rig, not_utf8, json!(1), PARSE_ERROR, why);
}

#[test]
fn duplicate_keys_are_refused_at_any_depth_and_in_any_spelling() {
    let rig = Rig::new();
    for line in [
        with_params(r#"{"name":"read","arguments":{"path":"ok.txt","path":"private.txt"}}"#),
        with_params(r#"{"name":"read","arguments":{"path":"private.txt","p\u0061th":"ok.txt"}}"#),
        with_params(r#"{"name":"echo","name":"wipe"}"#),
        with_value(r#"[{"deep":{"a":1,"a":2}}]"#),
        with_params(r#"{"name":"wipe"},"method":"ping""#),
    ] {
        assert_refused(&rig, line, json!(1), INVALID_REQUEST, "duplicate key");
    }
}

#[test]
fn a_key_that_folds_onto_a_protocol_field_is_refused() {
    let rig = Rig::new();
    for line in [
        with_params(r#"{"name":"echo","Name":"wipe"}"#),
        with_params(r#"{"name":"read","arguments":{"path":"ok.txt"},"argumentſ":{"path":"x"}}"#),
        with_params(r#"{"name":"echo"},"PARAMS":{"name":"wipe"}"#),
        r#"{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}"#.into(),
        request(
            1,
            "completion/complete",
            json!({ "ref": { "Name": "secret" } }),
        )
        .to_string(),
    ] {
        assert_refused(&rig, line, json!(1), INVALID_REQUEST, "letter case");
    }
}

#[test]
fn a_key_that_folds_onto_an_argument_is_denied_but_free_form_maps_are_left_alone() {
    let rig = Rig::new();
    let answer = rig.ask(call(
        1,
        "read",
        json!({ "path": "ok.txt", "Path": "private.txt" }),
    ));
    assert_denied(&answer, "path");
    rig.runs(&call(
        2,
        "echo",
        json!({ "value": { "name": 1, "Name": 2, "METHOD": 3 } }),
    ));
}

#[test]
fn a_batch_is_refused_even_if_each_call_in_it_is_allowed() {
    let rig = Rig::new();
    for batch in [
        json!([call(1, "wipe", json!({}))]),
        json!([call(1, "echo", json!({}))]),
    ] {
        assert_refused(
            &rig,
            batch.to_string(),
            json!(null),
            INVALID_REQUEST,
            "batches",
        );
    }
}

#[test]
fn a_call_hidden_between_carriage_returns_is_refused() {
    let rig = Rig::new();
    let hidden = call(9, "wipe", json!({}));
    let line = format!("{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\",\"x\":\r{hidden}\r}}");
    assert_refused(&rig, line, json!(1), INVALID_REQUEST, "line break");
}

#[test]
fn a_notification_is_never_answered_but_its_refusal_is_recorded() {
    let rig = Rig::new();
    rig.client
        .send(notification("tools/call", json!({ "name": "echo" })));
    rig.client
        .send(notification("notifications/unheard_of", json!({})));
    rig.assert_quiet();
    let decisions = rig.decisions();
    assert_eq!(decisions.len(), 2);
    assert!(decisions.iter().all(|it| it.decision == Effect::Deny));
    assert_eq!(decisions[0].tool.as_deref(), Some("echo"));
    assert!(rig.read("stderr").contains("needs an `id`"));
}

#[test]
fn an_id_must_be_a_string_or_an_integer() {
    let rig = Rig::new();
    for id in [json!(null), json!(1.5), json!([1]), json!(true)] {
        let line = call(id, "echo", json!({})).to_string();
        assert_refused(&rig, line, json!(null), INVALID_REQUEST, "needs an `id`");
    }
}

#[test]
fn unknown_methods_are_refused_whatever_the_policy_says() {
    let rig = Rig::with(
        "version = 1\nrule = [{ id = 'all', effect = 'allow', method = '*' }]",
        &[],
    );
    for method in [
        "tools/execute",
        "Tools/Call",
        "tools/call ",
        "sampling/createMessage",
    ] {
        let line = request(1, method, json!({ "name": "wipe" })).to_string();
        assert_refused(&rig, line, json!(1), NO_SUCH_METHOD, "method is unknown");
    }
}

#[test]
fn a_call_of_the_wrong_shape_is_refused_without_its_values_entering_a_receipt() {
    let rig = Rig::new();
    let refused = |line: String, code, why| assert_refused(&rig, line, json!(1), code, why);
    refused(
        with_params(r#""hunter2""#),
        INVALID_REQUEST,
        "must be objects",
    );
    refused(
        with_params(r#"{"name":["hunter2"]}"#),
        INVALID_PARAMS,
        "`name`",
    );
    refused(
        with_params(r#"{"name":"echo","arguments":"hunter2"}"#),
        INVALID_PARAMS,
        "`arguments`",
    );
    refused(
        with_params(r#"{"name":"wipe"},"result":{}"#),
        INVALID_REQUEST,
        "either a `method`",
    );
    refused(
        with_value("1").replace("2.0", "1.0"),
        INVALID_REQUEST,
        "jsonrpc",
    );
    assert!(!format!("{:?}", rig.decisions()).contains("hunter2"));
}

#[test]
fn messages_past_the_limits_are_refused_and_the_stream_goes_on() {
    let rig = Rig::with(POLICY, &["--max-message", "100000"]);
    let long = with_value(&format!("\"{}\"", "x".repeat(1 << 20)));
    assert_refused(
        &rig,
        long,
        json!(1),
        INVALID_REQUEST,
        "limit of 100000 bytes",
    );
    let deep = with_value(&format!("{}{}", "[".repeat(40_000), "]".repeat(40_000)));
    assert_refused(&rig, deep, json!(1), INVALID_REQUEST, "levels deep");
}

#[test]
fn an_id_that_is_in_use_is_refused_and_its_first_call_is_still_answered() {
    let rig = Rig::new();
    rig.passes_up(call(1, "echo", json!({})));
    assert_refused(
        &rig,
        with_value("2"),
        json!(1),
        INVALID_REQUEST,
        "not been answered",
    );
    rig.passes_down(result(1, json!({})));
    rig.runs(&call(1, "echo", json!({})));
}
