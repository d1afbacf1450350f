//! The way of a request: the method table, the strict parse, the gate, and on to the other side.

use std::sync::Arc;

use portcullis_gate::{Decision, Definition, Permit, Proposal, Released, Ticket};
use portcullis_gate_core::{Call, TOOLS_CALL};
use portcullis_receipt::event::Status;
use serde_json::Value;

use super::Session;
use super::flights::{Flight, Stage};
use crate::message::reply::{Refusal, Stopped};
use crate::message::{Class, Envelope, Problem, Request, Side, edit, methods};
use crate::sync::lock;

impl Session {
    /// Handles a message that has a method.
    pub(super) fn on_request(
        self: &Arc<Self>,
        from: Side,
        method: &str,
        envelope: &Envelope,
        message: &[u8],
    ) {
        let Err(problem) = self.route(from, method, envelope, message) else {
            return;
        };
        let name = str::from_utf8(message)
            .ok()
            .and_then(|json| edit::value(json, &["params", "name"]));
        let call = match name {
            Some(Value::String(name)) if method == TOOLS_CALL => Call::tool(name, Value::Null),
            _ => Call::method(method, Value::Null),
        };
        let denial = self.refuse(from, call, &problem);
        if envelope.has_id() {
            self.reject(from, envelope.id().as_ref(), &denial, &problem);
        }
    }

    fn route(
        self: &Arc<Self>,
        from: Side,
        method: &str,
        envelope: &Envelope,
        message: &[u8],
    ) -> Result<(), Problem> {
        let (method, class) = methods::look_up(from, method).ok_or(Problem::UnknownMethod)?;
        if class == Class::Notification {
            return self.on_notification(from, method, envelope, message);
        }
        let id = envelope.id().ok_or(Problem::Shape(
            "a request needs an `id` that is a string or an integer",
        ))?;
        let request = Request::parse(method, message)?;
        let needs_permit = match class {
            Class::Evaluated | Class::Notification => true,
            Class::TaskFollowUp => !lock(&self.rounds).knows_task(from, &request.call),
            Class::Subscription => !request.watches_only_lists(),
            Class::Relayed => false,
        };
        let continuation = self.resume_round(&request)?;
        let flight = self.flights.begin(from, id, method, &request)?;
        let call = self.attribute(request.call);
        if !needs_permit {
            self.forward(&flight, call, message, None);
            return Ok(());
        }

        let proposal = Proposal {
            message: message.to_vec(),
            continuation,
            ..Proposal::new(call)
        };
        match proposal.call.tool.clone() {
            None => self.propose(flight, proposal),
            Some(tool) => self.with_definition(tool, flight, move |session, flight, definition| {
                session.propose(
                    flight,
                    Proposal {
                        definition,
                        ..proposal
                    },
                );
            }),
        }
        Ok(())
    }

    fn propose(self: &Arc<Self>, flight: Arc<Flight>, proposal: Proposal) {
        let judged = proposal.definition.clone();
        match self.gate.decide(proposal) {
            Decision::Allow(permit) => self.release(&flight, permit),
            Decision::Deny(denial) => {
                self.answer(&flight, &Refusal::denied(&denial, Stopped::Call));
            }
            held @ Decision::Hold(_) => self.in_background(flight, move |session, flight| {
                if let Some(permit) = session.await_permit(&flight, held, Stopped::Call) {
                    session.release_unless_redefined(flight, permit, judged);
                }
            }),
        }
    }

    /// An approval covers the tool as it was defined when the call was held.
    fn release_unless_redefined(
        self: &Arc<Self>,
        flight: Arc<Flight>,
        permit: Permit,
        judged: Definition,
    ) {
        let Definition::Known(judged) = judged else {
            return self.release(&flight, permit);
        };
        self.with_definition(
            judged.name().into(),
            flight,
            move |session, flight, current| {
                if current
                    .tool()
                    .is_some_and(|tool| tool.digest() == judged.digest())
                {
                    return session.release(&flight, permit);
                }
                let Released { call, ticket, .. } = permit.release();
                session.gate.finish(ticket, Status::Cancelled);
                let reason = "the tool's definition changed while the call was held";
                let denial = session.gate.refuse(call, reason);
                session.answer(&flight, &Refusal::denied(&denial, Stopped::Call));
            },
        );
    }

    /// The only way on for a request that is evaluated: its bytes come out of the permit.
    fn release(&self, flight: &Flight, permit: Permit) {
        let released = permit.release();
        self.forward(
            flight,
            released.call,
            &released.message,
            Some(released.ticket),
        );
    }

    fn forward(&self, flight: &Flight, call: Call, message: &[u8], ticket: Option<Ticket>) {
        let mut stage = lock(&flight.stage);
        if stage.is_some() {
            let call = Box::new(call);
            *stage = Some(Stage::Forwarded { call, ticket });
            self.send(flight.from.other(), message);
        } else if let Some(ticket) = ticket {
            self.gate.finish(ticket, Status::Cancelled);
        }
    }
}
