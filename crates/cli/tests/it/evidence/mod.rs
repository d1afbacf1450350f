//! `log`, `key` and `verify`, on logs that a real gate wrote.

mod archives;
mod custody;
mod exports;
mod fleet;
mod frozen;
mod listing;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use portcullis_gate::{
    Answer, Clock, Decision, Desk, Gate, GateOptions, Home, PolicyFile, Proposal, system_clock,
};
use portcullis_gate_core::{Call, Millis};
use portcullis_judge::Definition;
use portcullis_receipt::event::Status;
use portcullis_schema::Tool;
use serde_json::{Value, json};
use test_store::Database;

use crate::sandbox::{Ran, Sandbox};

const HOUR: Millis = 60 * 60 * 1000;
const POLICY: &str = r#"
    version = 1
    holds_expire_after = "30d"
    rule = [
        { id = "small", effect = "allow", tool = "pay", args.amount.max = 100, priority = 1 },
        { id = "large", effect = "hold", tool = "pay" },
        { id = "notes", effect = "allow", tool = "read", args.path.under = ["$PROJECT/notes"] },
    ]
    limit = [{ id = "daily", tool = "pay", sum = "amount", max = 1000, per = "24h" }]
"#;
const PAY: &str = r#"{"name": "pay", "inputSchema": {"type": "object", "required": ["amount"]}}"#;

/// A gate whose clock starts ten days ago, with its key published in `key.json`.
struct Bank {
    sandbox: Sandbox,
    gate: Gate,
    clock: Clock,
    now: Arc<AtomicI64>,
}

impl Bank {
    fn new() -> Self {
        Self::within(Sandbox::new())
    }

    fn within(sandbox: Sandbox) -> Self {
        let now = Arc::new(AtomicI64::new(system_clock()() - 240 * HOUR));
        let time = Arc::clone(&now);
        let clock: Clock = Arc::new(move || time.load(Ordering::SeqCst));
        let options = GateOptions {
            clock: Arc::clone(&clock),
            project: Some(sandbox.path(".")),
            ..GateOptions::new("test")
        };
        let policy = PolicyFile::fixed("bank", None, POLICY);
        let gate = Gate::open(Home::at(sandbox.home()).unwrap(), policy, options).unwrap();
        let bank = Self {
            sandbox,
            gate,
            clock,
            now,
        };
        bank.sandbox.write(
            "key.json",
            serde_json::to_vec(&bank.desk().key().unwrap()).unwrap(),
        );
        bank
    }

    /// One whose clock is right.
    fn today() -> Self {
        let bank = Self::new();
        bank.pass(240 * HOUR);
        bank
    }

    fn pass(&self, time: Millis) {
        self.now.fetch_add(time, Ordering::SeqCst);
    }

    fn desk(&self) -> Desk {
        Desk::with_clock(self.gate.home().clone(), Arc::clone(&self.clock)).unwrap()
    }

    fn database(&self) -> Database {
        let url = self.gate.home().store_url().unwrap();
        Database::of(&self.sandbox.home(), url.as_deref()).unwrap()
    }

    /// Proposes a call, runs it if allowed, and gives the number of its receipt.
    fn propose(&self, proposal: Proposal) -> String {
        let decision = self.gate.decide(proposal);
        let seq = decision.notice().receipt.unwrap().seq;
        if let Decision::Allow(permit) = decision {
            self.gate.finish(permit.release().ticket, Status::Ok);
            self.gate.flush().unwrap();
        }
        seq.to_string()
    }

    fn pay(&self, amount: u32, memo: &str) -> String {
        let call = Call::tool("pay", json!({ "amount": amount, "memo": memo }));
        let definition = Definition::Known(Arc::new(Tool::parse(PAY).unwrap()));
        self.propose(Proposal {
            definition,
            ..Proposal::new(call)
        })
    }

    fn answer_all(&self, answer: Answer) {
        let desk = self.desk();
        for hold in desk.pending().unwrap() {
            desk.answer(&hold.id, answer, None, &desk.signer(None).unwrap())
                .unwrap();
        }
    }

    /// Runs a command whose arguments have no spaces.
    fn run(&self, line: &str) -> Ran {
        self.sandbox
            .run(&line.split_whitespace().collect::<Vec<_>>())
    }

    fn save(&self, file: &str, line: &str) -> String {
        let output = self.run(line).ok().stdout;
        self.sandbox.write(file, &output);
        output
    }

    /// Verifies `export.jsonl`.
    fn verify(&self, flags: &str) -> (Option<i32>, Value) {
        let ran = self.run(&format!(
            "verify export.jsonl --key key.json --json {flags}"
        ));
        assert_eq!(ran.stderr, "");
        (ran.code, ran.json_lines().remove(0))
    }

    /// The report on an export, which must verify.
    #[track_caller]
    fn audited(&self, flags: &str) -> Value {
        self.save("export.jsonl", &format!("log export {flags}"));
        let (code, report) = self.verify("");
        assert_eq!(
            (code, &report["status"]),
            (Some(0), &json!("valid")),
            "{report}"
        );
        report
    }
}
