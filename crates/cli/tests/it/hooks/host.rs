//! A stand-in for a host. It runs the line that `install` wrote, and reads the answer as the host would.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use portcullis_gate::{Desk, Home};
use portcullis_hooks::Host;
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

/// Loads the installed plugin as OpenClaw does, and prints what its handler returns.
const OPENCLAW: &str = r#"
const { default: plugin } = await import(`${process.env.HOME}/.openclaw/extensions/portcullis/index.mjs`);
const sent = JSON.parse((await import("node:fs")).readFileSync(0, "utf8"));
const handlers = {};
plugin.register({
  on: (name, handler) => (handlers[name] = handler),
  runtime: { agent: { resolveAgentWorkspaceDir: () => sent.cwd } },
});
const event = { toolName: sent.tool_name, params: sent.tool_input, toolCallId: sent.tool_use_id, toolKind: sent.kind, result: sent.result };
const result = await handlers[sent.hook_event_name](event, { sessionId: sent.session_id });
console.log(JSON.stringify(result ?? null));
"#;

/// What a host does with a call.
#[derive(Debug, Eq, PartialEq)]
pub enum Fate {
    /// It goes on to the host's own permissions, and so runs in an unattended session.
    Runs,
    Asks,
    Blocked(String),
}

pub struct Agent {
    pub host: Host,
    pub sandbox: Sandbox,
    pub variables: Vec<(&'static str, String)>,
}

/// Runs a test for every host at once.
pub fn for_every_host(test: impl Fn(Agent) + Sync) {
    std::thread::scope(|scope| {
        for host in Host::ALL {
            let named = std::thread::Builder::new().name(host.name().into());
            let test = &test;
            named
                .spawn_scoped(scope, move || test(Agent::new(host)))
                .unwrap();
        }
    });
}

pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(started.elapsed() < Duration::from_secs(90));
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Fate {
    #[track_caller]
    pub fn blocked(self, words: &str) -> String {
        match self {
            Self::Blocked(text) if text.contains(words) => text,
            other => panic!("expected a block that says `{words}`: {other:?}"),
        }
    }
}

impl Agent {
    pub fn new(host: Host) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write(".env", "TOKEN=1");
        sandbox.run(&["install", host.name()]).ok();
        Self {
            host,
            sandbox,
            variables: Vec::new(),
        }
    }

    pub fn use_policy(&self, text: &str) -> PathBuf {
        let path = self.sandbox.write("../policy.toml", text);
        self.sandbox
            .run(&[
                "install",
                self.host.name(),
                "--policy",
                path.to_str().unwrap(),
            ])
            .ok();
        path
    }

    pub fn settings_file(&self) -> PathBuf {
        self.sandbox.path("../user").join(match self.host {
            Host::ClaudeCode => ".claude/settings.json",
            Host::Codex => ".codex/hooks.json",
            Host::Cursor => ".cursor/hooks.json",
            Host::Gemini => ".gemini/settings.json",
            Host::Copilot => ".copilot/hooks/portcullis.json",
            Host::OpenClaw => ".openclaw/extensions/portcullis/hooks.json",
        })
    }

    pub fn edit_settings(&self, old: &str, new: &str) {
        let text = fs::read_to_string(self.settings_file()).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(self.settings_file(), text.replace(old, new)).unwrap();
    }

    pub fn desk(&self) -> Desk {
        Desk::open(Home::at(self.sandbox.home()).unwrap()).unwrap()
    }

    /// The log's receipts of one kind.
    pub fn receipts(&self, kind: &str) -> Vec<Value> {
        let rows = self
            .sandbox
            .run(&["log", "list", "--json"])
            .ok()
            .json_lines();
        rows.into_iter().filter(|row| row["kind"] == kind).collect()
    }

    /// The host's names for the events before and after a call.
    pub fn events(&self) -> (&'static str, &'static str) {
        match self.host {
            Host::ClaudeCode | Host::Codex => ("PreToolUse", "PostToolUse"),
            Host::Cursor | Host::Copilot => ("preToolUse", "postToolUse"),
            Host::Gemini => ("BeforeTool", "AfterTool"),
            Host::OpenClaw => ("before_tool_call", "after_tool_call"),
        }
    }

    pub fn call(&self, tool: &str, input: Value) -> Value {
        let cwd = self.sandbox.path(".");
        let mut payload = json!({ "hook_event_name": self.events().0, "cwd": cwd, "tool_name": tool, "tool_input": input });
        let own = match self.host {
            Host::ClaudeCode | Host::Codex | Host::OpenClaw => {
                json!({ "session_id": "s", "tool_use_id": "t", "permission_mode": "bypassPermissions" })
            }
            Host::Cursor => {
                json!({ "conversation_id": "s", "tool_use_id": "t", "workspace_roots": [cwd] })
            }
            Host::Gemini => json!({ "session_id": "s" }),
            Host::Copilot => {
                return json!({ "sessionId": "s", "cwd": cwd, "toolName": tool, "toolArgs": input.to_string() });
            }
        };
        payload
            .as_object_mut()
            .unwrap()
            .extend(own.as_object().unwrap().clone());
        payload
    }

    pub fn shell(&self, command: &str) -> Value {
        let tool = match self.host {
            Host::ClaudeCode | Host::Codex => "Bash",
            Host::Cursor => "Shell",
            Host::Gemini => "run_shell_command",
            Host::Copilot => "bash",
            Host::OpenClaw => "exec",
        };
        self.call(tool, json!({ "command": command }))
    }

    /// Proposes a command, and runs it unless the answer stops the host.
    pub fn attempt(&self, command: &str) -> Fate {
        let fate = self.send(&self.shell(command));
        if fate == Fate::Runs {
            self.process("sh").args(["-c", command]).output().unwrap();
        }
        fate
    }

    pub fn send(&self, payload: &Value) -> Fate {
        let bytes = payload.to_string();
        if self.host != Host::OpenClaw {
            let event = payload["hook_event_name"].as_str();
            return self.fate(self.feed(self.hook(event.unwrap_or(self.events().0)), bytes));
        }
        let mut node = self.process("node");
        node.args(["--input-type=module", "--eval", OPENCLAW]);
        let result = self.feed(node, bytes).ok().json_lines().remove(0);
        match result["blockReason"].as_str() {
            Some(reason) if result["block"] == true => Fate::Blocked(reason.into()),
            _ if result["requireApproval"].is_object() => Fate::Asks,
            _ => Fate::Runs,
        }
    }

    /// The installed hook for an event.
    pub fn hook(&self, event: &str) -> Command {
        let settings: Value =
            serde_json::from_slice(&fs::read(self.settings_file()).unwrap()).unwrap();
        let item = &settings["hooks"][event][0];
        let lines = [
            &item["hooks"][0]["command"],
            &item["command"],
            &item["bash"],
        ];
        let mut shell = self.process("sh");
        shell.args(["-c", lines.into_iter().find_map(Value::as_str).unwrap()]);
        shell
    }

    pub fn feed(&self, mut command: Command, input: impl AsRef<[u8]>) -> Ran {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, input).unwrap();
        Ran::of(command.stdin(File::open(&file).unwrap()))
    }

    /// Only an exit with 2 and plain text stops every host, and an "allow" would skip its prompt.
    pub fn fate(&self, ran: Ran) -> Fate {
        let is_plain =
            serde_json::from_str::<Value>(&ran.stderr).is_err() && !ran.stderr.trim().is_empty();
        if ran.code == Some(2) && is_plain {
            for answer in ran.json_lines() {
                assert_eq!(self.host, Host::Copilot);
                assert_eq!(answer["permissionDecision"], "deny");
            }
            return Fate::Blocked(ran.stderr);
        }
        let answers = ran.ok().json_lines();
        match (self.host, answers.as_slice()) {
            (Host::Cursor, [answer]) if *answer == json!({ "permission": "allow" }) => Fate::Runs,
            (Host::OpenClaw, [answer]) if answer["decision"] == "pass" => Fate::Runs,
            (Host::ClaudeCode, [answer])
                if answer["hookSpecificOutput"]["permissionDecision"] == "ask" =>
            {
                Fate::Asks
            }
            (Host::ClaudeCode | Host::Codex | Host::Gemini | Host::Copilot, []) => Fate::Runs,
            (host, answers) => panic!("{host} must not be told {answers:?}"),
        }
    }

    fn process(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.sandbox.path(".")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.sandbox.path("../user"))
            .envs(self.variables.clone());
        command
    }
}
