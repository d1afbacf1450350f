//! A running service, and ways to call it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use portcullis_gate_core::Call;
use portcullis_remote::{Client, Credentials, Request};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

pub const PATIENCE: Duration = Duration::from_secs(90);

pub const POLICY: &str = r#"
version = 1
rule = [
    { id = "small", effect = "allow", tool = "pay", args.amount.max = 100 },
    { id = "large", effect = "hold", tool = "pay", args.amount.above = 100 },
    { id = "review", effect = "hold", tool = "Review" },
    { id = "think", effect = "allow", tool = "Think" },
]
"#;

pub struct Service {
    pub sandbox: Sandbox,
    pub url: String,
    process: Child,
    others: Vec<Child>,
}

impl Service {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `settings` go into the configuration file.
    pub fn with(settings: &str) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("etc/policy.toml", POLICY);
        sandbox.write("etc/token", "a-servers-token");
        sandbox.write("etc/hook-url", "http://127.0.0.1:1/unused");
        let config = format!("\u{feff}version = 1\r\npolicy = 'policy.toml'\r\n{settings}");
        sandbox.write("etc/serve.toml", config);
        let (process, url) = launch(&sandbox);
        Self {
            sandbox,
            url,
            process,
            others: Vec::new(),
        }
    }

    /// Starts one more gate on the same store, and gives a client of it.
    pub fn another(&mut self, key: &str) -> Client {
        let (process, url) = launch(&self.sandbox);
        self.others.push(process);
        let client = Client::new(&url, Credentials::parse(key).unwrap(), None);
        client.unwrap().with_timeout(PATIENCE)
    }

    /// Asks the service to stop.
    pub fn terminate(&self) {
        kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
    }

    /// Waits for it to end well, and gives its log.
    pub fn ended(&mut self) -> String {
        assert!(self.process.wait().unwrap().success());
        fs::read_to_string(self.sandbox.path("log")).unwrap()
    }

    pub fn restart(&mut self) {
        self.terminate();
        self.ended();
        (self.process, self.url) = launch(&self.sandbox);
    }

    pub fn key(&self, holder: &[&str]) -> String {
        let ran = self.sandbox.run(&[&["access", "issue"], holder].concat());
        ran.ok().stdout.trim().into()
    }

    pub fn operator_key(&self, role: &str) -> String {
        self.key(&["--operator", role, "--role", role])
    }

    pub fn client(&self, credentials: &str) -> Client {
        let client = Client::new(&self.url, Credentials::parse(credentials).unwrap(), None);
        client.unwrap().with_timeout(PATIENCE)
    }

    pub fn agent(&self, name: &str) -> Client {
        self.client(&self.key(&["--agent", name]))
    }

    /// Runs a command against the service, from a machine that has no home.
    pub fn remotely(&self, key: &str, args: &[&str]) -> Ran {
        let mut command = self.sandbox.command(args);
        command
            .args(["--url", &self.url])
            .env("PORTCULLIS_API_KEY", key);
        Ran::of(command.env("PORTCULLIS_HOME", "/dev/null/home"))
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.url.strip_prefix("http://").unwrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The status and body of the reply to `line`, such as `GET /healthz`.
    pub fn http(&self, line: &str, headers: &[(&str, String)], body: &str) -> (u16, String) {
        reply(self.send(line, headers, body))
    }

    pub fn send(&self, line: &str, headers: &[(&str, String)], body: &str) -> TcpStream {
        let mut stream = self.connect();
        let request = head(line, headers, body.len()) + body;
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// The decisions in the log.
    pub fn decisions(&self) -> Vec<Value> {
        let mut rows = self
            .sandbox
            .run(&["log", "list", "--json"])
            .ok()
            .json_lines();
        rows.retain(|row| row["kind"] == "decision");
        rows
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        for process in self.others.iter_mut().chain([&mut self.process]) {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

fn launch(sandbox: &Sandbox) -> (Child, String) {
    let args = "serve --json --listen 127.0.0.1:0 --config etc/serve.toml";
    let mut command = sandbox.command(&args.split(' ').collect::<Vec<_>>());
    command.stderr(File::create(sandbox.path("log")).unwrap());
    let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(process.stdout.take().unwrap())
        .lines()
        .next();
    let line = line.unwrap_or_else(|| panic!("{:?}", fs::read_to_string(sandbox.path("log"))));
    let started: Value = serde_json::from_str(&line.unwrap()).unwrap();
    (process, started["url"].as_str().unwrap().into())
}

pub fn head(line: &str, headers: &[(&str, String)], length: usize) -> String {
    let mut head = format!("{line} HTTP/1.1\r\nconnection: close\r\ncontent-length: {length}\r\n");
    if headers.iter().all(|(name, _)| *name != "host") {
        head += "host: localhost\r\n";
    }
    for (name, value) in headers {
        head += &format!("{name}: {value}\r\n");
    }
    head + "\r\n"
}

pub fn reply(mut stream: TcpStream) -> (u16, String) {
    let mut bytes = Vec::new();
    // A refusal that comes before the body was read may be followed by a reset.
    let _ = stream.read_to_end(&mut bytes);
    let text = String::from_utf8(bytes).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.into())
}

pub fn bearer(key: &str) -> Vec<(&'static str, String)> {
    vec![("authorization", format!("Bearer {key}"))]
}

pub fn pay(amount: u32) -> Request {
    Request::of(Call::tool("pay", json!({ "amount": amount })))
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(50));
    }
}
