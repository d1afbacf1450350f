//! Every route, and who may use it.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use portcullis_gate_core::json;
use portcullis_remote::OPENAPI;
use portcullis_remote::wire::is_id;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::access::Role;
use super::{
    Rejection, Service, ServiceError, auth, decisions, guard, health, metrics, mount, operators,
    provenance,
};

pub const BAD_ID: &str = "an id has 1 to 128 letters, digits, `-` and `_`";
const JSON: [(header::HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

pub async fn router(service: &Arc<Service>) -> Result<Router, ServiceError> {
    let state = || Arc::clone(service);
    let for_agents = Router::new()
        .route(decisions::ROUTE, post(decisions::decide))
        .route("/v1/decisions/{id}/wait", post(decisions::wait))
        .route("/v1/decisions/{id}/cancel", post(decisions::cancel))
        .route("/v1/decisions/{id}/outcome", post(decisions::report))
        .route("/v1/decisions/{id}/result", post(provenance::result))
        .route("/v1/prompts", post(provenance::prompt))
        .route("/v1/sources", get(provenance::sources))
        .with_state(state())
        .merge(mount::router(service).await?)
        .route_layer(from_fn_with_state(state(), auth::agents));
    let from = |role| from_fn_with_state((state(), role), auth::operators);
    let for_viewers = Router::new()
        .route("/v1/operator", get(operators::identity))
        .route("/v1/holds", get(operators::holds))
        .route("/v1/holds/{id}", get(operators::hold))
        .route("/console/view", post(operators::console))
        .route(metrics::ROUTE, get(metrics::metrics))
        .route_layer(from(Role::Viewer));
    let for_approvers = Router::new()
        .route("/v1/holds/{id}/approve", post(operators::approve))
        .route("/v1/holds/{id}/deny", post(operators::deny))
        .route("/console/attend", post(operators::attend))
        .route_layer(from(Role::Approver));
    let for_administrators = Router::new()
        .route("/v1/stops", post(operators::stop))
        .route("/v1/revocations", post(operators::revoke))
        .route("/v1/pins", post(operators::accept))
        .route_layer(from(Role::Administrator));
    let for_anyone = Router::new()
        .route("/healthz", get(health::healthz))
        .route("/openapi.json", get(async || (JSON, OPENAPI)));

    Ok(for_anyone
        .merge(for_viewers)
        .merge(for_approvers)
        .merge(for_administrators)
        .with_state(state())
        .merge(for_agents)
        .fallback(async || Rejection::NotFound("there is no such route".into()))
        .method_not_allowed_fallback(async || Rejection::WrongMethod)
        // Authentication has read the body, under the configured limit.
        .layer(DefaultBodyLimit::disable())
        .layer(from_fn_with_state(state(), guard::guard)))
}

/// The id of a decision or a hold, from the path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Rejection;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Rejection> {
        match Path::<String>::from_request_parts(head, state).await {
            Ok(Path(id)) if is_id(&id) => Ok(Self(id)),
            Ok(_) | Err(_) => Err(Rejection::Malformed(BAD_ID.into())),
        }
    }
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
    object(body)?;
    serde_json::from_slice(body).map_err(|error| Rejection::Malformed(error.to_string()))
}

/// The members of a request's JSON object, for values that must not pass through serde.
pub fn object(body: &[u8]) -> Result<Map<String, Value>, Rejection> {
    match json::parse(body) {
        Ok(Value::Object(members)) => Ok(members),
        Ok(_) => Err(Rejection::Malformed("the body must be an object".into())),
        Err(error) => Err(Rejection::Malformed(error.to_string())),
    }
}
