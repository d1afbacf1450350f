//! Asking a remote gate about a call.

use std::time::{Duration, Instant};

use portcullis_gate_core::{Digest, Effect};
use portcullis_receipt::event::Status;
use serde::Serialize;
use serde_json::{Value, json};

use crate::credentials::random;
use crate::wire::{Cause, Empty, MAX_WAIT_MS, Outcome, Prompt, Sources, Wait, is_id};
use crate::{Client, RemoteError, Reply, Request};

impl Client {
    /// Has a call decided. Whatever goes wrong, the answer is a deny.
    pub fn decide(&self, mut request: Request) -> Reply {
        let id = match (request.id.take(), random()) {
            (Some(id), _) => id,
            (None, Ok(bytes)) => Digest(bytes).to_string(),
            (None, Err(error)) => return Reply::fault(String::new(), &error),
        };
        request.id = Some(id.clone());
        self.decision("/v1/decisions", &request, &id, Duration::ZERO)
            .unwrap_or_else(|error| Reply::fault(id, &error))
    }

    /// Waits until a held call is decided again. If `timeout` passes first, the hold comes back,
    /// still pending. Any other reply comes back as it is.
    pub fn wait(&self, mut reply: Reply, timeout: Duration) -> Reply {
        let started = Instant::now();
        while reply.decision == Effect::Hold && !reply.delegated {
            let remaining = timeout.saturating_sub(started.elapsed());
            let turn = remaining.min(Duration::from_millis(MAX_WAIT_MS));
            let body = Wait {
                timeout_ms: turn.as_millis().try_into().unwrap_or(MAX_WAIT_MS),
            };
            reply = route(&reply.id, "wait")
                .and_then(|path| self.decision(&path, &body, &reply.id, turn))
                .unwrap_or_else(|error| Reply::fault(reply.id, &error));
            if turn == remaining {
                break;
            }
        }
        reply
    }

    /// Withdraws a held call, so that no later answer can start it.
    pub fn cancel(&self, id: &str) -> Result<(), RemoteError> {
        self.post(&route(id, "cancel")?, &Empty {}, Duration::ZERO)
            .map(|Empty {}| ())
    }

    /// Records how a released call ended. The gate refuses this for a held or denied call.
    pub fn report(&self, id: &str, status: Status) -> Result<(), RemoteError> {
        self.post(&route(id, "outcome")?, &Outcome { status }, Duration::ZERO)
            .map(|Empty {}| ())
    }

    /// What the gate would take from this client.
    pub fn sources(&self) -> Result<Sources, RemoteError> {
        self.get("/v1/sources")
    }

    /// Tells the gate what the user asked. It takes an application's key.
    pub fn note_prompt(&self, prompt: &Prompt) -> Result<(), RemoteError> {
        self.post("/v1/prompts", prompt, Duration::ZERO)
            .map(|Empty {}| ())
    }

    /// Tells the gate what a released call returned, before [`Self::report`] and before the agent
    /// sees it. It takes an application's key.
    pub fn note_result(&self, id: &str, result: &Value) -> Result<(), RemoteError> {
        let body = json!({ "result": result });
        self.post(&route(id, "result")?, &body, Duration::ZERO)
            .map(|Empty {}| ())
    }

    fn decision(
        &self,
        path: &str,
        body: &impl Serialize,
        id: &str,
        wait: Duration,
    ) -> Result<Reply, RemoteError> {
        let reply: Reply = self.post(path, body, wait)?;
        let flaw = match reply.decision {
            _ if reply.id != id => "it is about another call",
            Effect::Allow | Effect::Hold if reply.receipt.is_none() => "it cites no receipt",
            Effect::Hold if reply.hold.is_none() => "it names no hold",
            Effect::Allow | Effect::Hold | Effect::Deny => return Ok(reply),
        };
        Err(RemoteError::Malformed(flaw.into()))
    }
}

impl Reply {
    fn fault(id: String, error: &RemoteError) -> Self {
        Self {
            id,
            decision: Effect::Deny,
            rule: None,
            reason: error.to_string(),
            message: Some(format!(
                "This call did not run. Portcullis could not clear it, and so denied it: {error}"
            )),
            cause: Some(Cause::Fault),
            notes: Vec::new(),
            receipt: None,
            hold: None,
            expires_at: None,
            delegated: false,
            attended: false,
            wants_result: false,
        }
    }
}

fn route(id: &str, action: &str) -> Result<String, RemoteError> {
    if is_id(id) {
        Ok(format!("/v1/decisions/{id}/{action}"))
    } else {
        Err(RemoteError::Setup("that is not a decision's id".into()))
    }
}
