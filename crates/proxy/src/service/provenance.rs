//! What an application tells the gate of its agent's sessions. An agent's own key or capability can
//! say none of it, or the agent could make any value trusted.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::HeaderName;
use axum::middleware::Next;
use axum::response::Response;
use portcullis_gate::Speaker;
use portcullis_remote::wire::{Empty, Prompt, SESSION_HEADER, Sources};

use super::decisions::{NAME_LENGTH, check_length, outcome_key};
use super::guard::only;
use super::routes::{Id, json, object, parse};
use super::{Caller, Rejection, Service, blocking};

/// What the policy would take from this caller, so that it need send no more.
pub async fn sources(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
) -> Result<Response, Rejection> {
    let policy = blocking(move || service.gate.policy()).await?;
    Ok(json(&Sources {
        prompts: caller.is_application && policy.wants_prompts(),
        results: caller.is_application && policy.wants_results(),
    }))
}

pub async fn prompt(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    body: Bytes,
) -> Result<Response, Rejection> {
    require_application(&caller)?;
    let Prompt { text, session } = parse(&body)?;
    check_session(session.as_deref())?;
    blocking(move || {
        let speaker = Speaker {
            agent: &caller.agent,
            session: session.as_deref(),
            capability: None,
        };
        service.gate.note_prompt(speaker, &text)
    })
    .await??;
    Ok(json(&Empty {}))
}

pub async fn result(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Caller>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    require_application(&caller)?;
    blocking(move || {
        let mut members = object(&body)?;
        let result = members.remove("result").filter(|_| members.is_empty());
        let result = result
            .ok_or_else(|| Rejection::Malformed("the body must have only a `result`".into()))?;
        let key = outcome_key(&caller, &id);
        service.gate.note_reported_result(&key, &result)?;
        Ok(json(&Empty {}))
    })
    .await?
}

/// Gives an MCP request's [`Caller`] the session that its header names.
pub async fn name_session(mut request: Request, next: Next) -> Result<Response, Rejection> {
    let named = only(request.headers(), &HeaderName::from_static(SESSION_HEADER))?;
    check_session(named)?;
    if let Some(session) = named.map(str::to_owned)
        && let Some(caller) = request.extensions_mut().get_mut::<Caller>()
    {
        require_application(caller)?;
        caller.session = Some(session);
    }
    Ok(next.run(request).await)
}

fn check_session(session: Option<&str>) -> Result<(), Rejection> {
    check_length("session", session, NAME_LENGTH).map_err(Rejection::Malformed)
}

fn require_application(caller: &Caller) -> Result<(), Rejection> {
    if caller.is_application {
        return Ok(());
    }
    Err(Rejection::Forbidden(
        "this takes an application's key, from `portcullis access issue --agent NAME --application`"
            .into(),
    ))
}
