//! Waiting for a human, without keeping any other request waiting.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use portcullis_gate::{Decision, Held, Permit};
use portcullis_receipt::event::HoldId;
use serde_json::json;

use super::Session;
use super::flights::{Flight, Stage};
use crate::message::methods;
use crate::message::reply::{self, Refusal, Stopped};
use crate::sync::lock;

/// How often a waiting request checks that its sender is still there.
const GLANCE: Duration = Duration::from_millis(100);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
/// With more requests than this waiting, the next is told at once that it is still held.
const MAX_WAITING: usize = 256;

impl Session {
    /// Carries on with a request on a thread of its own.
    pub(super) fn in_background(
        self: &Arc<Self>,
        flight: Arc<Flight>,
        work: impl FnOnce(&Arc<Self>, Arc<Flight>) + Send + 'static,
    ) {
        let (session, moved) = (Arc::clone(self), Arc::clone(&flight));
        if let Err(error) = thread::Builder::new().spawn(move || work(&session, moved)) {
            self.fail(&flight, &format!("it could not start a thread ({error})"));
        }
    }

    /// Waits out any hold. Unless this gives a permit, the request has ended.
    pub(super) fn await_permit(
        &self,
        flight: &Flight,
        mut decision: Decision,
        stopped: Stopped,
    ) -> Option<Permit> {
        let place = Arc::clone(&self.waiting);
        let has_room = Arc::strong_count(&place) <= MAX_WAITING + 1;
        let mut reported: Option<Instant> = None;
        let refusal = loop {
            let held = match decision {
                Decision::Allow(permit) => return Some(permit),
                Decision::Deny(denial) => break Refusal::denied(&denial, stopped),
                Decision::Hold(held) => held,
            };
            if !mark_held(flight, &held) {
                // It ended before this hold was known, or for another reason than a cancellation.
                if flight.cancelled.load(Ordering::SeqCst) {
                    self.withdraw(&held.id);
                }
                return None;
            }
            let left = self
                .settings
                .hold_wait
                .saturating_sub(flight.arrived.elapsed());
            if left.is_zero() || !has_room || self.client_left.load(Ordering::Relaxed) {
                break Refusal::still_held(&held.notice, stopped);
            }
            if reported.is_none_or(|at| at.elapsed() >= PROGRESS_INTERVAL) {
                reported = Some(Instant::now());
                self.report_progress(flight, &held);
            }
            decision = self.gate.wait(held, left.min(GLANCE));
        };
        self.answer(flight, &refusal);
        None
    }

    /// Takes a hold out of the operator's queue.
    pub(super) fn withdraw(&self, hold: &HoldId) {
        if let Err(error) = self.gate.cancel(hold) {
            self.warn(&format!("hold {hold} could not be withdrawn: {error}"));
        }
    }

    fn report_progress(&self, flight: &Flight, held: &Held) {
        let stage = lock(&flight.stage);
        if let (Some(_), Some(token)) = (&*stage, &flight.progress_token) {
            let params = json!({
                "progressToken": token,
                "progress": self.flights.count_progress(flight.from, token),
                "message": format!("Waiting for a human to approve hold {}", held.id),
            });
            self.send(flight.from, reply::notification(methods::PROGRESS, &params));
        }
    }
}

/// False if the request has ended.
fn mark_held(flight: &Flight, held: &Held) -> bool {
    let mut stage = lock(&flight.stage);
    let live = stage.as_mut();
    live.map(|stage| *stage = Stage::Held(held.id.clone()))
        .is_some()
}
