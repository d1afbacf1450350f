//! A policy, a record of what really ran, and the check of that record against the log.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use portcullis_gate::{Desk, HistoryFilter, Home};
use portcullis_gate_core::{Call, Digest, Effect};
use portcullis_receipt::event::HoldStep;
use portcullis_receipt::{Event, Receipt};
use serde_json::json;
use test_store::Database;

use crate::sandbox::{Ran, Sandbox};

pub const POLICY: &str = r#"
version = 1
rule = [
    { id = "pay", effect = "allow", tool = "pay" },
    { id = "wire", effect = "hold", tool = "wire" },
    { id = "merge", effect = "allow", method = "merge" },
    { id = "merge-wire", effect = "hold", method = "merge", args.paths.some.glob = ["./wire-*"] },
]
limit = [
    { id = "spend", tool = "pay", sum = "amount", max = 70, per = "24h", for_each = "args.account" },
    { id = "merges", method = "merge", max = 100, per = "24h" },
]
"#;

/// How many payments fit under one account's limit.
pub const ROOM: usize = 10;

pub struct Site {
    pub sandbox: Sandbox,
    /// The name of the first gate's home.
    pub home: &'static str,
}

/// What the log and the record of runs agree on.
#[derive(Debug)]
pub struct Audit {
    pub ran: BTreeSet<String>,
    pub released: usize,
    pub approvals_used: usize,
    /// The most payments that one account was allowed.
    pub fullest_account: usize,
}

/// A payment that the policy allows while its account has room.
pub fn pay(name: impl Display, account: usize) -> Call {
    let arguments = json!({ "ref": format!("pay-{name}"), "account": account, "amount": 7 });
    Call::tool("pay", arguments)
}

/// A payment that needs an approval.
pub fn wire(name: impl Display) -> Call {
    Call::tool("wire", json!({ "ref": format!("wire-{name}") }))
}

/// The name by which a call's run is recorded. A merge adds a file of that name.
pub fn name_of(call: &Call) -> &str {
    let name = call.arguments.pointer("/paths/0");
    name.unwrap_or(&call.arguments["ref"]).as_str().unwrap()
}

impl Site {
    /// On the kind of store that this run is against.
    pub fn new() -> Self {
        Self::at(Sandbox::new(), "gate-home")
    }

    pub fn on_sqlite() -> Self {
        Self::at(Sandbox::new(), "file-home")
    }

    pub fn on_postgres(url: &str) -> Self {
        let sandbox = Sandbox::new();
        test_store::configure(&sandbox.path("../first"), url).unwrap();
        Self::at(sandbox, "first")
    }

    fn at(sandbox: Sandbox, home: &'static str) -> Self {
        let site = Self { sandbox, home };
        site.sandbox.write("policy.toml", POLICY);
        site.sandbox.write("server.sh", include_str!("server.sh"));
        site.sandbox.write("ran", "");
        let upstream = "mcp.upstream.bank.command = ['sh', 'server.sh', 'ran']";
        let config = format!("version = 1\nmcp.hold_wait = '20ms'\n{upstream}");
        site.sandbox.write("serve.toml", config);
        site.sandbox
            .write("key.json", site.run("key show").ok().stdout);
        site
    }

    pub fn home_path(&self, home: &str) -> PathBuf {
        self.sandbox.path("..").join(home)
    }

    /// A command, whose arguments have no spaces, on one of the homes.
    pub fn command(&self, home: &str, line: &str) -> Command {
        let mut command = self.sandbox.command(&Vec::from_iter(line.split(' ')));
        command.env("PORTCULLIS_HOME", self.home_path(home));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(self.home, line))
    }

    pub fn first_home(&self) -> Home {
        Home::at(self.home_path(self.home)).unwrap()
    }

    pub fn desk(&self) -> Desk {
        Desk::open(self.first_home()).unwrap()
    }

    pub fn database(&self) -> Database {
        let home = self.first_home();
        Database::of(home.path(), home.store_url().unwrap().as_deref()).unwrap()
    }

    /// Does what the tool's server does, for an entry point that leaves the running to its caller.
    pub fn record_run(&self, call: &Call) {
        let file = File::options().append(true).open(self.sandbox.path("ran"));
        let line = format!("{}\n", name_of(call));
        file.unwrap().write_all(line.as_bytes()).unwrap();
    }

    /// Asserts that the log verifies, that whatever ran did so once and has its receipt there, and
    /// that each approval and each account's room was spent at most once.
    pub fn audit(&self) -> Audit {
        let record = fs::read_to_string(self.sandbox.path("ran")).unwrap();
        let events = self.verified_events();
        let mut approved = BTreeSet::new();
        for event in events.values() {
            if let Event::Approval(answer) = event {
                approved.extend(answer.approved.then_some(&answer.hold));
            }
        }

        let (mut released, mut accounts) = (BTreeSet::new(), BTreeMap::new());
        let (desk, mut approvals_used) = (self.desk(), 0);
        let mut history = desk.history(HistoryFilter::default()).unwrap();
        while let Some(record) = history.next(&desk).unwrap() {
            if record.decision.decision != Effect::Allow || !events.contains_key(&record.id) {
                continue;
            }
            let (call, _) = record.values.unwrap();
            let name = name_of(&call);
            assert!(released.insert(name.to_owned()), "{name} was let go twice");
            if let Some(HoldStep::Released { id, .. }) = &record.decision.hold {
                assert!(approved.remove(id), "hold {id} had no approval left");
                approvals_used += 1;
            } else {
                assert!(name.starts_with("pay-"), "{name} needed an approval");
            }
            if let Some(account) = call.arguments["account"].as_u64() {
                *accounts.entry(account).or_insert(0) += 1;
            }
        }

        let mut ran = BTreeSet::new();
        for name in record.lines() {
            assert!(released.contains(name), "{name} ran without its receipt");
            assert!(ran.insert(name.to_owned()), "{name} ran twice");
        }
        let fullest_account = accounts.into_values().max().unwrap_or(0);
        assert!(fullest_account <= ROOM, "a limit was passed");
        Audit {
            ran,
            released: released.len(),
            approvals_used,
            fullest_account,
        }
    }

    /// The events of an export that verifies, by their receipts' ids.
    fn verified_events(&self) -> BTreeMap<Digest, Event> {
        let export = self.run("log export").ok().stdout;
        self.sandbox.write("export.jsonl", &export);
        self.run("verify export.jsonl --key key.json --every-signature")
            .ok();
        let receipts = export.lines().map(str::as_bytes);
        receipts
            .filter_map(Receipt::from_line)
            .map(|receipt| (receipt.id(), receipt.body().unwrap().event))
            .collect()
    }
}
