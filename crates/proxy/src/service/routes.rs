//! Every route, and who may use it.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use portcullis_gate_core::json;
use portcullis_remote::OPENAPI;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Rejection, Service, ServiceError, auth, decisions, guard, mount};

const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

pub async fn router(service: &Arc<Service>) -> Result<Router, ServiceError> {
    let state = || Arc::clone(service);
    let for_agents = Router::new()
        .route(decisions::ROUTE, post(decisions::decide))
        .route("/v1/decisions/{id}/wait", post(decisions::wait))
        .route("/v1/decisions/{id}/cancel", post(decisions::cancel))
        .route("/v1/decisions/{id}/outcome", post(decisions::report))
        .with_state(state())
        .merge(mount::router(service).await?)
        .route_layer(from_fn_with_state(state(), auth::agents));
    let for_anyone = Router::new().route("/openapi.json", get(async || (JSON, OPENAPI)));

    Ok(for_agents
        .merge(for_anyone)
        .fallback(async || Rejection::NotFound("there is no such route".into()))
        .method_not_allowed_fallback(async || Rejection::WrongMethod)
        // Authentication has read the body, under the configured limit.
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state(state(), guard::guard)))
}

/// A reply with a JSON body.
pub fn json(body: &impl Serialize) -> Response {
    match serde_json::to_vec(body) {
        Ok(bytes) => (JSON, bytes).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Reads a request's JSON object, strictly.
pub fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Rejection> {
    let value = json::parse(body).map_err(|error| Rejection::Malformed(error.to_string()))?;
    if !value.is_object() {
        return Err(Rejection::Malformed("the body must be an object".into()));
    }
    serde_json::from_slice(body).map_err(|error| Rejection::Malformed(error.to_string()))
}
