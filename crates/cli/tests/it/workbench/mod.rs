//! `policy draft` and `policy replay`, on histories that real gates have written.

mod draft;
mod replay;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use portcullis_gate::{
    Answer, Clock, Decision, Desk, Gate, GateOptions, Home, PolicyFile, Proposal, system_clock,
};
use portcullis_gate_core::{Call, Millis};
use serde_json::{Value, json};

use crate::sandbox::{Ran, Sandbox};

const HOUR: Millis = 60 * 60 * 1000;

/// A gate whose clock starts two days ago.
struct Bench {
    gate: Gate,
    desk: Desk,
    time: Arc<AtomicI64>,
    sandbox: Sandbox,
}

impl Bench {
    fn new(policy: &str) -> Self {
        let sandbox = Sandbox::new();
        test_store::prepare(&sandbox.home()).unwrap();
        let time = Arc::new(AtomicI64::new(system_clock()() - 48 * HOUR));
        let read = Arc::clone(&time);
        let clock: Clock = Arc::new(move || read.load(Ordering::SeqCst));
        let options = GateOptions {
            clock: clock.clone(),
            project: Some(sandbox.path(".")),
            ..GateOptions::new("test")
        };
        let (home, file) = (
            Home::at(sandbox.home()).unwrap(),
            sandbox.write("policy.toml", policy),
        );
        Self {
            gate: Gate::open(home.clone(), PolicyFile::open(file), options).unwrap(),
            desk: Desk::with_clock(home, clock).unwrap(),
            time,
            sandbox,
        }
    }

    fn advance(&self, span: Millis) {
        self.time.fetch_add(span, Ordering::SeqCst);
    }

    fn call(&self, tool: &str, arguments: Value) -> Decision {
        self.advance(1);
        self.gate.decide(Proposal::new(Call::tool(tool, arguments)))
    }

    fn pay(&self, amounts: &[u32]) {
        for amount in amounts {
            drop(self.call("pay", json!({ "amount": amount })));
        }
    }

    /// Answers the newest hold.
    fn answer(&self, answer: Answer) {
        let (hold, signer) = (
            self.desk.pending().unwrap().pop().unwrap(),
            self.desk.signer(None).unwrap(),
        );
        self.desk.answer(&hold.id, answer, None, &signer).unwrap();
    }

    fn replay(&self, candidate: &str, flags: &[&str]) -> Replayed {
        self.sandbox.write("candidate.toml", candidate);
        let command = ["--json", "policy", "replay", "--policy", "candidate.toml"];
        let ran = self.sandbox.run(&[&command, flags].concat());
        let mut flips = ran.json_lines();
        let summary = flips.pop().unwrap_or_else(|| panic!("{}", ran.stderr))["summary"].take();
        Replayed {
            flips,
            summary,
            ran,
        }
    }
}

struct Replayed {
    flips: Vec<Value>,
    summary: Value,
    ran: Ran,
}

impl Replayed {
    /// Each flip, as in `900 hold allow`.
    fn amounts(&self) -> Vec<String> {
        let words = |it: &Value| {
            format!(
                "{} {} {}",
                it["arguments"]["amount"], it["before"], it["after"]
            )
        };
        self.flips
            .iter()
            .map(|it| words(it).replace('"', ""))
            .collect()
    }
}

/// Payments up to `most` are allowed, and others held.
fn payments(most: u32, more: &str) -> String {
    format!(
        "version = 1\n{more}\nrule = [
            {{ id = 'small', effect = 'allow', priority = 1, tool = 'pay', args.amount.max = {most} }},
            {{ id = 'other', effect = 'hold', tool = '*' }},
        ]"
    )
}
