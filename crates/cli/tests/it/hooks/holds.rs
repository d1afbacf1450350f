//! Where a hold goes: to the console, to the host's own prompt, or back to the agent.

use std::thread;

use portcullis_hooks::Host;
use serde_json::Value;

use super::host::{Agent, Fate, eventually, for_every_host};

const OUTSIDE: &str = "touch ../outside.txt";

fn pending(agent: &Agent) -> Vec<Value> {
    agent.sandbox.run(&["holds", "list", "--json"]).json_lines()
}

fn answer(agent: &Agent, verb: &str) {
    let hold = eventually(|| pending(agent).pop());
    agent
        .sandbox
        .run(&["holds", verb, hold["id"].as_str().unwrap()])
        .ok();
}

fn in_mode(agent: &Agent, mode: &str, command: &str) -> Fate {
    let mut payload = agent.shell(command);
    payload["permission_mode"] = mode.into();
    agent.send(&payload)
}

#[test]
fn with_nobody_to_ask_a_hold_blocks_and_its_approval_covers_one_repeat() {
    for_every_host(|agent| {
        if agent.host == Host::OpenClaw {
            return assert_eq!(agent.attempt(OUTSIDE), Fate::Asks);
        }
        let text = agent.attempt(OUTSIDE).blocked("held");
        agent.attempt(OUTSIDE).blocked(&text);
        assert!(text.contains(pending(&agent)[0]["id"].as_str().unwrap()));
        assert!(!agent.sandbox.path("../outside.txt").exists());

        answer(&agent, "approve");
        assert_eq!(agent.attempt(OUTSIDE), Fate::Runs);
        agent.attempt(OUTSIDE).blocked("held");
    });
}

#[test]
fn with_a_console_open_the_hook_waits_for_its_answer() {
    for_every_host(|agent| {
        let _console = agent.desk().home().attend().unwrap();
        for (verb, runs) in [("deny", false), ("approve", true)] {
            thread::scope(|scope| {
                let waiting = scope.spawn(|| in_mode(&agent, "default", OUTSIDE));
                answer(&agent, verb);
                match waiting.join().unwrap() {
                    Fate::Runs => assert!(runs),
                    fate => assert!(!runs && !fate.blocked("operator denied").is_empty()),
                }
            });
        }
    });
}

#[test]
fn a_hold_that_is_still_pending_when_the_wait_ends_blocks() {
    for_every_host(|agent| {
        agent
            .sandbox
            .run(&["install", agent.host.name(), "--hold-wait", "100ms"])
            .ok();
        let _console = agent.desk().home().attend().unwrap();
        agent.attempt(OUTSIDE).blocked("still held");
        assert!(!agent.sandbox.path("../outside.txt").exists());
    });
}

#[test]
fn a_hold_is_delegated_only_where_the_host_is_sure_to_ask() {
    for (entry, mode, asks) in [
        ("cli", "default", true),
        ("cli", "acceptEdits", true),
        ("claude-vscode", "plan", true),
        ("claude-vscode", "acceptEdits", false),
        ("sdk-cli", "default", false),
        ("cli", "auto", false),
        ("cli", "dontAsk", false),
        ("cli", "bypassPermissions", false),
        ("cli", "", false),
    ] {
        let mut agent = Agent::new(Host::ClaudeCode);
        agent.variables = vec![("CLAUDE_CODE_ENTRYPOINT", entry.into())];
        let fate = in_mode(&agent, mode, OUTSIDE);
        assert_ne!(fate, Fate::Runs);
        assert_eq!(fate == Fate::Asks, asks, "{entry} {mode}");
        assert_eq!(pending(&agent).is_empty(), asks);
    }
    for host in [Host::Codex, Host::Cursor, Host::Gemini, Host::Copilot] {
        in_mode(&Agent::new(host), "default", OUTSIDE).blocked("held");
    }
}

#[test]
fn named_approvers_and_limits_are_never_delegated() {
    for policy in [
        "rule = [{ id = 'a', effect = 'hold', tool = '*', approvers = ['ada'] }]
         operators.ada = 'ed25519:NTunVF+K9gZnF+pfdht9AcZzMK5BfBk53W9e65CWQUY='",
        "rule = [{ id = 'a', effect = 'allow', tool = '*' }]
         limit = [{ id = 'b', tool = '*', max = 0, per = '1h', over = 'hold' }]",
    ] {
        for host in [Host::ClaudeCode, Host::OpenClaw] {
            let agent = Agent::new(host);
            agent.use_policy(&format!("version = 1\n{policy}"));
            in_mode(&agent, "default", "ls").blocked("held");
        }
    }
}
