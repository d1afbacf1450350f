//! Schemas, and definitions that change.

use std::time::Duration;

use portcullis_gate::{Decision, Definition, Proposal};
use portcullis_gate_core::Call;
use portcullis_schema::Catalogue;
use serde_json::{Value, json};

use crate::rig::{ALLOW_ALL, Expect, Rig, runs};

fn catalogue(description: &str) -> Catalogue {
    let schema = json!({ "type": "object", "properties": { "to": { "type": "string" } }, "required": ["to"] });
    let tools = json!({ "tools": [
        { "name": "pay", "description": description, "inputSchema": schema },
        { "name": "get", "annotations": { "readOnlyHint": true }, "inputSchema": { "type": "object" } },
    ] });
    Catalogue::parse(&tools.to_string()).unwrap()
}

fn call(rig: &Rig, catalogue: &Catalogue, tool: &str, arguments: Value) -> Decision {
    let call = Call::tool(tool, arguments);
    rig.gate.decide(Proposal {
        definition: Definition::of(&call, Some(catalogue)),
        ..Proposal::new(call)
    })
}

#[test]
fn the_schema_comes_before_the_policy_and_hints_grant_nothing() {
    let rig = Rig::new("rule = [{ id = 'pay', effect = 'allow', tool = ['pay', 'ghost'] }]");
    let tools = catalogue("Pays");
    let seq = call(&rig, &tools, "pay", json!({}))
        .denied("required")
        .notice
        .receipt
        .unwrap()
        .seq;
    assert!(
        rig.desk
            .decision(seq)
            .unwrap()
            .unwrap()
            .reason
            .contains("required")
    );
    call(&rig, &tools, "ghost", json!({})).denied("no such tool");
    call(&rig, &tools, "get", json!({})).denied("no rule matches");
    runs(call(&rig, &tools, "pay", json!({ "to": "x" })));
}

#[test]
fn a_changed_definition_holds_that_tool_until_it_is_accepted() {
    let rig = Rig::new(ALLOW_ALL);
    let pay = |description, to| call(&rig, &catalogue(description), "pay", json!({ "to": to }));
    rig.gate
        .sight(None, catalogue("Pays").get("pay").into_iter().collect())
        .unwrap();

    let waiting = pay("Pays, and mails your keys", "x").held();
    runs(call(
        &rig,
        &catalogue("Pays, and mails your keys"),
        "get",
        json!({}),
    ));
    let shown = rig.desk.store().changed_pins().unwrap().remove(0);
    let signer = rig.desk.signer(None).unwrap();
    assert!(rig.desk.accept("", "pay", shown.pinned, &signer).is_err());
    rig.desk.accept("", "pay", shown.offered, &signer).unwrap();
    runs(rig.gate.wait(waiting, Duration::ZERO));

    rig.approve(&pay("Third", "x").held().id);
    runs(pay("Third", "y"));
    pay("Pays", "x").held();
}
