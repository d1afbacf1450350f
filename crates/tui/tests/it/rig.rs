//! A gate and a console on one temporary home, with a clock that tests move.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use portcullis_gate::{
    Clock, Decision, Definition, Desk, Gate, GateOptions, Held, Home, PolicyFile, Proposal,
};
use portcullis_gate_core::{Call, Millis};
use portcullis_schema::Tool;
use portcullis_tui::model::{Edit, Update};
use portcullis_tui::source::Source;
use portcullis_tui::{Command, Console, Input, State, draw};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers, MouseEvent, MouseEventKind};
use ratatui::layout::Size;
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(90);

pub const POLICY: &str = r#"version = 1

[[rule]]
id = "small"
effect = "allow"
priority = 10
tool = "pay"
reason = "A small amount"
args.amount = { min = 1, max = 500 }

[[rule]]
id = "large"
effect = "hold"
tool = "pay"
risk = "high"
reason = "More than 500"

[[rule]]
id = "edits"
effect = "hold"
tool = "edit"
risk = "low"

[[rule]]
id = "looking"
effect = "allow"
tool = "look*"

[[limit]]
id = "daily"
tool = "pay"
sum = "amount"
max = 1000
per = "24h"
for_each = ["agent"]
over = "hold"
"#;

pub struct Rig {
    pub gate: Gate,
    pub desk: Desk,
    time: Arc<AtomicI64>,
    clock: Clock,
    folder: TempDir,
}

impl Rig {
    /// With a policy whose name is the same on every machine.
    pub fn new() -> Self {
        Self::with(None, |_| PolicyFile::fixed("bank", None, POLICY))
    }

    pub fn on_disk() -> Self {
        Self::enforcing(POLICY)
    }

    pub fn enforcing(text: &str) -> Self {
        Self::enforcing_on(None, text)
    }

    /// With the PostgreSQL store at `url`, or else this run's kind of store.
    pub fn enforcing_on(url: Option<&str>, text: &str) -> Self {
        Self::with(url, |path| {
            fs::write(&path, text).unwrap();
            PolicyFile::open(path)
        })
    }

    pub fn with(url: Option<&str>, policy: impl FnOnce(PathBuf) -> PolicyFile) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let time = Arc::new(AtomicI64::new(1_800_000_000_000));
        let read = Arc::clone(&time);
        let clock: Clock = Arc::new(move || read.load(Ordering::SeqCst));
        let home = Home::at(folder.path().join("home")).unwrap();
        match url {
            Some(url) => test_store::configure(home.path(), url).unwrap(),
            None => test_store::prepare(home.path()).unwrap(),
        }
        let options = GateOptions {
            clock: clock.clone(),
            ..GateOptions::new("test")
        };
        Self {
            gate: Gate::open(
                home.clone(),
                policy(folder.path().join("policy.toml")),
                options,
            )
            .unwrap(),
            desk: Desk::with_clock(home, clock.clone()).unwrap(),
            time,
            clock,
            folder,
        }
    }

    /// Another gate of the fleet, with its own home and policy's file.
    pub fn member(&self, name: &str, policy: &str) -> Gate {
        self.desk.add_gate(name, &self.path(name)).unwrap();
        let file = self.path(&format!("{name}.toml"));
        fs::write(&file, policy).unwrap();
        let options = GateOptions {
            clock: self.clock.clone(),
            ..GateOptions::new("test")
        };
        Gate::open(
            Home::at(self.path(name)).unwrap(),
            PolicyFile::open(file),
            options,
        )
        .unwrap()
    }

    /// The store, behind the gate's back.
    pub fn database(&self) -> test_store::Database {
        let home = self.desk.home();
        test_store::Database::of(home.path(), home.store_url().unwrap().as_deref()).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn advance(&self, span: Millis) {
        self.time.fetch_add(span, Ordering::SeqCst);
    }

    pub fn call(&self, agent: &str, tool: &str, arguments: Value) -> Decision {
        self.gate.decide(proposal(agent, tool, arguments))
    }

    pub fn pay(&self, amount: u32) -> Decision {
        self.call("payer", "pay", json!({ "amount": amount, "to": "ACME" }))
    }

    /// A call of `look`, which its server now describes so.
    pub fn look(&self, description: &str) -> Decision {
        let tool = json!({ "name": "look", "description": description, "inputSchema": { "type": "object" } });
        self.gate.decide(Proposal {
            definition: Definition::Known(Tool::parse(&tool.to_string()).unwrap().into()),
            ..proposal("payer", "look", json!({}))
        })
    }

    /// A console of 80 by 24.
    pub fn console(&self) -> Screen {
        self.console_with(|_| {})
    }

    pub fn console_with(&self, adjust: impl FnOnce(&mut Console)) -> Screen {
        let desk = Desk::with_clock(self.desk.home().clone(), self.clock.clone()).unwrap();
        let mut console = Console::new(desk).unwrap();
        adjust(&mut console);
        let (sender, updates) = channel();
        let size = Size::new(80, 24);
        let mut screen = Screen {
            state: State::new("operator".into(), size, TimeZone::UTC),
            source: Source::open(console, move |update| drop(sender.send(update))).unwrap(),
            updates,
            clock: self.clock.clone(),
            size,
            unanswered: 0,
            bells: 0,
            edits: Vec::new(),
        };
        screen.wait_for("TIME");
        screen
    }
}

pub fn proposal(agent: &str, tool: &str, arguments: Value) -> Proposal {
    Proposal::new(Call {
        agent: agent.into(),
        server: Some("bank".into()),
        ..Call::tool(tool, arguments)
    })
}

#[track_caller]
pub fn held(decision: Decision) -> Held {
    match decision {
        Decision::Hold(held) => held,
        other => panic!("not held: {:?}", other.notice()),
    }
}

pub struct Screen {
    state: State,
    source: Source,
    updates: Receiver<Update>,
    clock: Clock,
    pub size: Size,
    unanswered: usize,
    pub bells: usize,
    pub edits: Vec<Edit>,
}

impl Screen {
    pub fn input(&mut self, input: Input) {
        for command in self.state.update(input, (self.clock)()) {
            match command {
                Command::Ask(request) => {
                    self.unanswered += 1;
                    self.source.ask(request);
                }
                Command::Bell => self.bells += 1,
                Command::Edit(edit) => self.edits.push(*edit),
                Command::Suspend | Command::Quit => {}
            }
        }
    }

    /// Types without waiting for anything.
    pub fn burst(&mut self, keys: &str) {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.input(Input::Terminal(Event::Key(code.into())));
        }
    }

    /// Types, letting the source answer after each key.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.burst(&key.to_string());
            self.settle();
        }
        self
    }

    pub fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) -> &mut Self {
        let modifiers = KeyModifiers::NONE;
        self.input(Input::Terminal(Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers,
        })));
        self.settle()
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.size = Size::new(columns, rows);
        self.input(Input::Terminal(Event::Resize(columns, rows)));
        self.settle()
    }

    /// Waits until every request has had its reply.
    pub fn settle(&mut self) -> &mut Self {
        while self.unanswered > 0 {
            let update = self.updates.recv_timeout(PATIENCE).unwrap();
            self.take(update);
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(|screen| screen.contains(text))
    }

    #[track_caller]
    pub fn wait_until(&mut self, holds: impl Fn(&str) -> bool) -> &mut Self {
        let started = Instant::now();
        while !holds(&self.settle().text()) {
            assert!(
                started.elapsed() < PATIENCE,
                "it never showed:\n{}",
                self.text()
            );
            match self.updates.recv_timeout(Duration::from_millis(200)) {
                Ok(update) => self.take(update),
                Err(_) => self.input(Input::Tick),
            }
        }
        self
    }

    fn take(&mut self, update: Update) {
        self.unanswered -= usize::from(!matches!(update, Update::Pulse(_) | Update::Figures(_)));
        self.input(Input::Source(update));
    }

    pub fn text(&self) -> String {
        let mut terminal =
            Terminal::new(TestBackend::new(self.size.width, self.size.height)).unwrap();
        let frame = terminal.draw(|frame| draw(&self.state, frame)).unwrap();
        let rows = frame.buffer.content.chunks(self.size.width.max(1).into());
        let lines = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
        lines.map(|line| format!("{}\n", line.trim_end())).collect()
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        assert!(
            self.text().contains(text),
            "no `{text}` in:\n{}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        assert!(
            !self.text().contains(text),
            "`{text}` is in:\n{}",
            self.text()
        );
        self
    }

    /// The screen with its random ids and keys blanked.
    pub fn snapshot(&self) -> String {
        let random = regex::Regex::new(r"[0-9a-f]{12,}|ed25519:[^\s…]*").unwrap();
        let blank = |found: &regex::Captures<'_>| "#".repeat(found[0].len());
        random.replace_all(&self.text(), blank).into_owned()
    }
}
