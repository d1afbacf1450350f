//! The HTTP service: decisions a second, and the memory of idle MCP sessions.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use portcullis_gate_core::Effect;
use portcullis_remote::{Client, Credentials, Request};
use serde_json::{Value, json};
use xshell::cmd;

use super::verify::peak_megabytes;
use crate::Bench;
use crate::payment::{self, POLICY, TOOL};
use crate::report::Bound::AtMost;
use crate::timing::time;

const CALLERS: u32 = 64;
const CALLS_EACH: u32 = 300;
const SESSIONS: usize = 1000;
const VERSION: &str = "2025-11-25";

pub fn run(bench: &mut Bench) -> Result<()> {
    let (folder, program) = (bench.scratch()?, bench.built.join("portcullis"));
    let home = folder.path().join("home");
    fs::write(folder.path().join("policy.toml"), POLICY)?;
    fs::write(
        folder.path().join("tools.json"),
        format!(r#"{{"tools":[{TOOL}]}}"#),
    )?;
    let key = cmd!(
        bench.sh,
        "{program} access issue --agent payer --home {home}"
    )
    .read()?;

    let service = Service::start(&program, folder.path(), &["--tools", "tools.json"])?;
    let client = Client::new(&service.url, Credentials::parse(&key)?, None)?;
    let report = &mut bench.report;
    report.time("a synced decision over HTTP", time(50, || pay(&client))?);
    report.figure(
        "signed, synced decisions a second over HTTP, with 64 callers",
        format_args!("{:.0}", 1.0 / crowd(&client)?.as_secs_f64()),
    );
    drop((client, service));

    let service = Service::start(&program, folder.path(), &["--upstream", &upstream()?])?;
    let streams = (0..SESSIONS).map(|_| service.open_session(&key));
    let _streams = streams.collect::<Result<Vec<_>>>()?;
    report.target(
        "peak memory with 1,000 idle MCP sessions, each with an open stream",
        peak_megabytes(service.process.id()).context("this needs Linux")?,
        " MB",
        AtMost(100.0),
    );
    Ok(())
}

fn pay(client: &Client) -> Result<()> {
    let reply = client.decide(Request::of(payment::call()?));
    ensure!(reply.decision == Effect::Allow, "{}", reply.reason);
    Ok(())
}

/// The time for each decision. The callers share the machine with the service.
fn crowd(client: &Client) -> Result<Duration> {
    let started = Instant::now();
    thread::scope(|scope| {
        let call = || (0..CALLS_EACH).try_for_each(|_| pay(client));
        let threads: Vec<_> = (0..CALLERS).map(|_| scope.spawn(call)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a caller panicked"))?)
    })?;
    Ok(started.elapsed() / (CALLERS * CALLS_EACH))
}

struct Service {
    process: Child,
    url: String,
}

impl Service {
    fn start(program: &Path, folder: &Path, flags: &[&str]) -> Result<Self> {
        let mut process = Command::new(program)
            .args("serve --json --listen 127.0.0.1:0 --home home --policy policy.toml".split(' '))
            .args(flags)
            .current_dir(folder)
            .stdout(Stdio::piped())
            .stderr(fs::File::create(folder.join("log"))?)
            .spawn()?;
        let output = BufReader::new(process.stdout.take().context("no output")?);
        let line = output.lines().next().context("it did not start")??;
        let started: Value = serde_json::from_str(&line)?;
        let url = started.get("url").and_then(Value::as_str);
        let url = url.context("it gave no URL")?.into();
        Ok(Self { process, url })
    }

    /// Begins a session as a client does, and gives the connection with its stream.
    fn open_session(&self, key: &str) -> Result<BufReader<TcpStream>> {
        let address = self.url.trim_start_matches("http://");
        let mut connection = BufReader::new(TcpStream::connect(address)?);
        let mut send = |method: &str, session: &str, body: String| -> Result<Message> {
            let request = format!(
                "{method} /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {key}\r\n\
                 accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
                 {session}content-length: {}\r\n\r\n{body}",
                body.len()
            );
            connection.get_mut().write_all(request.as_bytes())?;
            let reply = Message::read(&mut connection, method == "POST")?;
            ensure!(reply.head.starts_with("HTTP/1.1 20"), "{}", reply.head);
            Ok(reply)
        };
        let info = json!({ "name": "bench", "version": "1" });
        let params = json!({ "protocolVersion": VERSION, "capabilities": {}, "clientInfo": info });
        let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params });
        let greeting = send("POST", "", hello.to_string())?;
        let id = greeting.header("mcp-session-id").context("no session")?;
        let session = format!("mcp-session-id: {id}\r\nmcp-protocol-version: {VERSION}\r\n");
        let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        send("POST", &session, ready.to_string())?;
        let list = json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" });
        let tools = send("POST", &session, list.to_string())?.body;
        ensure!(tools.contains("send_money"), "no tools: {tools}");
        send("GET", &session, String::new())?;
        Ok(connection)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Starts an MCP server with the payment's tool, and gives its URL.
fn upstream() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            // A failure here shows in the session that it was for.
            thread::spawn(|| answer(BufReader::new(stream)));
        }
    });
    Ok(url)
}

fn answer(mut connection: BufReader<TcpStream>) -> Result<()> {
    let request = Message::read(&mut connection, true)?;
    let sent: Value = serde_json::from_str(&request.body).unwrap_or_default();
    let result = json!({
        "protocolVersion": VERSION,
        "capabilities": { "tools": {} },
        "serverInfo": { "name": "bank", "version": "1" },
        "tools": [serde_json::from_str::<Value>(TOOL)?],
    });
    let reply = |id| json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string();
    let (status, body) = match sent.get("id") {
        Some(id) => ("200 OK", reply(id)),
        None if sent.is_null() => ("405 Method Not Allowed", String::new()),
        None => ("202 Accepted", String::new()),
    };
    let response = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    Ok(connection.get_mut().write_all(response.as_bytes())?)
}

/// Just enough of HTTP to keep a thousand streams open on one thread.
#[derive(Default)]
struct Message {
    head: String,
    body: String,
}

impl Message {
    fn read(from: &mut BufReader<TcpStream>, with_body: bool) -> Result<Self> {
        let mut message = Self::default();
        read_to_ending(from, &mut message.head, "\r\n\r\n")?;
        if with_body && message.header("transfer-encoding").is_some() {
            read_to_ending(from, &mut message.body, "\r\n0\r\n\r\n")?;
        } else if with_body {
            let length = message.header("content-length").unwrap_or("0").parse()?;
            from.take(length).read_to_string(&mut message.body)?;
        }
        Ok(message)
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut lines = self.head.lines();
        lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

fn read_to_ending(from: &mut impl BufRead, text: &mut String, ending: &str) -> Result<()> {
    while !text.ends_with(ending) {
        ensure!(from.read_line(text)? > 0, "the connection closed");
    }
    Ok(())
}
