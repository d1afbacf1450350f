//! The demo's MCP client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use miette::{IntoDiagnostic, Result, bail, ensure};
use serde_json::{Value, json};

pub struct Agent {
    proxy: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    last_id: u64,
}

pub enum Reply {
    /// The call waits for a human.
    Held,
    /// The call has ended, as the gate decided.
    Answered { decision: String, text: String },
}

impl Agent {
    pub fn connect(mut command: Command) -> Result<Self> {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut proxy = command.spawn().into_diagnostic()?;
        let Some((requests, replies)) = proxy.stdin.take().zip(proxy.stdout.take()) else {
            bail!("the proxy has no pipes");
        };
        let mut agent = Self {
            proxy,
            requests,
            replies: BufReader::new(replies),
            last_id: 0,
        };
        let greeting = json!({
            "protocolVersion": super::bank::PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": { "name": "demo-agent", "version": "1" },
        });
        agent.request("initialize", &greeting)?;
        agent.receive()?;
        agent.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(agent)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Reply> {
        let meta = json!({ "progressToken": self.last_id });
        let params = json!({ "name": tool, "arguments": arguments, "_meta": meta });
        self.request("tools/call", &params)?;
        self.next_reply()
    }

    pub fn next_reply(&mut self) -> Result<Reply> {
        let message = self.receive()?;
        let text_at = |pointer| message.pointer(pointer).and_then(Value::as_str);
        // The bank reports no progress, so any comes from the gate.
        if text_at("/method") == Some("notifications/progress") {
            return Ok(Reply::Held);
        }
        let Some(text) = text_at("/result/content/0/text") else {
            bail!("the demo's agent did not expect {message}");
        };
        let refusal = text_at("/result/_meta/portcullis~1decision/decision");
        Ok(Reply::Answered {
            decision: refusal.unwrap_or("allow").into(),
            text: text.into(),
        })
    }

    /// Ends the session, and waits until the proxy has saved its last receipts.
    pub fn quit(mut self) -> Result<()> {
        drop(self.requests);
        let status = self.proxy.wait().into_diagnostic()?;
        ensure!(status.success(), "the proxy failed ({status})");
        Ok(())
    }

    fn request(&mut self, method: &str, params: &Value) -> Result<()> {
        self.last_id += 1;
        let id = self.last_id;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    }

    fn send(&mut self, message: &Value) -> Result<()> {
        writeln!(self.requests, "{message}").into_diagnostic()
    }

    fn receive(&mut self) -> Result<Value> {
        let mut line = String::new();
        let length = self.replies.read_line(&mut line).into_diagnostic()?;
        ensure!(length > 0, "the proxy stopped early");
        serde_json::from_str(&line).into_diagnostic()
    }
}
