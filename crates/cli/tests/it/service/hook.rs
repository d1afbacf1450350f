use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

use super::rig::{Service, bearer, eventually};
use crate::sandbox::Ran;

fn payload(event: &str, tool: &str, mode: &str) -> String {
    let call = json!({
        "hook_event_name": event,
        "tool_name": tool,
        "tool_input": {},
        "tool_use_id": tool,
        "permission_mode": mode,
    });
    call.to_string()
}

fn feed(service: &Service, mut command: Command, payload: &str) -> Ran {
    let input = File::open(service.sandbox.write("payload", payload)).unwrap();
    Ran::of(
        command
            .stdin(input)
            .env("PORTCULLIS_HOME", "/dev/null/home"),
    )
}

pub fn hook(service: &Service, key: &str, payload: &str) -> Ran {
    let args = [
        "hook",
        "claude-code",
        "--hold-wait",
        "90s",
        "--url",
        &service.url,
    ];
    let mut command = service.sandbox.command(&args);
    command.env("PORTCULLIS_API_KEY", key);
    feed(service, command, payload)
}

#[test]
fn a_remote_hook_passes_blocks_asks_and_reports() {
    let service = Service::start();
    let key = service.key(&["--agent", "coder"]);
    let before = |tool, mode| hook(&service, &key, &payload("PreToolUse", tool, mode));

    assert_eq!(before("Think", "default").ok().stdout, "");
    assert_eq!(before("Other", "default").code, Some(2));
    assert!(before("Review", "default").ok().stdout.contains(r#""ask""#));
    assert!(before("Review", "dontAsk").stderr.contains("holds approve"));
    assert_eq!(hook(&service, &key, "{").code, Some(2));
    hook(&service, &key, &payload("PostToolUse", "Think", "default")).ok();

    let decisions = service.decisions();
    let effects: Vec<_> = decisions.iter().map(|row| &row["decision"]).collect();
    assert_eq!(effects, ["allow", "deny", "hold", "hold", "deny"]);
    assert!(decisions.iter().all(|row| row["agent"] == "coder"));
    let export = service.sandbox.run(&["log", "export"]).ok().stdout;
    assert!(export.contains("outcome"), "{export}");
}

#[test]
fn a_remote_hook_waits_for_an_open_console() {
    let service = Service::start();
    let (key, approver) = (
        service.key(&["--agent", "coder"]),
        service.operator_key("approver"),
    );
    let _console = portcullis_gate::Home::at(service.sandbox.home())
        .unwrap()
        .attend()
        .unwrap();
    let pending = || {
        let (_, holds) = service.http("GET /v1/holds", &bearer(&approver), "");
        serde_json::from_str::<Value>(&holds).unwrap()["holds"][0]["id"].clone()
    };
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| hook(&service, &key, &payload("PreToolUse", "Review", "default")));
        eventually(|| pending().is_string());
        service
            .remotely(
                &approver,
                &["holds", "approve", pending().as_str().unwrap()],
            )
            .ok();
        assert_eq!(waiting.join().unwrap().ok().stdout, "");
    });
}

#[test]
fn an_installed_remote_hook_stays_remote_and_blocks_once_its_gate_is_gone() {
    let mut service = Service::start();
    service.key(&["--agent", "coder", "--out", "coder.key"]);
    let install = [
        "install",
        "claude-code",
        "--url",
        &service.url,
        "--credentials",
        "coder.key",
    ];
    service.sandbox.run(&install).ok();
    service.sandbox.run(&install[..2]).ok();
    let settings = std::fs::read(service.sandbox.path("../user/.claude/settings.json")).unwrap();
    let settings: Value = serde_json::from_slice(&settings).unwrap();
    let line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str();
    let think = payload("PreToolUse", "Think", "default");
    let run = |service: &Service| {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", line.unwrap()]).env_clear();
        feed(service, shell, &think)
    };

    run(&service).ok();
    assert_eq!(service.decisions().len(), 1);
    assert_eq!(hook(&service, "pck_wrong", &think).code, Some(2));
    assert_eq!(hook(&service, "", &think).code, Some(2));
    service.terminate();
    service.ended();
    let blocked = run(&service);
    assert_eq!(blocked.code, Some(2));
    assert!(
        blocked.stderr.contains("cannot be reached"),
        "{}",
        blocked.stderr
    );
}
