//! Notifications: relayed, after the few that concern the proxy have had their effect.

use std::sync::atomic::Ordering;

use portcullis_receipt::event::Status;

use super::flights::Stage;
use super::{Session, Ties};
use crate::message::reply::SUBSCRIPTION_ID;
use crate::message::{Envelope, Id, Problem, Request, Side, edit, methods};
use crate::sync::lock;

impl Session {
    pub(super) fn on_notification(
        &self,
        about: Option<&Id>,
        from: Side,
        method: &str,
        envelope: &Envelope,
        message: &[u8],
    ) -> Result<(), Problem> {
        if envelope.has_id() {
            return Err(Problem::NOTIFICATION_WITH_ID);
        }
        if envelope.params.input_requests.is_some() {
            return Err(Problem::Params(
                "requests for input are judged in results, and not passed on in notifications",
            ));
        }
        // A server's notifications are like its results: their text is not ours to decode.
        if from == Side::Client {
            Request::parse(method, message)?;
        }

        let json = str::from_utf8(message).unwrap_or_default();
        let id_at = |path: &[&str]| edit::id(json, path);
        let subscription = || id_at(&["params", "_meta", SUBSCRIPTION_ID]);
        let is_ours = || subscription().is_some_and(|id| lock(&self.definitions).owns(&id));
        let mut edited = None;
        let relay = match method {
            methods::CANCELLED => {
                id_at(&["params", "requestId"]).is_some_and(|id| self.cancel(from, &id))
            }
            methods::PROGRESS => {
                let token = id_at(&["params", "progressToken"]);
                let offset = token.and_then(|it| self.flights.progress_offset(from.other(), it));
                edited = offset.and_then(|offset| raise_progress(json, offset));
                true
            }
            methods::TOOLS_CHANGED => {
                lock(&self.definitions).forget();
                !is_ours()
            }
            methods::LISTENING => {
                edited = subscription().and_then(|id| self.join_subscription(&id, json));
                !is_ours()
            }
            _ => true,
        };
        if relay {
            let message = edited.as_ref().map_or(message, String::as_bytes);
            self.peer(from.other())
                .send_tied(message, Ties { about, tool: None });
        }
        Ok(())
    }

    /// Ends a request without an answer. True if the other side needs to hear of it.
    fn cancel(&self, from: Side, id: &Id) -> bool {
        // In the modern protocol, this is also how a server ends a client's subscription.
        let subscription = || {
            let flight = self.flights.get(Side::Client, id)?;
            (flight.method == methods::LISTEN).then_some(flight)
        };
        let Some(flight) = self.flights.get(from, id).or_else(subscription) else {
            lock(&self.definitions).end_subscription(id);
            return false;
        };
        flight.cancelled.store(true, Ordering::SeqCst);
        match self.flights.end(&flight) {
            None | Some(Stage::Deciding) => false,
            Some(Stage::Held(hold)) => {
                self.withdraw(&hold);
                false
            }
            Some(Stage::Forwarded { ticket, .. }) => {
                if let Some(ticket) = ticket {
                    self.gate.finish(ticket, Status::Cancelled);
                }
                true
            }
        }
    }
}

/// Progress must rise, so the tool's own counts on from where the hold's stopped.
fn raise_progress(json: &str, offset: u32) -> Option<String> {
    let raise = |json: &str, key| {
        let path = ["params", key];
        let raised = edit::value(json, &path)?.as_f64()? + f64::from(offset);
        edit::set(json, &path, &raised.to_string())
    };
    let raised = raise(json, "progress")?;
    raise(&raised, "total").or(Some(raised))
}
