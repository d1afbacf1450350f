//! `/metrics`, in Prometheus's text format. No label holds a caller's text.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use portcullis_gate::{Desk, GateError};
use portcullis_gate_core::Effect;

use super::health::health;
use super::{Rejection, Service, blocking};
use crate::sync::lock;

pub const ROUTE: &str = "/metrics";
const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// In seconds.
const BUCKETS: [f64; 9] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10.0];

/// What the service counts for itself. The rest is read from the store.
#[derive(Default)]
pub struct Metrics {
    routes: Mutex<BTreeMap<String, Route>>,
    pub connections: AtomicU64,
    pub refused_connections: AtomicU64,
    pub delivered: AtomicU64,
    pub retried: AtomicU64,
    pub abandoned: AtomicU64,
}

#[derive(Default)]
struct Route {
    by_status: BTreeMap<u16, u64>,
    within: [u64; BUCKETS.len()],
    seconds: f64,
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16, time: Duration) {
        let mut routes = lock(&self.routes);
        let route = routes.entry(route.into()).or_default();
        *route.by_status.entry(status).or_default() += 1;
        route.seconds += time.as_secs_f64();
        for (count, bound) in route.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(time.as_secs_f64() <= bound);
        }
    }
}

pub async fn metrics(State(service): State<Arc<Service>>) -> Result<Response, Rejection> {
    let health = health(&service).await?;
    let page = blocking(move || {
        let mut page = Page::default();
        page.family("policy_loaded", "gauge", "Whether the policy loads.")
            .sample("", u8::from(health.policy));
        // A store that cannot be read must not hide the other figures.
        let is_readable = page.home(&lock(&service.desk)).is_ok();
        page.family("store_up", "gauge", "Whether receipts can be committed.")
            .sample("", u8::from(health.store && is_readable));
        page.requests(&service.metrics);
        page.process(&service);
        page.text
    });
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], page.await?).into_response())
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn home(&mut self, desk: &Desk) -> Result<(), GateError> {
        let (tallies, receipts) = desk.tallies()?;
        let (pending, stops) = (desk.pending()?, desk.store().stops()?);
        self.family("decisions_total", "counter", "Decisions in the home's log.");
        for effect in [Effect::Allow, Effect::Hold, Effect::Deny] {
            let tallies = tallies.iter().filter(|tally| tally.effect == effect);
            let count: u64 = tallies.map(|tally| tally.count).sum();
            self.sample(&format!("{{decision=\"{}\"}}", effect.name()), count);
        }
        self.family("receipts_total", "counter", "Receipts in the home's log.")
            .sample("", receipts);
        self.family("holds_pending", "gauge", "Holds that wait for an answer.")
            .sample("", pending.len());
        self.family("stops", "gauge", "Emergency stops in force.")
            .sample("", stops.len());
        Ok(())
    }

    fn requests(&mut self, metrics: &Metrics) {
        let routes = lock(&metrics.routes);
        self.family("http_requests_total", "counter", "Requests answered.");
        for (name, route) in routes.iter() {
            for (status, count) in &route.by_status {
                self.sample(&format!("{{route=\"{name}\",status=\"{status}\"}}"), count);
            }
        }
        let help = "Time until a reply began.";
        self.family("http_request_duration_seconds", "histogram", help);
        for (name, route) in routes.iter() {
            let (label, all) = (
                format!("route=\"{name}\""),
                route.by_status.values().sum::<u64>(),
            );
            for (count, bound) in route.within.iter().zip(BUCKETS) {
                self.sample(&format!("_bucket{{{label},le=\"{bound}\"}}"), count);
            }
            self.sample(&format!("_bucket{{{label},le=\"+Inf\"}}"), all)
                .sample(&format!("_sum{{{label}}}"), route.seconds)
                .sample(&format!("_count{{{label}}}"), all);
        }
    }

    fn process(&mut self, Service { metrics, log, .. }: &Service) {
        let read = |count: &AtomicU64| count.load(Ordering::Relaxed);
        self.family("connections", "gauge", "Open connections.")
            .sample("", read(&metrics.connections));
        self.family(
            "connections_refused_total",
            "counter",
            "Connections over the limit.",
        )
        .sample("", read(&metrics.refused_connections));
        self.family("webhooks_total", "counter", "Webhook events and attempts.")
            .sample("{result=\"delivered\"}", read(&metrics.delivered))
            .sample("{result=\"retried\"}", read(&metrics.retried))
            .sample("{result=\"abandoned\"}", read(&metrics.abandoned));
        self.family(
            "log_lines_dropped_total",
            "counter",
            "Lines lost to a slow reader.",
        )
        .sample("", log.dropped());
    }

    fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.family = name;
        self.text += &format!("# HELP portcullis_{name} {help}\n# TYPE portcullis_{name} {kind}\n");
        self
    }

    fn sample(&mut self, rest_of_name: &str, value: impl Display) -> &mut Self {
        self.text += &format!("portcullis_{}{rest_of_name} {value}\n", self.family);
        self
    }
}
