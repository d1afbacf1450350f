//! The way of a request: the method table, the strict parse, the gate, and on to the other side.

use std::sync::Arc;

use portcullis_gate::{Decision, Definition, Permit, Proposal, Released, Ticket};
use portcullis_gate_core::Call;
use portcullis_receipt::event::Status;
use serde_json::Value;

use super::flights::{Flight, Stage};
use super::{Context, Session, Ties};
use crate::message::mirror::Mirrored;
use crate::message::reply::{Refusal, Stopped};
use crate::message::{Class, Envelope, Problem, Request, Side, methods, outline};
use crate::sync::lock;

impl Session {
    /// Handles a message that has a method.
    pub(super) fn on_request(
        self: &Arc<Self>,
        context: Context,
        from: Side,
        method: &str,
        envelope: &Envelope,
        message: &[u8],
    ) {
        let Err(problem) = self.route(context, from, method, envelope, message) else {
            return;
        };
        let call = outline(method, str::from_utf8(message).unwrap_or_default());
        let denial = self.refuse(from, call, &problem);
        if envelope.has_id() {
            self.reject(from, envelope.id().as_ref(), &denial, &problem);
        }
    }

    fn route(
        self: &Arc<Self>,
        context: Context,
        from: Side,
        method: &str,
        envelope: &Envelope,
        message: &[u8],
    ) -> Result<(), Problem> {
        let (method, class) = methods::look_up(from, method).ok_or(Problem::UnknownMethod)?;
        if class == Class::Notification {
            return self.on_notification(context.about.as_ref(), from, method, envelope, message);
        }
        let id = envelope.id().ok_or(Problem::REQUEST_WITHOUT_ID)?;
        let request = Request::parse(method, message)?;
        let needs_permit = match class {
            Class::Evaluated | Class::Notification => true,
            Class::TaskFollowUp => !lock(&self.rounds).knows_task(from, &request.call),
            Class::Subscription => !request.watches_only_lists(),
            Class::Relayed => false,
        };
        if self.settings.caller.is_some() {
            lock(&self.rounds).check_ownership(from, &request)?;
        }
        let continuation = self.resume_round(&request)?;
        let flight = self
            .flights
            .begin(from, id, method, &request, context.share)?;
        let call = self.attribute(request.call);
        if !needs_permit {
            self.forward(&flight, call, message, None);
            return Ok(());
        }

        let proposal = Proposal {
            message: message.to_vec(),
            continuation,
            ..self.proposal(call)
        };
        match proposal.call.tool.clone() {
            None => self.propose(flight, proposal),
            Some(tool) => self.with_definition(tool, flight, move |session, flight, definition| {
                let proposal = Proposal {
                    definition,
                    ..proposal
                };
                session.propose_tool_call(flight, proposal, context.mirrored.as_ref());
            }),
        }
        Ok(())
    }

    /// Only the tool's definition says which arguments its headers must repeat.
    fn propose_tool_call(
        self: &Arc<Self>,
        flight: Arc<Flight>,
        proposal: Proposal,
        mirrored: Option<&Mirrored>,
    ) {
        if let Definition::Known(tool) = &proposal.definition {
            let checked = mirrored.map(|it| it.check_arguments(tool, &proposal.call.arguments));
            if let Some(Err(problem)) = checked {
                let denial =
                    self.refuse(flight.from, Call::tool(tool.name(), Value::Null), &problem);
                if self.flights.end(&flight).is_some() {
                    self.reject(flight.from, Some(&flight.id), &denial, &problem);
                }
                return;
            }
            flight.tool.get_or_init(|| Arc::clone(tool));
        }
        self.propose(flight, proposal);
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
                    session.release_unless_outdated(flight, permit, judged);
                }
            }),
        }
    }

    /// An approval covers the caller and the tool as they were when the call was held.
    fn release_unless_outdated(
        self: &Arc<Self>,
        flight: Arc<Flight>,
        permit: Permit,
        judged: Definition,
    ) {
        if self
            .settings
            .caller
            .as_ref()
            .is_some_and(|it| it.has_lapsed())
        {
            let reason = "the caller's key was revoked or expired while the call was held";
            return self.forfeit(&flight, permit, reason);
        }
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
                let reason = "the tool's definition changed while the call was held";
                session.forfeit(&flight, permit, reason);
            },
        );
    }

    fn forfeit(&self, flight: &Flight, permit: Permit, reason: &str) {
        let Released { call, ticket, .. } = permit.release();
        self.gate.finish(ticket, Status::Cancelled);
        let denial = self.gate.refuse(call, reason);
        self.answer(flight, &Refusal::denied(&denial, Stopped::Call));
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
            let tool = flight.tool.get().map(Arc::as_ref);
            self.peer(flight.from.other())
                .send_tied(message, Ties { about: None, tool });
        } else if let Some(ticket) = ticket {
            self.gate.finish(ticket, Status::Cancelled);
        }
    }
}
