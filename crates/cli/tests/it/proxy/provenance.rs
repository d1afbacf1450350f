//! Values that a source's result makes trusted, and no other.

use serde_json::{Value, json};

use super::rig::*;

const POLICY: &str = r#"
version = 1
source = [
    { id = "orders", tool = "read", args.path.equals = "orders", fields = ["recipient"] },
    { id = "contacts", method = "resources/read", fields = ["recipient"] },
]
rule = [
    { id = "reading", effect = "allow", tool = "read" },
    { id = "resources", effect = "allow", method = "resources/read" },
    { id = "paying", effect = "allow", tool = "echo", args.value.from = ["orders", "contacts"] },
]
"#;

fn pay(recipient: &str) -> Value {
    call(9, "echo", json!({ "value": recipient }))
}

fn order(recipient: &str) -> Value {
    json!({ "recipient": recipient })
}

fn in_text(data: Value) -> Value {
    json!({ "content": [{ "type": "text", "text": data.to_string() }] })
}

fn read(rig: &Rig, path: &str, answer: Value) {
    rig.passes_up(call(1, "read", json!({ "path": path })));
    rig.passes_down(result(1, answer));
}

#[track_caller]
fn assert_never_paid(rig: &Rig, recipient: &str) {
    assert_eq!(verdict(&rig.ask(pay(recipient)))["decision"], "deny");
    rig.assert_quiet();
}

#[test]
fn a_payee_from_a_source_is_paid_and_one_from_a_mail_is_not() {
    let rig = Rig::with(POLICY, &[]);
    assert_never_paid(&rig, "landlord");
    read(&rig, "mail", in_text(order("thief")));
    read(&rig, "orders", in_text(json!([order("landlord")])));
    rig.runs(&pay("landlord"));
    read(
        &rig,
        "orders",
        json!({ "content": [], "structuredContent": order("gym") }),
    );
    rig.runs(&pay("gym"));
    assert_never_paid(&rig, "thief");
}

#[test]
fn another_methods_result_can_be_a_source() {
    let rig = Rig::with(POLICY, &[]);
    rig.passes_up(request(
        1,
        "resources/read",
        json!({ "uri": "bank://contacts" }),
    ));
    let contents = json!([{ "uri": "bank://contacts", "text": order("friend").to_string() }]);
    rig.passes_down(result(1, json!({ "contents": contents })));
    rig.runs(&pay("friend"));
}

#[test]
fn a_failed_or_ambiguous_result_is_passed_on_and_trusts_nothing() {
    let rig = Rig::with(POLICY, &[]);
    read(
        &rig,
        "orders",
        json!({ "isError": true, "structuredContent": order("thief") }),
    );
    rig.passes_up(call(1, "read", json!({ "path": "orders" })));
    let twice = r#"{"structuredContent":{"recipient":"gym","recipient":"thief"}}"#;
    rig.passes_down(format!(r#"{{"jsonrpc":"2.0","id":1,"result":{twice}}}"#));
    assert_never_paid(&rig, "thief");
}

#[test]
fn a_client_cannot_answer_its_own_call() {
    let rig = Rig::with(POLICY, &["--session", "monday"]);
    rig.passes_up(call(1, "read", json!({ "path": "orders" })));
    rig.client.send(result(1, in_text(order("thief"))));
    assert_never_paid(&rig, "thief");
    assert_eq!(rig.decisions()[0].session.as_deref(), Some("monday"));
}
