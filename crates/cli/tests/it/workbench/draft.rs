use portcullis_gate::{Answer, Proposal};
use portcullis_gate_core::Call;
use serde_json::json;

use super::{Bench, payments};
use crate::sandbox::Sandbox;

const DRAFT: [&str; 3] = ["policy", "draft", "--history"];

#[test]
fn only_allowed_and_approved_calls_are_learned() {
    let bench = Bench::new(&payments(100, ""));
    bench.pay(&[10, 200]);
    bench.answer(Answer::Approve);
    bench.pay(&[200, 300]);
    bench.answer(Answer::Deny);
    bench.pay(&[400]);
    drop(bench.gate.decide(Proposal {
        may_delegate: true,
        ..Proposal::new(Call::tool("pay", json!({ "amount": 500 })))
    }));
    let ran = bench.sandbox.run(&DRAFT).ok();
    assert!(
        ran.stdout.contains("args.amount = { min = 10, max = 200 }"),
        "{}",
        ran.stdout
    );
    assert!(
        ran.stderr.contains("allows 2 of the 2 calls"),
        "{}",
        ran.stderr
    );
    assert_eq!(bench.replay(&ran.stdout, &[]).amounts(), ["200 hold allow"]);
}

#[test]
fn a_range_does_not_take_in_a_call_that_was_refused() {
    let bench = Bench::new(&payments(100, ""));
    for (amount, answer) in [
        (200, Answer::Approve),
        (300, Answer::Deny),
        (400, Answer::Approve),
    ] {
        bench.pay(&[amount]);
        bench.answer(answer);
    }
    // Approvals that lapse unused would teach nothing.
    bench.pay(&[200, 400]);
    let draft = bench.sandbox.run(&DRAFT).ok().stdout;
    assert_eq!(
        bench.replay(&draft, &[]).amounts(),
        ["200 hold allow", "400 hold allow"]
    );
}

#[test]
fn a_file_of_calls_is_read_as_people_save_it() {
    let sandbox = Sandbox::new();
    let lines = [
        json!({ "tool": "pay", "arguments": { "amount": 5 } }),
        json!({ "tool": "pay", "arguments": { "amount": 7 }, "state": "used" }),
        json!({ "tool": "pay", "arguments": { "amount": 8 }, "state": "pending" }),
        json!({ "tool": "pay", "arguments": { "amount": 9 }, "decision": "deny" }),
        json!({ "tool": "run", "arguments": { "command": "login --password hunter2" } }),
    ];
    let lines = lines.map(|it| it.to_string()).join("\r\n\r\n");
    sandbox.write("calls.jsonl", format!("\u{feff}{lines}"));
    let draft = ["policy", "draft", "--calls", "calls.jsonl"];
    let ran = sandbox.run(&draft).ok();
    assert!(
        ran.stderr.contains("leaves out 1 of `run`"),
        "{}",
        ran.stderr
    );
    sandbox.write("policy.toml", &ran.stdout);
    let answers = sandbox
        .run(&["check", "--policy", "policy.toml", "calls.jsonl"])
        .json_lines();
    let decisions: Vec<_> = answers.iter().map(|it| &it["decision"]).collect();
    assert_eq!(decisions, ["allow", "allow", "hold", "hold", "hold"]);

    sandbox.write("calls.jsonl", format!("{lines}\nnot a call"));
    let ran = sandbox.run(&draft);
    assert!(
        ran.stdout.is_empty() && ran.stderr.contains("line 10"),
        "{}",
        ran.stderr
    );
}

#[test]
fn with_nothing_to_learn_from_there_is_no_draft() {
    let bench = Bench::new(&payments(100, ""));
    bench.pay(&[200]);
    for ran in [bench.sandbox.run(&DRAFT), Sandbox::new().run(&DRAFT)] {
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
    }
}
