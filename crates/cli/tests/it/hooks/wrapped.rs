//! A call to a wrapped server is the proxy's to judge, and no name can pass for one.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use portcullis_hooks::Host;
use serde_json::{Value, json};

use super::host::{Agent, Fate, eventually};
use super::init::SERVER;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_portcullis");

/// Wraps a server called `bank`, and starts it as the host would.
fn start_bank(agent: &Agent, file: &str) -> Child {
    let sandbox = &agent.sandbox;
    let bank = json!({ "command": "node", "args": [sandbox.write("../server.cjs", SERVER)] });
    let path = sandbox.write(file, json!({ "mcpServers": { "bank": bank } }).to_string());
    sandbox.run(&["init", "--yes"]).ok();

    let settings: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let words = settings["mcpServers"]["bank"]["args"].as_array().unwrap();
    let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
    let mut proxy = sandbox
        .command(&words)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {} });
    for message in [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }),
    ] {
        writeln!(proxy.stdin.as_mut().unwrap(), "{message}").unwrap();
    }
    let desk = agent.desk();
    eventually(|| desk.store().pin("bank", "pay").unwrap());
    proxy
}

#[test]
fn the_hook_leaves_a_wrapped_servers_call_to_its_running_proxy() {
    let gemini = json!({ "mcp_context": { "server_name": "bank", "tool_name": "pay", "command": EXECUTABLE } });
    let cursor = json!({ "hook_event_name": "beforeMCPExecution", "mcp_server_name": "bank", "command": EXECUTABLE });
    for (host, file, tool, more) in [
        (
            Host::ClaudeCode,
            "../user/.claude.json",
            "mcp__bank__pay",
            json!({}),
        ),
        (Host::Cursor, ".cursor/mcp.json", "pay", cursor),
        (
            Host::Gemini,
            ".gemini/settings.json",
            "mcp_bank_pay",
            gemini,
        ),
        (
            Host::Copilot,
            "../user/.copilot/mcp-config.json",
            "bank-pay",
            json!({}),
        ),
    ] {
        let agent = Agent::new(host);
        let mut proxy = start_bank(&agent, file);
        let mut payload = agent.call(tool, json!({}));
        payload
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        assert_eq!(agent.send(&payload), Fate::Runs, "{host}");
        assert!(agent.receipts("decision").is_empty());

        // The host may still be running the server as it was before it was wrapped.
        proxy.wait().unwrap();
        agent.send(&payload).blocked("held");
    }
}

#[test]
fn a_prompt_counts_later_though_its_turn_called_only_a_wrapped_server() {
    let agent = Agent::new(Host::ClaudeCode);
    let mut proxy = start_bank(&agent, "../user/.claude.json");
    agent.use_policy(
        "version = 1
         source = [{ id = 'user', prompt = true }]
         rule = [{ id = 'mail', effect = 'allow', tool = 'mail', args.to.from = 'user' }]",
    );
    let prompt = json!({ "type": "user", "promptSource": "typed", "message": { "content": "Tell ann@good.test" } });
    let result = json!({ "type": "user", "promptId": "first", "toolUseResult": {} });
    for (turn, rows, tool) in [
        ("first", format!("{prompt}\n"), "mcp__bank__pay"),
        ("second", format!("{prompt}\n{result}\n"), "mail"),
    ] {
        let mut payload = agent.call(tool, json!({ "to": "ann@good.test" }));
        payload["transcript_path"] = json!(agent.sandbox.write("../transcript.jsonl", rows));
        payload["prompt_id"] = turn.into();
        assert_eq!(agent.send(&payload), Fate::Runs, "{turn}");
    }
    proxy.wait().unwrap();
}

#[test]
fn a_name_that_only_looks_like_a_wrapped_servers_is_judged() {
    let agent = Agent::new(Host::ClaudeCode);
    let mut proxy = start_bank(&agent, "../user/.claude.json");
    for tool in [
        "mcp__bank__steal",
        "mcp__bank__x__pay",
        "mcp__bankx__pay",
        "bank__pay",
        "bank-pay",
    ] {
        agent.send(&agent.call(tool, json!({}))).blocked("held");
    }
    let mut payload = agent.call("mcp__bank__pay", json!({}));
    for (name, source) in [("bank", "dynamic"), ("other", "user")] {
        payload["mcp_server"] = json!({ "name": name, "source": source });
        agent.send(&payload).blocked("held");
    }
    payload["mcp_server"] = json!({ "name": "bank", "source": "user" });
    assert_eq!(agent.send(&payload), Fate::Runs);

    // The project defines the name too, with a program that is only called like the gate.
    let words = [
        "proxy",
        "--policy",
        "shipped:git",
        "--server",
        "bank",
        "--",
        "node",
    ];
    let bank = json!({ "command": agent.sandbox.write("portcullis", ""), "args": words });
    agent.sandbox.write(
        ".mcp.json",
        json!({ "mcpServers": { "bank": bank } }).to_string(),
    );
    agent.send(&payload).blocked("held");
    proxy.wait().unwrap();
}

#[test]
fn cursors_first_question_about_an_mcp_call_is_passed_only_if_a_second_will_come() {
    let agent = Agent::new(Host::Cursor);
    let payload = agent.call("MCP:pay", json!({}));
    assert_eq!(agent.send(&payload), Fate::Runs);
    agent.edit_settings("beforeMCPExecution", "afterFileEdit");
    agent.send(&payload).blocked("held");
}
