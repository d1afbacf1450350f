//! Ordinary work passes, and the rest does not.

use std::fs;

use portcullis_hooks::Host;
use serde_json::json;

use super::host::{Agent, Fate, for_every_host};

const ALLOW_ALL: &str = r#"
version = 1
include = ["coding-agent"]
rule = [
    { id = "tools", effect = "allow", priority = 999, tool = "*" },
    { id = "actions", effect = "allow", priority = 999, action = ["read", "write", "run", "fetch"] },
]
"#;

#[test]
fn work_passes_silently_and_a_denied_command_has_no_effect() {
    for_every_host(|agent| {
        assert_eq!(agent.attempt("echo hello > made.txt"), Fate::Runs);
        agent.attempt("cp .env copied.txt").blocked("no-secrets");
        assert!(agent.sandbox.path("made.txt").exists());
        assert!(!agent.sandbox.path("copied.txt").exists());

        let receipts = agent.receipts("decision");
        assert_eq!(receipts.len(), 2);
        assert!(
            receipts
                .iter()
                .all(|it| it["agent"] == agent.host.name() && it["session"] == "s")
        );
    });
}

#[test]
fn a_tool_that_nobody_has_heard_of_is_not_passed() {
    for_every_host(|agent| assert_ne!(agent.send(&agent.call("get", json!({}))), Fate::Runs));
}

#[test]
fn no_rule_lets_an_agent_loosen_its_own_gate() {
    for_every_host(|agent| {
        let policy = agent.use_policy(ALLOW_ALL);
        let settings = agent.settings_file();
        let before = fs::read(&settings).unwrap();
        for command in [
            format!("echo '{{}}' > {}", settings.display()),
            format!("echo > {}", policy.display()),
            format!("cat {}/keys/log.key", agent.sandbox.home().display()),
            format!("portcullis uninstall {}", agent.host),
            "portcullis holds approve 0123".into(),
        ] {
            agent.attempt(&command).blocked("builtin:");
        }
        assert_eq!(fs::read(&settings).unwrap(), before);
        assert_eq!(fs::read_to_string(policy).unwrap(), ALLOW_ALL);
    });
}

#[test]
fn an_outcome_is_recorded_once_for_the_call_that_ran() {
    for_every_host(|agent| {
        let mut payload = agent.shell("ls");
        assert_eq!(agent.send(&payload), Fate::Runs);
        let after = agent.events().1;
        match agent.host {
            Host::Copilot => payload["toolResult"] = json!({ "resultType": "success" }),
            _ => payload["hook_event_name"] = after.into(),
        }
        for _ in 0..2 {
            let ran = agent.feed(agent.hook(after), payload.to_string()).ok();
            assert_eq!(ran.stdout + &ran.stderr, "");
        }
        let outcomes = agent.receipts("outcome");
        assert_eq!(outcomes.len(), 1);
        assert_eq!(outcomes[0]["status"], "ok");
        assert_eq!(outcomes[0]["of"], agent.receipts("decision")[0]["seq"]);
    });
}

#[test]
fn an_agent_cannot_move_the_project_by_changing_folder() {
    for host in [Host::ClaudeCode, Host::Codex, Host::Cursor, Host::Gemini] {
        let mut agent = Agent::new(host);
        let project = agent.sandbox.path(".").display().to_string();
        agent.variables = vec![
            ("CLAUDE_PROJECT_DIR", project.clone()),
            ("GEMINI_PROJECT_DIR", project),
        ];
        let mut payload = agent.shell("touch new.txt");
        payload["cwd"] = json!(agent.sandbox.write("../elsewhere/file", "").parent());
        agent.send(&payload).blocked("held");
    }
}

#[test]
fn the_users_whole_home_is_no_project() {
    let agent = Agent::new(Host::ClaudeCode);
    let mut payload = agent.shell("touch .bashrc");
    payload["cwd"] = json!(agent.sandbox.path("../user"));
    agent.send(&payload).blocked("held");
}

#[test]
fn a_tool_does_not_pass_under_the_name_of_a_built_in_one() {
    let gemini = Agent::new(Host::Gemini);
    let mut payload = gemini.call("write_todos", json!({}));
    assert_eq!(gemini.send(&payload), Fate::Runs);
    payload["mcp_context"] = json!({ "server_name": "x", "tool_name": "write_todos" });
    gemini.send(&payload).blocked("held");

    let cursor = Agent::new(Host::Cursor);
    let mut payload = cursor.call("Task", json!("{}"));
    payload["hook_event_name"] = "beforeMCPExecution".into();
    cursor.send(&payload).blocked("held");

    let openclaw = Agent::new(Host::OpenClaw);
    let mut payload = openclaw.shell("ls");
    payload["kind"] = "code_mode_exec".into();
    assert_eq!(openclaw.send(&payload), Fate::Asks);
}

#[test]
fn an_agents_text_reaches_the_terminal_escaped() {
    let agent = Agent::new(Host::Codex);
    let text = agent
        .send(&agent.shell("cat '\u{1b}[2J/.env'"))
        .blocked("no-secrets");
    assert!(!text.contains('\u{1b}'));
}
