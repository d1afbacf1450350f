//! A decision, and the one step that may follow it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use portcullis_gate::{DID_NOT_RUN, Decision, Gate, Held, Ticket};
use portcullis_gate_core::{Effect, json};
use portcullis_receipt::event::Status;
use portcullis_remote::{Client, Reply};
use pyo3::prelude::*;

use crate::invalid;

/// What a gate said of a call.
#[pyclass(frozen, module = "portcullis._native")]
pub struct Answer {
    #[pyo3(get)]
    decision: &'static str,
    #[pyo3(get)]
    rule: Option<String>,
    #[pyo3(get)]
    reason: String,
    #[pyo3(get)]
    message: Option<String>,
    #[pyo3(get)]
    receipt: Option<String>,
    #[pyo3(get)]
    hold: Option<String>,
    #[pyo3(get)]
    wants_result: bool,
    next: Mutex<Option<Next>>,
}

enum Next {
    Finish(Arc<Gate>, Ticket),
    Wait(Arc<Gate>, Held),
    Remote(Arc<Client>, Reply),
}

impl Answer {
    pub fn local(gate: Arc<Gate>, decision: Decision) -> Self {
        let (effect, notice) = (decision.effect(), decision.notice().clone());
        let wants_result = matches!(&decision, Decision::Allow(permit) if permit.wants_result());
        let (explanation, next) = match decision {
            Decision::Allow(permit) => (None, Some(Next::Finish(gate, permit.release().ticket))),
            Decision::Hold(held) => (
                Some(notice.hold_explanation()),
                Some(Next::Wait(gate, held)),
            ),
            Decision::Deny(denial) => (Some(denial.explanation()), None),
        };
        Self {
            decision: effect.name(),
            rule: notice.rule,
            reason: notice.reason,
            message: explanation.map(|text| format!("{DID_NOT_RUN} {text}")),
            receipt: notice.receipt.map(|receipt| receipt.id.to_string()),
            hold: notice.hold,
            wants_result,
            next: Mutex::new(next),
        }
    }

    pub fn remote(client: Arc<Client>, reply: Reply) -> Self {
        let Reply {
            decision,
            rule,
            reason,
            message,
            receipt,
            hold,
            wants_result,
            ..
        } = reply.clone();
        Self {
            decision: decision.name(),
            rule,
            reason,
            message,
            receipt: receipt.map(|receipt| receipt.to_string()),
            hold,
            wants_result,
            next: Mutex::new((decision != Effect::Deny).then_some(Next::Remote(client, reply))),
        }
    }

    fn take_next(&self) -> Option<Next> {
        self.next.lock().take()
    }
}

#[pymethods]
impl Answer {
    /// Waits on a hold, and gives the answer that replaces this one.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<Self> {
        let timeout = Duration::try_from_secs_f64(seconds).map_err(invalid)?;
        py.detach(|| match self.take_next() {
            Some(Next::Wait(gate, held)) => {
                let decision = gate.wait(held, timeout);
                Ok(Self::local(gate, decision))
            }
            Some(Next::Remote(client, reply)) => {
                let reply = client.wait(reply, timeout);
                Ok(Self::remote(client, reply))
            }
            Some(Next::Finish(..)) | None => Err(invalid("the call is not held")),
        })
    }

    /// Gives up a call that has not started. If the gate cannot be told, a hold lapses by itself.
    fn withdraw(&self, py: Python<'_>) {
        py.detach(|| match self.take_next() {
            Some(Next::Finish(gate, ticket)) => gate.finish(ticket, Status::Cancelled),
            Some(Next::Wait(gate, held)) => drop(gate.cancel(&held.id)),
            Some(Next::Remote(client, reply)) => drop(match reply.decision {
                Effect::Allow => client.report(&reply.id, Status::Cancelled),
                Effect::Hold | Effect::Deny => client.cancel(&reply.id),
            }),
            None => {}
        });
    }

    /// Tells the gate what an allowed call returned, as JSON text, before it is finished.
    fn note_result(&self, py: Python<'_>, result: &str) -> PyResult<()> {
        py.detach(|| {
            let data = json::parse(result.as_bytes()).map_err(invalid)?;
            match &*self.next.lock() {
                Some(Next::Finish(gate, ticket)) => {
                    gate.note_result(ticket, &data).map_err(invalid)
                }
                Some(Next::Remote(client, reply)) => {
                    client.note_result(&reply.id, &data).map_err(invalid)
                }
                Some(Next::Wait(..)) | None => Err(invalid("the call is not running")),
            }
        })
    }

    /// Records how an allowed call ended, once. If the gate cannot be told, it reads as unknown.
    fn finish(&self, py: Python<'_>, status: &str) -> PyResult<()> {
        let status = [Status::Ok, Status::Error, Status::Cancelled]
            .into_iter()
            .find(|known| known.name() == status)
            .ok_or_else(|| invalid("an outcome is `ok`, `error` or `cancelled`"))?;
        py.detach(|| match self.take_next() {
            Some(Next::Finish(gate, ticket)) => gate.finish(ticket, status),
            Some(Next::Remote(client, reply)) => drop(client.report(&reply.id, status)),
            Some(Next::Wait(..)) | None => {}
        });
        Ok(())
    }
}
