//! Where MCP joins the service.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn;
use axum::routing::post;
use serde::Deserialize;

use super::config::duration;
use super::{Service, ServiceError, provenance};
use crate::endpoint::{self, Endpoint};
use crate::stdio::DEFAULT_MAX_MESSAGE;
use crate::upstream::{Upstream, UpstreamConfig};

/// The `[mcp]` section of the configuration.
#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpConfig {
    /// The servers, by their names in policies and receipts.
    pub upstream: BTreeMap<String, UpstreamConfig>,
    /// How long a held call waits before the agent is told to repeat it.
    #[serde(deserialize_with = "duration")]
    pub hold_wait: Duration,
    /// How long a session lasts with no request and no stream.
    #[serde(deserialize_with = "duration")]
    pub idle_timeout: Duration,
    /// How many sessions one caller may have.
    pub max_sessions: usize,
    /// The largest message from a server, in bytes.
    pub max_message: usize,
}

impl Default for McpConfig {
    fn default() -> Self {
        Self {
            upstream: BTreeMap::new(),
            hold_wait: Duration::from_secs(50),
            idle_timeout: Duration::from_secs(30 * 60),
            max_sessions: 2048,
            max_message: DEFAULT_MAX_MESSAGE,
        }
    }
}

/// The route `/mcp`, if there is a server to put behind it. Each request has a
/// [`Caller`](super::Caller) among its extensions, and its body is in memory.
pub async fn router(service: &Arc<Service>) -> Result<Router, ServiceError> {
    let folder = std::path::absolute(service.config.folder.join("."))?;
    let upstreams = Upstream::load(&service.config.mcp.upstream, &folder)
        .map_err(|error| ServiceError::Invalid(error.to_string()))?;
    if upstreams.is_empty() {
        return Ok(Router::new());
    }
    let methods = post(endpoint::post)
        .get(endpoint::get)
        .delete(endpoint::delete)
        .route_layer(from_fn(provenance::name_session));
    let endpoint = Endpoint::start(Arc::clone(service), upstreams);
    Ok(Router::new().route("/mcp", methods).with_state(endpoint))
}
