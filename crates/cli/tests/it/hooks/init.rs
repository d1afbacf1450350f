//! `init`, and `policy draft`.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const CODEX: &str = r#"# Mine.
model = "large"

[mcp_servers.git] # for commits
command = "uvx" # the launcher
args = ["mcp-server-git", "--repository", "/srv/repository"]

[mcp_servers.remote]
url = "https://mcp.example/"
"#;

/// A server with two tools, which leaves a mark when it starts.
pub const SERVER: &str = r#"
require("fs").writeFileSync("started", "");
const tools = ["list_notes", "pay"].map((name) => ({ name, inputSchema: { type: "object" } }));
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = method === "initialize" ? { protocolVersion: "2025-11-25", capabilities: { tools: {} } } : { tools };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"#;

fn machine() -> Sandbox {
    let sandbox = Sandbox::without_home();
    let notes = json!({ "command": "node", "args": [sandbox.write("../server.cjs", SERVER)] });
    sandbox.write("../user/.codex/config.toml", CODEX);
    sandbox.write("../user/.claude/CLAUDE.md", "");
    sandbox.write(
        ".mcp.json",
        format!("{:#}", json!({ "mcpServers": { "notes": notes } })),
    );
    sandbox
}

fn text(sandbox: &Sandbox, file: &str) -> String {
    fs::read_to_string(sandbox.path(file)).unwrap()
}

#[test]
fn nothing_is_started_or_changed_without_a_yes() {
    let sandbox = machine();
    let shown = sandbox.run(&["init", "--dry-run"]).ok().stdout;
    assert!(
        shown.contains("The policy shipped:git") && shown.contains("onFailure"),
        "{shown}"
    );
    assert_eq!(sandbox.run(&["init"]).code, Some(1));
    assert_eq!(text(&sandbox, "../user/.codex/config.toml"), CODEX);
    assert!(!sandbox.path("started").exists() && !sandbox.home().exists());
}

#[test]
fn servers_are_wrapped_once_and_unwrapped_to_what_they_were() {
    let sandbox = machine();
    let before = text(&sandbox, ".mcp.json");
    let answers = fs::File::open(sandbox.write("../answers", "y\nYes\n")).unwrap();
    let shown = Ran::of(sandbox.command(&["init"]).stdin(answers))
        .ok()
        .stdout;
    assert!(shown.contains("\"list_notes\""), "{shown}");

    let codex = text(&sandbox, "../user/.codex/config.toml");
    assert!(codex.contains(
        r#""shipped:git", "--server", "git", "--agent", "codex", "--project", "/srv/repository""#
    ));
    assert!(codex.contains(r#""--", "uvx", "mcp-server-git""#) && codex.contains("# the launcher"));
    let wrapped: Value = serde_json::from_str(&text(&sandbox, ".mcp.json")).unwrap();
    assert_eq!(
        wrapped["mcpServers"]["notes"]["args"][2],
        json!(sandbox.home().join("policies/notes.toml"))
    );

    assert!(
        sandbox
            .run(&["init"])
            .ok()
            .stdout
            .contains("nothing to change")
    );
    let report = sandbox.run(&["doctor"]).stdout;
    assert!(
        report.contains("`remote`") && report.contains("cannot be wrapped"),
        "{report}"
    );

    sandbox.run(&["uninstall", "--all"]).ok();
    assert_eq!(text(&sandbox, "../user/.codex/config.toml"), CODEX);
    assert_eq!(text(&sandbox, ".mcp.json"), before);
}

#[test]
fn a_drafted_policy_holds_a_tool_that_claims_to_be_read_only() {
    let sandbox = Sandbox::new();
    let tool = json!({ "name": "get", "annotations": { "readOnlyHint": true }, "inputSchema": {} });
    sandbox.write("tools.json", json!({ "tools": [tool] }).to_string());
    sandbox.write("calls", r#"{"tool":"get","arguments":{}}"#);
    sandbox.write(
        "p.toml",
        sandbox
            .run(&["policy", "draft", "--tools", "tools.json"])
            .ok()
            .stdout,
    );
    let checked = sandbox.run(&["check", "--json", "--policy", "p.toml", "calls"]);
    assert_eq!(checked.json_lines()[0]["decision"], "hold");
}
