//! The decisions API, for agents that run their tools themselves. It keeps nothing in memory
//! between requests, so each may go to another gate of the same store.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use portcullis_gate::{Decision, Definition, Held, Proposal};
use portcullis_gate_core::{Call, TOOLS_CALL};
use portcullis_remote::wire::{self, Empty, MAX_WAIT_MS, Outcome, Reply, Request, Wait};
use serde_json::{Map, Value};
use tokio::time::{Instant, sleep};

use super::access::random;
use super::routes::{BAD_ID, Id, json, object, parse};
use super::{Caller, Rejection, Service, blocking};
use crate::message::reply::{Refusal, Stopped};
use crate::sync::lock;

pub const ROUTE: &str = "/v1/decisions";

const POLL_INTERVAL: Duration = Duration::from_millis(25);
pub const NAME_LENGTH: RangeInclusive<usize> = 1..=1024;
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
        park(&service, &decision, None)?;
        Ok(json(&reply(&service, &caller, &id, &decision)))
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
    let deadline = Instant::now() + Duration::from_millis(timeout_ms);
    let waiter = Arc::new((Arc::clone(&service), caller, id));
    let mut known = None;
    loop {
        let waiter = Arc::clone(&waiter);
        let (reply, decision) = blocking(move || {
            let (service, caller, id) = &*waiter;
            let held = known.map_or_else(|| resume(service, caller, id), Ok)?;
            let decision = look(service, caller, held)?;
            Ok::<_, Rejection>((reply(service, caller, id, &decision), decision))
        })
        .await??;
        match decision {
            Decision::Hold(held) if Instant::now() < deadline => known = Some(held),
            Decision::Hold(_) | Decision::Allow(_) | Decision::Deny(_) => return Ok(json(&reply)),
        }
        tokio::select! {
            () = sleep(POLL_INTERVAL) => {}
            () = service.draining() => return Ok(json(&reply)),
        }
    }
}

/// Has a held call decided again, if its hold has been answered.
fn look(service: &Service, caller: &Caller, held: Held) -> Result<Decision, Rejection> {
    if service.has_lapsed(caller)? {
        return Err(Rejection::Unauthenticated(
            "the key was revoked, or has expired".into(),
        ));
    }
    let parked = held.id.clone();
    let decision = service.gate.wait(held, Duration::ZERO);
    park(service, &decision, Some(&parked))?;
    Ok(decision)
}

/// Lets a held call be waited on, unless it is `parked` under this very hold.
fn park(service: &Service, decision: &Decision, parked: Option<&str>) -> Result<(), Rejection> {
    if let Decision::Hold(held) = decision
        && !held.delegated
        && parked != Some(&held.id)
    {
        service.gate.park(held)?;
    }
    Ok(())
}

fn resume(service: &Service, caller: &Caller, id: &str) -> Result<Held, Rejection> {
    let propose = |call| propose(service, caller, id, call);
    let key = outcome_key(caller, id);
    let held = service.gate.resume(&lock(&service.desk), &key, propose)?;
    held.ok_or_else(|| {
        Rejection::NotFound(
            "no call of yours is waiting under this id; repeat the call to join its hold".into(),
        )
    })
}

pub async fn cancel(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    let Empty {} = parse(&body)?;
    blocking(move || {
        if service.gate.cancel(&resume(&service, &caller, &id)?.id)? {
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
        may_delegate: request.may_delegate && !service.gate.is_attended(),
        ..propose(service, caller, &id, call)
    };
    Ok((id, proposal))
}

fn propose(service: &Service, caller: &Caller, id: &str, call: Call) -> Proposal {
    Proposal {
        definition: Definition::of(&call, service.catalogue.as_ref()),
        capability: caller.capability.clone(),
        outcome_key: Some(outcome_key(caller, id)),
        ..Proposal::new(call)
    }
}

fn request(body: &[u8]) -> Result<Request, String> {
    let mut members = object(body).map_err(|error| error.to_string())?;
    // The arguments are judged as they were parsed, and do not pass through serde.
    let arguments = members.remove("arguments").filter(|it| !it.is_null());
    let request = Request {
        arguments,
        ..serde_json::from_value(members.into()).map_err(|error| error.to_string())?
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
        check_length(name, text.as_deref(), lengths)?;
    }
    Ok(request)
}

pub fn check_length(
    name: &str,
    text: Option<&str>,
    lengths: RangeInclusive<usize>,
) -> Result<(), String> {
    if text.is_none_or(|it| lengths.contains(&it.chars().count())) {
        return Ok(());
    }
    let (least, most) = lengths.into_inner();
    Err(format!("`{name}` must have {least} to {most} characters"))
}

/// The store takes an outcome only under the key of a call that it released.
pub fn outcome_key(caller: &Caller, id: &str) -> String {
    format!("api {} {id}", caller.id)
}

fn reply(service: &Service, caller: &Caller, id: &str, decision: &Decision) -> Reply {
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
        wants_result: false,
    };
    match decision {
        Decision::Allow(permit) => {
            reply.wants_result = caller.is_application && permit.wants_result()
        }
        Decision::Hold(held) => {
            reply.message = Some(Refusal::still_held(notice, Stopped::Call).into_text());
            reply.expires_at = Some(held.expires_at);
            reply.delegated = held.delegated;
            reply.attended = service.gate.is_attended();
        }
        Decision::Deny(denial) => {
            reply.message = Some(Refusal::denied(denial, Stopped::Call).into_text());
            reply.cause = Some(denial.cause);
        }
    }
    reply
}
