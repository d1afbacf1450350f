//! The real binary, with both of its ends in the test's hands.
//!
//! The server's command joins its pipes to two FIFOs, so the test sees every byte that a server
//! would. Only the proxy's own requests are answered automatically.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::{Answer, Desk, Home};
use portcullis_receipt::Event;
use portcullis_receipt::event::{Decision, Status};
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

const PATIENCE: Duration = Duration::from_secs(90);
const BRIDGE: &str = "cat <from-server & exec cat >to-server";

pub const POLICY: &str = r#"
version = 1
rule = [
    { id = "reading", effect = "allow", tool = "read", args.path.equals = "ok.txt" },
    { id = "anything", effect = "allow", tool = ["echo", "new*"] },
    { id = "paying", effect = "hold", tool = "pay", reason = "Money moves" },
]
"#;

/// Given the params of a `tools/list`, gives the members of its answer.
type Lister = Box<dyn FnMut(&Value) -> Value + Send>;
type Writer = Arc<Mutex<Option<Box<dyn Write + Send>>>>;

pub struct Rig {
    pub sandbox: Sandbox,
    pub proxy: Child,
    pub client: End,
    pub server: End,
    /// The requests that the proxy made for itself.
    pub own_requests: Arc<Mutex<Vec<Value>>>,
    lister: Arc<Mutex<Lister>>,
}

pub struct End {
    writer: Writer,
    lines: Receiver<String>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(POLICY, &[])
    }

    pub fn with(policy: &str, flags: &[&str]) -> Self {
        Self::launched(policy, flags, "")
    }

    /// The server runs the shell commands `prelude` before it starts.
    pub fn launched(policy: &str, flags: &[&str], prelude: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("policy.toml", policy);
        let fifos = ["to-server", "from-server"].map(|name| sandbox.path(name));
        assert!(
            Command::new("mkfifo")
                .args(&fifos)
                .status()
                .unwrap()
                .success()
        );
        let mut proxy = sandbox
            .command(&["proxy", "--policy", "policy.toml"])
            .args(flags)
            .args(["--", "sh", "-c", &format!("{prelude}\n{BRIDGE}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(sandbox.path("stderr")).unwrap())
            .spawn()
            .unwrap();
        let (stdin, stdout) = (proxy.stdin.take().unwrap(), proxy.stdout.take().unwrap());
        let client = End::new(stdin, stdout, |_| None);

        let lister: Arc<Mutex<Lister>> = Arc::new(Mutex::new(Box::new(|_| listing(&tools()))));
        let own_requests = Arc::new(Mutex::new(Vec::new()));
        let (list, seen) = (Arc::clone(&lister), Arc::clone(&own_requests));
        let (opened, opening) = mpsc::channel();
        thread::spawn(move || {
            let reader = File::open(&fifos[0]).unwrap();
            opened.send((reader, File::create(&fifos[1]).unwrap()))
        });
        let (reader, writer) = opening.recv_timeout(PATIENCE).expect("no server started");
        let server = End::new(writer, reader, move |line| {
            let request: Value = serde_json::from_str(line).ok()?;
            request["id"].as_str()?.strip_prefix("portcullis-")?;
            seen.lock().unwrap().push(request.clone());
            if request["method"] != "tools/list" {
                return Some(String::new());
            }
            let mut answer = list.lock().unwrap()(&request["params"]);
            answer["jsonrpc"] = "2.0".into();
            answer["id"] = request["id"].clone();
            Some(answer.to_string())
        });
        Self {
            sandbox,
            proxy,
            client,
            server,
            own_requests,
            lister,
        }
    }

    pub fn list_with(&self, lister: impl FnMut(&Value) -> Value + Send + 'static) {
        *self.lister.lock().unwrap() = Box::new(lister);
    }

    /// Sends a request, and gives the answer that comes without the server's help.
    #[track_caller]
    pub fn ask(&self, request: impl ToString) -> Value {
        self.client.send(request);
        self.client.next()
    }

    /// Asserts that a message from the client arrives at the server byte for byte.
    #[track_caller]
    pub fn passes_up(&self, message: impl ToString) {
        self.client.send(message.to_string());
        assert_eq!(self.server.next_line(), message.to_string());
    }

    /// Asserts that a message from the server arrives at the client byte for byte.
    #[track_caller]
    pub fn passes_down(&self, message: impl ToString) {
        self.server.send(message.to_string());
        assert_eq!(self.client.next_line(), message.to_string());
    }

    /// Asserts that a request reaches the server, and its answer the client.
    #[track_caller]
    pub fn runs(&self, request: &Value) {
        self.passes_up(request);
        self.passes_down(result(request["id"].clone(), json!({ "content": [] })));
    }

    /// Asserts that neither end has been sent anything more, and that the connection lives.
    #[track_caller]
    pub fn assert_quiet(&self) {
        self.runs(&request("marker", "ping", json!({})));
    }

    pub fn desk(&self) -> Desk {
        Desk::open(Home::at(self.sandbox.home()).unwrap()).unwrap()
    }

    /// Waits for a pending hold, and gives its id.
    pub fn hold(&self) -> String {
        let desk = self.desk();
        eventually(|| desk.pending().unwrap().pop()).id
    }

    pub fn decide(&self, hold: &str, answer: Answer, note: Option<&str>) {
        let desk = self.desk();
        desk.answer(hold, answer, note, &desk.signer(None).unwrap())
            .unwrap();
    }

    pub fn decisions(&self) -> Vec<Decision> {
        let decision = |event| match event {
            Event::Decision(decision) => Some(*decision),
            _ => None,
        };
        self.events().into_iter().filter_map(decision).collect()
    }

    /// Waits until the log has this many outcomes.
    pub fn outcomes(&self, count: usize) -> Vec<Status> {
        let status = |event| match event {
            Event::Outcome(outcome) => Some(outcome.status),
            _ => None,
        };
        eventually(|| {
            let found: Vec<_> = self.events().into_iter().filter_map(status).collect();
            (found.len() >= count).then_some(found)
        })
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.sandbox.path(file)).unwrap()
    }

    pub fn exit(&mut self) -> ExitStatus {
        eventually(|| self.proxy.try_wait().unwrap())
    }

    fn events(&self) -> Vec<Event> {
        let desk = self.desk();
        let receipts = desk.store().receipts(0..u64::from(u32::MAX)).unwrap();
        receipts
            .iter()
            .map(|receipt| receipt.body().unwrap().event)
            .collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.proxy.kill();
        let _ = self.proxy.wait();
    }
}

impl End {
    /// A line for which `intercept` has an answer is not shown to the test.
    fn new(
        writer: impl Write + Send + 'static,
        reader: impl Read + Send + 'static,
        intercept: impl Fn(&str) -> Option<String> + Send + 'static,
    ) -> Self {
        let writer: Writer = Arc::new(Mutex::new(Some(Box::new(writer))));
        let (sender, lines) = mpsc::channel();
        let answers = Arc::clone(&writer);
        thread::spawn(move || {
            for line in BufReader::new(reader).lines().map_while(Result::ok) {
                match intercept(&line) {
                    Some(answer) => write_line(&answers, answer.as_bytes()),
                    None => drop(sender.send(line)),
                }
            }
        });
        Self { writer, lines }
    }

    pub fn send(&self, message: impl ToString) {
        self.send_bytes(message.to_string().as_bytes());
    }

    pub fn send_bytes(&self, line: &[u8]) {
        write_line(&self.writer, line);
    }

    #[track_caller]
    pub fn next_line(&self) -> String {
        self.lines.recv_timeout(PATIENCE).expect("no message came")
    }

    #[track_caller]
    pub fn next(&self) -> Value {
        serde_json::from_str(&self.next_line()).unwrap()
    }

    /// Every line until the stream ends.
    pub fn rest(&self) -> Vec<String> {
        self.lines.iter().collect()
    }

    pub fn close(&self) {
        self.writer.lock().unwrap().take();
    }
}

fn write_line(writer: &Writer, line: &[u8]) {
    if let Some(writer) = &mut *writer.lock().unwrap() {
        writer.write_all(&[line, b"\n"].concat()).unwrap();
    }
}

#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "the condition never held");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn tool(name: &str, properties: Value) -> Value {
    json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } })
}

pub fn tools() -> Vec<Value> {
    vec![
        tool("read", json!({ "path": { "type": "string" } })),
        tool(
            "echo",
            json!({ "value": true, "count": { "type": "integer" } }),
        ),
        tool("pay", json!({ "amount": { "type": "number" } })),
        tool("wipe", json!({})),
    ]
}

pub fn listing(tools: &[Value]) -> Value {
    json!({ "result": { "tools": tools } })
}

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn call(id: impl Into<Value>, tool: &str, arguments: Value) -> Value {
    request(
        id,
        "tools/call",
        json!({ "name": tool, "arguments": arguments }),
    )
}

pub fn result(id: impl Into<Value>, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

/// The same request in the modern protocol.
pub fn modern(mut request: Value) -> Value {
    let meta = &mut request["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    request
}

/// The gate's own account in an answer, whether that is a tool's result or an error.
pub fn verdict(answer: &Value) -> &Value {
    match answer.get("error") {
        Some(error) => &error["data"]["portcullis/decision"],
        None => &answer["result"]["_meta"]["portcullis/decision"],
    }
}

/// Asserts that the gate denied a request, with a receipt, in words that include `why`.
#[track_caller]
pub fn assert_denied(answer: &Value, why: &str) {
    assert_eq!(verdict(answer)["decision"], "deny", "{answer}");
    assert!(verdict(answer)["receipt"].is_string(), "{answer}");
    assert!(text(answer).contains(why), "{answer}");
}

pub fn text(answer: &Value) -> &str {
    let text = answer.pointer("/result/content/0/text");
    text.unwrap_or(&answer["error"]["message"])
        .as_str()
        .unwrap()
}
