//! From a hold to a rule. What the real prover makes of such rules is in the system tests.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use portcullis_gate::PolicyFile;
use portcullis_gate_core::Effect;
use serde_json::json;

use crate::rig::{POLICY, Rig, Screen, held};

/// A console on the queue, whose prover gives every question this status.
fn console(rig: &Rig, status: &str) -> Screen {
    let (prover, finding) = (
        rig.path("prover"),
        json!({ "id": "diff", "status": status, "summary": "so it is" }),
    );
    fs::write(&prover, format!("#!/bin/sh\necho '{finding}'\n")).unwrap();
    fs::set_permissions(&prover, fs::Permissions::from_mode(0o755)).unwrap();
    let mut screen = rig.console_with(|console| console.prover = Some(prover));
    screen
        .resize(200, 50)
        .press("3")
        .wait_for("Hits for")
        .press("2");
    screen
}

fn text(rig: &Rig) -> String {
    fs::read_to_string(rig.path("policy.toml")).unwrap()
}

#[test]
fn a_rule_is_added_on_confirmation_and_allows_only_that_call() {
    let inline = "\u{feff}version = 1 # ours\r\nrule = [ # all\r\n{ id = 'large', effect = 'hold', tool = 'pay' }]";
    for policy in [&format!("# ours\n{POLICY}# the end"), inline] {
        let rig = Rig::enforcing(policy);
        held(rig.pay(900));
        let mut screen = console(&rig, "proven");
        screen
            .press("r")
            .shows("args.amount = { equals = 900 }")
            .press("\x1b");
        screen.burst("r\ny");
        screen.settle().shows("Add this to policy.toml?");
        assert_eq!(text(&rig), policy);

        screen.press("\n").shows("Added the rule");
        let amended = text(&rig);
        let mut kept = amended.chars();
        assert!(
            policy.chars().all(|letter| kept.any(|it| it == letter)),
            "{amended}"
        );
        assert_eq!(rig.pay(900).effect(), Effect::Allow);
        held(rig.pay(901));
        held(rig.call("other", "pay", json!({ "amount": 900, "to": "ACME" })));
    }
}

#[test]
fn a_rule_must_have_been_read_and_the_file_unchanged() {
    let rig = Rig::on_disk();
    held(rig.pay(900));
    let mut screen = console(&rig, "proven");
    screen.resize(80, 14).press("r\n").shows("Read it first");
    let changed = format!("{POLICY}# someone else's edit\n");
    fs::write(rig.path("policy.toml"), &changed).unwrap();
    screen.press("      \n").shows("the policy has changed");
    assert_eq!(text(&rig), changed);
}

#[test]
fn without_a_proof_that_no_deny_is_lifted_nothing_is_added() {
    let rig = Rig::on_disk();
    held(rig.pay(900));
    console(&rig, "unknown")
        .press("r")
        .shows("it could not: so it is")
        .press("\n");
    let mut screen = rig.console_with(|console| console.prover = Some(rig.path("absent")));
    screen.resize(200, 50).press("3").wait_for("Hits for");
    screen
        .press("2r")
        .shows("the prover could not be run")
        .press("\n");
    assert_eq!(text(&rig), POLICY);
}

#[test]
fn it_says_when_no_rule_can_help() {
    let claim = "[[claim]]\nid = 'big'\ntool = 'pay'\nargs.amount.above = 500\nat_least = 'hold'\n";
    let quorum = POLICY.replace("risk = \"high\"", "approvals = 2");
    type Hold = fn(&Rig);
    let cases: [(&str, Hold, &str); 6] = [
        (
            POLICY,
            |rig| drop((rig.pay(500), rig.pay(500), rig.pay(1))),
            "the limit `daily`",
        ),
        (
            POLICY,
            |rig| drop((rig.look("Looks"), rig.look("Steals"))),
            "definition has changed",
        ),
        (
            POLICY,
            |rig| drop(rig.call("a", "look", json!({ "at": "policy.toml" }))),
            "built-in rule",
        ),
        (
            POLICY,
            |rig| drop(rig.call("a", "edit", json!({ "command": "x ".repeat(200) }))),
            "`command` is too long",
        ),
        (&quorum, |rig| drop(rig.pay(900)), "certain approvers"),
        (
            &format!("{POLICY}{claim}"),
            |rig| drop(rig.pay(900)),
            "the claim `big`",
        ),
    ];
    for (policy, hold, cause) in cases {
        let rig = Rig::enforcing(policy);
        hold(&rig);
        console(&rig, "proven").press("r").shows(cause).press("\n");
        assert_eq!(text(&rig), policy);
    }

    let rig = Rig::with(None, |_| PolicyFile::open("shipped:fetch"));
    held(rig.call("a", "fetch", json!({ "url": "https://example.com/" })));
    console(&rig, "proven")
        .press("r")
        .shows("shipped:fetch has no file");

    let rig = Rig::new();
    held(rig.pay(900));
    console(&rig, "proven").press("r").shows("bank has no file");
}

#[test]
fn a_call_that_the_policy_now_denies_gets_no_rule() {
    let rig = Rig::on_disk();
    held(rig.pay(900));
    fs::write(
        rig.path("policy.toml"),
        format!("{POLICY}[[rule]]\nid = 'no'\neffect = 'deny'\ntool = 'pay'\n"),
    )
    .unwrap();
    console(&rig, "proven")
        .press("r")
        .shows("would deny this call");
}
