//! `install`, `uninstall` and `doctor`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use portcullis_hooks::Host;

use super::host::{Agent, Fate, for_every_host};
use crate::sandbox::Sandbox;

const CLAUDE: &str = "../user/.claude/settings.json";
const OWN_SETTINGS: &str = r#"{
    // The user's own.
    "model": "large",
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint" }] } /* stays */
        ]
    },
    "big": 12345678901234567890.10
}
"#;

fn faults(agent: &Agent) -> String {
    let ran = agent.sandbox.run(&["doctor", "--json"]);
    let own = |it: &serde_json::Value| it["state"] == "fault" && it["subject"] == agent.host.name();
    let faults: Vec<_> = ran
        .json_lines()
        .into_iter()
        .filter(own)
        .map(|it| it["text"].to_string())
        .collect();
    assert!(faults.is_empty() || ran.code == Some(1));
    faults.join("\n")
}

#[test]
fn a_second_install_changes_nothing_and_uninstall_leaves_no_file() {
    for_every_host(|agent| {
        agent.use_policy("version = 1\ninclude = ['coding-agent']");
        for (command, changes) in [
            ("install", false),
            ("uninstall", true),
            ("uninstall", false),
        ] {
            let ran = agent
                .sandbox
                .run(&[command, agent.host.name(), "--json"])
                .ok();
            assert_eq!(!ran.stdout.is_empty(), changes, "{command}");
        }
        assert!(!agent.settings_file().exists());
    });
}

#[test]
fn the_rest_of_a_file_is_kept_byte_for_byte() {
    let plain = OWN_SETTINGS
        .replace("    // The user's own.\n", "")
        .replace(" /* stays */", "");
    let saved_on_windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    let with_comments = OWN_SETTINGS.replace("PreToolUse", "BeforeTool");
    let json5 = "{\n  // Mine.\n  plugins: { allow: ['voice'] },\n}\n";
    for (host, file, text) in [
        ("gemini", "../user/.gemini/settings.json", &*with_comments),
        ("claude-code", CLAUDE, &plain),
        ("claude-code", CLAUDE, &saved_on_windows),
        ("openclaw", "../user/.openclaw/openclaw.json", json5),
    ] {
        let sandbox = Sandbox::new();
        let path = sandbox.write(file, text);
        sandbox.run(&["install", host, "--dry-run"]).ok();
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
        sandbox.run(&["install", host]).ok();
        assert!(fs::read_to_string(&path).unwrap().contains("portcullis"));
        sandbox.run(&["uninstall", host]).ok();
        let bare = |text: &str| {
            if host == "openclaw" {
                text.replace([' ', '\n', ','], "")
            } else {
                text.into()
            }
        };
        assert_eq!(bare(&fs::read_to_string(&path).unwrap()), bare(text));
    }
}

#[test]
fn a_linked_file_stays_a_link_and_keeps_its_mode() {
    let sandbox = Sandbox::new();
    let real = sandbox.write("../dotfiles/claude.json", "{}");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.path("../user/.claude")).unwrap();
    symlink(&real, sandbox.path(CLAUDE)).unwrap();
    sandbox.run(&["install", "claude-code"]).ok();
    assert!(sandbox.path(CLAUDE).is_symlink());
    assert!(fs::read_to_string(&real).unwrap().contains("onFailure"));
    assert_eq!(
        fs::metadata(&real).unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn a_file_that_is_not_understood_is_left_alone() {
    for text in [
        "{\"hooks\":",
        "[]",
        r#"{"hooks":[]}"#,
        r#"{"hooks":{},"hooks":{}}"#,
    ] {
        let sandbox = Sandbox::new();
        let path = sandbox.write(CLAUDE, text);
        assert_eq!(
            sandbox.run(&["install", "claude-code"]).code,
            Some(2),
            "{text}"
        );
        assert_eq!(fs::read_to_string(path).unwrap(), text);
    }
}

#[test]
fn a_file_that_its_host_would_skip_gets_no_hook_and_fails_doctor() {
    let timeout = r#""timeout": 78"#;
    for (host, old, new, words) in [
        (Host::ClaudeCode, "{", "{ // Mine.", "no comments"),
        (Host::ClaudeCode, r#""*""#, r#""*","#, "last commas"),
        (Host::Codex, "{", "\u{feff}{", "byte order mark"),
        (Host::Codex, "{", r#"{"note": 1,"#, "the key `note`"),
        (
            Host::Codex,
            timeout,
            r#""timeout": 78, "type": "command"}, {"timeout": "5""#,
            "`timeout`",
        ),
        (
            Host::ClaudeCode,
            timeout,
            r#""timeout": 78, "type": "command"}, {"command": null"#,
            "no `command`",
        ),
    ] {
        let agent = Agent::new(host);
        let text = fs::read_to_string(agent.settings_file()).unwrap();
        let text = text.replacen(old, new, 1);
        fs::write(agent.settings_file(), &text).unwrap();
        assert!(faults(&agent).contains(words), "{new}: {}", faults(&agent));
        assert_eq!(agent.sandbox.run(&["install", host.name()]).code, Some(2));
        assert_eq!(fs::read_to_string(agent.settings_file()).unwrap(), text);
    }
}

#[test]
fn a_path_with_shell_syntax_in_it_stays_a_path() {
    let agent = Agent::new(Host::Codex);
    let policy = agent.sandbox.write(
        "../it's $(touch x) \"mine\".toml",
        "version = 1\ninclude = ['coding-agent']",
    );
    agent
        .sandbox
        .run(&["install", "codex", "--policy", policy.to_str().unwrap()])
        .ok();
    assert_eq!(agent.attempt("ls"), Fate::Runs);
    assert!(!agent.sandbox.path("x").exists());
}

#[test]
fn doctor_tries_each_hook_and_leaves_no_receipt() {
    for_every_host(|agent| {
        let trusted = format!(
            "[hooks.state.\"{}:pre_tool_use:0:0\"]\ntrusted_hash = 'x'",
            agent.settings_file().display()
        );
        if agent.host == Host::Codex {
            assert!(faults(&agent).contains("trust"));
            agent.sandbox.write("../user/.codex/config.toml", trusted);
        }
        assert_eq!(faults(&agent), "");
        let report = agent.sandbox.run(&["doctor"]).stdout;
        assert_eq!(
            report.matches("tried: the hook blocks").count(),
            4,
            "{report}"
        );
        assert!(report.contains("the agents' own OS user"));
        if test_store::is_postgres() {
            assert_eq!(agent.desk().store().head(0).unwrap().unwrap().seq, 0);
        } else {
            assert!(!agent.sandbox.home().exists());
        }
    });
}

#[test]
fn doctor_finds_a_hook_that_would_fail_open() {
    for (old, new, words) in [
        ("exit 2", "exit 1", "does not judge"),
        ("|| {", "&& {", "does not block when it is killed"),
        ("\"block\"", "\"continue\"", "fail-closed"),
        ("\"*\"", "\"Bash\"", "some tools only"),
        ("\"timeout\": 78", "\"timeout\": 5", "timeout"),
        ("shipped:coding-agent", "/gone.toml", "denies every call"),
        (
            env!("CARGO_BIN_EXE_portcullis"),
            "/gone/portcullis",
            "does not judge",
        ),
        (
            "\"hooks\": {",
            "\"disableAllHooks\": true, \"hooks\": {",
            "disableAllHooks",
        ),
        ("PreToolUse", "Later", "has no hook"),
    ] {
        let agent = Agent::new(Host::ClaudeCode);
        agent.edit_settings(old, new);
        assert!(faults(&agent).contains(words), "{new}: {}", faults(&agent));
    }
}
