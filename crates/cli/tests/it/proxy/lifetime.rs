//! How the proxy and its server start and end.

use std::fs::File;
use std::process::Command;

use portcullis_receipt::event::Status;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::rig::*;
use crate::sandbox::{Ran, Sandbox};

/// Leaves a process behind that ignores both the end of its input and a request to terminate.
const STUBBORN: &str = "(trap '' TERM; exec sleep 600) & echo $! >stubborn";

fn is_running(pid: &str) -> bool {
    let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}

#[test]
fn the_servers_whole_group_ends_however_the_proxy_does() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let mut rig = Rig::launched(POLICY, &[], STUBBORN);
        rig.assert_quiet();
        let stubborn = rig.read("stubborn");
        assert!(is_running(stubborn.trim()));
        match signal {
            None => rig.client.close(),
            Some(signal) => kill_process(Pid::from_child(&rig.proxy), signal).unwrap(),
        }
        rig.exit();
        eventually(|| (!is_running(stubborn.trim())).then_some(()));
    }
}

#[test]
fn every_open_call_is_answered_truthfully_when_the_server_dies() {
    let mut rig = Rig::with(POLICY, &["--hold-wait", "1h"]);
    rig.passes_up(call(1, "echo", json!({})));
    rig.client.send(call(2, "pay", json!({ "amount": 1 })));
    rig.hold();
    rig.server.close();

    let mut answers = [rig.client.next(), rig.client.next()];
    answers.sort_by_key(|answer| answer["id"].as_u64());
    assert!(text(&answers[0]).contains("may have had its effect"));
    assert!(!text(&answers[1]).contains("may have had its effect"));
    rig.exit();
    assert_eq!(rig.outcomes(1), [Status::Unknown]);
    assert_eq!(rig.server.rest(), [""; 0]);
}

#[test]
fn the_gates_variables_do_not_reach_the_server() {
    let rig = Rig::launched(POLICY, &[], "env >environment");
    let environment = rig.read("environment");
    assert!(environment.contains("HOME=") && !environment.contains("PORTCULLIS"));
}

#[test]
fn calls_just_before_the_end_of_input_are_still_answered() {
    let sandbox = Sandbox::new();
    let input = sandbox.write("input", call(1, "get_balance", json!({})).to_string());
    let bank = [env!("CARGO_BIN_EXE_portcullis"), "demo", "--bank"];
    let mut proxy = sandbox.command(&["proxy", "--policy", "shipped:bank", "--"]);
    let ran = Ran::of(proxy.args(bank).stdin(File::open(input).unwrap())).ok();
    assert_eq!(text(&ran.json_lines()[0]), "The balance is EUR 12000.00.");
}

#[test]
fn a_server_that_cannot_start_or_that_fails_is_reported() {
    let sandbox = Sandbox::new();
    let proxy = ["proxy", "--policy", "shipped:bank", "--"];
    let missing = Ran::of(sandbox.command(&proxy).arg("no-such-server"));
    assert_eq!(missing.code, Some(2));
    assert!(missing.stderr.contains("no-such-server"));

    let (input, _kept_open) = std::io::pipe().unwrap();
    let failed = Ran::of(
        sandbox
            .command(&proxy)
            .args(["sh", "-c", "exit 3"])
            .stdin(input),
    );
    assert_eq!(failed.code, Some(2));
    assert!(failed.stderr.contains("exit status: 3"), "{failed:?}");
}
