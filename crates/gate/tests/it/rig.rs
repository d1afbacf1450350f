//! A gate and a desk on a temporary home, with a clock that tests move.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use portcullis_gate::{
    Answer, Clock, Decision, Denial, Desk, Gate, GateOptions, Held, Home, Permit, PolicyFile,
    Proposal,
};
use portcullis_gate_core::{Call, Effect, Millis};
use portcullis_receipt::{Event, place};
use portcullis_store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;
use test_store::Database;

pub const MINUTE: Millis = 60_000;
pub const ALLOW_ALL: &str = "rule = [{ id = 'all', effect = 'allow', tool = '*' }]";
pub const HOLD_ALL: &str = "rule = [{ id = 'ask', effect = 'hold', tool = '*' }]";

pub struct Rig {
    pub gate: Gate,
    pub desk: Desk,
    time: Arc<AtomicI64>,
    folder: TempDir,
}

impl Rig {
    /// `policy` is all of a policy but its version line.
    pub fn new(policy: &str) -> Self {
        Self::with(policy, |home| test_store::prepare(home).unwrap())
    }

    /// For what only the file does.
    pub fn on_sqlite(policy: &str) -> Self {
        Self::with(policy, |_| ())
    }

    /// Another gate of this one's fleet, with its own clock and its own copy of the policy.
    pub fn add_gate(&self, name: &str) -> Self {
        let policy = fs::read_to_string(self.path("conf/policy.toml")).unwrap();
        Self::with(policy.strip_prefix("version = 1\n").unwrap(), |home| {
            drop(self.desk.add_gate(name, home).unwrap())
        })
    }

    pub fn with(policy: &str, make_home: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let time = Arc::new(AtomicI64::new(1_800_000_000_000));
        let root = folder.path().canonicalize().unwrap();
        fs::create_dir(root.join("conf")).unwrap();
        fs::write(
            root.join("conf/policy.toml"),
            format!("version = 1\n{policy}"),
        )
        .unwrap();
        make_home(&root.join("home"));
        let desk = Desk::with_clock(Home::at(root.join("home")).unwrap(), clock(&time)).unwrap();
        Self {
            gate: open(root, &time),
            desk,
            time,
            folder,
        }
    }

    /// Another gate on the same home and policy, as after a restart.
    pub fn reopen(&self) -> Gate {
        open(self.path(""), &self.time)
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(relative)
    }

    pub fn set_policy(&self, policy: &str) {
        fs::write(
            self.path("conf/policy.toml"),
            format!("version = 1\n{policy}"),
        )
        .unwrap();
    }

    pub fn advance(&self, span: Millis) {
        self.time.fetch_add(span, Ordering::SeqCst);
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Decision {
        self.gate.decide(Proposal::new(Call::tool(tool, arguments)))
    }

    pub fn pay(&self, amount: impl Into<Value>) -> Decision {
        self.call("pay", json!({ "amount": amount.into() }))
    }

    pub fn approve(&self, hold: &str) {
        self.desk
            .answer(
                hold,
                Answer::Approve,
                None,
                &self.desk.signer(None).unwrap(),
            )
            .unwrap();
    }

    pub fn events(&self) -> Vec<Event> {
        self.gate.flush().unwrap();
        self.desk
            .store()
            .receipts(place::all(self.desk.log()))
            .unwrap()
            .iter()
            .map(|receipt| receipt.body().unwrap().event)
            .collect()
    }

    /// The store, as someone who can only write to it has it.
    pub fn database(&self) -> Database {
        let home = self.desk.home();
        Database::of(home.path(), home.store_url().unwrap().as_deref()).unwrap()
    }

    pub fn store(&self) -> Store {
        let home = self.desk.home();
        home.store_url()
            .unwrap()
            .map_or_else(
                || Store::open(&home.store_path()),
                |url| Store::connect(&url),
            )
            .unwrap()
    }

    pub fn clock(&self) -> Clock {
        clock(&self.time)
    }
}

fn clock(time: &Arc<AtomicI64>) -> Clock {
    let time = Arc::clone(time);
    Arc::new(move || time.load(Ordering::SeqCst))
}

fn open(root: PathBuf, time: &Arc<AtomicI64>) -> Gate {
    let options = GateOptions {
        clock: clock(time),
        project: Some(root.join("project")),
        ..GateOptions::new("test")
    };
    Gate::open(
        Home::at(root.join("home")).unwrap(),
        PolicyFile::open(root.join("conf/policy.toml")),
        options,
    )
    .unwrap()
}

pub trait Expect {
    fn allowed(self) -> Permit;
    fn held(self) -> Held;
    fn denied(self, because: &str) -> Denial;
}

impl Expect for Decision {
    #[track_caller]
    fn allowed(self) -> Permit {
        let Self::Allow(permit) = self else {
            panic!("not allowed: {:?}", self.notice())
        };
        permit
    }

    #[track_caller]
    fn held(self) -> Held {
        let Self::Hold(held) = self else {
            panic!("not held: {:?}", self.notice())
        };
        held
    }

    #[track_caller]
    fn denied(self, because: &str) -> Denial {
        let Self::Deny(denial) = self else {
            panic!("not denied: {:?}", self.notice())
        };
        assert!(
            denial.notice.reason.contains(because),
            "{:?}",
            denial.notice
        );
        denial
    }
}

#[track_caller]
pub fn runs(decision: Decision) {
    assert_eq!(decision.effect(), Effect::Allow, "{:?}", decision.notice());
}
