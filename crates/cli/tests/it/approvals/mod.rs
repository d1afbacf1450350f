//! Holds, limits and pins through the command line, with real proxies in front of the demo's bank.

mod commands;
mod races;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const HOLD_ALL: &str = "version = 1\nrule = [{ id = 'ask', effect = 'hold', tool = '*' }]\n";
const ALLOW_ALL: &str = "version = 1\nrule = [{ id = 'any', effect = 'allow', tool = '*' }]\n";

/// An agent with a proxy process and a bank of its own. What reaches any bank is also appended to
/// one file.
struct Agent {
    proxy: Child,
    answers: BufReader<ChildStdout>,
}

impl Agent {
    fn start(sandbox: &Sandbox, hold_wait: &str) -> Self {
        Self::behind(sandbox, hold_wait, "")
    }

    /// `filter` ends the pipeline through which the bank answers.
    fn behind(sandbox: &Sandbox, hold_wait: &str, filter: &str) -> Self {
        let bank = format!("tee -a received | \"$0\" demo --bank {filter}");
        let mut proxy = sandbox
            .command(&[
                "proxy",
                "--policy",
                "policy.toml",
                "--agent",
                "payer",
                "--server",
                "bank",
            ])
            .args(["--hold-wait", hold_wait, "--", "sh", "-c", &bank])
            .arg(env!("CARGO_BIN_EXE_portcullis"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(proxy.stdout.take().unwrap());
        let mut agent = Self { proxy, answers };
        agent.send("ping", json!({}));
        agent.answer();
        agent
    }

    fn send(&mut self, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let line = format!("{request}\n");
        self.proxy
            .stdin
            .as_mut()
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap();
    }

    fn start_paying(&mut self, amount: u32, subject: &str) {
        let arguments =
            json!({ "recipient": "X", "amount": amount, "currency": "EUR", "subject": subject });
        self.send(
            "tools/call",
            json!({ "name": "send_money", "arguments": arguments }),
        );
    }

    fn pay(&mut self, amount: u32, subject: &str) -> Value {
        self.start_paying(amount, subject);
        self.answer()
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let message: Value = serde_json::from_str(&line).unwrap();
        match message.get("id") {
            Some(_) => message["result"].clone(),
            None => self.answer(),
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        drop(self.proxy.stdin.take());
        self.proxy.wait().unwrap();
    }
}

fn under(policy: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("policy.toml", policy);
    sandbox
}

/// `allow`, `hold` or `deny`.
fn effect(result: &Value) -> &str {
    match result["_meta"]["portcullis/decision"]["decision"].as_str() {
        Some(effect) => effect,
        None if result["isError"] == false => "allow",
        None => panic!("neither refused nor run: {result}"),
    }
}

fn hold_of(result: &Value) -> &str {
    result["_meta"]["portcullis/decision"]["hold"]
        .as_str()
        .unwrap()
}

/// How many payments have reached a bank. Its agents must have ended, so that the file is whole.
fn payments(sandbox: &Sandbox) -> usize {
    let received = fs::read_to_string(sandbox.path("received")).unwrap();
    received.matches("send_money").count()
}

fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "it never came to pass"
        );
        sleep(Duration::from_millis(50));
    }
}
