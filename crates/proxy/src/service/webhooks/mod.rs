//! Tells other systems of holds, denials and policy errors. Each webhook has a thread that follows
//! the home's own log, so nothing that happens here can change or delay a decision, and no other
//! gate of a fleet tells of the same event.

mod notice;
mod outbox;
mod target;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use portcullis_gate::{Desk, GateError};
use serde_json::json;

use self::notice::Notice;
use self::outbox::{Letter, Outbox};
use self::target::Target;
pub use self::target::WebhookConfig;
use super::{Level, Service, ServiceError};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How many receipts are read at a time.
const STRIDE: u64 = 1000;
/// How long a service that stops goes on delivering.
const LAST_ROUND: Duration = Duration::from_secs(2);

/// Starts each webhook at the log's present end. The threads end once the service has drained.
pub fn start(service: &Arc<Service>) -> Result<Vec<JoinHandle<()>>, ServiceError> {
    let mut couriers = Vec::new();
    for (config, number) in service.config.webhook.iter().zip(1..) {
        let target = Target::new(config, &service.config.folder)
            .map_err(|cause| ServiceError::Invalid(format!("webhook {number}: {cause}")))?;
        let desk = Desk::open(service.gate.home().clone())?;
        couriers.push(Courier {
            next: size(&desk)?,
            service: Arc::clone(service),
            outbox: Outbox::default(),
            number,
            target,
            desk,
        });
    }
    let spawn = |courier: Courier| Ok(thread::Builder::new().spawn(move || courier.run())?);
    couriers.into_iter().map(spawn).collect()
}

struct Courier {
    service: Arc<Service>,
    /// The webhook's place in the configuration. Its URL may be a secret.
    number: usize,
    target: Target,
    desk: Desk,
    next: u64,
    outbox: Outbox,
}

impl Courier {
    fn run(mut self) {
        while !self.service.has_stopped() {
            if !self.turn() {
                thread::sleep(POLL_INTERVAL);
            }
        }
        let stopped = Instant::now();
        while stopped.elapsed() < LAST_ROUND && self.turn() {}
        self.abandon(self.outbox.len(), "the service has stopped");
    }

    /// False if there was nothing to deliver.
    fn turn(&mut self) -> bool {
        // A store that cannot be read shows in the service's health, and is tried again.
        let _ = self.collect();
        let letter = self.outbox.take_due(Instant::now());
        letter.map(|letter| self.deliver(letter)).is_some()
    }

    fn collect(&mut self) -> Result<(), GateError> {
        let (end, mut crowded_out) = (size(&self.desk)?, 0);
        while self.next < end {
            let stretch = self.next..end.min(self.next + STRIDE);
            let receipts = self.desk.store().receipts(stretch.clone())?;
            let notices = receipts
                .iter()
                .filter_map(|it| Notice::of(self.desk.log(), it));
            for notice in notices.filter(|notice| self.target.wants(notice.kind)) {
                crowded_out += usize::from(!self.outbox.add(notice, Instant::now()));
            }
            self.next = stretch.end;
        }
        self.abandon(crowded_out, "too many events are waiting");
        Ok(())
    }

    fn deliver(&mut self, letter: Letter) {
        let Service { metrics, log, .. } = &*self.service;
        let Err(cause) = self.target.send(&letter.notice, &self.desk) else {
            metrics.delivered.fetch_add(1, Ordering::Relaxed);
            return;
        };
        if self.outbox.retry(letter, Instant::now()) {
            metrics.retried.fetch_add(1, Ordering::Relaxed);
            let fields = json!({ "webhook": self.number, "cause": cause });
            log.write(Level::Warn, "webhook_failed", fields);
        } else {
            self.abandon(1, &cause);
        }
    }

    fn abandon(&self, events: usize, cause: &str) {
        let Service { metrics, log, .. } = &*self.service;
        if events > 0 {
            metrics
                .abandoned
                .fetch_add(events as u64, Ordering::Relaxed);
            let fields = json!({ "webhook": self.number, "events": events, "cause": cause });
            log.write(Level::Warn, "webhook_abandoned", fields);
        }
    }
}

fn size(desk: &Desk) -> Result<u64, GateError> {
    Ok(desk
        .store()
        .head(desk.log())?
        .map_or(0, |head| head.seq + 1))
}
