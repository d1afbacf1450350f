//! Calls that take more than one request: rounds of input, and tasks.

use std::collections::VecDeque;
use std::sync::Arc;

use portcullis_gate::{Continuation, Decision, Ticket};
use portcullis_gate_core::{Call, Digest, json};
use portcullis_receipt::event::Status;
use serde_json::Value;

use super::Session;
use super::flights::{Flight, Stage};
use crate::message::reply::{Refusal, Stopped};
use crate::message::{Class, Envelope, Problem, Request, Side, embedded_requests, methods};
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
        task_of(call).is_some_and(|task| self.has_task(owner, task))
    }

    /// A server that other callers share sees the gate's credential on all their requests, and so
    /// cannot tell whose task or state it is given.
    pub fn check_ownership(&self, owner: Side, request: &Request) -> Result<(), Problem> {
        let call = &request.call;
        let is_own = |task: &Value| task.as_str().is_some_and(|it| self.has_task(owner, it));
        let owns_tasks = match call.method.as_str() {
            methods::LISTEN => match call.arguments.pointer("/notifications/taskIds") {
                None | Some(Value::Null) => true,
                Some(tasks) => tasks.as_array().is_some_and(|it| it.iter().all(is_own)),
            },
            method => match methods::look_up(owner, method) {
                Some((_, Class::TaskFollowUp)) => self.knows_task(owner, call),
                _ => true,
            },
        };
        if !owns_tasks {
            return Err(Problem::UNKNOWN_TASK);
        }
        if request.request_state.is_some() && self.rounds_before(request).next().is_none() {
            return Err(Problem::Params(
                "this caller was given no such `requestState` for this call; start the call again",
            ));
        }
        Ok(())
    }

    fn has_task(&self, owner: Side, task: &str) -> bool {
        self.tasks.contains(&(owner, Digest::of(task)))
    }

    /// The paused calls that a request could be the next round of, with their positions.
    fn rounds_before(&self, request: &Request) -> impl Iterator<Item = (usize, &Round)> {
        let call = fingerprint(&request.call);
        let state = request.request_state.as_ref().map(Digest::of);
        let paused = self.paused.iter().enumerate();
        paused.filter(move |(_, round)| round.call == call && round.state == state)
    }

    fn take_round(&mut self, request: &Request) -> Option<Round> {
        let (position, _) = self
            .rounds_before(request)
            .find(|(_, round)| request.answers.keys().all(|key| round.asked.contains(key)))?;
        self.paused.remove(position)
    }
}

impl Session {
    /// Whether a permitted request of the client's started this task.
    pub(crate) fn started_task(&self, task: &str) -> bool {
        lock(&self.rounds).has_task(Side::Client, task)
    }

    /// If a request is the next round of a paused call, takes what that call left for it.
    pub(super) fn resume_round(&self, request: &Request) -> Result<Option<Continuation>, Problem> {
        if request.answers.is_empty() && request.request_state.is_none() {
            return Ok(None);
        }
        let Some(round) = lock(&self.rounds).take_round(request) else {
            return self.admit_unasked(request).map(|()| None);
        };
        for ticket in round.tickets {
            self.gate.finish(ticket, Status::Ok);
        }
        Ok(round.continuation)
    }

    /// Judges answers that nothing asked for as the requests that they would answer, without
    /// params. Otherwise a client could hand over roots, say, whose request the policy denies.
    fn admit_unasked(&self, request: &Request) -> Result<(), Problem> {
        let unasked = Problem::Params(
            "`inputResponses` answers a request that the gate has not passed on; \
             start the call again without it",
        );
        for method in request.answered_methods().ok_or(unasked.clone())? {
            let call = self.attribute(Call::method(method, serde_json::json!({})));
            match self.gate.decide(self.proposal(call)) {
                Decision::Allow(permit) => self.gate.finish(permit.release().ticket, Status::Ok),
                Decision::Hold(held) => {
                    self.withdraw(&held.id);
                    return Err(unasked);
                }
                Decision::Deny(_) => return Err(unasked),
            }
        }
        Ok(())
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
            let proposal = self.proposal(self.attribute(call));
            let decision = self.gate.decide(proposal);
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
