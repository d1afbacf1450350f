//! One legacy session, or all the modern requests of one caller's session, with a lane to each server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portcullis_gate::Presented;
use portcullis_gate_core::Digest;
use portcullis_gate_core::text::printable;
use serde_json::json;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::task::block_in_place;

use super::directory::Directory;
use super::intake::{Incoming, Kind, Unfit};
use super::streams::Stream;
use super::switchboard::{self, Outlet, Switchboard};
use crate::message::mirror::Mirrored;
use crate::message::{Id, Problem, Side, edit, methods, reply};
use crate::service::{Caller, Level, Log, Service};
use crate::session::{Context, RemoteCaller};
use crate::sync::lock;
use crate::upstream::{Link, Upstream};
use crate::{Peer, Session, Settings};

pub struct Conversation {
    /// Random, and unrelated to any id that a server gave.
    pub id: String,
    pub caller: Caller,
    pub is_modern: bool,
    pub board: Arc<Switchboard>,
    pub lanes: Vec<Lane>,
    pub directory: Mutex<Directory>,
    service: Arc<Service>,
    last_used: Mutex<Instant>,
    /// The bytes of requests that its caller may yet open, in all its conversations.
    pub allowance: Arc<Semaphore>,
}

/// The way to one server.
pub struct Lane {
    pub number: usize,
    pub server: String,
    pub session: Arc<Session>,
    /// Set if the server failed the `initialize` that others took.
    pub is_left_out: AtomicBool,
    link: Arc<dyn Link>,
    outlet: Arc<Outlet>,
    is_gone: Arc<AtomicBool>,
}

/// A client's request, ready for one lane.
pub struct Errand {
    pub json: String,
    pub mirrored: Option<Mirrored>,
    /// Where its answer goes, if not straight to the client.
    pub collector: Option<oneshot::Sender<String>>,
}

impl Conversation {
    pub fn start(
        service: &Arc<Service>,
        upstreams: &[Upstream],
        caller: &Caller,
        is_modern: bool,
        allowance: Arc<Semaphore>,
    ) -> Result<Arc<Self>, getrandom::Error> {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        let board = Arc::new(Switchboard::new(is_modern, upstreams.len() > 1));
        let mut lanes = Vec::new();
        for (number, upstream) in upstreams.iter().enumerate() {
            let link = upstream.link(&Handle::current());
            let outlet = Arc::new(Outlet::new(&board, number));
            let settings = settings(service, caller, upstream);
            let session = Session::new(
                Arc::clone(&service.gate),
                settings,
                outlet.clone(),
                link.clone(),
            )?;
            lanes.push(Lane {
                number,
                server: upstream.name().into(),
                session,
                is_left_out: AtomicBool::new(false),
                link,
                outlet,
                is_gone: Arc::default(),
            });
        }
        for (lane, upstream) in lanes.iter().zip(upstreams) {
            let is_gone = Arc::clone(&lane.is_gone);
            let ended = move || is_gone.store(true, Ordering::SeqCst);
            let inlet = upstream.inlet(&lane.session, service.config.mcp.max_message, ended);
            Arc::clone(&lane.link).start(inlet);
        }
        Ok(Arc::new(Self {
            id: Digest::of(random).to_string(),
            caller: caller.clone(),
            is_modern,
            board,
            lanes,
            directory: Mutex::default(),
            service: Arc::clone(service),
            last_used: Mutex::new(Instant::now()),
            allowance,
        }))
    }

    /// Sends a request on its way. Its answer will come on `stream`.
    pub fn dispatch(self: &Arc<Self>, stream: Arc<Stream>, request: Incoming) {
        match self.lanes.as_slice() {
            [lane] if !matches!(request.kind, Kind::Request(_, methods::LIST_TASKS)) => {
                let errand = Errand {
                    json: request.json,
                    mirrored: Some(request.mirrored),
                    collector: None,
                };
                self.send(lane, &stream, errand);
            }
            // A task of its own, since a legacy client's hanging up must not stop it.
            _ => drop(tokio::spawn(Arc::clone(self).route(stream, request))),
        }
    }

    /// Gives a request to one lane's session, under an id that no other request has.
    pub fn send(&self, lane: &Lane, stream: &Arc<Stream>, errand: Errand) {
        let Some((id, json)) =
            self.board
                .connect(lane.number, stream, errand.json, errand.collector)
        else {
            return;
        };
        block_in_place(|| {
            let share = match self.share(lane, json.len()) {
                Ok(share) => Some(share),
                Err(problem) => return lane.outlet.send(self.refuse(&json, problem).as_bytes()),
            };
            let context = Context {
                about: None,
                mirrored: errand.mirrored,
                share,
            };
            lane.session
                .receive_in(context, Side::Client, json.as_bytes());
            // A cancellation that came just now may have reached the session before the request.
            if stream.has_ended() {
                lane.cancel(&id);
            }
        });
    }

    fn share(&self, lane: &Lane, bytes: usize) -> Result<OwnedSemaphorePermit, Problem> {
        if lane.link.is_full() {
            return Err(Problem::ServerBehind);
        }
        Arc::clone(&self.allowance)
            .try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX))
            .map_err(|_| Problem::TooMuchOpen)
    }

    /// Takes a notification or an answer.
    pub fn pass_on(&self, incoming: &Incoming) {
        let json = &incoming.json;
        match incoming.kind {
            // Ids of modern requests are not unique, and such a request is cancelled by hanging up.
            _ if self.is_modern => {}
            Kind::Notification(methods::CANCELLED) => {
                let id = edit::id(json, &["params", "requestId"]);
                for stream in id.iter().flat_map(|id| self.board.streams_of(id)) {
                    self.cancel(&stream);
                }
            }
            _ if self.lanes.len() == 1 => self.lanes.iter().for_each(|lane| lane.tell(json)),
            Kind::Notification(methods::INITIALIZED | methods::ROOTS_CHANGED) => {
                self.working_lanes().for_each(|lane| lane.tell(json));
            }
            Kind::Answer => {
                let asker = edit::text(json, &["id"]).and_then(|id| switchboard::unwrap_id(&id));
                if let Some((lane, id)) =
                    asker.and_then(|(lane, id)| Some((self.lanes.get(lane)?, id)))
                {
                    lane.tell(&edit::replace_id(json.clone(), &["id"], &id));
                }
            }
            // Nothing says which server it is for, and the others must not read it.
            Kind::Notification(_) | Kind::Request(..) => {}
        }
    }

    /// Ends a request without an answer.
    pub fn cancel(&self, stream: &Arc<Stream>) {
        stream.end();
        self.abandon(stream);
    }

    /// Cancels whatever the servers are still doing for a request.
    pub fn abandon(&self, stream: &Arc<Stream>) {
        for (lane, id) in self.board.disconnect(stream) {
            self.lanes.get(lane).inspect(|lane| lane.cancel(&id));
        }
    }

    /// Leaves a receipt, and gives the JSON-RPC error.
    pub fn refuse(&self, request: &str, problem: Problem) -> String {
        Unfit::new(request.as_bytes(), problem).refuse(&self.service, &self.caller)
    }

    /// Tells the operator.
    pub fn warn(&self, text: &str) {
        warn(&self.service.log, &printable(text));
    }

    pub fn working_lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lanes
            .iter()
            .filter(|lane| !lane.is_left_out.load(Ordering::SeqCst))
    }

    pub fn listen(&self) {
        self.working_lanes().for_each(|lane| lane.link.listen());
    }

    pub fn revise_listings(&self) {
        self.lanes
            .iter()
            .for_each(|lane| lane.session.revise_listings());
    }

    /// Whether a new conversation would do better. A server that never worked does not count while
    /// another does, or it would end every session.
    pub fn is_broken(&self) -> bool {
        let is_gone = |lane: &Lane| lane.is_gone.load(Ordering::SeqCst);
        self.lanes.iter().all(is_gone)
            || self
                .lanes
                .iter()
                .any(|lane| is_gone(lane) && lane.outlet.has_served())
    }

    pub fn touch(&self) {
        *lock(&self.last_used) = Instant::now();
    }

    /// `None` while a request or a stream is open.
    pub fn idle_for(&self) -> Option<Duration> {
        let is_in_use = self.board.is_busy() || self.board.is_read();
        (!is_in_use).then(|| self.unused_for())
    }

    pub fn unused_for(&self) -> Duration {
        lock(&self.last_used).elapsed()
    }

    /// Tells each held call that it is still held.
    pub fn stop_waiting(&self) {
        self.lanes
            .iter()
            .for_each(|lane| lane.session.client_left());
    }

    /// Fails the open requests, admits no more, and ends the streams.
    pub fn end(&self) {
        self.board.end_subscriptions();
        self.lanes
            .iter()
            .for_each(|lane| lane.session.close("the session has ended"));
    }

    /// Lets the servers go, and waits briefly for them.
    pub fn disconnect(&self) {
        self.lanes.iter().for_each(|lane| lane.link.close());
    }
}

impl Lane {
    fn tell(&self, json: &str) {
        if self.link.is_full() {
            return self
                .session
                .remark("dropped a message, as the server is not reading them");
        }
        self.session.receive(Side::Client, json.as_bytes());
    }

    fn cancel(&self, id: &Id) {
        let notice = reply::notification(methods::CANCELLED, &json!({ "requestId": id }));
        self.session.receive(Side::Client, notice.as_bytes());
    }
}

fn settings(service: &Arc<Service>, caller: &Caller, upstream: &Upstream) -> Settings {
    let log = service.log.clone();
    Settings {
        agent: caller.agent.clone(),
        server: upstream.name().into(),
        session: caller.session.clone(),
        hold_wait: service.config.mcp.hold_wait,
        warn: Arc::new(move |text| warn(&log, text)),
        caller: Some(Arc::new(Authenticated(Arc::clone(service), caller.clone()))),
    }
}

fn warn(log: &Log, text: &str) {
    log.write(Level::Warn, "mcp", json!({ "text": text }));
}

struct Authenticated(Arc<Service>, Caller);

impl RemoteCaller for Authenticated {
    fn capability(&self) -> Option<Presented> {
        self.1.capability.clone()
    }

    fn has_lapsed(&self) -> bool {
        self.0.has_lapsed(&self.1).unwrap_or(true)
    }
}
