//! Where MCP joins the service.

use std::sync::Arc;

use axum::Router;
use serde::Deserialize;

use super::{Service, ServiceError};

/// The `[mcp]` section of the configuration.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpConfig {}

/// The routes under `/mcp`. Each request has a [`Caller`](super::Caller) among its extensions, and
/// its body is in memory.
pub async fn router(_service: &Arc<Service>) -> Result<Router, ServiceError> {
    Ok(Router::new())
}
