//! Whether the gate can allow anything at all.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::routes::json;
use super::{Rejection, Service, blocking};
use crate::sync::lock;

/// Anyone may ask, so the store is tried at most this often.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
/// A full disk fails only real commits. One that failed counts for this long.
const FAILURE_MEMORY: Duration = Duration::from_secs(10);

/// It says nothing of why, since it is shown to anyone.
#[derive(Clone, Copy, Serialize)]
pub struct Health {
    /// Whether the policy loads.
    pub policy: bool,
    /// Whether receipts can be committed.
    pub store: bool,
}

#[derive(Default)]
pub struct Probe {
    latest: tokio::sync::Mutex<Option<(Instant, Health)>>,
    failed_at: Mutex<Option<Instant>>,
}

impl Probe {
    pub fn note_failed_commit(&self) {
        *lock(&self.failed_at) = Some(Instant::now());
    }
}

pub async fn healthz(State(service): State<Arc<Service>>) -> Result<Response, Rejection> {
    let health = health(&service).await?;
    let status = if health.policy && health.store {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    Ok((status, json(&health)).into_response())
}

pub async fn health(service: &Arc<Service>) -> Result<Health, Rejection> {
    let mut latest = service.probe.latest.lock().await;
    if let Some((_, health)) = latest.filter(|(at, _)| at.elapsed() < PROBE_INTERVAL) {
        return Ok(health);
    }
    let service = Arc::clone(service);
    let health = blocking(move || examine(&service)).await?;
    *latest = Some((Instant::now(), health));
    Ok(health)
}

fn examine(Service { gate, probe, .. }: &Service) -> Health {
    let has_failed = lock(&probe.failed_at).is_some_and(|at| at.elapsed() < FAILURE_MEMORY);
    Health {
        policy: gate.policy().policy.is_ok(),
        store: gate.can_commit() && !has_failed,
    }
}
