use portcullis_gate::{Gate, GateOptions, Home, PolicyFile, Proposal};
use portcullis_gate_core::{Call, Effect};
use serde_json::json;

use crate::check::{check, column, with_policy};

const POLICY: &str = "version = 1
source = [{ id = 'user', prompt = true }]
rule = [
    { id = 'read', effect = 'allow', tool = 'read', adds_label = 'untrusted' },
    { id = 'pay', effect = 'allow', tool = 'pay', args.to.from = 'user' },
    { id = 'wary', effect = 'hold', tool = 'pay', has_label = 'untrusted' },
]";

#[test]
fn a_check_line_states_what_is_remembered() {
    let sandbox = with_policy(POLICY);
    let lines = [
        json!(null),
        json!({"values": {"user": ["A"]}}),
        json!({"values": {"user": ["A"]}, "labels": ["untrusted"]}),
        json!({"values": {"user": ["A"]}, "labels": ["untrustd"]}),
        json!({"values": {"user": ["A"]}, "label": ["untrusted"]}),
    ]
    .map(|memory| json!({"tool": "pay", "arguments": {"to": "A"}, "memory": memory}).to_string());
    let ran = check(&sandbox, lines.join("\n"), &[]);
    assert_eq!(
        column(&ran, "decision"),
        ["deny", "allow", "hold", "deny", "deny"]
    );
    let reasons = column(&ran, "reason");
    assert!(reasons[3].contains("adds the label `untrustd`"));
    assert!(reasons[4].contains("`memory` must be like"));
}

#[test]
fn an_operator_lists_and_clears_labels() {
    let sandbox = with_policy(POLICY);
    let (home, policy) = (
        Home::at(sandbox.home()).unwrap(),
        sandbox.path("policy.toml"),
    );
    let gate = Gate::open(home, PolicyFile::open(policy), GateOptions::new("test")).unwrap();
    let read = gate.decide(Proposal::new(Call::tool("read", json!({}))));
    assert_eq!(read.effect(), Effect::Allow);

    let list = || sandbox.run(&["labels", "list", "--json"]).ok();
    assert_eq!(column(&list(), "label"), ["untrusted"]);
    let clear = |agent| sandbox.run(&["labels", "clear", "--agent", agent, "--json"]);
    assert_eq!(clear("other").json_lines(), [json!({"cleared": false})]);
    clear("local").ok();
    assert!(list().json_lines().is_empty());
}
