//! Three services under load, while they are killed and their database crashes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::Duration;

use portcullis_gate::{Answer, Desk, Home};
use portcullis_gate_core::{Call, Effect};
use portcullis_receipt::{Event, Receipt};
use portcullis_remote::{Client, Credentials, Reply, Request};
use serde_json::{Value, json};
use test_store::Server;

use super::run;
use crate::sandbox::Sandbox;
use crate::service::rig::{PATIENCE, eventually};

const POLICY: &str = r#"
version = 1
rule = [
    { id = "pay", effect = "allow", tool = ["pay", "ping"] },
    { id = "wire", effect = "hold", tool = "wire" },
]
limit = [{ id = "spend", tool = "pay", sum = "amount", max = 70, per = "24h", for_each = "args.account" }]
"#;

const CALLERS: usize = 9;

struct Storm {
    sandbox: Sandbox,
    homes: [&'static str; 3],
    key: String,
    urls: [RwLock<String>; 3],
    sent: AtomicUsize,
    /// Each call that a caller was allowed to run.
    ran: Mutex<Vec<(Call, Reply)>>,
    is_over: AtomicBool,
}

/// A service, which gets SIGKILL when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Ends the load, also when the test fails.
struct Calm<'a>(&'a Storm);

impl Drop for Calm<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::SeqCst);
    }
}

#[test]
#[ignore = "needs PostgreSQL: cargo xtask fleet-test"]
fn a_fleet_keeps_its_promises_through_kills_and_database_crashes() {
    let (server, sandbox) = (Server::start().unwrap(), Sandbox::new());
    test_store::configure(&sandbox.path("../a"), &server.url()).unwrap();
    run(&sandbox, "a", "fleet add b --out ../b").ok();
    run(&sandbox, "b", "fleet add c --out ../c").ok();
    let storm = Storm::new(sandbox, ["a", "b", "c"]);
    storm.rage(|gates| {
        for _ in 0..3 {
            storm.kill(gates, 10);
            server.crash().unwrap();
            assert_eq!(storm.ping(0).decision, Effect::Deny);
            server.resume().unwrap();
            for gate in 0..3 {
                eventually(|| storm.ping(gate).decision == Effect::Allow);
            }
        }
    });
    storm.check();
}

impl Storm {
    fn new(sandbox: Sandbox, homes: [&'static str; 3]) -> Self {
        sandbox.write("policy.toml", POLICY);
        sandbox.write("key.json", run(&sandbox, homes[0], "key show").ok().stdout);
        Self {
            key: run(&sandbox, homes[0], "access issue --agent payer")
                .ok()
                .stdout
                .trim()
                .into(),
            sandbox,
            homes,
            urls: Default::default(),
            sent: AtomicUsize::default(),
            ran: Mutex::default(),
            is_over: AtomicBool::default(),
        }
    }

    /// Keeps callers and an operator busy while `harm` is done.
    fn rage(&self, harm: impl FnOnce(&mut Vec<Running>)) {
        let mut gates = (0..3).map(|gate| self.start(gate)).collect();
        let desk =
            Desk::open(Home::at(self.sandbox.path("..").join(self.homes[1])).unwrap()).unwrap();
        thread::scope(|scope| {
            let _calm = Calm(self);
            for caller in 0..CALLERS {
                scope.spawn(move || self.call(caller));
            }
            scope.spawn(move || self.approve(&desk));
            harm(&mut gates);
            eventually(|| {
                self.ran
                    .lock()
                    .unwrap()
                    .iter()
                    .filter(|(_, reply)| reply.hold.is_some())
                    .count()
                    >= 10
            });
        });
    }

    fn start(&self, gate: usize) -> Running {
        let home = format!("../{}", self.homes[gate]);
        let args = [
            "serve",
            "--json",
            "--listen",
            "127.0.0.1:0",
            "--policy",
            "policy.toml",
            "--home",
            &home,
        ];
        let mut command = self.sandbox.command(&args);
        let mut running = Running(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let line = BufReader::new(running.0.stdout.take().unwrap())
            .lines()
            .next();
        let started: Value =
            serde_json::from_str(&line.expect("the service did not start").unwrap()).unwrap();
        *self.urls[gate].write().unwrap() = started["url"].as_str().unwrap().into();
        running
    }

    /// Kills the gates in turn, each time after some more calls have run.
    fn kill(&self, gates: &mut [Running], times: usize) {
        for kill in 0..times {
            let enough = self.ran.lock().unwrap().len() + 1 + kill % 7;
            eventually(|| self.ran.lock().unwrap().len() >= enough);
            gates[kill % 3].0.kill().unwrap();
            gates[kill % 3] = self.start(kill % 3);
        }
    }

    fn ask(&self, gate: usize, call: Call) -> Reply {
        let url = self.urls[gate].read().unwrap().clone();
        let client = Client::new(&url, Credentials::parse(&self.key).unwrap(), None);
        client
            .unwrap()
            .with_timeout(PATIENCE)
            .decide(Request::of(call))
    }

    fn ping(&self, gate: usize) -> Reply {
        self.ask(gate, Call::tool("ping", json!({})))
    }

    /// Callers race for the last room under one account's limit, and for the same few approvals.
    fn call(&self, caller: usize) {
        while !self.is_over.load(Ordering::SeqCst) {
            let turn = self.sent.fetch_add(1, Ordering::SeqCst);
            let call = match turn % 4 {
                0 => Call::tool("wire", json!({ "invoice": turn / 4 % 2 })),
                _ => Call::tool("pay", json!({ "account": turn / 24, "amount": 7 })),
            };
            let reply = self.ask(caller % 3, call.clone());
            match (reply.decision, reply.receipt) {
                (Effect::Allow, _) => self.ran.lock().unwrap().push((call, reply)),
                (_, None) => thread::sleep(Duration::from_millis(20)),
                (_, Some(_)) => {}
            }
        }
    }

    fn approve(&self, desk: &Desk) {
        let signer = desk.signer(None).unwrap();
        while !self.is_over.load(Ordering::SeqCst) {
            for hold in desk.pending().unwrap_or_default() {
                // The database may be down.
                let _ = desk.answer(&hold.id, Answer::Approve, None, &signer);
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn check(&self) {
        let export = run(&self.sandbox, self.homes[2], "log export").ok().stdout;
        self.sandbox.write("export.jsonl", &export);
        self.sandbox
            .run(&["verify", "export.jsonl", "--key", "key.json"])
            .ok();
        let receipts = export
            .lines()
            .filter_map(|line| Receipt::from_line(line.as_bytes()));
        let events: BTreeMap<_, _> = receipts
            .map(|receipt| (receipt.id(), receipt.body().unwrap().event))
            .collect();
        let approved: BTreeSet<_> = events
            .values()
            .filter_map(|event| {
                if let Event::Approval(answer) = event {
                    Some(&answer.hold)
                } else {
                    None
                }
            })
            .collect();

        let (ran, mut spent, mut used) =
            (self.ran.lock().unwrap(), BTreeMap::new(), BTreeSet::new());
        for (call, reply) in ran.iter() {
            let receipt = events.get(&reply.receipt.unwrap());
            assert!(
                matches!(receipt, Some(Event::Decision(it)) if it.decision == Effect::Allow && it.tool == call.tool),
                "a call ran without its receipt"
            );
            if call.name() == "wire" {
                let hold = reply.hold.as_ref().unwrap();
                assert!(
                    approved.contains(hold) && used.insert(hold),
                    "hold {hold} had no approval left"
                );
            } else {
                *spent.entry(call.arguments["account"].as_u64()).or_insert(0) += 7;
            }
        }
        assert_eq!(
            spent.values().max(),
            Some(&70),
            "the limit must be reached, and not passed"
        );
        eprintln!(
            "{} calls ran, {} of them on an approval",
            ran.len(),
            used.len()
        );
    }
}
