//! The gate as an HTTP service. Its runtime starts only in [`run`].

pub mod access;
mod auth;
mod config;
mod decisions;
mod error;
mod guard;
mod health;
mod listener;
mod log;
mod metrics;
mod mount;
mod operators;
mod provenance;
mod routes;
mod webhooks;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

pub use auth::Caller;
pub use config::{Config, Limits};
pub use error::{Rejection, ServiceError};
pub use log::{Level, Log};
pub use operators::Views;
use portcullis_gate::{Desk, Gate, Snapshot};
use portcullis_gate_core::text::printable;
use portcullis_schema::Catalogue;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use self::access::Keys;
use self::health::Probe;
use self::listener::Listener;
use self::metrics::Metrics;

/// What all of a service's requests share.
pub struct Service {
    /// Its methods block: call them through [`blocking`].
    pub gate: Arc<Gate>,
    /// The settings.
    pub config: Config,
    /// Where events go.
    pub log: Log,
    /// Changes after each reload of the policy.
    pub reloads: watch::Receiver<()>,
    draining: watch::Receiver<bool>,
    /// Its receivers are held by work that must end before the runtime does.
    lingering: watch::Sender<()>,
    stopped: AtomicBool,
    keys: Keys,
    desk: Mutex<Desk>,
    views: Box<dyn Views>,
    metrics: Metrics,
    probe: Probe,
    catalogue: Option<Catalogue>,
}

impl Service {
    /// Completes once the service has begun to stop. Streams and waits should then end.
    pub async fn draining(&self) {
        // A sender that has gone means the same.
        let _ = self.draining.clone().wait_for(|draining| *draining).await;
    }

    /// Whether the service has begun to stop.
    pub fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    /// After its drain, the service waits a while longer for this to be dropped.
    pub fn linger(&self) -> watch::Receiver<()> {
        self.lingering.subscribe()
    }

    fn has_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }
}

/// Serves until SIGINT or SIGTERM, and then lets the requests in flight finish. `listening` is
/// given the service's URL once it takes connections.
pub fn run(
    gate: Arc<Gate>,
    config: Config,
    views: Box<dyn Views>,
    listening: impl FnOnce(&str),
) -> Result<(), ServiceError> {
    let log = Log::start()?;
    let (reloaded, reloads) = watch::channel(());
    let (drain, draining) = watch::channel(false);
    let desk = Desk::open(gate.home().clone())?;
    let service = Arc::new(Service {
        keys: Keys::open(desk.reopen()?)?,
        catalogue: config.catalogue()?,
        desk: Mutex::new(desk),
        metrics: Metrics::default(),
        probe: Probe::default(),
        lingering: watch::Sender::default(),
        stopped: AtomicBool::default(),
        views,
        gate,
        config,
        log: log.clone(),
        reloads,
        draining,
    });

    let runtime = tokio::runtime::Runtime::new()?;
    // They start first, so as to hear of a policy that is broken from the start.
    let couriers = webhooks::start(&service)?;
    log_load(&log, &service.gate.policy());
    let _watch = service.gate.watch(move |snapshot| {
        log_load(&log, snapshot);
        reloaded.send_replace(());
    })?;

    let served = runtime.block_on(serve(&service, &drain, listening));
    runtime.shutdown_timeout(service.config.limits.drain);
    let flushed = service.gate.flush();
    service.stopped.store(true, Ordering::Relaxed);
    for courier in couriers {
        // One that has panicked has said so.
        let _ = courier.join();
    }
    service.log.flush();
    served.and(flushed.map_err(Into::into))
}

async fn serve(
    service: &Arc<Service>,
    drain: &watch::Sender<bool>,
    listening: impl FnOnce(&str),
) -> Result<(), ServiceError> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let listener = Listener::bind(&service.config).await?;
    let router = routes::router(service).await?;
    let url = url(&service.config, listener.address()?);
    service
        .log
        .write(Level::Info, "listening", json!({ "url": url }));
    listening(&url);

    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        service.log.write(Level::Info, "draining", json!({}));
        drain.send_replace(true);
    };
    tokio::join!(stop, listener.serve(service, router));
    let _ = tokio::time::timeout(service.config.limits.drain, service.lingering.closed()).await;
    Ok(())
}

fn log_load(log: &Log, Snapshot { load, .. }: &Snapshot) {
    match &load.error {
        None => log.write(
            Level::Info,
            "policy_loaded",
            json!({ "policy": load.policy }),
        ),
        Some(error) => log.write(
            Level::Warn,
            "policy_error",
            json!({ "error": printable(error) }),
        ),
    }
}

fn url(config: &Config, address: SocketAddr) -> String {
    let scheme = if config.tls.is_some() {
        "https"
    } else {
        "http"
    };
    format!("{scheme}://{address}")
}

/// Does work that may wait for the disk, on a thread where that delays no other request.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Rejection> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Rejection::Unavailable("the gate failed while handling the request".into()))
}
