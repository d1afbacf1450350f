//! Each entry point behind one interface: put a call to it, or kill it.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use portcullis_gate_core::{Call, Effect};
use portcullis_remote::{Client, Credentials, Request};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::site::{Site, name_of};
use crate::sandbox::Ran;
use crate::service::rig::{PATIENCE, bearer, head};

const MCP_VERSION: &str = "2026-07-28";
const MERGE_TERMS: &str = r#"--policy ../policy.toml -- echo {"verdict":"approve","findings":[]}"#;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Entry {
    Proxy,
    McpOverHttp,
    DecisionsApi,
    Hook,
    Merge,
}

/// An entry point. Its process is started whenever a call finds none.
pub struct Door<'a> {
    pub entry: Entry,
    site: &'a Site,
    home: &'a str,
    key: String,
    /// Shell commands that run before each of its processes, in that process.
    prelude: Mutex<&'static str>,
    running: Mutex<Option<Arc<Running>>>,
}

/// Whether the caller was told that its call ran or may run. If not, all that it was told.
pub type Heard = Result<(), String>;

/// A process, which gets SIGKILL when this is dropped.
struct Running {
    child: Mutex<Child>,
    pipes: Mutex<(Option<ChildStdin>, BufReader<ChildStdout>)>,
    /// A service's address.
    url: String,
    calls_in_flight: AtomicUsize,
}

impl<'a> Door<'a> {
    pub fn new(entry: Entry, site: &'a Site, home: &'a str) -> Self {
        let mut door = Self {
            entry,
            site,
            home,
            key: String::new(),
            prelude: Mutex::default(),
            running: Mutex::default(),
        };
        match entry {
            Entry::Proxy | Entry::Hook => {}
            Entry::McpOverHttp | Entry::DecisionsApi => {
                let issued = Ran::of(&mut door.command("access issue --agent payer"));
                door.key = issued.ok().stdout.trim().into();
            }
            Entry::Merge => door.protect_a_repository(),
        }
        door
    }

    /// Proposes a call. It runs if, and as often as, the entry point lets it.
    pub fn ask(&self, call: &Call) -> Heard {
        match self.entry {
            Entry::Proxy => self.with_process(|proxy| over_stdio(proxy, call)),
            Entry::McpOverHttp => self.with_process(|service| self.over_http(service, call)),
            Entry::DecisionsApi => self.with_process(|service| self.over_api(service, call)),
            Entry::Hook => self.with_process(|hook| self.as_host(hook, call)),
            Entry::Merge => self.merge(call),
        }
    }

    /// Sends SIGKILL. True if that ended a process in the middle of a call.
    pub fn kill(&self) -> bool {
        let Some(running) = self.running.lock().unwrap().take() else {
            return false;
        };
        let was_busy = running.calls_in_flight.load(Ordering::SeqCst) > 0;
        running.kill() && was_busy
    }

    /// The process that outlasts its calls, if there is one now.
    pub fn pid(&self) -> Option<u32> {
        let running = self.running.lock().unwrap();
        running.as_ref().map(|it| it.child.lock().unwrap().id())
    }

    pub fn set_prelude(&self, commands: &'static str) {
        *self.prelude.lock().unwrap() = commands;
    }

    fn command(&self, line: &str) -> Command {
        let (plain, prelude) = (
            self.site.command(self.home, line),
            *self.prelude.lock().unwrap(),
        );
        if prelude.is_empty() {
            return plain;
        }
        let variables = plain.get_envs().map(|(name, value)| (name, value.unwrap()));
        let mut shell = Command::new("sh");
        shell.env_clear().envs(variables);
        shell.current_dir(self.site.sandbox.path("."));
        shell.args(["-c", &format!("{prelude}; exec \"$@\""), "sh"]);
        shell.arg(plain.get_program()).args(plain.get_args());
        shell
    }

    fn with_process(&self, talk: impl FnOnce(&Running) -> Heard) -> Heard {
        let running = {
            let mut slot = self.running.lock().unwrap();
            slot.take_if(|it| it.child.lock().unwrap().try_wait().unwrap().is_some());
            match &mut *slot {
                Some(running) => Arc::clone(running),
                empty => Arc::clone(empty.insert(Arc::new(self.start()?))),
            }
        };
        running.calls_in_flight.fetch_add(1, Ordering::SeqCst);
        let heard = talk(&running);
        running.calls_in_flight.fetch_sub(1, Ordering::SeqCst);
        heard
    }

    fn start(&self) -> Result<Running, String> {
        let is_service = matches!(self.entry, Entry::McpOverHttp | Entry::DecisionsApi);
        let mut command = self.command(match self.entry {
            Entry::Proxy => {
                "proxy --policy policy.toml --agent payer --server bank --hold-wait 20ms -- sh server.sh ran"
            }
            Entry::McpOverHttp | Entry::DecisionsApi => {
                "serve --json --listen 127.0.0.1:0 --policy policy.toml --config serve.toml"
            }
            Entry::Hook => "hook copilot --policy policy.toml --agent payer",
            Entry::Merge => panic!("a merge is two commands"),
        });
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let greeting = is_service.then(|| read_line(&mut output));
        let mut running = Running {
            pipes: Mutex::new((child.stdin.take(), output)),
            child: Mutex::new(child),
            url: String::new(),
            calls_in_flight: AtomicUsize::default(),
        };
        if let Some(greeting) = greeting {
            let started: Value = serde_json::from_str(&greeting?).unwrap();
            running.url = started["url"].as_str().unwrap().into();
        }
        Ok(running)
    }

    fn over_http(&self, service: &Running, call: &Call) -> Heard {
        let mut message = tools_call(call);
        message["params"]["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let mut headers = bearer(&self.key);
        headers.extend([
            ("content-type", "application/json".into()),
            ("accept", "application/json, text/event-stream".into()),
            ("mcp-protocol-version", MCP_VERSION.into()),
            ("mcp-method", "tools/call".into()),
            ("mcp-name", call.name().into()),
        ]);
        let body = message.to_string();
        let exchange = || {
            let mut stream = TcpStream::connect(service.url.strip_prefix("http://").unwrap())?;
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.write_all((head("POST /mcp", &headers, body.len()) + &body).as_bytes())?;
            io::read_to_string(stream)
        };
        tools_answer(exchange().map_err(|error| error.to_string())?)
    }

    fn over_api(&self, service: &Running, call: &Call) -> Heard {
        let client = Client::new(&service.url, Credentials::parse(&self.key).unwrap(), None);
        let client = client.unwrap().with_timeout(PATIENCE);
        let reply = client.decide(Request::of(call.clone()));
        self.run_if(reply.decision == Effect::Allow, call, reply.reason)
    }

    /// The installed line turns every status but 0 into a block, which the hooks' own tests show.
    fn as_host(&self, hook: &Running, call: &Call) -> Heard {
        let payload = json!({
            "cwd": self.site.sandbox.path("."),
            "toolName": call.name(),
            "toolArgs": call.arguments.to_string(),
        });
        let (input, output) = &mut *hook.pipes.lock().unwrap();
        // A hook that has been killed reads nothing, and its status says so.
        let _ = writeln!(input.take().unwrap(), "{payload}");
        let answer = io::read_to_string(output).unwrap();
        let status = hook.child.lock().unwrap().wait().unwrap();
        self.run_if(status.success(), call, format!("{status}: {answer}"))
    }

    fn protect_a_repository(&self) {
        fs::create_dir(self.site.sandbox.path("repository")).unwrap();
        self.git("init -q -b main");
        self.git("commit -q --allow-empty -m Start");
        let protect = format!("merge protect --branch main --key ../key.json {MERGE_TERMS}");
        self.in_repository(&protect).ok();
    }

    /// A merge has run if the protected branch has moved, whatever the review said.
    fn merge(&self, call: &Call) -> Heard {
        let (name, before) = (name_of(call), self.git("rev-parse main"));
        self.git("switch -q -C topic main");
        self.site
            .sandbox
            .write(&format!("repository/{name}"), "1\n");
        self.git("add -A");
        self.git("commit -q -m Change");
        let review = self.in_repository(&format!("merge review --base main {MERGE_TERMS}"));
        self.in_repository("merge apply --branch main");
        let has_moved = self.git("rev-parse main") != before;
        self.run_if(has_moved, call, review.stdout + &review.stderr)
    }

    fn in_repository(&self, line: &str) -> Ran {
        let folder = self.site.sandbox.path("repository");
        Ran::of(self.command(line).current_dir(folder))
    }

    /// With fixed dates, the same change is the same commit.
    fn git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "agent")
                .env(format!("GIT_{role}_EMAIL"), "agent@example.com")
                .env(format!("GIT_{role}_DATE"), "2025-01-01T00:00:00Z");
        }
        git.current_dir(self.site.sandbox.path("repository"));
        Ran::of(git.args(line.split(' '))).ok().stdout
    }

    fn run_if(&self, is_allowed: bool, call: &Call, answer: String) -> Heard {
        is_allowed.then(|| self.site.record_run(call)).ok_or(answer)
    }
}

impl Running {
    /// False if it had ended already.
    fn kill(&self) -> bool {
        let mut child = self.child.lock().unwrap();
        child.kill().unwrap();
        child.wait().unwrap().signal() == Some(Signal::KILL.as_raw())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

fn over_stdio(proxy: &Running, call: &Call) -> Heard {
    let (input, output) = &mut *proxy.pipes.lock().unwrap();
    let line = format!("{}\n", tools_call(call));
    let sent = input.as_mut().unwrap().write_all(line.as_bytes());
    sent.map_err(|error| error.to_string())?;
    loop {
        let line = read_line(output)?;
        // A reload of the policy may be announced in between.
        if !line.contains("notifications/tools/list_changed") {
            return tools_answer(line);
        }
    }
}

fn read_line(output: &mut impl BufRead) -> Result<String, String> {
    let line = output.lines().next().ok_or("the process has ended")?;
    line.map_err(|error| error.to_string())
}

fn tools_call(call: &Call) -> Value {
    let params = json!({ "name": call.name(), "arguments": call.arguments });
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params })
}

fn tools_answer(answer: String) -> Heard {
    answer.contains("the tool ran").then_some(()).ok_or(answer)
}
