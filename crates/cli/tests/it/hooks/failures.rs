//! Every failure blocks, in every host.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use test_store::Database;

use super::host::{Agent, Fate, for_every_host};
use crate::sandbox::Ran;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_portcullis");

#[track_caller]
fn assert_work_is_blocked(agent: &Agent, words: &str) {
    agent.attempt("touch made.txt").blocked(words);
    assert!(!agent.sandbox.path("made.txt").exists());
}

#[test]
fn input_that_is_no_call_is_denied_with_a_receipt() {
    let inputs: [&[u8]; 9] = [
        b"",
        br#"{"tool_name":"#,
        b"[]",
        b"\xff\xfe{}",
        b"{}",
        br#"{"tool_name":"Task"}"#,
        br#"{"tool_name":["Task"],"tool_input":{}}"#,
        br#"{"tool_name":"Bash","tool_input":{"command":"cat .env","command":"ls"}}"#,
        br#"{"hook_event_name":"Later","tool_name":"Task","tool_input":{}}"#,
    ];
    for_every_host(|agent| {
        for input in inputs {
            // Without the installed line around it, so that the hook's own status counts.
            let bare = agent.sandbox.command(&["hook", agent.host.name()]);
            agent
                .fate(agent.feed(bare, input))
                .blocked("input cannot be used");
        }
        assert_eq!(agent.receipts("decision").len(), inputs.len());
    });
}

#[test]
fn a_payload_with_a_byte_order_mark_is_read() {
    for_every_host(|agent| {
        let input = format!("\u{feff}{}\r\n", agent.shell("ls"));
        assert_eq!(
            agent.fate(agent.feed(agent.hook(agent.events().0), input)),
            Fate::Runs
        );
    });
}

#[test]
fn a_policy_that_is_gone_or_has_an_unknown_effect_blocks() {
    for_every_host(|agent| {
        let policy = agent.use_policy("version = 1\ninclude = ['coding-agent']");
        fs::write(
            &policy,
            "version = 1\nrule = [{ id = 'a', effect = 'defer', tool = '*' }]",
        )
        .unwrap();
        assert_work_is_blocked(&agent, "policy.toml");
        fs::remove_file(&policy).unwrap();
        assert_work_is_blocked(&agent, "policy.toml");
    });
}

#[test]
fn a_store_that_is_locked_or_damaged_blocks() {
    for_every_host(|agent| {
        let home = agent.desk().home().clone();
        let mut database = Database::of(home.path(), home.store_url().unwrap().as_deref()).unwrap();
        database.lock().unwrap();
        assert_work_is_blocked(&agent, "could not clear it");
        database.execute("COMMIT; DROP TABLE receipts").unwrap();
        assert_work_is_blocked(&agent, "could not clear it");
        drop(database);
        fs::write(home.store_path(), "no database").unwrap();
        assert_work_is_blocked(&agent, "could not clear it");
    });
}

#[test]
fn the_hook_ends_itself_before_the_host_would() {
    for_every_host(|agent| {
        let (input, _kept_open) = std::io::pipe().unwrap();
        let mut bare = agent.sandbox.command(&["hook", agent.host.name()]);
        agent
            .fate(Ran::of(bare.stdin(Stdio::from(input))))
            .blocked("in time");
    });
}

#[test]
fn an_executable_that_is_gone_or_crashes_blocks() {
    for_every_host(|agent| {
        let stand_in = agent.sandbox.path("../portcullis");
        agent.edit_settings(EXECUTABLE, stand_in.to_str().unwrap());
        assert_work_is_blocked(&agent, "Blocked by");
        for ending in ["exit 1", "exit 2", "exit 101", "kill -KILL $$"] {
            fs::write(&stand_in, format!("#!/bin/sh\n{ending}\n")).unwrap();
            fs::set_permissions(&stand_in, fs::Permissions::from_mode(0o700)).unwrap();
            assert_work_is_blocked(&agent, "Blocked by");
        }
    });
}

#[test]
fn receipts_outlast_hooks_that_leave_the_store_open() {
    let agent = Agent::new(portcullis_hooks::Host::Codex);
    let write_ahead = agent.sandbox.home().join("portcullis.db-wal");
    for _ in 0..30 {
        assert_eq!(agent.send(&agent.shell("ls")), Fate::Runs);
        assert!(fs::metadata(&write_ahead).map_or(0, |file| file.len()) < 300_000);
    }
    // Before them come the log's key and the policy's load.
    assert_eq!(agent.desk().store().head(0).unwrap().unwrap().seq, 31);
}
