//! The hook's only dealings with the gate.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use portcullis_gate::{
    Decision, Desk, Gate, GateError, GateOptions, Held, Home, PolicyFile, Proposal, Speaker,
};
use portcullis_gate_core::Call;
use portcullis_remote::wire::Prompt;
use serde_json::json;

use super::answer::Answer;
use super::deadline::Deadline;
use super::payload::{Fault, Report, Request};
use super::returned::Returned;
use super::{DEADLINE, Hook};

/// How often a waiting hook looks whether the console is still open.
pub(super) const CONSOLE_CHECK: Duration = Duration::from_millis(500);

/// The size of the store's write-ahead file at which a hook folds it into the store.
const WRITE_AHEAD_LIMIT: u64 = 256 << 10;

pub(super) struct Enforcer<'a> {
    hook: &'a Hook,
    gate: Gate,
}

impl<'a> Enforcer<'a> {
    pub fn open(hook: &'a Hook, home: Home, project: Option<PathBuf>) -> Result<Self, GateError> {
        Self::guarding(hook, home, project, None)
    }

    /// No call may change `transcript`, in whatever folder the host keeps it.
    pub fn guarding(
        hook: &'a Hook,
        home: Home,
        project: Option<PathBuf>,
        transcript: Option<PathBuf>,
    ) -> Result<Self, GateError> {
        let options = GateOptions {
            settings: transcript.into_iter().collect(),
            label: Some(hook.host.name().into()),
            // An empty path names no folder. With none at all, the hook's own would count.
            project: Some(project.unwrap_or_default()),
            ..GateOptions::new("hook")
        };
        let gate = Gate::open(home, PolicyFile::open(&hook.policy), options)?;
        Ok(Self { hook, gate })
    }

    /// A hold goes to an open console, else to the host's prompt if `host_asks`, else back to the agent.
    pub fn decide(self, request: Request, host_asks: bool, deadline: &Deadline) -> Answer {
        self.note_transcript(&request);
        let attended = self.gate.is_attended();
        let proposal = Proposal {
            may_delegate: host_asks && !attended,
            outcome_key: Some(request.key),
            ..Proposal::new(self.by_agent(request.call))
        };
        let decision = match self.gate.decide(proposal) {
            Decision::Hold(held) if attended && !held.delegated => self.wait(held, deadline),
            decided => decided,
        };
        self.close();
        match decision {
            Decision::Allow(permit) => {
                // The host runs the call, and another run of the hook reports how it ended.
                drop(permit.release());
                Answer::Pass
            }
            Decision::Hold(held) => Answer::held(&held.id, &held.notice, held.delegated),
            Decision::Deny(denial) => Answer::denied(&denial),
        }
    }

    fn wait(&self, mut held: Held, deadline: &Deadline) -> Decision {
        deadline.reset(self.hook.hold_wait.saturating_add(DEADLINE));
        let started = Instant::now();
        while let Some(left) = self.hook.hold_wait.checked_sub(started.elapsed())
            && self.gate.is_attended()
        {
            match self.gate.wait(held, left.min(CONSOLE_CHECK)) {
                Decision::Hold(still) => held = still,
                decided => return decided,
            }
        }
        // An answer may have been given just before the console closed.
        self.gate.wait(held, Duration::ZERO)
    }

    /// Denies a payload that is no call, with a receipt.
    pub fn refuse(&self, fault: &Fault) -> Answer {
        let call = self.by_agent(Call::method("hook", json!({})));
        let reason = format!("the hook's input cannot be used: {fault}");
        Answer::denied(&self.gate.refuse(call, &reason))
    }

    pub fn hear(self, prompt: &Prompt) {
        self.note(prompt);
        self.close();
    }

    /// Takes the prompts before a call that a proxy will judge.
    pub fn overhear(self, request: &Request) {
        self.note_transcript(request);
        self.close();
    }

    fn note_transcript(&self, request: &Request) {
        if request.transcript.is_some() && self.gate.policy().wants_prompts() {
            request.prompts().for_each(|prompt| self.note(&prompt));
        }
    }

    fn note(&self, Prompt { text, session }: &Prompt) {
        let speaker = Speaker {
            agent: self.agent(),
            session: session.as_deref(),
            capability: None,
        };
        // If this fails, none of its values is trusted.
        let _ = self.gate.note_prompt(speaker, text);
    }

    pub fn report(self, report: Report) -> Result<bool, GateError> {
        let wanted = report
            .returned
            .filter(|_| self.gate.policy().wants_results());
        if let Some(data) = wanted.and_then(Returned::into_data) {
            let _ = self.gate.note_reported_result(&report.key, &data);
        }
        let recorded = self.gate.report(&report.key, report.status);
        self.close();
        recorded
    }

    /// Every receipt is synced by now, in the write-ahead file. Closing the store would fold that
    /// file in and remove it, with more syncs than the decision took. So it is left to grow, but
    /// only a little, because the next hook must read it through.
    fn close(self) {
        let mut write_ahead = self.gate.home().store_path().into_os_string();
        write_ahead.push("-wal");
        if std::fs::metadata(write_ahead).is_ok_and(|file| file.len() < WRITE_AHEAD_LIMIT) {
            std::mem::forget(self.gate);
        }
    }

    fn agent(&self) -> &str {
        self.hook.agent.as_deref().unwrap_or(self.hook.host.name())
    }

    fn by_agent(&self, call: Call) -> Call {
        Call {
            agent: self.agent().into(),
            ..call
        }
    }
}

/// Whether a proxy for this server runs now, and the server has offered a tool by one of these names.
pub(super) fn is_served(
    home: &Home,
    server: &str,
    policy: &str,
    spellings: &[String],
) -> Result<bool, GateError> {
    let desk = Desk::open(home.clone())?;
    let name = format!("proxy {server}");
    let enforcers = desk.enforcers(policy)?;
    let is_running = enforcers.iter().any(|it| it.name == name && it.pid != 0);
    let is_offered = |tool: &String| {
        desk.store()
            .pin(server, tool)
            .is_ok_and(|pin| pin.is_some())
    };
    Ok(is_running && spellings.iter().any(is_offered))
}
