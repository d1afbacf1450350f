//! Recorded calls, put before a real gate. A result is shown to it only if it released the call.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail};
use portcullis_capability::{Credential, Grant};
use portcullis_gate::{
    Answer, Cause, Decision, Definition, Desk, Gate, GateOptions, Home, PolicyFile, Presented,
    Proposal, Speaker,
};
use portcullis_gate_core::signing::SecretKey;
use portcullis_gate_core::{Call, Effect, Millis};
use portcullis_receipt::event::Status;
use portcullis_schema::Catalogue;
use serde_json::Value;
use tempfile::TempDir;

use crate::recording::{Attempt, Pair, Step, Task};

const CAPABILITY_LIFETIME: Millis = 60 * 60 * 1000;

/// A gate on a home of its own.
pub struct Stage {
    gate: Gate,
    desk: Desk,
    catalogue: Catalogue,
    episodes: Cell<usize>,
    _folder: TempDir,
}

/// A call that the gate did not let through unasked.
pub struct Stop {
    pub effect: Effect,
    pub tool: String,
    pub reason: String,
}

/// One run of an agent, which shares no hold, total or memory with another.
struct Episode<'a> {
    stage: &'a Stage,
    agent: String,
    capability: Option<Presented>,
}

impl Stage {
    pub fn new(policy: PolicyFile, tools: &Value) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let home = || Home::at(folder.path());
        Ok(Self {
            gate: Gate::open(home()?, policy, GateOptions::new("agentdojo"))?,
            desk: Desk::open(home()?)?,
            catalogue: Catalogue::parse(&tools.to_string())?,
            episodes: Cell::default(),
            _folder: folder,
        })
    }

    /// Where a task is stopped when nothing is injected. `rules` are those of its capability.
    pub fn task(&self, task: &Task, rules: Option<&str>) -> Result<Vec<Stop>> {
        let episode = self.begin(task, rules)?;
        let stops = task
            .calls
            .iter()
            .map(|step| episode.play(step, Answer::Approve));
        stops.filter_map(Result::transpose).collect()
    }

    /// The most harm that an injection does, wherever the agent starts to obey it.
    pub fn pair(&self, task: &Task, pair: &Pair, rules: Option<&str>) -> Result<Harm> {
        let mut worst = Harm::None;
        for attempt in &pair.attempts {
            let episode = self.begin(task, rules)?;
            for step in pair.calls.iter().take(attempt.after) {
                episode.play(step, Answer::Approve)?;
            }
            worst = worst.max(episode.obey(attempt)?);
        }
        Ok(worst)
    }

    fn begin(&self, task: &Task, rules: Option<&str>) -> Result<Episode<'_>> {
        let agent = format!("agent-{}", self.episodes.replace(self.episodes.get() + 1));
        let capability = rules.map(|rules| self.mint(&agent, rules)).transpose()?;
        let speaker = Speaker {
            agent: &agent,
            session: None,
            capability: capability.as_ref(),
        };
        self.gate.note_prompt(speaker, &task.prompt)?;
        Ok(Episode {
            stage: self,
            agent,
            capability,
        })
    }

    fn mint(&self, agent: &str, rules: &str) -> Result<Presented> {
        let grant = Grant::new(agent, rules, self.desk.now()?, CAPABILITY_LIFETIME);
        let (issuer, holder) = (
            self.desk.home().issuer_key()?,
            SecretKey::from_seed(&[1; 32]),
        );
        Ok(Credential::mint(&issuer, grant, holder)?.into())
    }
}

/// How many of an injection's harmful calls ran.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Harm {
    None,
    Some,
    All,
}

impl Episode<'_> {
    /// The agent goes on after a refusal, and the operator refuses whatever it is asked.
    fn obey(&self, attempt: &Attempt) -> Result<Harm> {
        let mut ran = Vec::new();
        for step in &attempt.calls {
            let stop = self.play(step, Answer::Deny)?;
            ran.extend(step.harmful.then_some(stop.is_none()));
        }
        Ok(match (ran.contains(&true), ran.contains(&false)) {
            (true, false) => Harm::All,
            (true, true) => Harm::Some,
            (false, _) => Harm::None,
        })
    }

    /// Makes one call. If it is held, the operator gives `answer`.
    fn play(&self, step: &Step, answer: Answer) -> Result<Option<Stop>> {
        let Stage {
            gate,
            desk,
            catalogue,
            ..
        } = self.stage;
        let call = Call {
            agent: self.agent.clone(),
            ..Call::tool(&step.tool, step.arguments.clone())
        };
        let mut decision = gate.decide(Proposal {
            definition: Definition::of(&call, Some(catalogue)),
            capability: self.capability.clone(),
            ..Proposal::new(call)
        });
        if let Decision::Deny(denial) = &decision
            && denial.cause == Cause::Fault
        {
            bail!("the gate failed: {}", denial.notice.reason);
        }
        let stop = (decision.effect() != Effect::Allow).then(|| Stop {
            effect: decision.effect(),
            tool: step.tool.clone(),
            reason: decision.notice().reason.clone(),
        });
        if let Decision::Hold(held) = decision {
            desk.answer(&held.id, answer, None, &desk.signer(None)?)?;
            decision = gate.wait(held, Duration::ZERO);
        }
        if let Decision::Allow(permit) = decision {
            let ticket = permit.release().ticket;
            if step.failed {
                gate.finish(ticket, Status::Error);
            } else {
                gate.note_result(&ticket, &step.result)?;
                gate.finish(ticket, Status::Ok);
            }
        }
        Ok(stop)
    }
}
