//! Sequences of calls, against a real `Gate` and the running totals in its store.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use portcullis_gate::{
    Answer, Clock, DEFAULT_HOLD_LIFETIME, Decision, Desk, Gate, GateOptions, Held, Home,
    PolicyFile, Proposal, Signer,
};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::{Call, Millis};
use serde_json::json;
use tempfile::TempDir;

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
        let mut rules = dice.several(0, 3, || policies::rule(dice));
        rules.extend(policies::fallbacks());
        rules.push(policies::entry([
            ("tool", "post".into()),
            ("effect", "hold".into()),
        ]));
        let limits = dice.several(1, 3, || policies::limit(dice));
        let written = policies::policy(dice, rules, limits);
        // Earlier holds lapse, and a new name has new totals.
        let name = self.advance(DEFAULT_HOLD_LIFETIME).to_string();
        let policy = PolicyFile::fixed(&name, None, &policies::toml(&written));
        let gate = Gate::open(Home::at(self.folder.path())?, policy, self.options.clone())?;

        let mut batch = Batch::new(json!({ "suite": "sequence", "policy": written }));
        let repertoire = dice.several(2, 5, || calls::call(dice));
        for _ in 0..CALLS_FOR_EACH_POLICY {
            let now = self.advance(dice.pick(&[0, 0, 0, 1, 999, 1000]));
            let call = dice.pick(&repertoire);
            let may_delegate = dice.percent(50);
            let decision = gate.decide(Proposal {
                may_delegate,
                ..Proposal::new(call.clone())
            });
            let (sequel, ran) = match &decision {
                Decision::Hold(held) if held.delegated => ("delegated", true),
                Decision::Hold(held) => {
                    let approves = dice.percent(50) && self.approve(held);
                    let otherwise = if may_delegate { "delegated" } else { "waits" };
                    let sequel = if approves { "approved" } else { otherwise };
                    (sequel, self.conclude(&gate, held, &call, approves)?)
                }
                Decision::Allow(_) => ("waits", true),
                Decision::Deny(_) => ("waits", false),
            };
            batch.case(
                json!({ "call": calls::describe(&call), "now": now, "sequel": sequel }),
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

    /// Leaves no hold open for a later call to join, and says whether the call ran.
    fn conclude(&self, gate: &Gate, held: &Held, call: &Call, approved: bool) -> Result<bool> {
        if approved {
            let repeated = gate.decide(Proposal::new(call.clone()));
            return Ok(matches!(repeated, Decision::Allow(_)));
        }
        gate.cancel(&held.id)?;
        Ok(false)
    }
}
