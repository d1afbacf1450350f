//! Calls that take more than one request: rounds of input, and tasks.

use std::collections::VecDeque;
use std::sync::Arc;

use portcullis_gate::{Continuation, Proposal, Ticket};
use portcullis_gate_core::{Call, Digest, json};
use portcullis_receipt::event::Status;
use serde_json::Value;

use super::Session;
use super::flights::{Flight, Stage};
use crate::message::reply::{Refusal, Stopped};
use crate::message::{Envelope, Problem, Request, Side, embedded_requests};
use crate::sync::lock;

/// How many unfinished calls, and how many tasks, are remembered. The oldest is forgotten first.
const REMEMBERED: usize = 4096;

/// What earlier answers have entitled later requests to.
#[derive(Default)]
pub struct Rounds {
    paused: VecDeque<Round>,
    tasks: VecDeque<(Side, Digest)>,
}

/// A call whose server has asked for it to be sent again.
struct Round {
    call: Digest,
    state: Option<Digest>,
    /// The keys of the requests for input that the gate let through.
    asked: Vec<String>,
    tickets: Vec<Ticket>,
    continuation: Option<Continuation>,
}

impl Rounds {
    pub fn add_task(&mut self, owner: Side, task: &str) {
        remember(&mut self.tasks, (owner, Digest::of(task)));
    }

    /// Whether the call is about a task that a permitted request of the same side started.
    pub fn knows_task(&self, owner: Side, call: &Call) -> bool {
        task_of(call).is_some_and(|task| self.tasks.contains(&(owner, Digest::of(task))))
    }
}

impl Session {
    /// If a request is the next round of a paused call, takes what that call left for it.
    pub(super) fn resume_round(&self, request: &Request) -> Result<Option<Continuation>, Problem> {
        if request.answers.is_empty() && request.request_state.is_none() {
            return Ok(None);
        }
        let call = fingerprint(&request.call);
        let state = request.request_state.as_ref().map(Digest::of);
        let mut rounds = lock(&self.rounds);
        let position = rounds.paused.iter().position(|round| {
            let was_asked = |key| round.asked.contains(key);
            round.call == call && round.state == state && request.answers.iter().all(was_asked)
        });
        match position.and_then(|position| rounds.paused.remove(position)) {
            Some(round) => {
                for ticket in round.tickets {
                    self.gate.finish(ticket, Status::Ok);
                }
                Ok(round.continuation)
            }
            None if request.answers.is_empty() => Ok(None),
            // Otherwise a client could hand over roots, say, whose request the policy denies.
            None => Err(Problem::Params(
                "`inputResponses` answers a request that the gate has not passed on; \
                 start the call again without it",
            )),
        }
    }

    /// Passes on a result that asks for input, once every request in it has a permit.
    pub(super) fn on_input_required(
        self: &Arc<Self>,
        flight: Arc<Flight>,
        envelope: &Envelope,
        message: &[u8],
    ) {
        let previous = lock(&flight.stage)
            .as_mut()
            .map(|it| std::mem::replace(it, Stage::Deciding));
        let Some(Stage::Forwarded { call, ticket }) = previous else {
            return;
        };
        let round = Round {
            call: fingerprint(&call),
            state: envelope.result.request_state().map(Digest::of),
            asked: Vec::new(),
            tickets: Vec::new(),
            continuation: ticket.map(|ticket| self.gate.pause(ticket)),
        };
        let embedded = envelope.result.input_requests;
        match embedded_requests(embedded.map_or("{}", |raw| raw.get())) {
            Ok(requests) => {
                let message = message.to_vec();
                self.in_background(flight, move |session, flight| {
                    session.pass_on_requests(&flight, round, requests, &message);
                });
            }
            Err(problem) => {
                let call = Call::method("", Value::Null);
                let denial = self.refuse(flight.from.other(), call, &problem);
                self.answer(&flight, &Refusal::denied(&denial, Stopped::Input("input")));
            }
        }
    }

    fn pass_on_requests(
        &self,
        flight: &Flight,
        mut round: Round,
        requests: Vec<(String, Call)>,
        message: &[u8],
    ) {
        let needed = requests.len();
        for (key, call) in requests {
            let method = call.method.clone();
            let decision = self.gate.decide(Proposal::new(self.attribute(call)));
            let Some(permit) = self.await_permit(flight, decision, Stopped::Input(&method)) else {
                break;
            };
            round.asked.push(key);
            round.tickets.push(permit.release().ticket);
        }
        if round.tickets.len() == needed && self.flights.end(flight).is_some() {
            remember(&mut lock(&self.rounds).paused, round);
            self.send(flight.from, message);
        } else {
            for ticket in round.tickets {
                self.gate.finish(ticket, Status::Cancelled);
            }
        }
    }
}

/// What stays the same from round to round. A task asks in one method and is answered in another.
fn fingerprint(call: &Call) -> Digest {
    let identity = match task_of(call) {
        Some(task) => Value::from(task),
        None => serde_json::json!([call.method, call.tool, call.arguments]),
    };
    Digest::of(json::canonical(&identity))
}

fn task_of(call: &Call) -> Option<&str> {
    let task = call.arguments.get("taskId")?.as_str();
    task.filter(|_| call.method.starts_with("tasks/"))
}

fn remember<T>(memory: &mut VecDeque<T>, item: T) {
    if memory.len() == REMEMBERED {
        memory.pop_front();
    }
    memory.push_back(item);
}
