//! The routes of operators. [`routes`](super::routes) says which role each one takes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use portcullis_gate::{Answer, Desk, GateError};
use portcullis_remote::operators::{Acceptance, Answered, Identity, Note, Revocation, Stop, Stops};
use portcullis_remote::wire::Empty;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::access::Grant;
use super::routes::{Id, json, parse};
use super::{Rejection, Service, blocking};
use crate::sync::lock;

/// How long after its last request a remote console counts as open.
const ATTENDANCE: Duration = Duration::from_secs(2);

type Shared = State<Arc<Service>>;

/// What operators are shown of the home, as JSON. It changes nothing.
pub trait Views: Send + Sync {
    /// The pending holds, oldest first.
    fn holds(&self) -> Result<Vec<Value>, GateError>;
    /// One hold, whatever its state.
    fn hold(&self, id: &str) -> Result<Value, GateError>;
    /// What a console of the same version asks for.
    fn console(&self, request: &[u8]) -> Result<Box<RawValue>, GateError>;
}

pub async fn identity(Extension(Grant { name, role, .. }): Extension<Grant>) -> Response {
    json(&Identity { name, role })
}

pub async fn holds(State(service): Shared) -> Result<Response, Rejection> {
    let holds = blocking(move || service.views.holds()).await??;
    Ok(json(&BTreeMap::from([("holds", holds)])))
}

pub async fn hold(State(service): Shared, Id(id): Id) -> Result<Response, Rejection> {
    Ok(json(&blocking(move || service.views.hold(&id)).await??))
}

pub async fn console(State(service): Shared, body: Bytes) -> Result<Response, Rejection> {
    Ok(json(
        &blocking(move || service.views.console(&body)).await??,
    ))
}

/// Tells the hooks of the home, and of its fleet, that someone who can answer a hold is watching.
pub async fn attend(State(service): Shared) -> Result<Response, Rejection> {
    // The fleet counts a console for as long as the connection that said so is open.
    let attendance = blocking(move || {
        let desk = lock(&service.desk).reopen()?;
        Ok::<_, GateError>((desk.attend()?, desk))
    })
    .await??;
    tokio::spawn(async move {
        tokio::time::sleep(ATTENDANCE).await;
        tokio::task::spawn_blocking(move || drop(attendance));
    });
    Ok(json(&Empty {}))
}

pub async fn approve(
    State(service): Shared,
    Extension(operator): Extension<Grant>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    answer(service, operator, id, Answer::Approve, parse(&body)?).await
}

pub async fn deny(
    State(service): Shared,
    Extension(operator): Extension<Grant>,
    Id(id): Id,
    body: Bytes,
) -> Result<Response, Rejection> {
    answer(service, operator, id, Answer::Deny, parse(&body)?).await
}

async fn answer(
    service: Arc<Service>,
    operator: Grant,
    id: String,
    answer: Answer,
    Note { note }: Note,
) -> Result<Response, Rejection> {
    at_desk(service, move |desk| {
        let signer = desk.signer(Some(&operator.name))?;
        let record = desk.answer(&id, answer, note.as_deref(), &signer)?;
        Ok(Answered {
            id: record.id,
            state: record.hold.state,
        })
    })
    .await
}

pub async fn stop(
    State(service): Shared,
    Extension(operator): Extension<Grant>,
    body: Bytes,
) -> Result<Response, Rejection> {
    let Stop { agent, stopped } = parse(&body)?;
    if agent.as_deref() == Some("") {
        return Err(Rejection::Malformed("`agent` is blank".into()));
    }
    at_desk(service, move |desk| {
        let signer = desk.signer(Some(&operator.name))?;
        desk.set_stopped(agent.as_deref(), stopped, &signer)?;
        Ok(Stops::from_iter(desk.store().stops()?))
    })
    .await
}

pub async fn revoke(State(service): Shared, body: Bytes) -> Result<Response, Rejection> {
    let Revocation { link } = parse(&body)?;
    at_desk(service, move |desk| desk.revoke(link).map(|()| Empty {})).await
}

pub async fn accept(
    State(service): Shared,
    Extension(operator): Extension<Grant>,
    body: Bytes,
) -> Result<Response, Rejection> {
    let change: Acceptance = parse(&body)?;
    at_desk(service, move |desk| {
        let signer = desk.signer(Some(&operator.name))?;
        desk.accept(&change.server, &change.tool, change.definition, &signer)?;
        Ok(Empty {})
    })
    .await
}

async fn at_desk<T: Serialize + Send + 'static>(
    service: Arc<Service>,
    work: impl FnOnce(&Desk) -> Result<T, GateError> + Send + 'static,
) -> Result<Response, Rejection> {
    Ok(json(&blocking(move || work(&lock(&service.desk))).await??))
}
