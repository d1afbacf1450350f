//! Sequences of calls, against a real `Gate` and the running totals in its store.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use portcullis_gate::{
    Answer, Clock, DEFAULT_HOLD_LIFETIME, Decision, Desk, Gate, GateOptions, Held, Home,
    PolicyFile, Presented, Proposal, Signer,
};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::{Digest, Millis};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::chains::{self, Period};
use crate::dice::Dice;
use crate::model::Batch;
use crate::{calls, policies};

const CALLS_FOR_EACH_POLICY: usize = 25;

pub const OUTCOMES: &[&str] = &["allow", "hold", "deny", "approved", "delegated", "a limit"];

/// One home for every sequence, with a clock that moves only when told to.
pub struct Bench {
    desk: Desk,
    signers: Vec<Signer>,
    options: GateOptions,
    time: Arc<AtomicI64>,
    folder: TempDir,
}

impl Bench {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let time = Arc::new(AtomicI64::new(0));
        let shown = Arc::clone(&time);
        let clock: Clock = Arc::new(move || shown.load(Ordering::SeqCst));
        let desk = Desk::with_clock(Home::at(folder.path())?, Arc::clone(&clock))?;
        desk.add_operator("second")?;
        Ok(Self {
            signers: vec![desk.signer(None)?, desk.signer(Some("second"))?],
            desk,
            options: GateOptions {
                clock,
                ..GateOptions::new("differential")
            },
            time,
            folder,
        })
    }

    pub fn batch(&self, dice: &Dice) -> Result<Batch> {
        // Earlier holds lapse, and a policy with a new name has new totals.
        let start = self.advance(DEFAULT_HOLD_LIFETIME);
        let written = policy(dice);
        let policy = PolicyFile::fixed(&start.to_string(), None, &policies::toml(&written));
        let gate = Gate::open(Home::at(self.folder.path())?, policy, self.options.clone())?;
        let period = Period {
            start,
            halfway: start + 4000,
            end: start + DEFAULT_HOLD_LIFETIME,
        };
        let chain = chains::generate(dice, period, Digest::default())?;
        let capabilities: Vec<_> = chain
            .credentials
            .iter()
            .cloned()
            .map(Presented::from)
            .collect();

        let setting = json!({ "suite": "sequence", "policy": written, "chain": chain.described });
        let mut batch = Batch::new(setting);
        let repertoire = dice.several(2, 5, || calls::call(dice));
        let mut revoked = Vec::new();
        for _ in 0..CALLS_FOR_EACH_POLICY {
            let now = self.advance(dice.pick(&[0, 0, 0, 1, 999, 1000]));
            for link in dice.subset(&chain.ids, 1) {
                self.desk.revoke(link)?;
                revoked.push(link);
            }
            let (call, links) = (dice.pick(&repertoire), chain.depth(dice));
            let may_delegate = dice.percent(50);
            let propose = || {
                gate.decide(Proposal {
                    capability: capabilities.iter().take(links).next_back().cloned(),
                    may_delegate,
                    ..Proposal::new(call.clone())
                })
            };
            let decision = propose();
            let unanswered = if may_delegate { "delegated" } else { "waits" };
            let (sequel, ran) = match &decision {
                Decision::Allow(_) => ("waits", true),
                Decision::Deny(_) => ("waits", false),
                Decision::Hold(held) if held.delegated => (unanswered, true),
                Decision::Hold(held) if dice.percent(50) && self.approve(held) => {
                    ("approved", matches!(propose(), Decision::Allow(_)))
                }
                Decision::Hold(held) => {
                    // Otherwise a later call would join it.
                    gate.cancel(&held.id)?;
                    (unanswered, false)
                }
            };
            batch.case(
                json!({
                    "call": calls::describe(&call),
                    "links": links,
                    "now": now,
                    "revoked": revoked,
                    "sequel": sequel,
                }),
                json!({ "effect": decision.effect(), "ran": ran }),
            );
            batch.saw(decision.effect().name());
            if ran {
                batch.saw(sequel);
            }
            let cited = decision.notice().rule.as_deref();
            if cited.is_some_and(|id| id.starts_with("limit")) {
                batch.saw("a limit");
            }
        }
        Ok(batch)
    }

    fn advance(&self, by: Millis) -> Millis {
        self.time.fetch_add(by, Ordering::SeqCst) + by
    }

    /// False if the hold names other approvers than the home's.
    fn approve(&self, held: &Held) -> bool {
        self.signers.iter().any(|signer| {
            let answered = self.desk.answer(&held.id, Answer::Approve, None, signer);
            answered.is_ok_and(|record| record.hold.state == HoldState::Approved)
        })
    }
}

/// One with limits, and a hold that can be delegated.
fn policy(dice: &Dice) -> Value {
    let mut rules = dice.several(0, 3, || policies::rule(dice));
    rules.extend(policies::fallbacks());
    rules.push(policies::entry([
        ("tool", "post".into()),
        ("effect", "hold".into()),
    ]));
    let limits = dice.several(1, 2, || policies::limit(dice));
    policies::for_the_gate(dice, policies::policy(dice, rules, limits))
}
