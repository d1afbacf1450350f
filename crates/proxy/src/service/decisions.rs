//! The decisions API, for agents that run their tools themselves.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use portcullis_gate::{Cause, Decision, Definition, Proposal};
use portcullis_gate_core::{Call, Effect, TOOLS_CALL};
use portcullis_remote::wire::{self, Empty, MAX_WAIT_MS, Outcome, Reply, Request, Wait};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use super::access::random;
use super::routes::{BAD_ID, Id, json, parse};
use super::waiting::Slot;
use super::{Caller, Rejection, Service, blocking};
use crate::message::reply::{Refusal, Stopped};
use crate::sync::lock;

pub const ROUTE: &str = "/v1/decisions";

const POLL_INTERVAL: Duration = Duration::from_millis(25);
const NAME_LENGTH: RangeInclusive<usize> = 1..=1024;
/// An empty `cwd` says that relative paths start in no folder of the gate's machine.
const PATH_LENGTH: RangeInclusive<usize> = 0..=4096;

pub async fn decide(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Result<Response, Rejection> {
    blocking(move || {
        let (id, proposal) = proposal(&service, &caller, &body).inspect_err(|_| {
            let call = Call {
                agent: caller.agent.clone(),
                ..Call::method(TOOLS_CALL, Value::Null)
            };
            service.gate.refuse(call, "the request is not a valid call");
        })?;
        let decision = service.gate.decide(proposal);
        let reply = reply(&service, &id, &decision);
        // An id that is used again stands for its latest call.
        service.waiting.forget(&caller, &id);
        if let Decision::Hold(held) = decision
            && !held.delegated
        {
            service.waiting.keep(&caller, &id, held, body.len());
        }
        Ok(json(&reply))
    })
    .await?
}

pub async fn wait(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    let Wait { timeout_ms } = parse(&body)?;
    if timeout_ms > MAX_WAIT_MS {
        return Err(Rejection::Malformed(format!(
            "`timeout_ms` is at most {MAX_WAIT_MS}"
        )));
    }
    let slot = service.waiting.find(&caller, &id).ok_or_else(not_waiting)?;
    let deadline = Instant::now() + Duration::from_millis(timeout_ms);
    let waiter = Arc::new((Arc::clone(&service), caller, id, slot));
    loop {
        let waiter = Arc::clone(&waiter);
        let reply = blocking(move || {
            let (service, caller, id, slot) = &*waiter;
            look(service, caller, id, slot)
        });
        let reply = reply.await??;
        if reply.decision != Effect::Hold || reply.delegated || Instant::now() >= deadline {
            return Ok(json(&reply));
        }
        tokio::select! {
            () = sleep(POLL_INTERVAL) => {}
            () = service.draining() => return Ok(json(&reply)),
        }
    }
}

/// Has a held call decided again, if its hold has been answered.
fn look(service: &Service, caller: &Caller, id: &str, slot: &Slot) -> Result<Reply, Rejection> {
    if service.has_lapsed(caller) {
        return Err(Rejection::Unauthenticated(
            "the key was revoked, or has expired".into(),
        ));
    }
    let mut slot = lock(slot);
    let held = slot.take().ok_or_else(not_waiting)?;
    let decision = service.gate.wait(held, Duration::ZERO);
    let reply = reply(service, id, &decision);
    match decision {
        Decision::Hold(held) if !held.delegated => *slot = Some(held),
        Decision::Hold(_) | Decision::Allow(_) | Decision::Deny(_) => {
            service.waiting.forget(caller, id);
        }
    }
    Ok(reply)
}

pub async fn cancel(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    let Empty {} = parse(&body)?;
    let slot = service.waiting.find(&caller, &id).ok_or_else(not_waiting)?;
    blocking(move || {
        let hold = lock(&slot).as_ref().map(|held| held.id.clone());
        if service.gate.cancel(&hold.ok_or_else(not_waiting)?)? {
            Ok(json(&Empty {}))
        } else {
            Err(Rejection::Conflict("the hold is no longer pending".into()))
        }
    })
    .await?
}

pub async fn report(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    let Outcome { status } = parse(&body)?;
    let key = outcome_key(&caller, &id);
    if blocking(move || service.gate.report(&key, status)).await?? {
        return Ok(json(&Empty {}));
    }
    Err(Rejection::Conflict(
        "no call of yours was released under this id, or its outcome is already recorded".into(),
    ))
}

fn proposal(
    service: &Service,
    caller: &Caller,
    body: &[u8],
) -> Result<(String, Proposal), Rejection> {
    let request = request(body).map_err(Rejection::Malformed)?;
    let id = match request.id {
        Some(id) => id,
        None => random()
            .map_err(|error| Rejection::Unavailable(error.to_string()))?
            .to_string(),
    };
    let call = Call {
        agent: caller.agent.clone(),
        server: request.server,
        session: request.session,
        method: request.method.unwrap_or_else(|| TOOLS_CALL.into()),
        tool: request.tool,
        arguments: request.arguments.unwrap_or_else(|| Map::new().into()),
        cwd: request.cwd,
    };
    let proposal = Proposal {
        definition: Definition::of(&call, service.catalogue.as_ref()),
        capability: caller.capability.clone(),
        may_delegate: request.may_delegate && !service.gate.home().is_attended(),
        outcome_key: Some(outcome_key(caller, &id)),
        ..Proposal::new(call)
    };
    Ok((id, proposal))
}

fn request(body: &[u8]) -> Result<Request, String> {
    let mut value = portcullis_gate_core::json::parse(body).map_err(|error| error.to_string())?;
    let members = value.as_object_mut().ok_or("the body must be an object")?;
    // The arguments are judged as they were parsed, and do not pass through serde.
    let arguments = members.remove("arguments").filter(|it| !it.is_null());
    let request = Request {
        arguments,
        ..serde_json::from_value(value).map_err(|error| error.to_string())?
    };

    let is_tool_call = request.method.as_deref().is_none_or(|it| it == TOOLS_CALL);
    if is_tool_call != request.tool.is_some() {
        return Err("give `tool` for a tool call, or else `method`".into());
    }
    if request.arguments.as_ref().is_some_and(|it| !it.is_object()) {
        return Err("`arguments` must be an object".into());
    }
    if request.id.as_deref().is_some_and(|id| !wire::is_id(id)) {
        return Err(BAD_ID.into());
    }
    for (name, text, lengths) in [
        ("tool", &request.tool, NAME_LENGTH),
        ("method", &request.method, NAME_LENGTH),
        ("server", &request.server, NAME_LENGTH),
        ("session", &request.session, NAME_LENGTH),
        ("cwd", &request.cwd, PATH_LENGTH),
    ] {
        if text
            .as_ref()
            .is_some_and(|it| !lengths.contains(&it.chars().count()))
        {
            let (least, most) = lengths.into_inner();
            return Err(format!("`{name}` must have {least} to {most} characters"));
        }
    }
    Ok(request)
}

fn not_waiting() -> Rejection {
    Rejection::NotFound(
        "no call of yours is waiting under this id; repeat the call to join its hold".into(),
    )
}

/// The store takes an outcome only under the key of a call that it released.
fn outcome_key(caller: &Caller, id: &str) -> String {
    format!("api {} {id}", caller.id)
}

fn reply(service: &Service, id: &str, decision: &Decision) -> Reply {
    let notice = decision.notice();
    if notice.receipt.is_none() {
        service.probe.note_failed_commit();
    }
    let mut reply = Reply {
        id: id.into(),
        decision: decision.effect(),
        rule: notice.rule.clone(),
        reason: notice.reason.clone(),
        message: None,
        cause: None,
        notes: notice.notes.clone(),
        receipt: notice.receipt.map(|receipt| receipt.id),
        hold: notice.hold.clone(),
        expires_at: None,
        delegated: false,
        attended: false,
    };
    match decision {
        Decision::Allow(_) => {}
        Decision::Hold(held) => {
            reply.message = Some(Refusal::still_held(notice, Stopped::Call).into_text());
            reply.expires_at = Some(held.expires_at);
            reply.delegated = held.delegated;
            reply.attended = service.gate.home().is_attended();
        }
        Decision::Deny(denial) => {
            reply.message = Some(Refusal::denied(denial, Stopped::Call).into_text());
            reply.cause = Some(match denial.cause {
                Cause::Judged => wire::Cause::Judged,
                Cause::Fault => wire::Cause::Fault,
                Cause::Operator => wire::Cause::Operator,
                Cause::Expired => wire::Cause::Expired,
                Cause::Cancelled => wire::Cause::Cancelled,
                Cause::Used => wire::Cause::Used,
            });
        }
    }
    reply
}
