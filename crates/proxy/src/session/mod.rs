//! One client talking to one server through the gate.
//!
//! Each message is handled on the thread that read it, so an allowed call changes threads nowhere.
//! Only work that must wait, for a human or for the server's definitions, gets a thread of its own.

mod context;
mod definitions;
mod flights;
mod holds;
mod listings;
mod notifications;
mod requests;
mod responses;
mod rounds;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portcullis_gate::{Denial, Gate};
use portcullis_gate_core::Call;
use portcullis_gate_core::text::{clip, printable};
use portcullis_receipt::event::Status;
use serde_json::Value;

pub use self::context::{Context, RemoteCaller, Ties};
use self::definitions::Definitions;
use self::flights::{Flight, Flights, Stage};
use self::listings::Listings;
use self::rounds::Rounds;
use crate::message::reply::{self, Form, Refusal, Stopped};
use crate::message::{Envelope, Id, MAX_QUOTED, Problem, Salvage, Side};
use crate::sync::lock;

/// Where a session sends one side's messages.
pub trait Peer: Send + Sync {
    /// Sends one whole message. The server's peer must not wait for the server to read it.
    fn send(&self, message: &[u8]);

    /// The same, for a transport that must know more than the message says.
    fn send_tied(&self, message: &[u8], _ties: Ties) {
        self.send(message);
    }
}

/// What a session is told, and never learns from a peer.
#[derive(Clone)]
pub struct Settings {
    /// The agent's name in policies and receipts.
    pub agent: String,
    /// The server's name in policies and receipts.
    pub server: String,
    /// The session that whoever started the client named. A connection is never one.
    pub session: Option<String>,
    /// How long a held request waits before it is told that it is still held.
    pub hold_wait: Duration,
    /// Takes one line for the operator, which is safe to print.
    pub warn: Arc<dyn Fn(&str) + Send + Sync>,
    /// Who the client is, if it is one of a service's callers.
    pub caller: Option<Arc<dyn RemoteCaller>>,
}

/// The state of one conversation. Its transport hands it each message from either side.
pub struct Session {
    gate: Arc<Gate>,
    settings: Settings,
    client: Arc<dyn Peer>,
    server: Arc<dyn Peer>,
    flights: Flights,
    definitions: Mutex<Definitions>,
    listings: Mutex<Listings>,
    rounds: Mutex<Rounds>,
    /// Shared with each request that waits for a human, to count them.
    waiting: Arc<()>,
    client_left: AtomicBool,
}

impl Session {
    /// Starts a session. It fails only if the system has no random numbers.
    pub fn new(
        gate: Arc<Gate>,
        settings: Settings,
        client: Arc<dyn Peer>,
        server: Arc<dyn Peer>,
    ) -> Result<Arc<Self>, getrandom::Error> {
        Ok(Arc::new(Self {
            gate,
            settings,
            client,
            server,
            flights: Flights::default(),
            definitions: Mutex::new(Definitions::new(getrandom::u64()?)),
            listings: Mutex::default(),
            rounds: Mutex::default(),
            waiting: Arc::default(),
            client_left: AtomicBool::new(false),
        }))
    }

    /// Handles one message, given without the space around it.
    pub fn receive(self: &Arc<Self>, from: Side, message: &[u8]) {
        self.receive_in(Context::default(), from, message);
    }

    /// The same, with what its transport knows of it.
    pub(crate) fn receive_in(self: &Arc<Self>, context: Context, from: Side, message: &[u8]) {
        match Envelope::scan(message) {
            Ok(envelope) => match &envelope.method {
                Some(method) => self.on_request(context, from, method, &envelope, message),
                None => self.on_response(from, &envelope, message),
            },
            Err(_) if from == Side::Server && is_chatter(message) => {
                let start = message.get(..MAX_QUOTED).unwrap_or(message);
                let text = String::from_utf8_lossy(start);
                self.warn(&format!("the server printed: {text}"));
            }
            Err(problem) => self.on_unreadable(from, &Salvage::of(message), &problem),
        }
    }

    /// Handles a message that the transport skipped for being over `limit` bytes.
    pub fn receive_too_long(&self, from: Side, salvage: &Salvage, limit: usize) {
        self.on_unreadable(from, salvage, &Problem::TooLong(limit));
    }

    /// Fails a request whose answer the transport has lost on its way from the server.
    pub(crate) fn answer_lost(&self, id: &Id, why: &str) {
        match self.flights.forwarded(Side::Client, id) {
            Some(flight) => self.fail(&flight, why),
            None => lock(&self.definitions).give_up(id),
        }
    }

    /// Stops waiting for holds. They stay pending, so that a later session can join them.
    pub fn client_left(&self) {
        self.client_left.store(true, Ordering::Relaxed);
    }

    /// Whether the client still waits for any answer, apart from its subscriptions.
    pub fn is_busy(&self) -> bool {
        self.flights.is_busy()
    }

    /// Answers every request that the server now never will.
    pub fn server_left(&self) {
        self.close("the server has exited");
    }

    /// Fails every open request, and admits no more.
    pub(crate) fn close(&self, why: &str) {
        self.abandon_definitions();
        for flight in self.flights.close() {
            self.fail(&flight, why);
        }
    }

    fn on_unreadable(&self, from: Side, salvage: &Salvage, problem: &Problem) {
        let id = salvage.id.as_ref();
        if salvage.answers && !salvage.asks {
            return self.on_unreadable_response(from, id, problem);
        }
        let denial = self.refuse(from, Call::method("", Value::Null), problem);
        if !salvage.is_notification() && (id.is_some() || from == Side::Client) {
            self.reject(from, id, &denial, problem);
        }
    }

    /// Leaves a receipt and a warning for a message that goes no further.
    fn refuse(&self, from: Side, call: Call, problem: &Problem) -> Denial {
        let denial = refuse(&self.gate, from, self.attribute(call), problem);
        self.warn(&denial.notice.reason);
        denial
    }

    /// Tells the sender of a refused message.
    fn reject(&self, from: Side, id: Option<&Id>, denial: &Denial, problem: &Problem) {
        let refusal = Refusal::denied(denial, Stopped::Call).with_code(problem.code());
        self.send(from, refusal.message(id, Form::Error));
    }

    /// Ends a request with the gate's own answer, unless it has ended already.
    fn answer(&self, flight: &Flight, refusal: &Refusal) {
        if self.flights.end(flight).is_some() {
            self.send(flight.from, refusal.message(Some(&flight.id), flight.form));
        }
    }

    /// Ends a request whose answer is lost, saying whether it may have run.
    fn fail(&self, flight: &Flight, why: &str) {
        let effect = match self.flights.end(flight) {
            None => return,
            Some(Stage::Deciding | Stage::Held(_)) => "The request was not completed.",
            Some(Stage::Forwarded { ticket, .. }) => {
                if let Some(ticket) = ticket {
                    self.gate.finish(ticket, Status::Unknown);
                }
                "The request was delivered, and may have had its effect."
            }
        };
        let text = format!("Portcullis has no answer to pass on: {why}. {effect}");
        self.send(flight.from, reply::failure(&flight.id, &text));
    }

    /// Names the call's agent, server and session. It gets no working folder, because each server
    /// has its own idea of where a relative path starts.
    fn attribute(&self, call: Call) -> Call {
        Call {
            agent: self.settings.agent.clone(),
            server: Some(self.settings.server.clone()),
            session: self.settings.session.clone(),
            ..call
        }
    }

    fn send(&self, to: Side, message: impl AsRef<[u8]>) {
        self.peer(to).send(message.as_ref());
    }

    fn peer(&self, side: Side) -> &dyn Peer {
        match side {
            Side::Client => &*self.client,
            Side::Server => &*self.server,
        }
    }

    /// Tells the operator something about the server, or from it.
    pub(crate) fn remark(&self, text: &str) {
        self.warn(&format!("{}: {text}", self.settings.server));
    }

    fn warn(&self, text: &str) {
        (self.settings.warn)(&printable(text));
    }
}

/// Leaves a receipt for a message that goes no further. `call` gives what is known of it.
pub fn refuse(gate: &Gate, from: Side, mut call: Call, problem: &Problem) -> Denial {
    call.method = clip(&call.method, MAX_QUOTED).into_owned();
    call.tool = call.tool.map(|tool| clip(&tool, MAX_QUOTED).into_owned());
    gate.refuse(
        call,
        &format!("refused a message from the {}: {problem}", from.name()),
    )
}

/// Whether a line is a server's logging, rather than a message gone wrong.
fn is_chatter(line: &[u8]) -> bool {
    !line.starts_with(b"{") || memchr::memmem::find(line, b"\"jsonrpc\"").is_none()
}
