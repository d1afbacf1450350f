//! Answers: relayed as the bytes that came, with the outcome recorded afterwards. Only the result
//! of a call that the policy names as a source is parsed.

use std::sync::Arc;

use portcullis_gate::Ticket;
use portcullis_gate_core::provenance::mcp_data;
use portcullis_gate_core::{Call, json};
use portcullis_receipt::event::Status;
use serde_json::Value;

use super::Session;
use super::flights::Stage;
use crate::message::reply::METHOD_NOT_FOUND;
use crate::message::{Envelope, Id, Problem, Side, methods};
use crate::sync::lock;

impl Session {
    pub(super) fn on_response(self: &Arc<Self>, from: Side, envelope: &Envelope, message: &[u8]) {
        let id = envelope.id();
        let Some(flight) = id
            .as_ref()
            .and_then(|id| self.flights.forwarded(from.other(), id))
        else {
            // Some clients match `"7"` to `7`, so passing this on could get round the gate.
            if !(from == Side::Server
                && id.is_some_and(|id| self.take_own_answer(&id, Ok(message))))
            {
                let side = from.name();
                self.warn(&format!(
                    "dropped an answer from the {side} that nothing waits for"
                ));
            }
            return;
        };

        let result = &envelope.result;
        if result.needs_input() || result.input_requests.is_some() {
            return self.on_input_required(flight, envelope, message);
        }
        if flight.watches_tools && envelope.error_code() == Some(METHOD_NOT_FOUND) {
            return self.serve_subscription(&flight);
        }
        let Some(Stage::Forwarded { ticket, .. }) = self.flights.end(&flight) else {
            return;
        };
        if let Some(task) = result.task_id().filter(|_| ticket.is_some()) {
            lock(&self.rounds).add_task(flight.from, &task);
        }

        let failed = envelope.error.is_some() || result.is_error();
        // A result that starts a task holds none of the tool's data.
        let has_data = !failed && result.task_id().is_none();
        if let Some(ticket) = ticket.as_ref().filter(|it| has_data && it.wants_result()) {
            self.note_result(ticket, message);
        }

        let json = || str::from_utf8(message).ok();
        match flight.method {
            methods::LIST_TOOLS => self.relay_listing(&flight, message),
            methods::INITIALIZE | methods::DISCOVER => {
                let edited = json().and_then(super::listings::announce_changes);
                self.send(
                    flight.from,
                    edited.as_ref().map_or(message, String::as_bytes),
                );
            }
            _ => self.send(flight.from, message),
        }
        if let Some(ticket) = ticket {
            self.gate
                .finish(ticket, if failed { Status::Error } else { Status::Ok });
        }
    }

    /// The client's next call may use these values, so they are committed before it sees them.
    fn note_result(&self, ticket: &Ticket, message: &[u8]) {
        let answer = json::parse(message).map_err(|error| error.to_string());
        let noted = answer.and_then(|answer| {
            let data = answer.get("result").map(mcp_data).unwrap_or_default();
            self.gate
                .note_result(ticket, &data)
                .map_err(|error| error.to_string())
        });
        if let Err(cause) = noted {
            self.remark(&format!(
                "no value of a source's result is trusted: {cause}"
            ));
        }
    }

    /// Fails the one request that an unreadable answer was meant for.
    pub(super) fn on_unreadable_response(&self, from: Side, id: Option<&Id>, problem: &Problem) {
        self.refuse(from, Call::method("", Value::Null), problem);
        let Some(id) = id else { return };
        if let Some(flight) = self.flights.forwarded(from.other(), id) {
            let side = from.name();
            self.fail(
                &flight,
                &format!("the {side}'s answer was refused ({problem})"),
            );
        } else if from == Side::Server {
            self.take_own_answer(id, Err(problem));
        }
    }
}
