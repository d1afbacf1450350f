//! Sequences of calls, against a real `Gate` and the totals and sessions in its store.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Result;
use portcullis_gate::{
    Answer, Clock, DEFAULT_HOLD_LIFETIME, Decision, Desk, Gate, GateOptions, Held, Home,
    PolicyFile, Presented, Proposal, Signer, Speaker,
};
use portcullis_gate_core::hold::HoldState;
use portcullis_gate_core::provenance::Source;
use portcullis_gate_core::{Call, Digest, Memory, Millis};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::chains::{self, Period};
use crate::dice::Dice;
use crate::model::Batch;
use crate::{calls, memories, policies};

const CALLS_FOR_EACH_POLICY: usize = 25;

pub const OUTCOMES: &[&str] = &[
    "allow",
    "hold",
    "deny",
    "approved",
    "delegated",
    "a limit",
    LABELLED,
    TRUSTED,
];

/// The reasons of the two rules that depend on the session.
const LABELLED: &str = "labelled";
const TRUSTED: &str = "trusted";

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
        let start = self.start_afresh()?;
        let written = policy(dice);
        let sources = policies::load(&written)?.provenance.sources;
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
            let capability = capabilities.iter().take(links).next_back();
            let given = prompt(dice, &gate, &call, capability, &sources);
            let propose = || {
                gate.decide(Proposal {
                    capability: capability.cloned(),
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
                    "given": given,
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
            batch.saw(
                decision
                    .notice()
                    .reason
                    .split(';')
                    .next()
                    .unwrap_or_default(),
            );
        }
        Ok(batch)
    }

    /// Earlier holds and trusted values lapse, and labels are cleared. A policy that is named after
    /// the new time has new totals.
    fn start_afresh(&self) -> Result<Millis> {
        let signer = &self.desk.signer(None)?;
        for agent in calls::AGENTS {
            self.desk.clear_labels(agent, None, signer)?;
        }
        Ok(self.advance(DEFAULT_HOLD_LIFETIME.max(Source::DEFAULT_LIFETIME)))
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

/// Sometimes has the user type the call's note, and gives what the sources took from that.
fn prompt(
    dice: &Dice,
    gate: &Gate,
    call: &Call,
    capability: Option<&Presented>,
    sources: &[Source],
) -> Memory {
    let speaker = Speaker {
        agent: &call.agent,
        session: call.session.as_deref(),
        capability,
    };
    let note = call.arguments.get("note").and_then(Value::as_str);
    let mut given = Memory::default();
    // The gate takes no prompt under a capability that does not verify.
    if let Some(note) = note.filter(|_| dice.percent(25))
        && gate.note_prompt(speaker, note).is_ok()
    {
        for source in sources {
            given
                .values
                .insert(source.id.clone(), source.in_prompt(note));
        }
    }
    given
}

/// One with limits, a hold that can be delegated, and rules that depend on the session.
fn policy(dice: &Dice) -> Value {
    let mut rules = dice.several(0, 3, || policies::rule(dice));
    rules.extend(policies::fallbacks());
    rules.push(policies::entry([
        ("tool", "post".into()),
        ("effect", "hold".into()),
    ]));
    rules.push(policies::entry([
        ("tool", "p*".into()),
        ("effect", "allow".into()),
        ("priority", 1.into()),
        ("args", json!({ "note": { "from": "user" } })),
        ("reason", TRUSTED.into()),
    ]));
    rules.push(policies::entry([
        ("tool", "pay".into()),
        ("effect", "hold".into()),
        ("priority", 1.into()),
        ("has_label", memories::LABELS.into()),
        ("reason", LABELLED.into()),
    ]));
    let limits = dice.several(1, 2, || policies::limit(dice));
    let policy = memories::labelling(dice, policies::policy(dice, rules, limits), 30);
    policies::for_the_gate(dice, policy)
}
